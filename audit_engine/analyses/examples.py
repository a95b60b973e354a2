"""The images that changed most, before and after."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.experiments import Experiment
from audit_engine.analyses.pictures import blurred, displayed, keep
from audit_engine.base.arrays import Ints, Pixels
from audit_engine.cues.edits import Edit, Insert, Retouch, Swap
from audit_engine.data.cue import Cue
from audit_engine.inference.scorer import Request
from audit_engine.schema import EditKind, Example

_COUNTS: dict[EditKind, int] = {"removal": 6, "insertion": 2, "swap": 6}
_RETOUCHED = 2


def changed_most(
    context: AuditContext,
    cue: Cue,
    experiments: Sequence[Experiment],
    key: str,
    favoured: int | None,
) -> tuple[Example, ...]:
    examples: list[Example] = []
    for experiment in experiments:
        kind = experiment.scores.kind
        for pair in _most_moved(context, experiment.rows)[: _COUNTS[kind]]:
            request = experiment.requests[pair]
            image, edit = context.images.read(request.image), request.edit
            edited = cast(Edit, edit).apply(image, context.images)
            donor = context.images.cases[edit.donor] if isinstance(edit, Insert | Swap) else None
            mask = cue.regions[experiment.scores.cue_images[pair]].mask(image.shape)
            ringed_before, ringed_after = ([], [mask]) if kind == "insertion" else ([mask], [])
            before, after = image.pixels, edited.pixels
            if cue.is_private_text:
                before, after = (
                    (before, blurred(after, mask))
                    if ringed_after
                    else (blurred(before, mask), after)
                )
            pictures = displayed(before, *ringed_before), displayed(after, *ringed_after)
            name = f"{key}-example{len(examples) + 1}"
            example = _example(context, experiment.rows[pair], favoured, name, pictures)
            examples.append(example.changed(edit=kind, donor=donor.name if donor else None))
    return tuple(examples)


def retouched_most(
    context: AuditContext, requests: Sequence[Request], rows: Ints, key: str
) -> tuple[Example, ...]:
    examples: list[Example] = []
    for pair in _most_moved(context, rows)[:_RETOUCHED]:
        view = context.predictor.view(context.images.read(requests[pair].image))
        pictures = displayed(view), displayed(cast(Retouch, requests[pair].edit).retouch(view))
        name = f"{key}-example{len(examples) + 1}"
        examples.append(_example(context, rows[pair], None, name, pictures))
    return tuple(examples)


def _most_moved(context: AuditContext, rows: Ints) -> Ints:
    """Return places in `rows`, the most moved first and one a patient. Empty with no report."""
    if "report" not in context.settings.steps:
        return rows[:0]
    images = context.scorer.images(rows)
    after, before = context.scorer.log_scores(rows), context.untouched[images]
    shift = np.abs(context.reader.standard(after) - context.reader.standard(before))
    ranked = np.argsort(-shift.max(axis=1), kind="stable")
    return ranked[np.sort(np.unique(context.patients[images[ranked]], return_index=True)[1])]


def _example(
    context: AuditContext,
    row: int,
    favoured: int | None,
    name: str,
    pictures: tuple[Pixels, Pixels],
) -> Example:
    (image,), after = (
        context.scorer.images(np.array([row])),
        context.scorer.log_scores(np.array([row])),
    )
    watched = _watched(context, image, favoured)
    return Example(
        image=context.images.cases[image].name,
        label=context.classes[context.labels[image]],
        edit="swap",
        score_of=context.classes[watched],
        score_before=np.exp(context.untouched[image, watched]),
        score_after=np.exp(after[0, watched]),
        predicted_before=context.classes[context.answers[image]],
        predicted_after=context.classes[context.reader.decisions(after)[0]],
        before=keep(context, f"{name}-before", pictures[0]),
        after=keep(context, f"{name}-after", pictures[1]),
    )


def _watched(context: AuditContext, image: int, favoured: int | None) -> int:
    """Return the class whose score a reader will want to follow."""
    if context.reader.disease is not None:
        return context.reader.disease
    return int(context.labels[image]) if favoured is None else favoured
