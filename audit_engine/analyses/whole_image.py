"""Does the model lean on a quality of the whole image, such as its colour cast or its sharpness?"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

import numpy as np

from audit_engine.analyses import pairing
from audit_engine.analyses.ablation import weigh
from audit_engine.analyses.examples import retouched_most
from audit_engine.analyses.experiments import score_pair
from audit_engine.analyses.study import Study
from audit_engine.arrays import Flags, Floats, Ints, Pixels
from audit_engine.card import InputSpec
from audit_engine.cues import qualities
from audit_engine.cues.qualities import ONE_WAY, Match, ShufflePatches, SmoothTexture
from audit_engine.data.attributes import bin_numbers
from audit_engine.data.images import resized, shape_within
from audit_engine.inference.scorer import Request
from audit_engine.models.preprocess import model_view
from audit_engine.progress import Progress
from audit_engine.result import Estimate, Evidence, Quality, Texture, WholeImageCue
from audit_engine.stats.association import association
from audit_engine.stats.intervals import ALPHA
from audit_engine.stats.limits import FEWEST_TO_CONVICT, WHOLE_IMAGE_MARGIN
from audit_engine.stats.metrics import auc
from audit_engine.stats.verdict import Judge

QUALITIES: tuple[Quality, ...] = get_args(Quality)
MOST_MEASURED, MOST_EDITED = 600, 100
PASSES_PER_IMAGE = 9

_CLOSED_SIDE = 256
_LEAST_SPREAD, _LINKED_AUC = 0.01, 0.75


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

    def read(self, pixels: Pixels) -> bytes:
        if self.spec:
            view = model_view(pixels, InputSpec.model_validate_json(self.spec))
        else:
            view = resized(pixels, shape_within(pixels.shape, _CLOSED_SIDE))
        levels = qualities.measure(view)
        return np.concatenate([levels[quality] for quality in QUALITIES]).tobytes()


@dataclass(frozen=True)
class Survey:
    """The qualities of a sample of a set's images."""

    images: Ints
    levels: dict[Quality, Floats]

    @classmethod
    def of(cls, study: Study, progress: Progress) -> "Survey":
        card = study.model.info().card
        images = study.stratified_sample(study.everyone, MOST_MEASURED, "whole image")
        rows = study.read_each(
            images, _Measure(card.input.model_dump_json() if card else None), progress
        )
        widths = [qualities.WIDTHS.get(quality, 1) for quality in QUALITIES]
        parts = np.split(rows, np.cumsum(widths)[:-1], axis=1)
        return cls(images, dict(zip(QUALITIES, parts, strict=True)))


def scales(study: Study, survey: Survey) -> Iterator[Scale]:
    labels, patients = study.labels[survey.images], study.patients[survey.images]
    present = study.labels_of(survey.images)
    sized = [at for at in present if (labels == at).sum() >= 2 * FEWEST_TO_CONVICT] or present
    if len(sized) == 2:  # Both tell the same, and the disease is the one that a reader follows.
        sized = [study.reader.disease] if study.reader.disease is not None else sized[:1]
    for quality, measured in survey.levels.items():
        levels, options = measured if quality == "colour" else measured[:, :1], []
        for at in sized:
            direction = _direction(levels, labels == at)
            options.append((auc([(levels @ direction, labels == at)], patients), direction, at))
        link, direction, favoured = max(options, key=lambda o: o[0].value if o[0] else 0)
        values, random = levels @ direction, study.random(f"{quality}/link")
        strong = link is not None and link.value >= _LINKED_AUC and values.std() >= _LEAST_SPREAD
        alpha = ALPHA / len(QUALITIES)
        found = (
            association(bin_numbers(values), labels, patients, alpha, random) if strong else None
        )
        if not (linked := bool(found and found.linked)):
            direction = _widest(levels, direction)
            link = auc([(levels @ direction, labels == favoured)], patients)
        yield Scale(quality, direction, favoured, link, linked)


