"""Masks as files, and their geometry."""

import io
import math

import cv2
import numpy as np
from PIL import Image, ImageOps

from audit_engine.base.arrays import Mask, channel_max
from audit_engine.data.decoding import opened
from audit_engine.data.image import shape_within

Box = tuple[slice, slice]


def decode_mask(content: bytes) -> Mask:
    """Decode a mask, in which non-zero marks the region. Raises ImageError."""
    with opened(content) as stored:
        image = ImageOps.exif_transpose(stored)
        if image.mode in ("1", "L", "F") or image.mode.startswith("I"):
            values = np.asarray(image)
        else:
            rgba = np.asarray(image.convert("RGBA"))
            values, alpha = channel_max(rgba[..., :3]), rgba[..., 3]
            if not alpha.all():  # Paint of any colour, black too, on a transparent layer.
                values = alpha
        # JPEG leaves faint ripples around every edge.
        floor = values.max() // 2 if stored.format == "JPEG" else 0
        return np.asarray(values > floor)


def encode_mask(mask: Mask) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(mask).save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def empty_mask(shape: tuple[int, ...]) -> Mask:
    """Return a small mask with nothing in it, in the proportions of an image of this shape."""
    return np.zeros(shape_within(shape, 112), bool)


def fit_mask(mask: Mask, shape: tuple[int, ...]) -> Mask:
    """Stretch to the height and width in `shape`. Shrinking keeps even a one-pixel line."""
    height, width = shape[:2]
    if mask.shape == (height, width):
        return mask
    enlarging = height >= mask.shape[0] and width >= mask.shape[1]  # Then bytes lose nothing.
    image = Image.fromarray(mask * np.uint8(255) if enlarging else mask.astype(np.float32))
    return np.asarray(image.resize((width, height), Image.Resampling.BOX)) > 0


def grown(mask: Mask, pixels: int) -> Mask:
    if pixels < 1:
        return mask
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * pixels + 1, 2 * pixels + 1))
    return np.asarray(cv2.dilate(mask.astype(np.uint8), disc), dtype=bool)


def bounding_box(mask: Mask, padding: int = 0) -> Box:
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    rows = slice(max(0, top - padding), top + height + padding)
    return rows, slice(max(0, left - padding), left + width + padding)


def close_up_box(mask: Mask, proportions: float) -> Box:
    """Return a box round a mask with some of its surroundings, about so much wider than tall."""
    box = bounding_box(mask)
    tall, wide = (part.stop - part.start for part in box)
    tall = max(1.3 * tall, 1.3 * wide / proportions, 0.3 * min(mask.shape))
    sides = []
    for part, wanted, side in zip(box, (tall, tall * proportions), mask.shape, strict=True):
        length = min(side, math.ceil(wanted))
        start = min(max(0, (part.start + part.stop - length) // 2), side - length)
        sides.append(slice(start, start + length))
    return sides[0], sides[1]


def with_rim(mask: Mask) -> Mask:
    """Return the mask and a thin rim, which takes in a cue's soft edge and what the brush just
    missed.

    Inpainting spreads whatever touches the mask, so one missed row can redraw the whole cue.
    """
    return grown(mask, round(max(mask.shape) / 120))


def moved(mask: Mask, part: Mask) -> tuple[Mask, Mask]:
    """Return the same shape elsewhere in the image, and a part of it moved along.

    A mirror image keeps its distance from the centre, and so tends to lie on the same kind of
    tissue. A shape that overlaps all its mirror images is slid towards a corner instead.
    """
    rows, columns = bounding_box(mask)
    height, width = mask.shape
    both = np.stack([mask, part])
    mirrors = [both[:, :, ::-1], both[:, ::-1], both[:, ::-1, ::-1]]
    slides = [
        np.roll(both, (down, right), axis=(1, 2))
        for down in (-rows.start, height - rows.stop)
        for right in (-columns.start, width - columns.stop)
    ]
    tolerated = 0.05 * mask.sum()
    best = min([*mirrors, *slides], key=lambda other: max(tolerated, (other[0] & mask).sum()))
    return best[0] & ~mask, best[1] & ~mask
