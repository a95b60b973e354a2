"""Filling a hole from its surroundings. docs/method.md measures how close this comes."""

import cv2
import numpy as np

from audit_engine.base.arrays import Ints, Mask, Pixels
from audit_engine.cues.fills import grey, overlay
from audit_engine.data.decoding import resized
from audit_engine.data.masks import bounding_box, fit_mask, grown

WORKING_SIDE = 512
"""Larger images are inpainted at this size, which is still more than most models see."""

_RADIUS = 2
_CONTEXT = 12
_GRAIN_SIGMA, _GRAIN_LIMIT = 2.5, 3.0


def inpaint(pixels: Pixels, hole: Mask, *, grain: bool = True) -> Pixels:
    """Telea's method. No pixel inside the hole has any say in what replaces it.

    A smooth patch is itself something that a model can notice, so the surroundings' fine grain
    is mirrored into it.
    """
    if not hole.any():
        return pixels
    shrink = max(1.0, max(hole.shape) / WORKING_SIDE)
    thickness = min(hole[bounding_box(hole)].shape) if grain else 0
    box = bounding_box(hole, padding=max(thickness, round(_CONTEXT * shrink)))
    patch = pixels[box]
    small = tuple(max(1, round(side / shrink)) for side in patch.shape[:2])
    small_hole = grown(fit_mask(hole[box], small), int(shrink > 1))
    if small_hole.all():
        return grey(pixels, hole)

    nearest = _nearest_outside(small_hole)
    blanked = resized(patch, small).copy()
    blanked[small_hole] = blanked[nearest]
    filled = _telea(blanked, small_hole)
    if grain:
        filled = _with_grain(filled, small_hole, nearest)
    result = pixels.copy()
    result[box] = overlay(patch, resized(filled, patch.shape), hole[box])
    return result


def _nearest_outside(hole: Mask) -> tuple[Ints, Ints]:
    """For every pixel in the hole, the row and column of the nearest one outside it."""
    _, labels = cv2.distanceTransformWithLabels(
        hole.astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    rows, columns = np.nonzero(~hole)
    order = np.asarray(labels, dtype=np.int64)[hole] - 1
    return rows[order], columns[order]


def _telea(pixels: Pixels, hole: Mask) -> Pixels:
    """OpenCV reads inside the hole and past the image's edge, so both must hold sane values.

    In 8 bits its rounding brightens a wide hole by 10 levels or more, so each channel goes
    through in 16.
    """
    is_grey = (pixels[..., 1:] == pixels[..., :1]).all()
    padded = np.pad(pixels, ((2, 2), (2, 2), (0, 0)), mode="edge").astype(np.uint16) * 256
    padded_hole = np.pad(hole, 2, mode="edge").astype(np.uint8)
    channels = [
        cv2.inpaint(padded[..., channel], padded_hole, _RADIUS, cv2.INPAINT_TELEA)[2:-2, 2:-2]
        for channel in range(1 if is_grey else 3)
    ]
    filled = np.stack(channels * 3 if is_grey else channels, axis=2)
    return np.asarray(np.rint(filled / 256).clip(0, 255), dtype=np.uint8)


def _with_grain(filled: Pixels, hole: Mask, nearest: tuple[Ints, Ints]) -> Pixels:
    """Detail is capped near the noise level, so that ribs and hairs are not mirrored with it."""
    values = filled.astype(np.float32)
    outside = np.flatnonzero(~hole)
    sample = outside[:: 1 + len(outside) // 1000]
    noise = np.abs(values - cv2.blur(values, (3, 3))).reshape(-1, 3)[sample]
    limit = _GRAIN_LIMIT * (float(np.median(noise)) + 0.2)
    detail = (values - cv2.GaussianBlur(values, (0, 0), _GRAIN_SIGMA)).clip(-limit, limit)
    mirrored = tuple(
        (2 * edge - place).clip(0, side - 1)
        for edge, place, side in zip(nearest, np.nonzero(hole), hole.shape, strict=True)
    )
    values[hole] += detail[mirrored]
    return np.asarray(np.rint(values).clip(0, 255), dtype=np.uint8)