def test_quality(study: Study, survey: Survey, scale: Scale, progress: Progress) -> WholeImageCue:
    """Give each image the level of one from the other end of the range.

    The sham gives it the level of one from its own end.
    """
    described = WholeImageCue(
        name=scale.quality,
        verdict="not_tested",
        reason="does_not_vary",
        link=scale.link,
        favours=study.classes[scale.favoured],
        linked=scale.linked,
    )
    values = scale.of(survey.levels)
    if values.std() < _LEAST_SPREAD:
        return described.changed(link=None, favours=None)
    if study.model.info().card is None:
        return described.changed(reason="closed_model")
    high = np.zeros(len(study.labels), dtype=bool)
    high[survey.images] = values > _cut(
        values, study.labels[survey.images] == scale.favoured, scale
    )
    hosts = survey.images[:MOST_EDITED]
    if way := ONE_WAY.get(scale.quality):
        movable = high[survey.images] == (way * scale.direction[0] < 0)
        hosts = survey.images[movable][:MOST_EDITED]
    if not len(hosts) or len(np.unique(high[survey.images])) < 2:
        return described

    random, far, near = study.random(f"{scale.quality}/donors"), hosts.copy(), hosts.copy()
    for end in (True, False):
        takers = high[hosts] == end
        for donors, side in ((far, not end), (near, end)):
            pool = survey.images[high[survey.images] == side]
            donors[takers] = pairing.deal(study, hosts[takers], pool, random)
    level = dict(zip(survey.images, map(tuple, survey.levels[scale.quality].tolist()), strict=True))
    edits, shams = (
        [Request(at, Match(scale.quality, level[d])) for at, d in zip(hosts, donors, strict=True)]
        for donors in (far, near)
    )
    rows, sham_rows = score_pair(study, f"(whole image)/{scale.quality}", edits, shams, progress)
    upper = high[hosts]
    sides = [
        np.where(upper == first, hosts, e) for e in (rows, sham_rows) for first in (True, False)
    ]
    trials = study.trials("removal", sides, cue_images=hosts, lenders=[far, near])
    judge = Judge(study.classes, study.reader, hypotheses=len(QUALITIES))
    evidence = _held_to_a_wider_margin(weigh(study, judge, [trials], scale.favoured), scale.linked)
    key = f"whole_image.{scale.quality}"
    shown = retouched_most(study, edits, rows, key) if evidence.verdict == "relies" else ()
    return described.changed(
        **dict(evidence),
        as_given=study.performance(f"{key}.as_given", hosts),
        altered=study.performance(f"{key}.altered", rows),
        examples=shown,
    )


def texture_against_shape(study: Study, survey: Survey, progress: Progress) -> Texture | None:
    if study.model.info().card is None:
        return None
    images = survey.images[:MOST_EDITED]
    seeds = study.random("patches").integers(2**31, size=len(images)).tolist()
    conditions = {
        "(whole image)/shuffled": list(map(Request, images, map(ShufflePatches, seeds))),
        "(whole image)/smoothed": [Request(at, SmoothTexture()) for at in images],
    }
    shuffled, smoothed = study.scorer.score({**conditions}, progress).values()
    return Texture(
        as_given=study.performance("texture.as_given", images),
        shuffled=study.performance("texture.shuffled", shuffled),
        smoothed=study.performance("texture.smoothed", smoothed),
    )


def _held_to_a_wider_margin(evidence: Evidence, linked: bool) -> Evidence:
    """The edit also changes how the disease itself looks, to which a sound model may respond.

    A quality that hardly goes with the label earns the model little here, so it needs twice that.
    """
    effect = evidence.tests[0].standard_effect
    least = max(effect.low, 0 if linked else -effect.high)
    if evidence.verdict == "relies" and least < WHOLE_IMAGE_MARGIN * (1 if linked else 2):
        reason = "moves_a_little" if least < WHOLE_IMAGE_MARGIN else "weak_link"
        evidence = evidence.changed(verdict="inconclusive", reason=reason)
    return evidence.changed(more_images=None)


def _direction(levels: Floats, members: Flags) -> Floats:
    """Fisher's discriminant, as a unit vector."""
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
    """The direction in which the images differ most, turned the same way as `leaning`."""
    widest = np.linalg.svd(levels - levels.mean(axis=0), full_matrices=False)[2][0]
    return np.asarray(widest if widest @ leaning >= 0 else -widest)


def _cut(values: Floats, favoured: Flags, scale: Scale) -> float:
    """Where the classes part best, or else the middle."""
    cuts = np.quantile(values, np.linspace(0.1, 0.9, 17))
    if not scale.linked:
        return float(np.median(values))
    above = values > cuts[:, None]
    return float(
        cuts[np.argmax(above[:, favoured].mean(axis=1) - above[:, ~favoured].mean(axis=1))]
    )
