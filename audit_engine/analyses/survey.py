"""The qualities of a set's whole images, and how each goes with the label."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.base.arrays import Flags, Floats, Ints
from audit_engine.base.progress import Progress
from audit_engine.cues import qualities
from audit_engine.data.attributes import bin_numbers
from audit_engine.data.image import Image, resized, shape_within
from audit_engine.models.preprocess import model_view
from audit_engine.schema import Estimate, Quality
from audit_engine.schema.card import InputSpec
from audit_engine.stats.association import association
from audit_engine.stats.intervals import ALPHA
from audit_engine.stats.limits import FEWEST_FOR_RELIANCE
from audit_engine.stats.metrics import auc

QUALITIES: tuple[Quality, ...] = get_args(Quality)
LEAST_SPREAD = 0.01

_MOST_MEASURED, _CLOSED_SIDE = 600, 256
_LINKED_AUC = 0.75


@dataclass(frozen=True)
class Scale:
    """One quality as a single number, which is highest in the class that it favours."""

    quality: Quality
    direction: Floats
    favoured: int
    link: Estimate | None
    linked: bool

    def of(self, levels: dict[Quality, Floats]) -> Floats:
        return np.asarray(levels[self.quality][:, : len(self.direction)] @ self.direction)


@dataclass(frozen=True)
class _Measure:
    """Reads every quality, in the order of QUALITIES."""

    spec: str | None
    """The model's input, as JSON. None for a closed model."""

    def extract(self, image: Image) -> bytes:
        if self.spec:
            view = model_view(image, InputSpec.model_validate_json(self.spec))
        else:
            view = resized(image.pixels, shape_within(image.shape, _CLOSED_SIDE))
        levels = qualities.measure(view)
        return np.concatenate([levels[quality] for quality in QUALITIES]).tobytes()


@dataclass(frozen=True)
class Survey:
    """The qualities of a sample of a set's images."""

    images: Ints
    levels: dict[Quality, Floats]

    @classmethod
    def of(cls, context: AuditContext, progress: Progress) -> "Survey":
        card = context.predictor.card
        images = context.stratified_sample(context.everyone, _MOST_MEASURED, "whole image")
        rows = context.feature_rows(
            images, _Measure(card.input.model_dump_json() if card else None), progress
        )
        widths = [qualities.WIDTHS.get(quality, 1) for quality in QUALITIES]
        parts = np.split(rows, np.cumsum(widths)[:-1], axis=1)
        return cls(images, dict(zip(QUALITIES, parts, strict=True)))


def scales(context: AuditContext, survey: Survey) -> Iterator[Scale]:
    labels, patients = context.labels[survey.images], context.patients[survey.images]
    present = context.labels_of(survey.images)
    sized = [at for at in present if (labels == at).sum() >= 2 * FEWEST_FOR_RELIANCE] or present
    if len(sized) == 2:  # Both tell the same, and the disease is the one that a reader follows.
        sized = [context.reader.disease] if context.reader.disease is not None else sized[:1]
    for quality, measured in survey.levels.items():
        levels, options = measured if quality == "colour" else measured[:, :1], []
        for at in sized:
            direction = _direction(levels, labels == at)
            options.append((auc([(levels @ direction, labels == at)], patients), direction, at))
        link, direction, favoured = max(options, key=lambda o: o[0].value if o[0] else 0)
        values, random = levels @ direction, context.random(f"{quality}/link")
        strong = link is not None and link.value >= _LINKED_AUC and values.std() >= LEAST_SPREAD
        alpha = ALPHA / len(QUALITIES)
        found = (
            association(bin_numbers(values), labels, patients, alpha, random) if strong else None
        )
        if not (linked := bool(found and found.linked)):
            direction = _widest(levels, direction)
            link = auc([(levels @ direction, labels == favoured)], patients)
        yield Scale(quality, direction, favoured, link, linked)


def _direction(levels: Floats, members: Flags) -> Floats:
    """Return Fisher's discriminant, as a unit vector."""
    first: Floats = np.eye(levels.shape[1])[0]
    if members.all() or len(levels) < 3:
        return first
    spread = np.atleast_2d(np.cov(levels.T)) + 1e-6 * np.eye(levels.shape[1])
    direction = np.linalg.solve(
        spread, levels[members].mean(axis=0) - levels[~members].mean(axis=0)
    )
    size = np.linalg.norm(direction)
    return np.asarray(direction / size if size else first)


def _widest(levels: Floats, leaning: Floats) -> Floats:
    """Return the direction in which the images differ most, turned the same way as `leaning`."""
    widest = np.linalg.svd(levels - levels.mean(axis=0), full_matrices=False)[2][0]
    return np.asarray(widest if widest @ leaning >= 0 else -widest)
