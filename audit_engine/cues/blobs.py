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
    in_the_middle: bool
    words: str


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
    places = np.argwhere(mask) / mask.shape
    short, long = np.sqrt(np.linalg.eigvalsh(np.cov(places.T)).clip(1e-6))
    off_centre = float(np.abs(places - 0.5).max(axis=1).mean())
    sharpness = float(np.abs(fine[core]).max(axis=1).mean())
    features = [
        colour.mean() / 45,
        *((colour - colour.mean()) / 18),
        sharpness / 25,
        np.log(mask.mean()) / 1.5,
        np.log(long / short),
        off_centre / 0.15,
    ]
    shape = "streak" if long > 2.5 * short else "mark" if mask.mean() < 0.04 else "patch"
    tone = (
        "coloured"
        if np.ptp(colour) > abs(colour.mean())
        else "dark"
        if colour.mean() < 0
        else "bright"
    )
    return Blob(mask, np.array(features), off_centre < 0.25, f"{tone} {shape}")
