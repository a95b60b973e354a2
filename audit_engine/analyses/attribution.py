"""Where does the model seem to look? Maps suggest where to paint, and never set a verdict."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from scipy import stats

from audit_engine.analyses.maps import MAPPERS
from audit_engine.analyses.maps.base import UnsupportedError
from audit_engine.analyses.pictures import displayed, heat_map, keep
from audit_engine.analyses.study import Study
from audit_engine.arrays import Floats, Ints, Pixels
from audit_engine.cues.cue import Cue
from audit_engine.errors import InputError, last_line
from audit_engine.models.classifier import Classifier
from audit_engine.models.preprocess import mask_view, model_view
from audit_engine.progress import Progress
from audit_engine.result import Attribution, MapExample, MapMethodResult, MaskShare
from audit_engine.settings import MapMethod

_BUDGETS: dict[MapMethod, tuple[int, int]] = {
    "grad_cam": (48, 4),
    "integrated_gradients": (8, 40),
    "occlusion": (8, 50),
}
"""Images to explain, and about how many forward passes each is worth."""
_EXAMPLES = 4
_RANDOMISED_IMAGES = 3
_TOO_SIMILAR = 0.5


@dataclass(frozen=True)
class _Subject:
    image: int
    view: Pixels
    masks: dict[str, Floats]
    """By cue name, as the model sees them."""


def cost(methods: Sequence[MapMethod]) -> int:
    return sum((_BUDGETS[m][0] + _RANDOMISED_IMAGES) * _BUDGETS[m][1] for m in methods)


def attribute(
    study: Study, classifier: Classifier, cues: Sequence[Cue], progress: Progress
) -> Attribution:
    """Explain the model's own answer on a seeded sample, by each method that it supports."""
    methods = list(dict.fromkeys(study.settings.attribution))
    sample = _sample(study, cues, max(_BUDGETS[method][0] for method in methods))
    subjects = [_subject(study, classifier, cues, image) for image in sample]
    results = []
    pictures: list[dict[MapMethod, str]] = [{} for _ in subjects[:_EXAMPLES]]
    parts = progress.split(*(("", cost([method])) for method in methods))
    for method, part in zip(methods, parts, strict=True):
        chosen = subjects[: _BUDGETS[method][0]]
        try:
            result, maps = _explain(study, classifier, method, chosen, part)
        except UnsupportedError as error:
            result, maps = MapMethodResult(method=method, unavailable=str(error)), []
        except (
            RuntimeError,
            AssertionError,
            InputError,
        ) as error:  # The verdicts stand without a map.
            reason = f"It failed on this model: {last_line(error)}"
            result, maps = MapMethodResult(method=method, unavailable=reason), []
        results.append(result)
        for at, evidence in enumerate(maps[:_EXAMPLES]):
            picture = heat_map(subjects[at].view, evidence)
            pictures[at][method] = keep(study, f"map{at + 1}-{method}", picture)

    examples = tuple(
        MapExample(
            image=study.dataset.cases[subject.image].name,
            label=study.classes[study.labels[subject.image]],
            predicted=study.classes[study.answers[subject.image]],
            picture=keep(
                study,
                f"map{at + 1}-image",
                displayed(subject.view, *(mask > 0.5 for mask in subject.masks.values())),
            ),
            maps=maps_of_subject,
        )
        for at, (subject, maps_of_subject) in enumerate(zip(subjects, pictures, strict=False))
        if maps_of_subject
    )
    return Attribution(methods=tuple(results), examples=examples)


