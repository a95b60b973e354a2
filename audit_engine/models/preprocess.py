"""Fitting images and masks to the model's input, as its card says."""

import numpy as np
from PIL import Image

from audit_engine.base.arrays import Floats, Mask, Pixels
from audit_engine.schema.card import InputSpec


def model_view(pixels: Pixels, spec: InputSpec) -> Pixels:
    """What the model sees before normalisation. A one-channel view repeats its grey."""
    image = Image.fromarray(pixels)
    if spec.channels == 1:
        image = image.convert("L")
    fitted = _fit(image, spec, Image.Resampling[spec.interpolation.upper()])
    return np.asarray(fitted.convert("RGB"))


def mask_view(mask: Mask, spec: InputSpec) -> Floats:
    """How much of each input pixel the mask covers, from 0 to 1."""
    fitted = _fit(Image.fromarray(mask.astype(np.float32)), spec, Image.Resampling.BILINEAR)
    return np.asarray(fitted, dtype=np.float64)


def in_view(mask: Mask, spec: InputSpec) -> bool:
    crops = "crop" in spec.resize
    return bool((mask_view(mask, spec) if crops else mask).any())


def view_box(shape: tuple[int, ...], spec: InputSpec) -> tuple[float, float, float, float]:
    """Left, top, width and height of the model's view, as shares of an image of this shape."""
    (across, down), left, top = _placement(shape[1], shape[0], spec)
    return left / across, top / down, spec.size[1] / across, spec.size[0] / down


def _fit(image: Image.Image, spec: InputSpec, resampling: Image.Resampling) -> Image.Image:
    """Cropping past the edge pads with black."""
    size, left, top = _placement(image.width, image.height, spec)
    box = (left, top, left + spec.size[1], top + spec.size[0])
    return _resized(image, size, spec, resampling).crop(box)


def _placement(width: int, height: int, spec: InputSpec) -> tuple[tuple[int, int], int, int]:
    """The size to resize to, and where the crop starts. Rounding follows torchvision's."""
    rows, columns = spec.size
    if spec.resize == "stretch":
        return (columns, rows), 0, 0
    scales = (columns / width, rows / height)
    if spec.resize != "stretch crop":
        scales = (max(scales) if spec.resize == "crop" else min(scales),) * 2
    across, down = (scale / (1 if spec.resize == "pad" else spec.crop_fraction) for scale in scales)
    size = (max(1, int(width * across + 1e-6)), max(1, int(height * down + 1e-6)))
    margins = ((size[0] - columns) / 2, (size[1] - rows) / 2)
    left, top = (round(m) if spec.centre == "round" else int(m) for m in margins)
    return size, left, top


def _resized(
    image: Image.Image, size: tuple[int, int], spec: InputSpec, resampling: Image.Resampling
) -> Image.Image:
    mode = resampling.name.lower()
    if spec.resampler == "pillow" or image.mode != "RGB" or mode not in ("bilinear", "bicubic"):
        return image.resize(size, resampling)
    import torch  # A cached audit does without it.

    batch = torch.from_numpy(np.array(image)).permute(2, 0, 1)[None]
    fitted = torch.nn.functional.interpolate(batch, size[::-1], mode=mode, antialias=True)
    return Image.fromarray(fitted[0].permute(1, 2, 0).numpy())
