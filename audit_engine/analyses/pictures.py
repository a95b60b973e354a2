"""The pictures that an audit keeps: examples with a mask's outline, and heat maps."""

import io

import cv2
import numpy as np
from PIL import Image

from audit_engine.analyses.context import AuditContext
from audit_engine.base.arrays import Floats, Levels, Mask, Pixels
from audit_engine.data.image import resized, shape_within, to_pixels
from audit_engine.data.masks import close_up_box, fit_mask, grown

PICTURE_FOLDER = "pictures"
_SIDE, _UNREADABLE_SIDE = 448, 16


def keep(context: AuditContext, name: str, picture: Pixels) -> str:
    """Add a picture to the audit's folder, without metadata. Returns its path there."""
    path = f"{PICTURE_FOLDER}/{name}.jpg"
    context.pictures[path] = as_jpeg(picture)
    return path


def blurred(pixels: Pixels, mask: Mask) -> Pixels:
    """Return the pixels with the masked part too blurred to read."""
    coarse = resized(pixels, shape_within(pixels.shape, _UNREADABLE_SIDE))
    return np.where(fit_mask(mask, pixels.shape)[..., None], resized(coarse, pixels.shape), pixels)


def as_jpeg(picture: Pixels) -> bytes:
    Image.fromarray(picture).save(buffer := io.BytesIO(), "JPEG", quality=88)
    return buffer.getvalue()


def displayed(pixels: Levels, *outlines: Mask) -> Pixels:
    """Return the picture at display size, with each mask ringed in yellow on black, which shows on
    anything.
    """
    scale = _SIDE / max(pixels.shape[:2])
    shape = tuple(max(1, round(side * scale)) for side in pixels.shape[:2])
    picture = resized(to_pixels(pixels), shape).copy()
    for outline in outlines:
        ringed = grown(fit_mask(outline, shape), 4).astype(np.uint8)
        contours, _ = cv2.findContours(ringed, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        cv2.drawContours(picture, contours, -1, (0, 0, 0), 4, cv2.LINE_AA)
        cv2.drawContours(picture, contours, -1, (255, 235, 120), 2, cv2.LINE_AA)
    return picture


def close_up(pixels: Pixels, mask: Mask) -> Pixels:
    """Return the part of an image round a mask, as `displayed` does the whole."""
    mask = fit_mask(mask, pixels.shape)
    box = close_up_box(mask, 1)
    return displayed(pixels[box], mask[box])


def heat_map(view: Levels, evidence: Floats) -> Pixels:
    """Draw evidence over the dimmed image. Brighter means more, in greyscale print too."""
    below = displayed(view).mean(axis=2, keepdims=True) * 0.55
    above = cv2.resize(heat_colours(evidence), below.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    opacity = above[..., 3:] / 255
    return np.asarray(below * (1 - opacity) + above[..., :3] * opacity, dtype=np.uint8)


def heat_colours(evidence: Floats) -> np.ndarray:
    """Colour the evidence as RGBA, transparent where there is no evidence."""
    from matplotlib import colormaps  # Slow to import.

    heat = np.asarray(cv2.GaussianBlur(evidence, (0, 0), max(0.5, max(evidence.shape) / 90)))
    top = np.quantile(heat, 0.995) or heat.max()  # One hot pixel must not dim all the others.
    heat = (heat / top).clip(0, 1) if top > 0 else heat
    colours = colormaps["inferno"](0.15 + 0.85 * heat)
    colours[..., 3] = 0.85 * np.sqrt(heat)
    return np.asarray(colours * 255, dtype=np.uint8)
