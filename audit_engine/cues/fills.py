"""Ways to fill a masked region. Inpainting is the method; the others are cross-checks."""

import zlib
from collections.abc import Callable

import cv2
import numpy as np

from audit_engine.arrays import Mask, Pixels
from audit_engine.cues.masks import bounding_box, fit_mask, grown
from audit_engine.data.images import resized

Fill = Callable[[Pixels, Mask], Pixels]

GREY = 128
_WORKING_SIDE = 512
"""Larger images are inpainted at this size: the fill is smooth, so it loses nothing."""
_RADIUS = 3


def with_rim(mask: Mask) -> Mask:
    """The mask and a thin rim, which takes in a cue's soft edge and what the brush just missed.

    Inpainting spreads whatever touches the mask, so one missed row can redraw the whole cue.
    """
    return grown(mask, round(max(mask.shape) / 120))


def inpaint(pixels: Pixels, mask: Mask) -> Pixels:
    """Continue the surroundings into the mask and its rim (Telea's method)."""
    if not mask.any():
        return pixels
    hole = with_rim(mask)
    if hole.all():
        return grey(pixels, hole)
    shrink = max(1.0, max(mask.shape) / _WORKING_SIDE)
    box = bounding_box(hole, padding=round(3 * _RADIUS * shrink))
    patch = pixels[box]
    small = tuple(max(1, round(side / shrink)) for side in patch.shape[:2])
    small_hole = grown(fit_mask(hole[box], small), int(shrink > 1))
    # OpenCV reads past the edge of the image where the mask touches it, so give it a margin.
    padded = np.pad(resized(patch, small), ((2, 2), (2, 2), (0, 0)), mode="edge")
    padded_hole = np.pad(small_hole, 2, mode="edge").astype(np.uint8)
    padded[padded_hole > 0] = _mean_colour(patch, ~hole[box])
    filled = cv2.inpaint(padded, padded_hole, _RADIUS, cv2.INPAINT_TELEA)[2:-2, 2:-2]
    result = pixels.copy()
    result[box] = overlay(patch, resized(np.asarray(filled, np.uint8), patch.shape), hole[box])
    return result


def black(pixels: Pixels, mask: Mask) -> Pixels:
    return overlay(pixels, np.zeros_like(pixels), mask)


def grey(pixels: Pixels, mask: Mask) -> Pixels:
    return overlay(pixels, np.full_like(pixels, GREY), mask)


def mean(pixels: Pixels, mask: Mask) -> Pixels:
    """The mean colour of the rest of the image."""
    return overlay(pixels, np.full_like(pixels, _mean_colour(pixels, ~mask)), mask)


def own_mean(pixels: Pixels, mask: Mask) -> Pixels:
    """The region's own mean colour: its detail goes, and its edge stays as plain as it was."""
    return overlay(pixels, np.full_like(pixels, _mean_colour(pixels, mask)), mask)


def blur(pixels: Pixels, mask: Mask) -> Pixels:
    """A blur of about a twentieth of the image's longer side."""
    coarse = tuple(max(1, round(side * 60 / max(mask.shape))) for side in mask.shape)
    blurred = np.asarray(cv2.GaussianBlur(resized(pixels, coarse), (0, 0), 3), np.uint8)
    return overlay(pixels, resized(blurred, mask.shape), mask)


def noise(pixels: Pixels, mask: Mask) -> Pixels:
    """Grey noise around the image's mean colour, seeded by the image so that it repeats."""
    random = np.random.default_rng(zlib.crc32(pixels.tobytes()))
    grain = random.normal(0, 40, (int(mask.sum()), 1))
    result = pixels.copy()
    result[mask] = np.clip(_mean_colour(pixels, ~mask) + grain, 0, 255)
    return result


def overlay(below: Pixels, above: Pixels, mask: Mask) -> Pixels:
    return np.where(mask[..., None], above, below)


def _mean_colour(pixels: Pixels, where: Mask) -> Pixels:
    colour = cv2.mean(np.ascontiguousarray(pixels), where.astype(np.uint8))[:3]
    return np.asarray(np.rint(colour) if where.any() else [GREY] * 3, dtype=np.uint8)


CROSS_CHECKS: dict[str, Fill] = {
    "black": black,
    "grey": grey,
    "mean": mean,
    "blur": blur,
    "noise": noise,
}
