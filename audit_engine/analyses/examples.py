"""The images that changed most, before and after."""

from collections.abc import Sequence

import numpy as np

from audit_engine.analyses.experiments import Experiment
from audit_engine.analyses.pictures import displayed, keep
from audit_engine.analyses.study import Study
from audit_engine.cues.cue import Cue
from audit_engine.cues.edits import Insert, Swap
from audit_engine.result import EditKind, Example

_COUNTS: dict[EditKind, int] = {"removal": 6, "insertion": 2, "swap": 6}


def changed_most(
    study: Study, cue: Cue, experiments: Sequence[Experiment], key: str, favoured: int | None
) -> tuple[Example, ...]:
    if "report" not in study.settings.steps:
        return ()
    examples: list[Example] = []
    for experiment in experiments:
        kind = experiment.trials.kind
        images = study.scorer.images(experiment.rows)
        after = study.scorer.log_scores(experiment.rows)
        shift = np.abs(
            study.reader.standard(after) - study.reader.standard(study.untouched[images])
        )
        ranked = np.argsort(-shift.max(axis=1), kind="stable")
        first_per_patient = np.sort(np.unique(study.patients[images[ranked]], return_index=True)[1])
        for trial in ranked[first_per_patient][: _COUNTS[kind]]:
            image = images[trial]
            watched = _watched(study, image, favoured)
            pixels = study.dataset.pixels(image)
            edit = experiment.requests[trial].edit
            edited = edit.apply(pixels, study.dataset)
            donor = study.dataset.cases[edit.donor] if isinstance(edit, Insert | Swap) else None
            mask = cue.regions[experiment.trials.cue_images[trial]].mask(pixels.shape)
            ringed_before, ringed_after = ([], [mask]) if kind == "insertion" else ([mask], [])
            name = f"{key}-example{len(examples) + 1}"
            examples.append(
                Example(
                    image=study.dataset.cases[image].name,
                    label=study.classes[study.labels[image]],
                    edit=kind,
                    score_of=study.classes[watched],
                    score_before=np.exp(study.untouched[image, watched]),
                    score_after=np.exp(after[trial, watched]),
                    predicted_before=study.classes[study.answers[image]],
                    predicted_after=study.classes[study.reader.decisions(after[[trial]])[0]],
                    before=keep(study, f"{name}-before", displayed(pixels, *ringed_before)),
                    after=keep(study, f"{name}-after", displayed(edited, *ringed_after)),
                    donor=donor.name if donor else None,
                )
            )
    return tuple(examples)


def _watched(study: Study, image: int, favoured: int | None) -> int:
    """The class whose score a reader will want to follow."""
    if study.reader.disease is not None:
        return study.reader.disease
    return int(study.labels[image]) if favoured is None else favoured
