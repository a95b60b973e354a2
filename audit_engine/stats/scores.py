"""Reading a model's log-probabilities as decisions and as comparable scores."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from audit_engine.arrays import Floats, Ints

TYPICAL_LEAD = 2.0
"""On the standard scale, the model's answer leads the runner-up by these log-odds on average.

That is a score of 0.88 with two classes: about what a well-calibrated, useful model gives.
"""


@dataclass(frozen=True)
class ScoreReader:
    disease: int | None = None
    """The positive one of two classes. None with more."""
    threshold: float = 0.5
    sharpness: float = 1.0

    def standardised_on(self, log_scores: Floats, labels: Ints) -> "ScoreReader":
        """Fix the standard scale from the untouched images.

        Multiplying a model's logits by any number changes none of its decisions, and after this
        it changes none of its standard scores either. Labels only weight the classes equally.
        Fitting the scale to them would flatten a model that is wrong here, and hide what moves it.
        """
        ordered = np.sort(self._shifted(log_scores), axis=1)
        leads = ordered[:, -1] - ordered[:, -2]
        typical = float(np.mean([leads[labels == at].mean() for at in np.unique(labels)]))
        return replace(self, sharpness=TYPICAL_LEAD / typical if typical > 1e-9 else 1.0)

    def decisions(self, log_scores: Floats) -> Ints:
        shifted = self._shifted(log_scores)
        if self.disease is None:
            return np.asarray(shifted.argmax(axis=1), dtype=np.int64)
        healthy = 1 - self.disease
        return np.where(shifted[:, self.disease] >= shifted[:, healthy], self.disease, healthy)

    def recentred(self, log_scores: Floats) -> Floats:
        """The model's own scores, with the operating threshold moved to 0.5."""
        return np.asarray(special.softmax(self._shifted(log_scores), axis=1))

    def standard(self, log_scores: Floats) -> Floats:
        return np.asarray(special.softmax(self._shifted(log_scores) * self.sharpness, axis=1))

    def votes(self, log_scores: Floats) -> Floats:
        """Decisions in the shape of scores: 1 for the class chosen, 0 for the others."""
        return np.eye(log_scores.shape[1])[self.decisions(log_scores)]

    def _shifted(self, log_scores: Floats) -> Floats:
        shifted = log_scores.copy()
        if self.disease is not None:
            shifted[:, self.disease] -= special.logit(self.threshold)
        return shifted


def log_odds(log_scores: Floats) -> Floats:
    """Each class against the rest. It ranks as the probability does, without rounding to 1."""
    rest = [np.delete(log_scores, at, axis=1) for at in range(log_scores.shape[1])]
    others: Floats = np.stack([np.logaddexp.reduce(scores, axis=1) for scores in rest], axis=1)
    return log_scores - others
