"""Is the cue there, in which classes, and how does the model fare with and without it?"""

import numpy as np

from audit_engine.analyses.confirmation import impartial
from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.finder_errors import finder_check
from audit_engine.data.cue import Cue
from audit_engine.schema import ClassPresence, CueGroup, CueResult
from audit_engine.stats.intervals import proportion
from audit_engine.stats.splits import reliance_by_split


def describe(context: AuditContext, cue: Cue, key: str) -> CueResult:
    """Report all that needs no edit. The verdict stays `not_tested` until the ablation runs."""
    marked, free = cue.marked, cue.free
    presence = []
    for at, name in enumerate(context.classes):
        members = context.labels == at
        seen = members & cue.reviewed
        if members.any():
            presence.append(
                ClassPresence(
                    name=name,
                    marked=(members & marked).sum(),
                    free=(members & free).sum(),
                    unreviewed=(members & ~seen).sum(),
                    rate=proportion(marked[seen], context.patients[seen]),
                    proposed=(seen & ~cue.confirmed).sum(),
                )
            )
    varies = not cue.fixed and marked.any()
    groups = _groups(context, cue, key) if varies else ()
    return CueResult(
        name=cue.name,
        kind="fixed" if cue.fixed else "per_image",
        marked=marked.sum(),
        free=free.sum(),
        unreviewed=(~cue.reviewed).sum(),
        confirmatory=bool(cue.reviewed.any() and impartial(context, cue)[cue.reviewed].all()),
        proposed=cue.with_origin("proposed").sum(),
        finder=finder_check(context, cue),
        from_queue=cue.with_origin("queue").sum(),
        suggested=bool(cue.suggested_by),
        presence=tuple(presence),
        favours=_favoured(context, presence) if varies else None,
        groups=groups,
        worst_group=min(groups, key=lambda group: group.accuracy.value, default=None),
        split=reliance_by_split(context.outcomes, [("present", marked, free)]) if varies else None,
        verdict="not_tested",
        reason="step_not_run" if marked.any() else "nothing_marked",
    )


def _favoured(context: AuditContext, presence: list[ClassPresence]) -> str:
    """Return the class in which the cue is most surely common. A close call goes to the disease."""
    rates = {entry.name: entry.rate for entry in presence if entry.rate and entry.marked}
    surest = max(rates, key=lambda name: rates[name].low)
    if context.reader.disease is not None:
        disease = context.classes[context.reader.disease]
        if disease in rates and rates[disease].value >= rates[surest].low:
            return disease
    return surest


def _groups(context: AuditContext, cue: Cue, key: str) -> tuple[CueGroup, ...]:
    groups = []
    for at, name in enumerate(context.classes):
        for has_cue, members in ((True, cue.marked), (False, cue.free)):
            images = np.flatnonzero(members & (context.labels == at))
            if accuracy := proportion(context.answers[images] == at, context.patients[images]):
                group_key = f"{key}.class{at + 1}.{'marked' if has_cue else 'free'}"
                context.count_in(group_key, images)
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
