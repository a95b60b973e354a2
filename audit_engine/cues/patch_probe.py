"""A linear probe that tells a cue's patches from the rest, and outlines the cue from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from threadpoolctl import threadpool_limits

from audit_engine.base.arrays import Floats, Mask, Patches, Pixels
from audit_engine.base.errors import InputError
from audit_engine.base.threads import prefetched
from audit_engine.data.image import shape_within
from audit_engine.data.masks import bounding_box, fit_mask, grown

_INVERSE_PENALTY, _FOLDS = 0.001, 3
_MOST_NEGATIVES, _MOST_POSITIVES, _HARD_SHARE = 9000, 3000, 0.3
_ROUNDS, _MOST_FINDS, _SURE, _ENOUGH_MARKED = 2, 30, 0.8, 30
_LEAST_COVER = 0.1
"""The share of a patch that the cue must cover for the patch to be learned from."""
_CLEARED = 0.7
"""The least share of the cue-free examples that lie below the cut."""
_MISS_WEIGHT = 1.7
"""A miss counts for more than a false find, as people paint the clearer examples."""
_JOINS, _STARTS, _LEAST_DROP = 0.1, 0.7, 0.5
"""As shares of the cut: what a patch needs to join a zone, and to start one."""
_SMALL, _AS_SURE, _NEARLY_AS_SURE = 10, 0.5, 4
"""A small cue's patches, and for such a cue, how far below the peak those two levels may lie."""
_COARSE_SIDE, _RIM, _GAP = 112, 0.6, 0.6
"""The rim, and the gaps that are closed, are in patches."""
_SHARE_OF_PEAK, _SHARE_BESIDE, _ALWAYS_STANDS_OUT, _LEAST_CONTRAST = 0.2, 0.35, 15, 6


@dataclass(frozen=True, eq=False)
class PatchLabels:
    """Which of a reviewed image's patches show the cue, and which surely do not."""

    cue: Mask
    clear: Mask
    is_bright_lines: bool = False
    """The cue is thin and bright, on speckle."""

    @classmethod
    def of(
        cls, grid: tuple[int, ...], painted: Mask | None = None, tight: Mask | None = None
    ) -> "PatchLabels":
        """Label the patches. Those under loose paint, and beside it, are left out."""
        if painted is None or tight is None:
            return cls(np.zeros(grid[:2], bool), np.ones(grid[:2], bool))
        marked = (tight if tight.any() else painted).astype(np.float32)
        cover = cv2.resize(marked, grid[1::-1], interpolation=cv2.INTER_AREA)
        return cls(cover >= min(_LEAST_COVER, cover.max() / 2), ~grown(fit_mask(painted, grid), 1))


Examples = Sequence[tuple[Patches, PatchLabels]]


