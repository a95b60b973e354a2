"""The images that changed most, before and after."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from audit_engine.analyses.experiments import Experiment
from audit_engine.analyses.pictures import displayed, keep
from audit_engine.analyses.study import Study
from audit_engine.base.arrays import Ints, Pixels
from audit_engine.cues.cue import Cue
from audit_engine.cues.edits import Edit, Insert, Retouch, Swap
from audit_engine.inference.scorer import Request
from audit_engine.result import EditKind, Example

_COUNTS: dict[EditKind, int] = {"removal": 6, "insertion": 2, "swap": 6}
_RETOUCHED = 2


def changed_most(
    study: Study, cue: Cue, experiments: Sequence[Experiment], key: str, favoured: int | None
) -> tuple[Example, ...]:
    examples: list[Example] = []
    for experiment in experiments:
        kind = experiment.trials.kind
        for trial in _most_moved(study, experiment.rows)[: _COUNTS[kind]]:
            request = experiment.requests[trial]
            pixels, edit = study.dataset.pixels(request.image), request.edit
            edited = cast(Edit, edit).apply(pixels, study.library)
            donor = study.dataset.cases[edit.donor] if isinstance(edit, Insert | Swap) else None
            mask = cue.regions[experiment.trials.cue_images[trial]].mask(pixels.shape)
            ringed_before, ringed_after = ([], [mask]) if kind == "insertion" else ([mask], [])
            pictures = displayed(pixels, *ringed_before), displayed(edited, *ringed_after)
            name = f"{key}-example{len(examples) + 1}"
            example = _example(study, experiment.rows[trial], favoured, name, pictures)
            examples.append(example.changed(edit=kind, donor=donor.name if donor else None))
    return tuple(examples)


def retouched_most(
    study: Study, requests: Sequence[Request], rows: Ints, key: str
) -> tuple[Example, ...]:
    examples: list[Example] = []
    for trial in _most_moved(study, rows)[:_RETOUCHED]:
        view = study.model.view(study.dataset.pixels(requests[trial].image))
        pictures = displayed(view), displayed(cast(Retouch, requests[trial].edit).retouch(view))
        name = f"{key}-example{len(examples) + 1}"
        examples.append(_example(study, rows[trial], None, name, pictures))
    return tuple(examples)


def _most_moved(study: Study, rows: Ints) -> Ints:
    """Places in `rows`, one for each patient. None where no report will show them."""
    if "report" not in study.settings.steps:
        return rows[:0]
    images = study.scorer.images(rows)
    after, before = study.scorer.log_scores(rows), study.untouched[images]
    shift = np.abs(study.reader.standard(after) - study.reader.standard(before))
    ranked = np.argsort(-shift.max(axis=1), kind="stable")
    return ranked[np.sort(np.unique(study.patients[images[ranked]], return_index=True)[1])]


def _example(
    study: Study, row: int, favoured: int | None, name: str, pictures: tuple[Pixels, Pixels]
) -> Example:
    (image,), after = study.scorer.images(np.array([row])), study.scorer.log_scores(np.array([row]))
    watched = _watched(study, image, favoured)
    return Example(
        image=study.dataset.cases[image].name,
        label=study.classes[study.labels[image]],
        edit="swap",
        score_of=study.classes[watched],
        score_before=np.exp(study.untouched[image, watched]),
        score_after=np.exp(after[0, watched]),
        predicted_before=study.classes[study.answers[image]],
        predicted_after=study.classes[study.reader.decisions(after)[0]],
        before=keep(study, f"{name}-before", pictures[0]),
        after=keep(study, f"{name}-after", pictures[1]),
    )


def _watched(study: Study, image: int, favoured: int | None) -> int:
    """The class whose score a reader will want to follow."""
    if study.reader.disease is not None:
        return study.reader.disease
    return int(study.labels[image]) if favoured is None else favoured
