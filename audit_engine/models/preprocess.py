"""Fitting images and masks to the model's input, as its card says."""

import numpy as np
from PIL import Image

from audit_engine.arrays import Floats, Mask, Pixels
from audit_engine.card import InputSpec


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


def _fit(image: Image.Image, spec: InputSpec, resampling: Image.Resampling) -> Image.Image:
    height, width = spec.size
    if spec.resize == "stretch":
        return image.resize((width, height), resampling)
    scales = (width / image.width, height / image.height)
    scale = max(scales) / spec.crop_fraction if spec.resize == "crop" else min(scales)
    # Rounding follows torchvision's Resize and CenterCrop. Cropping past the edge pads with black.
    size = (max(1, int(image.width * scale + 1e-6)), max(1, int(image.height * scale + 1e-6)))
    left, top = round((size[0] - width) / 2), round((size[1] - height) / 2)
    return image.resize(size, resampling).crop((left, top, left + width, top + height))
