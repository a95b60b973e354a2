"""Whether a verdict rests on images that were not chosen or painted for the model's reaction."""

from collections.abc import Sequence

import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.finder_errors import proposals_count
from audit_engine.base.arrays import Flags
from audit_engine.data.cue import Cue
from audit_engine.schema import Evidence
from audit_engine.stats.paired_scores import PairedScores
from audit_engine.stats.verdict import VerdictRule


def impartial(context: AuditContext, cue: Cue) -> Flags:
    """Return the images whose masks the model's reaction cannot have shaped.

    Those were reviewed with the model hidden, or proposed by a finder that has passed a random
    check. Where that leaves no image unreviewed, none was picked, so only repainting is left out.
    """
    flags = cue.with_origin("queue")
    if proposals_count(context, cue):
        flags |= cue.with_origin("proposed") | (cue.with_origin("plain") & cue.reviewed.all())
    suggested = np.isin([case.name for case in context.images.cases], cue.suggested_by)
    return flags & ~np.isin(context.patients, context.patients[suggested])


def confirms(
    context: AuditContext,
    cue: Cue,
    evidence: Evidence,
    tests: Sequence[PairedScores],
    rule: VerdictRule,
    favoured: int | None,
) -> bool:
    """Return whether the impartial images alone give the same answer."""
    kept = impartial(context, cue)
    if kept.all() or evidence.answer == "unsettled":
        return bool(kept[cue.reviewed].all())
    parts = [test.only(kept[test.images] & kept[test.cue_images]) for test in tests]
    must_add = evidence.verdict != "relies" and len(tests) > 1
    if not len(parts[0]) or (must_add and not len(parts[1])):
        return False
    again = rule.decide([part for part in parts if len(part)], favoured)
    return again.answer == ("small_at_most" if evidence.verdict != "relies" else "shortcut")
