"""Qualities of a whole image, which cannot be painted: measuring them, and changing them.

All work on the model's view. Light and colour are read near the rim, away from the disease. Every
measure leaves out the extremes, which a ruler or a label would fill.
"""

import itertools
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from audit_engine.base.arrays import Floats, Levels, Mask
from audit_engine.data.image import levels_like
from audit_engine.schema import Quality

Level = tuple[float, ...]
"""Colour has two numbers. So has contrast: near the rim, and then over the whole image."""

WIDTHS: dict[Quality, int] = {"colour": 2, "contrast": 2}

ONE_WAY: dict[Quality, int] = {"sharpness": -1, "resolution": -1, "noise": 1}
"""Lost detail cannot be put back, nor noise taken away, so these move in one direction only."""

_DARK, _FLAT, _COARSE = 8.0, 4.0, 16
_BLURS = (0.4, 0.55, 0.7, 0.9, 1.2, 1.6, 2.2, 3.0)
_SHRINKS = (1.2, 1.5, 2.0, 2.6, 3.3, 4.0)
_GRAINS = (1.0, 2.0, 3.0, 4.5, 7.0, 10.0, 15.0, 22.0)
_PATCHES = 4


def measure(view: Levels) -> dict[Quality, Level]:
    return _light(view) | {quality: (value,) for quality, value in _detail(view).items()}


@dataclass(frozen=True)
class Match:
    """Bring one quality to the level that another image has."""

    quality: Quality
    level: Level

    def retouch(self, view: Levels) -> Levels:
        if self.quality in ONE_WAY:
            return self._closest(view, _DEGRADED[self.quality](view))
        change = np.subtract(self.level, _light(view)[self.quality])
        values = view.astype(np.float32) + _DARK
        if self.quality == "contrast":
            # A camera changes the contrast everywhere alike. The rest is the patient's own.
            agreed = np.median([*change, 0])
            grey = values.mean(axis=2, keepdims=True)
            values += (grey - np.median(grey[_rim(view.shape[:2])])) * (_gain(agreed) - 1)
        elif self.quality == "colour":
            shifts = np.array([change[0], 0, change[1]])
            values *= _gain(shifts - shifts.mean())
        else:
            values *= _gain(change[0])
        return levels_like(values - _DARK, view)

    def _closest(self, view: Levels, ever_worse: Iterable[Levels]) -> Levels:
        best, miss = view, np.inf
        for version in itertools.chain([view], ever_worse):
            beyond = (_detail(version)[self.quality] - self.level[0]) * ONE_WAY[self.quality]
            if abs(beyond) < miss:
                best, miss = version, abs(beyond)
            if beyond >= 0:
                break
        return best


@dataclass(frozen=True)
class ShufflePatches:
    """Outlines are broken up, and colour and texture stay."""

    seed: int

    def retouch(self, view: Levels) -> Levels:
        height, width = (side // _PATCHES for side in view.shape[:2])
        places = [
            (slice(row * height, (row + 1) * height), slice(column * width, (column + 1) * width))
            for row in range(_PATCHES)
            for column in range(_PATCHES)
        ]
        shuffled = view.copy()
        order = np.random.default_rng(self.seed).permutation(len(places))
        for place, source in zip(places, order, strict=True):
            shuffled[place] = view[places[source]]
        return shuffled


@dataclass(frozen=True)
class SmoothTexture:
    """Fine texture goes, and outlines stay."""

    def retouch(self, view: Levels) -> Levels:
        width = max(3, round(max(view.shape[:2]) / 32) | 1)
        if view.dtype == np.uint8:
            return cv2.medianBlur(np.ascontiguousarray(view), width)
        from scipy import ndimage  # Slower, but OpenCV's wide median takes only bytes.

        return np.asarray(ndimage.median_filter(view, (width, width, 1), mode="nearest"))


@lru_cache(maxsize=8)
def _rim(shape: tuple[int, int]) -> Mask:
    """Return a mask of the rim, thinned out in a large image to a few thousand pixels."""
    rows, columns = (np.linspace(-1, 1, side) for side in shape)
    step, kept = 1 + max(shape) // 100, np.zeros(shape, dtype=bool)
    kept[::step, ::step] = True
    return np.asarray(kept & (np.hypot(rows[:, None], columns) > 0.8))


def _light(view: Levels) -> dict[Quality, Level]:
    rim = view[_rim(view.shape[:2])].astype(np.float32) + _DARK
    light = _middle_mean(rim.mean(axis=1))
    coarse = cv2.resize(view, (_COARSE, _COARSE), interpolation=cv2.INTER_AREA).mean(axis=2)
    spreads = np.array(
        [np.ptp(np.quantile(coarse[_rim(coarse.shape)], (0.25, 0.75))), coarse.std()]
    )
    return {
        "colour": tuple(_middle_mean(np.log(rim[:, at] / rim[:, 1])) for at in (0, 2)),
        "brightness": (float(np.log(light)),),
        "contrast": tuple(np.log((spreads + _FLAT) / light).tolist()),
    }


def _middle_mean(values: np.ndarray) -> float:
    return float(np.sort(values)[len(values) // 4 : len(values) - len(values) // 4].mean())


def _detail(view: Levels) -> dict[Quality, float]:
    grey = cv2.cvtColor(view.astype(np.float32), cv2.COLOR_RGB2GRAY)
    layers = [grey, *(cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (0.8, 1.6, 3.2))]
    step = 1 + max(grey.shape) // 100
    bands = np.abs(np.diff([layer[::step, ::step] for layer in layers], axis=0)).reshape(3, -1)
    finest, fine, coarse = np.log(
        np.sort(bands)[:, : 1 + bands.shape[1] * 9 // 10].mean(axis=1) + 0.02
    )
    return {
        "sharpness": float((finest + fine) / 2 - coarse),
        "noise": float(finest),
        "resolution": float(finest - fine),
    }


def _gain(change: Floats | float) -> np.ndarray:
    """Return the factor for a change: at most a halving or a doubling, so that it stays
    plausible.
    """
    return np.asarray(np.exp(change).clip(0.5, 2), dtype=np.float32)


def _blurred(view: Levels) -> Iterable[Levels]:
    return (cv2.GaussianBlur(view, (0, 0), sigma) for sigma in _BLURS)


def _coarsened(view: Levels) -> Iterable[Levels]:
    size = view.shape[1::-1]
    for shrink in _SHRINKS:
        smaller = tuple(max(1, round(side / shrink)) for side in size)
        small = cv2.resize(view, smaller, interpolation=cv2.INTER_AREA)
        yield levels_like(cv2.resize(small, size, interpolation=cv2.INTER_CUBIC), view)


def _grainy(view: Levels) -> Iterable[Levels]:
    random = np.random.default_rng(zlib.crc32(view.tobytes()))
    grain = random.standard_normal((*view.shape[:2], 1), dtype=np.float32)
    return (levels_like(view + strength * grain, view) for strength in _GRAINS)


_DEGRADED: dict[Quality, Callable[[Levels], Iterable[Levels]]] = {
    "sharpness": _blurred,
    "resolution": _coarsened,
    "noise": _grainy,
}
