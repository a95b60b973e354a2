"""The images that an edit changes, before and after."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.experiments import Experiment
from audit_engine.analyses.pictures import blurred, displayed, keep
from audit_engine.base.arrays import Floats, Ints, Pixels
from audit_engine.base.threads import prefetched
from audit_engine.cues.edits import Edit, Insert, Retouch, Swap
from audit_engine.data.cue import Cue
from audit_engine.data.image import resized, shape_within
from audit_engine.inference.scorer import Request
from audit_engine.schema import CueResult, EditKind, Example, Flip

_COUNTS: dict[EditKind, int] = {"removal": 6, "insertion": 2, "swap": 6}
_RETOUCHED, _ILLUSTRATIONS, _FLIPS, _FLIP_SIDE = 2, 2, 60, 320


def with_examples(
    context: AuditContext,
    cue: Cue,
    result: CueResult,
    experiments: Sequence[Experiment],
    key: str,
    favoured: int | None,
) -> CueResult:
    """Return the cue's result with the images that changed most, and those for the brief."""
    if "report" not in context.settings.steps:
        return result
    made: dict[tuple[EditKind, int], Example] = {}

    def example(experiment: Experiment, pair: int) -> Example:
        kind = experiment.scores.kind
        if (kind, pair) not in made:
            edit, name = experiment.requests[pair].edit, f"{key}-example{len(made) + 1}"
            donor = context.images.cases[edit.donor] if isinstance(edit, Insert | Swap) else None
            pictures = _before_and_after(context, cue, experiment, pair)
            shown = _example(context, experiment.rows[pair], favoured, name, pictures)
            made[kind, pair] = shown.changed(edit=kind, donor=donor.name if donor else None)
        return made[kind, pair]

    examples = tuple(
        example(each, pair)
        for each in experiments
        for pair in _most_moved(context, each.rows)[: _COUNTS[each.scores.kind]]
    )
    typical, first = result.verdict != "relies", experiments[0]
    illustrations = tuple(
        example(first, pair).changed(typical=typical)
        for pair in _for_the_brief(context, cue, first, typical=typical)
    )
    flipped, flips = _flips(context, cue, experiments, key)
    return result.changed(
        examples=examples, illustrations=illustrations, flipped=flipped, flips=flips
    )


def _before_and_after(
    context: AuditContext, cue: Cue, experiment: Experiment, pair: int
) -> tuple[Pixels, Pixels]:
    """Return both pictures, with the mask outlined in the one that has the cue."""
    request = experiment.requests[pair]
    image = context.images.read(request.image)
    sides = [image.pixels, cast(Edit, request.edit).apply(image, context.images).pixels]
    mask = cue.regions[experiment.scores.cue_images[pair]].mask(image.shape)
    has_cue = int(experiment.scores.kind == "insertion")
    if cue.is_private_text:
        sides[has_cue] = blurred(sides[has_cue], mask)
    before, after = (displayed(side, *[mask] * (at == has_cue)) for at, side in enumerate(sides))
    return before, after


def _for_the_brief(
    context: AuditContext, cue: Cue, experiment: Experiment, *, typical: bool
) -> Ints:
    """Choose pairs with confirmed masks: right answers that turn wrong, or else usual changes.

    Beside the words "hardly changes", the largest change would mislead.
    """
    rows = experiment.rows
    images, shifts = context.scorer.images(rows), _shifts(context, rows)
    right, still_right = (
        context.outcomes.right[images],
        context.answers_of(rows) == context.labels[images],
    )
    if typical:
        is_ill = context.labels[images] == context.reader.disease
        order = np.lexsort((np.abs(shifts - np.median(shifts)), ~right, ~is_ill))
    else:
        order = np.lexsort((-shifts, ~(right & ~still_right)))
    return order[cue.confirmed[experiment.scores.cue_images[order]]][:_ILLUSTRATIONS]


def _flips(
    context: AuditContext, cue: Cue, experiments: Sequence[Experiment], key: str
) -> tuple[int, tuple[Flip, ...]]:
    """Return how many images get another answer, and those that moved most, as edited."""
    found: dict[int, tuple[float, Experiment, int, int]] = {}
    for each in experiments:
        images, answers = context.scorer.images(each.rows), context.answers_of(each.rows)
        shifts = _shifts(context, each.rows)
        for pair in np.flatnonzero(answers != context.answers[images]).tolist():
            found.setdefault(images[pair], (shifts[pair], each, pair, answers[pair]))
    shown = sorted(found, key=lambda image: -found[image][0])[:_FLIPS]

    def edited(image: int) -> Pixels:
        picture = _before_and_after(context, cue, *found[image][1:3])[1]
        return resized(picture, shape_within(picture.shape, _FLIP_SIDE))

    pictures = prefetched(edited, shown, context.images.threads)
    return len(found), tuple(
        Flip(
            image=context.images.cases[image].name,
            label=context.classes[context.labels[image]],
            edit=found[image][1].scores.kind,
            predicted_before=context.classes[context.answers[image]],
            predicted_after=context.classes[found[image][3]],
            picture=keep(context, f"{key}-flip{number}", picture),
        )
        for number, (image, picture) in enumerate(zip(shown, pictures, strict=True), 1)
    )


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
    ranked = np.argsort(-_shifts(context, rows), kind="stable")
    patients = context.patients[context.scorer.images(rows)[ranked]]
    return ranked[np.sort(np.unique(patients, return_index=True)[1])]


def _shifts(context: AuditContext, rows: Ints) -> Floats:
    """Return how far each edit moved the score that it moved most, on the standard scale."""
    after, before = context.scorer.log_scores(rows), context.untouched[context.scorer.images(rows)]
    shifts: Floats = np.abs(context.reader.standard(after) - context.reader.standard(before)).max(
        axis=1
    )
    return shifts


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
