"""Reading a model's log-probabilities as decisions and as comparable scores."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from audit_engine.base.arrays import Floats, Ints

LEAST_TYPICAL_SCORE = 0.88
"""The least that a model's typical answer scores on the standard scale."""


@dataclass(frozen=True)
class ScoreReader:
    disease: int | None = None
    """The positive one of two classes. None with more."""
    threshold: float = 0.5
    sharpness: float = 1.0

    def standardised_on(self, log_scores: Floats, labels: Ints) -> "ScoreReader":
        """Fix the standard scale from the untouched images.

        Multiplying a model's logits by any number changes none of its decisions, and after this
        it changes none of its standard scores either. The typical answer is given the model's
        balanced accuracy as its score, so that a wobble far from the threshold counts for as
        little as it matters. The floor keeps a model that is wrong here from being
        flattened, which would hide what moves it.
        """
        leads, right = self.leads(log_scores), self.decisions(log_scores) == labels
        classes = [labels == at for at in np.unique(labels)]
        lead = float(np.mean([leads[members].mean() for members in classes]))
        accuracy = np.mean([(right[c].sum() + 0.5) / (c.sum() + 1) for c in classes])
        wanted = float(special.logit(max(float(accuracy), LEAST_TYPICAL_SCORE)))
        return replace(self, sharpness=wanted / lead if lead > 1e-9 else 1.0)

    def leads(self, log_scores: Floats) -> Floats:
        """Return how far each answer is from changing, in logits."""
        ordered = np.sort(self._shifted(log_scores), axis=1)
        return ordered[:, -1] - ordered[:, -2]

    def decisions(self, log_scores: Floats) -> Ints:
        shifted = self._shifted(log_scores)
        if self.disease is None:
            return np.asarray(shifted.argmax(axis=1), dtype=np.int64)
        healthy = 1 - self.disease
        return np.where(shifted[:, self.disease] >= shifted[:, healthy], self.disease, healthy)

    def recentred(self, log_scores: Floats) -> Floats:
        """Return the model's own scores, with the operating threshold moved to 0.5."""
        return np.asarray(special.softmax(self._shifted(log_scores), axis=1))

    def standard(self, log_scores: Floats) -> Floats:
        return np.asarray(special.softmax(self._shifted(log_scores) * self.sharpness, axis=1))

    def votes(self, log_scores: Floats) -> Floats:
        """Return decisions in the shape of scores: 1 for the class chosen, 0 for the others."""
        return np.eye(log_scores.shape[1])[self.decisions(log_scores)]

    def _shifted(self, log_scores: Floats) -> Floats:
        shifted = log_scores.copy()
        if self.disease is not None:
            shifted[:, self.disease] -= special.logit(self.threshold)
        return shifted


def log_odds(log_scores: Floats) -> Floats:
    """Return the log-odds of each class against the rest.

    It ranks as the probability does, without rounding to 1.
    """
    if log_scores.shape[1] == 2:
        return log_scores - log_scores[:, ::-1]
    top = np.arange(log_scores.shape[1]) == log_scores.argmax(axis=1)[:, None]
    lower = np.where(top, -np.inf, log_scores)
    # One less a probability is exact enough for every class but the likeliest.
    rest = np.where(top, special.logsumexp(lower, axis=1, keepdims=True), np.log1p(-np.exp(lower)))
    return np.asarray(log_scores - rest)