@dataclass(frozen=True, eq=False)
class PatchProbe:
    weights: NDArray[np.float32]
    bias: float
    surest: int
    """How many of an image's surest patches make its evidence."""
    single: bool
    """The cue is one small mark in an image, so a much weaker second one is something else."""
    cut: float
    """The evidence at which an image is as likely to show the cue as not."""
    slope: float

    @classmethod
    def fit(cls, examples: Examples, seed: int, unlabelled: Sequence[Patches] = ()) -> "PatchProbe":
        """Learn from the examples, and while they are few, from its surest finds in `unlabelled`.

        Those bring in makes of the cue that nobody has painted.
        """
        probe = cls._fitted(examples, [], seed)
        is_short = sum(labels.cue.any() for _, labels in examples) < _ENOUGH_MARKED
        for _ in range(_ROUNDS * is_short):
            if finds := probe._surest_finds(unlabelled):
                probe = cls._fitted(examples, finds, seed)
        return probe

    @classmethod
    def _fitted(cls, examples: Examples, finds: Examples, seed: int) -> "PatchProbe":
        """Average three logistic regressions, and set the cut on the images that each left out.

        What lies outside the paint counts as a cue-free image, so none of those is needed.
        """
        import_module("sklearn.linear_model")  # Its threads can be limited only once it is loaded.
        if sum(labels.clear.any() for _, labels in examples) < _FOLDS:
            raise InputError(
                "The paint covers nearly all of each image, which leaves nothing to compare.",
                "Paint only the cue, or record a few images as free of it.",
            )
        random = np.random.default_rng(seed)
        examples = sorted(examples, key=lambda each: (not each[1].cue.any(), each[1].clear.any()))
        marked = [labels for _, labels in examples if labels.cue.any()]
        size = float(np.quantile([labels.cue.sum() for labels in marked], 0.25))
        surest = int(np.clip(np.median([labels.cue.sum() for labels in marked]) // 3, 1, 3))
        parts = np.array(
            [cv2.connectedComponents((~m.clear).view(np.uint8))[0] - 1 for m in marked]
        )
        single = bool(size <= _SMALL and np.mean(parts == 1) >= 0.8)
        most = math.ceil(size) if single else _MOST_POSITIVES // (len(marked) + len(finds))
        with threadpool_limits(1):  # The solver's steps are so small that threads only wait.
            first = _regression(_drawn([*examples, *finds], most, None, random))[0]
            drawn = _drawn([*examples, *finds], most, first, random, surest_only=single)
            folds = [[e for at, e in enumerate(drawn) if at % _FOLDS != n] for n in range(_FOLDS)]
            fits = list(prefetched(_regression, folds))
        present, absent = [], []
        for at, (patches, labels) in enumerate(examples):
            logits = patches @ fits[at % _FOLDS][0] + fits[at % _FOLDS][1]
            if labels.cue.any():
                present.append(_evidence(logits[~labels.clear], surest))
            if labels.clear.any():
                absent.append(_evidence(logits[labels.clear], surest))
        weights, biases = zip(*fits, strict=True)
        cut, slope = _calibration(present, absent)
        return cls(np.mean(weights, axis=0), float(np.mean(biases)), surest, single, cut, slope)

    def _surest_finds(self, unlabelled: Sequence[Patches]) -> Examples:
        scored = sorted(((p, self.logits(p)) for p in unlabelled), key=lambda e: -self.score(e[1]))
        return [
            (patches, PatchLabels(zone & (logits > self.cut), ~grown(zone, 2)))
            for patches, logits in scored[:_MOST_FINDS]
            if self.score(logits) > _SURE and (zone := self.zone(logits)).any()
        ]

    def logits(self, patches: Patches) -> Floats:
        return np.asarray(patches @ self.weights + self.bias)

    def score(self, logits: Floats) -> float:
        """Return how likely the image with these patches' logits is to show the cue."""
        return float(expit(self.slope * (_evidence(logits, self.surest) - self.cut)))

    def zone(self, logits: Floats) -> Mask:
        """Return the patches where the cue most likely is, even if it is probably not there."""
        peak = float(logits.max())
        level = min(self.cut, peak)
        starts = min(level, _STARTS * level)
        joins = min(_JOINS * level, starts - _LEAST_DROP)
        if self.single:
            starts, joins = max(starts, peak - _AS_SURE), max(joins, peak - _NEARLY_AS_SURE)
        _, parts = cv2.connectedComponents((logits >= joins).astype(np.uint8))
        return np.isin(parts, parts[logits >= starts])


def refined_outline(pixels: Pixels, zone: Mask) -> Mask:
    """Return what stands out in some patches, or runs a little out of them, at full size.

    Contrast is against the colours round the zone. A rim is added, and where nothing stands out
    the zone itself is returned.
    """
    patches, zone = zone.size, fit_mask(zone, shape_within(pixels.shape, _COARSE_SIDE))
    patch = math.sqrt(zone.size / patches)
    near = grown(zone, round(patch))
    coarse = cv2.resize(pixels, zone.shape[::-1], interpolation=cv2.INTER_AREA)
    around = cv2.inpaint(coarse, zone.astype(np.uint8), 2, cv2.INPAINT_TELEA)
    around = cv2.medianBlur(around, round(2 * patch) | 1)

    shape, scale = pixels.shape[:2], pixels.shape[0] / zone.shape[0]
    rim, gap = _RIM * patch * scale, _GAP * patch * scale
    zone, near = fit_mask(zone, shape), fit_mask(near, shape)
    box = bounding_box(near, padding=math.ceil(rim + gap) + 1)
    around = cv2.resize(around, shape[::-1], interpolation=cv2.INTER_LINEAR)
    differences = cv2.absdiff(cv2.blur(pixels[box], (2, 2)), around[box])
    contrast, inside = np.maximum.reduce(cv2.split(differences)), zone[box]
    peak = float(np.quantile(contrast[inside], 0.999))
    if peak < _LEAST_CONTRAST:
        return zone
    found = (contrast >= min(_ALWAYS_STANDS_OUT, _SHARE_OF_PEAK * peak)) & inside
    found |= (contrast >= _SHARE_BESIDE * peak) & near[box]
    mask = np.zeros(shape, bool)
    mask[box] = _distance_to(_distance_to(found) > rim + gap) > gap  # Closes gaps between ticks.
    return mask


def _distance_to(mask: Mask) -> Floats:
    return np.asarray(cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5))


def _evidence(logits: Floats, surest: int) -> float:
    return float(np.sort(logits, axis=None)[-surest:].mean())


def _drawn(
    examples: Examples,
    most: int,
    weights: NDArray[np.float32] | None,
    random: np.random.Generator,
    *,
    surest_only: bool = False,
) -> list[tuple[Floats, Floats]]:
    """Draw each image's negatives and at `most` so many positives.

    Earlier `weights` pick the hard negatives, and if `surest_only` the positives. Clutter in an
    accepted outline would otherwise be learned, and each page's outlines be looser than the last.
    """
    drawn, room = [], _MOST_NEGATIVES // len(examples)
    for patches, labels in examples:
        rows = patches.reshape(-1, patches.shape[2])
        cue, clear = (random.permutation(np.flatnonzero(e)) for e in (labels.cue, labels.clear))
        if weights is not None:
            logits = rows @ weights
            hard = np.argsort(-logits[clear])[: round(_HARD_SHARE * room)]
            clear = np.concatenate([clear[hard], np.delete(clear, hard)])
            cue = cue[np.argsort(-logits[cue])] if surest_only else cue
        drawn.append((rows[cue[:most]], rows[clear[:room]]))
    return drawn


def _regression(drawn: Sequence[tuple[Floats, Floats]]) -> tuple[NDArray[np.float32], float]:
    from sklearn.linear_model import LogisticRegression  # Slow to import.

    positives, negatives = (np.concatenate(kind) for kind in zip(*drawn, strict=True))
    rows = np.concatenate([positives, negatives])
    mean, deviation = rows.mean(axis=0), rows.std(axis=0) + 1e-6
    model = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", tol=1e-3, max_iter=300)
    model.fit((rows - mean) / deviation, np.arange(len(rows)) < len(positives))
    weights = (model.coef_[0] / deviation).astype(np.float32)
    return weights, float(model.intercept_[0] - weights @ mean)


def _calibration(present: Sequence[float], absent: Sequence[float]) -> tuple[float, float]:
    """Return the cut and the slope that turn evidence into a probability.

    A few unlike examples hardly find each other, which would put the cut below nearly every image.
    So it never lies below most of the cue-free ones, nor is the slope flatter than their spread.
    """
    from sklearn.linear_model import LogisticRegression

    evidence = np.array([*present, *absent])[:, None]
    model = LogisticRegression(class_weight="balanced")
    model.fit(evidence, np.arange(len(evidence)) < len(present))
    slope, cut = float(model.coef_[0, 0]), float(np.quantile(absent, _CLEARED))
    if slope > 0:
        cut = max(cut, -(float(model.intercept_[0]) + math.log(_MISS_WEIGHT)) / slope)
    return cut, max(slope, 1 / max(1.0, float(np.std(absent))))
