"""Taking an edit's own effect out of the figures with and without a cue.

No fill restores what a cue covered, and an inserted cue brings a little of its donor's tissue. Some
models react to either. The sham shows by how much, on images where the truth is known.
"""

import numpy as np

from audit_engine.base.arrays import Floats
from audit_engine.stats.intervals import mean_of
from audit_engine.stats.limits import FEWEST_FOR_RELIANCE
from audit_engine.stats.paired_scores import Contrast, PairedScores
from audit_engine.stats.scores import ScoreReader

_NEGLIGIBLE = 0.01
_ROUNDS = 300


def sham_offset(scores: PairedScores, reader: ScoreReader) -> Floats | None:
    """Return what to add to the logits to give the sham's hosts their own mean scores back.

    Matching scores, and not logits, gives most weight to the images near the threshold. None where
    the sham does no harm.
    """
    scores = scores.within(Contrast(None))
    role, before, after = (0, 3, 2) if scores.kind == "insertion" else (1, 2, 3)
    hosts = scores.patients[:, role]
    if scores.weak_sham or len(np.unique(hosts)) < FEWEST_FOR_RELIANCE:
        return None
    untouched, edited = reader.standard(scores.log_scores[:, before]), scores.log_scores[:, after]
    shifts = [mean_of(shift, hosts) for shift in (reader.standard(edited) - untouched).T]
    if not any(abs(s.value) > max(_NEGLIGIBLE, s.half_width()) for s in shifts):
        return None
    wanted, offset = untouched.mean(axis=0) + 1e-6, np.zeros(edited.shape[1])
    for _ in range(_ROUNDS):
        found = reader.standard(edited + offset).mean(axis=0) + 1e-6
        offset += np.log(wanted / found) / reader.sharpness
    return offset
