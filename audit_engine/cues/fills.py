"""Plain ways to fill a masked region. They are cross-checks: inpainting is the method."""

import zlib
from collections.abc import Callable

import cv2
import numpy as np

from audit_engine.base.arrays import Levels, Mask
from audit_engine.data.image import levels_like, resized

Fill = Callable[[Levels, Mask], Levels]

GREY = 128


def black(levels: Levels, mask: Mask) -> Levels:
    return overlay(levels, np.zeros_like(levels), mask)


def grey(levels: Levels, mask: Mask) -> Levels:
    return overlay(levels, np.full_like(levels, GREY), mask)


def mean(levels: Levels, mask: Mask) -> Levels:
    """Fill with the mean colour of the rest of the image."""
    return overlay(levels, np.full_like(levels, _mean_colour(levels, ~mask)), mask)


def own_mean(levels: Levels, mask: Mask) -> Levels:
    """Fill with the region's own mean colour: its detail goes, and its edge stays as plain as it
    was.
    """
    return overlay(levels, np.full_like(levels, _mean_colour(levels, mask)), mask)


def blur(levels: Levels, mask: Mask) -> Levels:
    """Fill with a blur of about a twentieth of the image's longer side."""
    coarse = tuple(max(1, round(side * 60 / max(mask.shape))) for side in mask.shape)
    blurred = np.atleast_3d(cv2.GaussianBlur(resized(levels, coarse), (0, 0), 3))
    return overlay(levels, resized(blurred, mask.shape), mask)


def noise(levels: Levels, mask: Mask) -> Levels:
    """Fill with grey noise around the image's mean colour, seeded by the image so that
    it repeats.
    """
    random = np.random.default_rng(zlib.crc32(levels.tobytes()))
    grain = random.normal(0, 40, (int(mask.sum()), 1))
    result = levels.copy()
    result[mask] = np.clip(_mean_colour(levels, ~mask) + grain, 0, 255)
    return result


def overlay(below: Levels, above: Levels, mask: Mask) -> Levels:
    return np.atleast_3d(cv2.copyTo(above, mask.astype(np.uint8), below.copy()))


def _mean_colour(levels: Levels, where: Mask) -> Levels:
    colour = cv2.mean(np.ascontiguousarray(levels), where.astype(np.uint8))[: levels.shape[2]]
    return levels_like(np.array(colour if where.any() else [GREY]), levels)


CROSS_CHECKS: dict[str, Fill] = {
    "black": black,
    "grey": grey,
    "mean": mean,
    "blur": blur,
    "noise": noise,
}
