"""Taking the fill's own effect out of the figures without a cue.

No fill restores what a cue covered, and some models react to the smooth patch that is left. The
sham shows by how much, on images where the truth is known.
"""

import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.base.arrays import Floats, Ints
from audit_engine.stats.intervals import mean_of
from audit_engine.stats.limits import FEWEST_FOR_RELIANCE
from audit_engine.stats.paired_scores import PairedScores
from audit_engine.stats.scores import ScoreReader

_NEGLIGIBLE = 0.01
_ROUNDS = 300


def less_the_sham(context: AuditContext, removal: PairedScores, rows: Ints) -> Ints:
    """Return corrected copies of the removal's `rows`, or `rows` itself where the fill does no
    harm.
    """
    offset = fill_offset(removal, context.reader)
    return rows if offset is None else context.scorer.shifted(rows, offset, "_corrected")


def fill_offset(removal: PairedScores, reader: ScoreReader) -> Floats | None:
    """Return what to add to the logits to give the sham's hosts their own mean scores back.

    Matching scores, and not logits, gives most weight to the images near the threshold.
    """
    hosts = removal.patients[:, 1]
    if removal.weak_sham or len(np.unique(hosts)) < FEWEST_FOR_RELIANCE:
        return None
    untouched, filled = reader.standard(removal.log_scores[:, 2]), removal.log_scores[:, 3]
    shifts = [mean_of(shift, hosts) for shift in (reader.standard(filled) - untouched).T]
    if not any(abs(s.value) > max(_NEGLIGIBLE, s.half_width()) for s in shifts):
        return None
    wanted, offset = untouched.mean(axis=0) + 1e-6, np.zeros(filled.shape[1])
    for _ in range(_ROUNDS):
        found = reader.standard(filled + offset).mean(axis=0) + 1e-6
        offset += np.log(wanted / found) / reader.sharpness
    return offset