def _explain(
    study: Study,
    classifier: Classifier,
    method: MapMethod,
    subjects: Sequence[_Subject],
    progress: Progress,
) -> tuple[MapMethodResult, list[Floats]]:
    mapper = MAPPERS[method](classifier)
    total = len(subjects) + _RANDOMISED_IMAGES
    maps: list[Floats] = []
    for subject in subjects:
        progress(len(maps) / total)
        maps.append(mapper.evidence(subject.view, int(study.answers[subject.image])))
    filled = [(s, m / m.sum()) for s, m in zip(subjects, maps, strict=True) if m.any()]

    likeness: list[float] = []
    with _scrambled(classifier, study.settings.seed) as has_weights:
        for subject, evidence in filled[: _RANDOMISED_IMAGES * has_weights]:
            progress((len(maps) + len(likeness)) / total)
            other = mapper.evidence(subject.view, int(study.answers[subject.image]))
            likeness.append(_rank_correlation(evidence, other))
    similarity = float(np.mean(likeness)) if likeness else None
    result = MapMethodResult(
        method=method,
        layer=mapper.layer,
        images=len(maps),
        empty_maps=len(maps) - len(filled),
        shares=_shares(filled),
        mean_maps=_mean_maps(study, method, filled),
        random_similarity=similarity,
        depends_on_model=None if similarity is None else similarity < _TOO_SIMILAR,
    )
    return result, maps


def _sample(study: Study, cues: Sequence[Cue], size: int) -> Ints:
    """Every class in turn, and images with a painted cue first. The model has no say."""
    painted = np.zeros(len(study.labels), dtype=bool)
    for cue in cues:
        painted |= cue.marked & (not cue.fixed)
    queues = [
        study.stratified_sample(np.flatnonzero(flags), size, "attribution")
        for flags in (painted, ~painted)
    ]
    # Two painted images, two others, and so on, so that even a short sample has both kinds.
    turns = np.concatenate([np.arange(len(queue)) // 2 for queue in queues])
    return np.concatenate(queues)[np.argsort(turns, kind="stable")[:size]]


def _subject(study: Study, classifier: Classifier, cues: Sequence[Cue], image: int) -> _Subject:
    pixels, spec = study.dataset.pixels(image), classifier.card.input
    masks = {
        cue.name: mask_view(cue.regions[image].mask(pixels.shape), spec)
        for cue in cues
        if image in cue.regions
    }
    return _Subject(image, model_view(pixels, spec), masks)


def _shares(maps: Sequence[tuple[_Subject, Floats]]) -> tuple[MaskShare, ...]:
    shares = []
    for cue in dict.fromkeys(name for subject, _ in maps for name in subject.masks):
        pairs = [(s.masks[cue], evidence) for s, evidence in maps if cue in s.masks]
        shares.append(
            MaskShare(
                cue=cue,
                images=len(pairs),
                attribution=np.mean([(mask * evidence).sum() for mask, evidence in pairs]),
                area=np.mean([mask.mean() for mask, _ in pairs]),
            )
        )
    return tuple(shares)


def _mean_maps(
    study: Study, method: MapMethod, maps: Sequence[tuple[_Subject, Floats]]
) -> dict[str, str]:
    pictures = {}
    for at, name in enumerate(study.classes):
        members = [(s.view, evidence) for s, evidence in maps if study.labels[s.image] == at]
        if len(members) > 1:
            view = np.mean([view for view, _ in members], axis=0).astype(np.uint8)
            picture = heat_map(view, np.mean([evidence for _, evidence in members], axis=0))
            pictures[name] = keep(study, f"mean-{method}-class{at + 1}", picture)
    return pictures


@contextmanager
def _scrambled(classifier: Classifier, seed: int) -> Iterator[bool]:
    """Meanwhile the model has learned nothing: each weight tensor is shuffled, keeping its scale.

    In place, since not every format can be copied. Yields whether it has weights within reach.
    """
    weights = [weight for weight in classifier.parameters() if weight.ndim > 1]
    originals = [weight.data for weight in weights]
    generator = torch.Generator().manual_seed(seed)
    try:
        for weight in weights:
            order = torch.randperm(weight.numel(), generator=generator).to(weight.device)
            weight.data = weight.data.flatten()[order].reshape(weight.shape)
        yield bool(weights)
    finally:
        for weight, original in zip(weights, originals, strict=True):
            weight.data = original


def _rank_correlation(first: Floats, second: Floats) -> float:
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    return float(stats.spearmanr(first.ravel(), second.ravel()).statistic)
