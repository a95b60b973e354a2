"""Is the cue there, in which classes, and how does the model fare with and without it?"""

import numpy as np

from audit_engine.analyses.confirmation import impartial
from audit_engine.analyses.study import Study
from audit_engine.cues.cue import Cue
from audit_engine.result import ClassPresence, CueGroup, CueResult
from audit_engine.stats.intervals import proportion
from audit_engine.stats.splits import reliance_by_split


def describe(study: Study, cue: Cue, key: str) -> CueResult:
    """All that needs no edit. The verdict stays `not_tested` until the ablation runs."""
    marked, free = cue.marked, cue.free
    presence = []
    for at, name in enumerate(study.classes):
        members = study.labels == at
        seen = members & cue.reviewed
        if members.any():
            presence.append(
                ClassPresence(
                    name=name,
                    marked=(members & marked).sum(),
                    free=(members & free).sum(),
                    unreviewed=(members & ~seen).sum(),
                    rate=proportion(marked[seen], study.patients[seen]),
                )
            )
    varies = not cue.fixed and marked.any()
    groups = _groups(study, cue, key) if varies else ()
    return CueResult(
        name=cue.name,
        kind="fixed" if cue.fixed else "per_image",
        marked=marked.sum(),
        free=free.sum(),
        unreviewed=(~cue.reviewed).sum(),
        confirmatory=bool(cue.reviewed.any() and impartial(study, cue)[cue.reviewed].all()),
        proposed=cue.of_kind("proposed").sum(),
        from_queue=cue.of_kind("queue").sum(),
        suggested=bool(cue.suggested_by),
        presence=tuple(presence),
        favours=_favoured(study, presence) if varies else None,
        groups=groups,
        worst_group=min(groups, key=lambda group: group.accuracy.value, default=None),
        split=reliance_by_split(study.outcomes, [("present", marked, free)]) if varies else None,
        verdict="not_tested",
        reason="step_not_run" if marked.any() else "nothing_marked",
    )


def _favoured(study: Study, presence: list[ClassPresence]) -> str:
    """The class in which the cue is most surely common. A close call goes to the disease."""
    rates = {entry.name: entry.rate for entry in presence if entry.rate and entry.marked}
    surest = max(rates, key=lambda name: rates[name].low)
    if study.reader.disease is not None:
        disease = study.classes[study.reader.disease]
        if disease in rates and rates[disease].value >= rates[surest].low:
            return disease
    return surest


def _groups(study: Study, cue: Cue, key: str) -> tuple[CueGroup, ...]:
    groups = []
    for at, name in enumerate(study.classes):
        for has_cue, members in ((True, cue.marked), (False, cue.free)):
            images = np.flatnonzero(members & (study.labels == at))
            if accuracy := proportion(study.answers[images] == at, study.patients[images]):
                group_key = f"{key}.class{at + 1}.{'marked' if has_cue else 'free'}"
                study.count_in(group_key, images)
                groups.append(
                    CueGroup(
                        key=group_key,
                        label=name,
                        has_cue=has_cue,
                        images=len(images),
                        accuracy=accuracy,
                    )
                )
    return tuple(groups)
