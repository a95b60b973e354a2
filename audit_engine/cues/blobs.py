"""Things that stand out in an image, and a description by which like ones can be grouped."""

from dataclasses import dataclass

import cv2
import numpy as np

from audit_engine.base.arrays import Floats, Mask, Pixels
from audit_engine.data.masks import grown

SIDE = 224
_PER_SCALE = 2
_SCALES = ((9, 18.0), (45, 22.0))
"""The width of the background's median filter, and the least contrast with it."""


@dataclass(frozen=True)
class Blob:
    mask: Mask
    features: Floats


def find_blobs(pixels: Pixels) -> list[Blob]:
    """Return the strongest fine marks, such as ticks and letters, and the strongest
    broad patches.
    """
    blobs: list[Blob] = []
    fine = _difference(pixels, _SCALES[0][0])
    for width, least in _SCALES:
        difference = _difference(pixels, width)
        contrast = np.abs(difference).max(axis=2)
        standing_out = contrast > max(least, 0.35 * float(np.quantile(contrast, 0.999)))
        count, parts = cv2.connectedComponents(grown(standing_out, 4).astype(np.uint8))
        strengths = np.bincount(parts[standing_out], contrast[standing_out] ** 2, count)
        for part in np.argsort(-strengths)[:_PER_SCALE]:
            mask = parts == part
            core = mask & standing_out
            known = any((mask & b.mask).sum() > 0.6 * (mask | b.mask).sum() for b in blobs)
            if core.sum() >= 12 and mask.mean() < 0.4 and not known:
                blobs.append(_described(mask, core, difference, fine))
    return blobs


def _difference(pixels: Pixels, width: int) -> Floats:
    return pixels.astype(np.float64) - cv2.medianBlur(np.ascontiguousarray(pixels), width)


def _described(mask: Mask, core: Mask, difference: Floats, fine: Floats) -> Blob:
    """Describe a blob for grouping.

    Each feature is scaled so that a difference of 1 is about a different kind of thing.
    """
    colour = difference[core].mean(axis=0)
    short, long = _spread(mask)
    sharpness = float(np.abs(fine[core]).max(axis=1).mean())
    features = [
        colour.mean() / 45,
        *((colour - colour.mean()) / 18),
        sharpness / 25,
        np.log(mask.mean()) / 1.5,
        np.log(long / short),
        _off_centre(mask) / 0.15,
    ]
    return Blob(mask, np.array(features))


def in_the_middle(mask: Mask) -> bool:
    return _off_centre(mask) < 0.25


def name_of(pixels: Pixels, mask: Mask) -> str:
    """Return two words for what a mask holds, such as "dark streak"."""
    difference = _difference(pixels, max(pixels.shape[:2]) // 5 | 1)[mask]
    contrast = np.abs(difference).max(axis=1)
    colour = difference[contrast >= np.quantile(contrast, 0.9)].mean(axis=0)
    short, long = _spread(mask)
    shape = "streak" if long > 2.5 * short else "mark" if mask.mean() < 0.04 else "patch"
    if np.ptp(colour) > abs(colour.mean()):
        return f"coloured {shape}"
    return f"{'dark' if colour.mean() < 0 else 'bright'} {shape}"


def _spread(mask: Mask) -> Floats:
    """Return a mask's standard deviations along its short and long axes."""
    places = np.argwhere(mask) / mask.shape
    return np.asarray(np.linalg.eigvalsh(np.cov(places.T, bias=True)).clip(1e-6) ** 0.5)


def _off_centre(mask: Mask) -> float:
    return float(np.abs(np.argwhere(mask) / mask.shape - 0.5).max(axis=1).mean())
