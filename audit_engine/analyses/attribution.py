"""Where does the model seem to look? Maps suggest where to paint, and never set a verdict."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.pictures import displayed, heat_map, keep
from audit_engine.base.arrays import Floats, Ints, Levels
from audit_engine.base.errors import MapError
from audit_engine.base.progress import Progress
from audit_engine.data.cue import Cue
from audit_engine.inference.keys import image_key, key_of
from audit_engine.models.preprocess import mask_view, model_view
from audit_engine.schema import Attribution, MapExample, MapMethodResult, MaskShare
from audit_engine.schema.card import InputSpec
from audit_engine.schema.settings import MapMethod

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
    view: Levels
    masks: dict[str, Floats]
    """By cue name, as the model sees them."""


def cost(methods: Sequence[MapMethod]) -> int:
    return sum((_BUDGETS[m][0] + _RANDOMISED_IMAGES) * _BUDGETS[m][1] for m in methods)


def attribute(context: AuditContext, spec: InputSpec, progress: Progress) -> Attribution:
    """Explain the model's own answer on a seeded sample, by each method that it supports."""
    methods, cues = list(dict.fromkeys(context.settings.attribution)), context.images.cues
    sample = _sample(context, cues, max(_BUDGETS[method][0] for method in methods))
    subjects = [_subject(context, spec, cues, image) for image in sample]
    results = []
    pictures: list[dict[MapMethod, str]] = [{} for _ in subjects[:_EXAMPLES]]
    parts = progress.split(*(("", cost([method])) for method in methods))
    for method, part in zip(methods, parts, strict=True):
        chosen = subjects[: _BUDGETS[method][0]]
        result, maps = _explain(context, method, chosen, part)
        results.append(result)
        for at, evidence in enumerate(maps[:_EXAMPLES]):
            picture = heat_map(subjects[at].view, evidence)
            pictures[at][method] = keep(context, f"map{at + 1}-{method}", picture)

    examples = tuple(
        MapExample(
            image=context.images.cases[subject.image].name,
            label=context.classes[context.labels[subject.image]],
            predicted=context.classes[context.answers[subject.image]],
            picture=keep(
                context,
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
    context: AuditContext,
    method: MapMethod,
    subjects: Sequence[_Subject],
    progress: Progress,
) -> tuple[MapMethodResult, list[Floats]]:
    predictor = context.predictor
    cases = [(subject.view, int(context.answers[subject.image])) for subject in subjects]

    def work_out() -> bytes:
        from audit_engine.analyses.maps.explain import explain  # Brings torch.

        predictor.backend()  # This moves the model to its device.
        found = explain(
            predictor.classifier(),
            method,
            cases,
            _RANDOMISED_IMAGES,
            context.settings.seed,
            progress,
        )
        np.savez(file := io.BytesIO(), **found)  # type: ignore[arg-type]
        return file.getvalue()

    asked = [
        image_key(context.images, s.image, target)
        for s, (_, target) in zip(subjects, cases, strict=True)
    ]
    key = (
        key_of(predictor.cache_key, method, asked, context.settings.seed)
        if predictor.cache_key
        else None
    )
    try:
        found = np.load(io.BytesIO(context.cache.remember(key, work_out)))
    except MapError as error:  # Not cached, since it may pass.
        return MapMethodResult(method=method, unavailable=str(error)), []
    if "unavailable" in found:
        return MapMethodResult(method=method, unavailable=str(found["unavailable"])), []
    maps = list(found["maps"].astype(np.float64))
    filled = [(s, m / m.sum()) for s, m in zip(subjects, maps, strict=True) if m.any()]
    likeness = [
        _rank_correlation(m, o) for (_, m), o in zip(filled, found["scrambled"], strict=False)
    ]
    similarity = float(np.mean(likeness)) if likeness else None
    result = MapMethodResult(
        method=method,
        layer=str(found["layer"]) or None,
        images=len(maps),
        empty_maps=len(maps) - len(filled),
        shares=_shares(filled),
        mean_maps=_mean_maps(context, method, filled),
        random_similarity=similarity,
        depends_on_model=None if similarity is None else similarity < _TOO_SIMILAR,
    )
    return result, maps


def _sample(context: AuditContext, cues: Sequence[Cue], size: int) -> Ints:
    """Sample every class in turn, and images with a painted cue first. The model has no say."""
    painted = np.zeros(len(context.labels), dtype=bool)
    for cue in cues:
        painted |= cue.marked & (not cue.fixed)
    queues = [
        context.stratified_sample(np.flatnonzero(flags), size, "attribution")
        for flags in (painted, ~painted)
    ]
    # Two painted images, two others, and so on, so that even a short sample has both kinds.
    turns = np.concatenate([np.arange(len(queue)) // 2 for queue in queues])
    return np.concatenate(queues)[np.argsort(turns, kind="stable")[:size]]


def _subject(context: AuditContext, spec: InputSpec, cues: Sequence[Cue], image: int) -> _Subject:
    decoded = context.images.read(image)
    masks = {
        cue.name: mask_view(cue.regions[image].mask(decoded.shape), spec)
        for cue in cues
        if image in cue.regions
    }
    return _Subject(image, model_view(decoded, spec), masks)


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
    context: AuditContext, method: MapMethod, maps: Sequence[tuple[_Subject, Floats]]
) -> dict[str, str]:
    pictures = {}
    for at, name in enumerate(context.classes):
        members = [(s.view, evidence) for s, evidence in maps if context.labels[s.image] == at]
        if len(members) > 1:
            view = np.mean([view for view, _ in members], axis=0).astype(np.uint8)
            picture = heat_map(view, np.mean([evidence for _, evidence in members], axis=0))
            pictures[name] = keep(context, f"mean-{method}-class{at + 1}", picture)
    return pictures


def _rank_correlation(first: Floats, second: Floats) -> float:
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    from scipy import stats  # Slow to import.

    return float(stats.spearmanr(first.ravel(), second.ravel()).statistic)
