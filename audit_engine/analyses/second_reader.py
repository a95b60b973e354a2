"""How well a second reader's masks agree with those that were audited."""

import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.data.cue import Cue
from audit_engine.data.image import shape_within
from audit_engine.schema import SecondReading
from audit_engine.stats.intervals import mean_of_parts
from audit_engine.stats.metrics import kappa

_SIDE = 512


def agreement(context: AuditContext, cue: Cue) -> SecondReading | None:
    """Compare the two readings, on the images that both reviewed. None if there are none."""
    if cue.second is None or not (read := cue.reviewed & cue.second.reviewed).any():
        return None
    first, second = cue.marked & read, cue.second.marked & read
    both, overlaps = np.flatnonzero(first & second), []
    for at in both.tolist():
        shape = shape_within(context.images.cases[at].shape, _SIDE)
        one, other = (each.regions[at].mask(shape) for each in (cue, cue.second))
        overlaps.append(2 * (one & other).sum() / max(1, one.sum() + other.sum()))
    return SecondReading(
        images=read.sum(),
        both=len(both),
        first_only=(first & ~second).sum(),
        second_only=(second & ~first).sum(),
        kappa=kappa(first[read], second[read], context.patients[read]),
        overlap=mean_of_parts([(np.array(overlaps), context.patients[both])]) if overlaps else None,
    )
