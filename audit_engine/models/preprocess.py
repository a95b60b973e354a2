"""Fitting images and masks to the model's input, as its card says."""

import numpy as np
import PIL.Image

from audit_engine.base.arrays import Floats, Levels, Mask
from audit_engine.data.image import Image, through_pillow
from audit_engine.schema.card import InputSpec

_LUMA = np.array([[0.299], [0.587], [0.114]], dtype=np.float32)
"""The weights by which Pillow turns colour to grey."""


def model_view(image: Image, spec: InputSpec) -> Levels:
    """Return what the model sees before normalisation: height x width x 3, at native depth.

    A one-channel view repeats its grey.
    """
    view = _view(image, spec, PIL.Image.Resampling[spec.interpolation.upper()])
    if spec.resize != "pad" or spec.padding == "black":
        return view
    inside = mask_view(np.ones(image.shape, bool), spec)[..., None] > 0
    fill = np.rint(255 * np.array(spec.mean[:: -1 if spec.order == "bgr" else 1]))
    return np.where(inside, view, fill.astype(view.dtype))


def _view(image: Image, spec: InputSpec, resampling: PIL.Image.Resampling) -> Levels:
    if not image.deep:
        picture = PIL.Image.fromarray(image.values)
        picture = picture.convert("L") if spec.channels == 1 else picture
        return np.asarray(_fit(picture, spec, resampling).convert("RGB"))
    levels = image.levels_at_depth(spec.bits)
    if spec.channels < levels.shape[2]:
        levels = levels @ _LUMA
    view = through_pillow(levels, lambda plane: _fit(plane, spec, resampling)).clip(0, 255)
    return view.repeat(3 // view.shape[2], axis=2)


def mask_view(mask: Mask, spec: InputSpec) -> Floats:
    """Return how much of each input pixel the mask covers, from 0 to 1."""
    fitted = _fit(PIL.Image.fromarray(mask.astype(np.float32)), spec, PIL.Image.Resampling.BILINEAR)
    return np.asarray(fitted, dtype=np.float64)


def in_view(mask: Mask, spec: InputSpec) -> bool:
    crops = "crop" in spec.resize or spec.crop_fraction < 1
    return bool((mask_view(mask, spec) if crops else mask).any())


def share_in_view(mask: Mask, spec: InputSpec) -> float:
    """Return the share of the mask that the model's crop keeps."""
    left, top, width, height = view_box(mask.shape, spec)
    down, across = (np.array(np.nonzero(mask)) + 0.5) / np.array(mask.shape)[:, None]
    inside = (across > left) & (across < left + width) & (down > top) & (down < top + height)
    return float(inside.mean()) if len(inside) else 1.0


def view_box(shape: tuple[int, ...], spec: InputSpec) -> tuple[float, float, float, float]:
    """Return left, top, width and height of the model's view, as shares of an image of
    this shape.
    """
    (across, down), left, top = _placement(shape[1], shape[0], spec)
    return left / across, top / down, spec.size[1] / across, spec.size[0] / down


def _fit(
    image: PIL.Image.Image, spec: InputSpec, resampling: PIL.Image.Resampling
) -> PIL.Image.Image:
    """Resize and crop to the input size. Cropping past the edge pads with black."""
    size, left, top = _placement(image.width, image.height, spec)
    box = (left, top, left + spec.size[1], top + spec.size[0])
    return _resized(image, size, spec, resampling).crop(box)


def _placement(width: int, height: int, spec: InputSpec) -> tuple[tuple[int, int], int, int]:
    """Return the size to resize to, and where the crop starts. Rounding follows torchvision's."""
    rows, columns = spec.size
    if spec.resize == "stretch":
        return (columns, rows), 0, 0
    scales = (columns / width, rows / height)
    if spec.resize != "stretch crop":
        scales = (max(scales) if spec.resize == "crop" else min(scales),) * 2
    as_timm_pads = spec.resize == "pad" and spec.padding == "mean"
    kept = 1 if spec.resize == "pad" and not as_timm_pads else spec.crop_fraction
    whole = round if as_timm_pads else lambda side: int(side + 1e-6)
    size = (max(1, whole(width * scales[0] / kept)), max(1, whole(height * scales[1] / kept)))
    margins = ((size[0] - columns) / 2, (size[1] - rows) / 2)
    left, top = (
        int(m) if spec.centre == "floor" or (as_timm_pads and m < 0) else round(m) for m in margins
    )
    return size, left, top


def _resized(
    image: PIL.Image.Image, size: tuple[int, int], spec: InputSpec, resampling: PIL.Image.Resampling
) -> PIL.Image.Image:
    mode = resampling.name.lower()
    if spec.resampler == "pillow" or image.mode != "RGB" or mode not in ("bilinear", "bicubic"):
        return image.resize(size, resampling)
    import torch  # A cached audit does without it.

    batch = torch.from_numpy(np.array(image)).permute(2, 0, 1)[None]
    fitted = torch.nn.functional.interpolate(batch, size[::-1], mode=mode, antialias=True)
    return PIL.Image.fromarray(fitted[0].permute(1, 2, 0).numpy())
