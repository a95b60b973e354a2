"""Filling a hole from its surroundings. docs/method.md measures how close this comes."""

import cv2
import numpy as np

from audit_engine.base.arrays import Ints, Levels, Mask
from audit_engine.cues.fills import grey, overlay
from audit_engine.data.image import levels_like, resized
from audit_engine.data.masks import bounding_box, fit_mask, grown

WORKING_SIDE = 512
"""Larger images are inpainted at this size, which is still more than most models see."""

_RADIUS = 2
_CONTEXT = 12
_GRAIN_SIGMA, _GRAIN_LIMIT = 2.5, 3.0


def inpaint(levels: Levels, hole: Mask, *, grain: bool = True) -> Levels:
    """Fill the hole by Telea's method. No pixel inside it has any say in what replaces it.

    A smooth patch is itself something that a model can notice, so the surroundings' fine grain is
    mirrored into it.
    """
    if not hole.any():
        return levels
    shrink = max(1.0, max(hole.shape) / WORKING_SIDE)
    thickness = min(hole[bounding_box(hole)].shape) if grain else 0
    box = bounding_box(hole, padding=max(thickness, round(_CONTEXT * shrink)))
    patch = levels[box]
    small = tuple(max(1, round(side / shrink)) for side in patch.shape[:2])
    small_hole = grown(fit_mask(hole[box], small), int(shrink > 1))
    if small_hole.all():
        return grey(levels, hole)

    nearest = _nearest_outside(small_hole)
    blanked = resized(patch, small).copy()
    blanked[small_hole] = blanked[nearest]
    filled = _telea(blanked, small_hole)
    if grain:
        filled = _with_grain(filled, small_hole, nearest)
    result = levels.copy()
    result[box] = overlay(patch, resized(filled, patch.shape), hole[box])
    return result


def _nearest_outside(hole: Mask) -> tuple[Ints, Ints]:
    """Return the row and column of the nearest pixel outside the hole, for each one inside."""
    _, labels = cv2.distanceTransformWithLabels(
        hole.astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    rows, columns = np.nonzero(~hole)
    order = np.asarray(labels, dtype=np.int64)[hole] - 1
    return rows[order], columns[order]


def _telea(levels: Levels, hole: Mask) -> Levels:
    """Run OpenCV's inpainting, which reads inside the hole and past the image's edge.

    In 8 bits its rounding brightens a wide hole by 10 levels or more, so each channel goes
    through in 16. Levels beyond 0 to 255 are first scaled to fit.
    """
    low, high = min(0.0, float(levels.min())), max(255.0, float(levels.max()))
    scale = 255 * 256 / (high - low)
    is_grey = (levels[..., 1:] == levels[..., :1]).all()
    planes = np.moveaxis(levels[..., :1] if is_grey else levels, 2, 0).astype(np.float32)
    padded = np.pad((planes - low) * scale, ((0, 0), (2, 2), (2, 2)), mode="edge").astype(np.uint16)
    padded_hole = np.pad(hole, 2, mode="edge").astype(np.uint8)
    filled = [
        cv2.inpaint(each, padded_hole, _RADIUS, cv2.INPAINT_TELEA)[2:-2, 2:-2] for each in padded
    ]
    values = np.stack(filled, axis=2) / np.float32(scale) + low
    return levels_like(np.broadcast_to(values, levels.shape), levels)


def _with_grain(filled: Levels, hole: Mask, nearest: tuple[Ints, Ints]) -> Levels:
    """Mirror the surroundings' fine grain into the hole.

    Detail is capped near the noise level, so that ribs and hairs are not mirrored with it.
    """
    values = filled.astype(np.float32)
    outside = np.flatnonzero(~hole)
    sample = outside[:: 1 + len(outside) // 1000]
    noise = np.abs(values - np.atleast_3d(cv2.blur(values, (3, 3)))).reshape(hole.size, -1)[sample]
    limit = _GRAIN_LIMIT * (float(np.median(noise)) + 0.2)
    detail = (values - np.atleast_3d(cv2.GaussianBlur(values, (0, 0), _GRAIN_SIGMA))).clip(
        -limit, limit
    )
    mirrored = tuple(
        (2 * edge - place).clip(0, side - 1)
        for edge, place, side in zip(nearest, np.nonzero(hole), hole.shape, strict=True)
    )
    values[hole] += detail[mirrored]
    return levels_like(values, filled)
