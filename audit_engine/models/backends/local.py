"""The backends that run a model on this computer: untouched, or faster and checked against that."""

import zlib
from collections.abc import Sequence

import numpy as np
import torch
from scipy import special

from audit_engine.base.arrays import Flags, Floats, Levels
from audit_engine.base.errors import InputError
from audit_engine.models.backends.choice import BackendChoice, DriftError, Trouble
from audit_engine.models.classifier import Classifier
from audit_engine.stats.scores import ScoreReader, log_odds

SCORE_TOLERANCE = 0.02
_SPOT_CHECK_EVERY = 100
_GPU_BATCHES = 8


class PlainBackend:
    """The untouched model. A graphics card that runs out of memory gets half the batch."""

    thread_safe = False

    def __init__(self, classifier: Classifier, trouble: Trouble | None = None) -> None:
        self.classifier = classifier
        self.choice = BackendChoice(device=classifier.device.type, trouble=trouble)
        self.batch_size = classifier.batch_size * (
            1 if self.choice.device == "cpu" else _GPU_BATCHES
        )

    def predict(self, views: Sequence[Levels]) -> Floats:
        parts: list[Floats] = []
        while views:
            batch = views[: self.batch_size]
            try:
                parts.append(self.classifier.log_scores(batch))
                views = views[len(batch) :]
            except torch.OutOfMemoryError as error:
                if len(batch) == 1:
                    raise InputError(
                        "The graphics card has too little memory for this model.",
                        "Close other programs, or set CUDA_VISIBLE_DEVICES to nothing.",
                    ) from error
                self.batch_size = len(batch) // 2
        return np.concatenate(parts)


class FastBackend:
    """A faster form of the model, held to the untouched model's answers."""

    thread_safe = True

    def __init__(
        self, classifier: Classifier, fast: Classifier, choice: BackendChoice, reader: ScoreReader
    ) -> None:
        self.classifier, self.choice, self._fast, self._reader = classifier, choice, fast, reader
        self.batch_size = max(1, classifier.batch_size // 2)

    def predict(self, views: Sequence[Levels]) -> Floats:
        """Score the views, then score exactly any that are doubtful, and a random few."""
        scores = self.predict_unchecked(views)
        drawn = [zlib.crc32(view[::4].tobytes()) % _SPOT_CHECK_EVERY == 0 for view in views]
        if len(again := np.flatnonzero(self.doubtful(scores) | drawn)):
            exact = self.classifier.log_scores([views[at] for at in again.tolist()])
            harmed = np.abs(np.exp(exact) - np.exp(scores[again])).max(axis=1) > SCORE_TOLERANCE
            harmed |= self._reader.decisions(exact) != self._reader.decisions(scores[again])
            if (harmed & (log_odds_errors(scores[again], exact) > self.choice.error)).any():
                raise DriftError("strayed")
            scores[again] = exact
        return scores

    def predict_unchecked(self, views: Sequence[Levels]) -> Floats:
        """Score by the fast form alone."""
        try:
            return self._fast.log_scores(views)
        except InputError as error:
            raise DriftError("failed") from error

    def doubtful(self, log_scores: Floats) -> Flags:
        """Flag where the allowed error could change the answer, or move a score by much."""
        odds, error = log_odds(log_scores), self.choice.error
        shifts = [np.abs(special.expit(odds + e) - special.expit(odds)) for e in (error, -error)]
        return np.asarray(
            (self._reader.leads(log_scores) <= error)
            | (np.max(shifts, axis=(0, 2)) > SCORE_TOLERANCE)
        )


def log_odds_errors(fast: Floats, exact: Floats) -> Floats:
    """Return each image's largest error in log-odds, less classes that are all but ruled out."""
    errors = np.abs(log_odds(fast) - log_odds(exact))
    return np.asarray(np.where(np.maximum(fast, exact) > np.log(1e-3), errors, 0).max(axis=1))
