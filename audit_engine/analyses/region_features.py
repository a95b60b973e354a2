"""Describing a region to the cue-only probe. Nothing outside the mask may enter."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from audit_engine.base.arrays import Floats, Mask, Pixels
from audit_engine.data.cue import Region
from audit_engine.data.image import Image, resized, shape_within
from audit_engine.data.masks import bounding_box, fit_mask

SHAPE_FEATURES = 24

_WORKING_SIDE = 224
_QUANTILES = (0.01, 0.1, 0.5, 0.9, 0.99)
_FILTERS, _FILTER_SIDE = 32, 5
_LAYOUT_SIDE = 10


@dataclass(frozen=True)
class RegionFeatures:
    """Reads the features of a region's shape, and then those of its pixels."""

    region: Region
    fixed: bool

    def extract(self, image: Image) -> bytes:
        pixels = image.pixels
        mask = self.region.mask(pixels.shape)
        parts = [shape_features(mask), pixel_features(pixels, mask, fixed=self.fixed)]
        return np.concatenate(parts, dtype=np.float64).tobytes()


def pixel_features(pixels: Pixels, mask: Mask, *, fixed: bool) -> Floats:
    """Describe colour and pattern wherever they lie, and a thumbnail of the region.

    A fixed region's thumbnail keeps its place. A painted one is centred on whatever stands out in
    it, so that the same cue looks the same wherever it was and however loosely it was painted.
    """
    shape = shape_within(pixels.shape, _WORKING_SIDE)
    small_mask = fit_mask(mask, shape)
    box = bounding_box(small_mask)
    # Blank the outside before shrinking, which would otherwise bleed it into the region's edge.
    blank = np.median(pixels[mask][:: 1 + mask.sum() // 10_000], axis=0).astype(np.uint8)
    region = resized(np.where(mask[..., None], pixels, blank), shape)[box] / np.float32(255)
    inside = small_mask[box]
    relief = region - (blank / 255).astype(np.float32)

    values = region[inside]
    tints = values - values.mean(axis=1, keepdims=True)
    colour = np.quantile(np.hstack([values, tints]), _QUANTILES, axis=0).ravel()
    patterns = [_pattern(relief.mean(axis=2), inside, shrink) for shrink in (1, 2, 4)]

    if not fixed:
        contrast = np.abs(relief).max(axis=2)
        relief = relief[bounding_box(contrast >= contrast.max() / 2)]
    size = (_LAYOUT_SIDE, _LAYOUT_SIDE)
    layout = cv2.resize(
        (region if fixed else relief).mean(axis=2), size, interpolation=cv2.INTER_AREA
    )
    return np.concatenate([colour, *patterns, np.ravel(layout)]).astype(np.float64)


def shape_features(mask: Mask) -> Floats:
    """Describe where the mask is, how large, and of what outline. No pixel of the image enters."""
    rows, columns = bounding_box(mask)
    height, width = mask.shape
    edges = [rows.start / height, rows.stop / height, columns.start / width, columns.stop / width]
    extent = [edges[1] - edges[0], edges[3] - edges[2]]
    coarse = cv2.resize(mask.astype(np.float32), (4, 4), interpolation=cv2.INTER_AREA)
    filled = mask[rows, columns].mean()
    return np.array([np.sqrt(mask.mean()), filled, *edges, *extent, *np.sqrt(coarse).ravel()])


def _pattern(grey: np.ndarray, inside: Mask, shrink: int) -> Floats:
    """Return the strongest and the mean response of each filter in the region."""
    size = tuple(max(1, side // shrink) for side in grey.shape)
    small = cv2.resize(grey, size[::-1], interpolation=cv2.INTER_AREA)
    windows = sliding_window_view(np.pad(small, _FILTER_SIDE // 2), (_FILTER_SIDE, _FILTER_SIDE))
    responses = windows[fit_mask(inside, size)].reshape(-1, _FILTER_SIDE**2) @ _filter_bank()
    pooled: Floats = np.r_[responses.max(axis=0).clip(0), np.abs(responses).mean(axis=0)]
    return np.sqrt(pooled)


@cache
def _filter_bank() -> np.ndarray:
    """Return fixed random filters.

    They need no training or download, and tell most patterns apart.
    """
    bank = np.random.default_rng(0).normal(size=(_FILTER_SIDE**2, _FILTERS)).astype(np.float32)
    return np.asarray(bank - bank.mean(axis=0))
