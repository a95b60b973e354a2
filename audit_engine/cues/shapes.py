"""Masks that are made rather than painted: presets, the wand, growing and shrinking."""

import cv2
import numpy as np

from audit_engine.base.arrays import Mask, Pixels
from audit_engine.data.masks import bounding_box

_BORDER, _CORNER = 0.1, 0.18


def border(shape: tuple[int, ...]) -> Mask:
    rows, columns = _near_an_end(shape, _BORDER)
    return rows | columns


def corners(shape: tuple[int, ...]) -> Mask:
    rows, columns = _near_an_end(shape, _CORNER)
    return rows & columns


def outside(anatomy: Mask) -> Mask:
    """Return all but the anatomy, with a gap so that a rough outline leaves none of it in."""
    return ~stepped(anatomy, 4)


def stepped(mask: Mask, steps: int) -> Mask:
    """Grow the mask, or shrink it if negative, by a two-hundredth of the image at each step."""
    distance = abs(steps) * max(1, round(max(mask.shape) / 200))
    box, result = bounding_box(mask, distance + 1), mask.copy()
    if mask.any():
        part = mask[box] if steps < 0 else ~mask[box]
        far = cv2.distanceTransform(part.astype(np.uint8), cv2.DIST_L2, 5) > distance
        result[box] = far if steps < 0 else ~far
    return result


def similar_pixels(pixels: Pixels, row: int, column: int, tolerance: float) -> Mask:
    """Return the pixels joined to this one that lie within `tolerance` levels of its colour."""
    found = np.zeros((pixels.shape[0] + 2, pixels.shape[1] + 2), np.uint8)
    flags = 8 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY | (1 << 8)
    distance = (tolerance,) * 3
    cv2.floodFill(np.array(pixels), found, (column, row), (0, 0, 0), distance, distance, flags)
    return found[1:-1, 1:-1] > 0


def _near_an_end(shape: tuple[int, ...], share: float) -> tuple[Mask, Mask]:
    rows, columns = (np.abs((np.arange(n) + 0.5) / n - 0.5) > 0.5 - share for n in shape[:2])
    return rows[:, None], columns[None]
