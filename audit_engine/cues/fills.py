"""Plain ways to fill a masked region. They are cross-checks: inpainting is the method."""

import zlib
from collections.abc import Callable

import cv2
import numpy as np

from audit_engine.base.arrays import Mask, Pixels
from audit_engine.data.decoding import resized

Fill = Callable[[Pixels, Mask], Pixels]

GREY = 128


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
    return np.asarray(cv2.copyTo(above, mask.astype(np.uint8), below.copy()), dtype=np.uint8)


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
