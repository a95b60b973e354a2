"""Running a model by its plan, and holding a faster path to the untouched model's answers."""

import threading
import zlib
from collections.abc import Sequence

import numpy as np
import torch
from scipy import special

from audit_engine.base.arrays import Flags, Floats, Pixels
from audit_engine.base.errors import InputError
from audit_engine.models.backends.choice import BackendChoice, DriftError
from audit_engine.models.classifier import Classifier
from audit_engine.models.scoring import Pace
from audit_engine.stats.scores import ScoreReader, log_odds

SCORE_TOLERANCE = 0.02

_SPOT_CHECK_EVERY = 100
_GPU_BATCHES = 8


class Runner:
    def __init__(
        self,
        classifier: Classifier,
        plan: BackendChoice,
        reader: ScoreReader,
        fast: Classifier | None = None,
    ) -> None:
        self.classifier, self.plan, self.fast, self._reader = classifier, plan, fast, reader
        self._batch = classifier.pace().batch * (1 if plan.device == "cpu" else _GPU_BATCHES)
        self._thread = threading.local()

    @property
    def pace(self) -> Pace:
        return Pace(max(1, self._batch // 2), threaded=True) if self.fast else Pace(self._batch)

    def log_scores(self, views: Sequence[Pixels]) -> Floats:
        """Whatever the path's error could matter for is scored again, and so is a random few."""
        if self.fast is None:
            return self._halving(views)
        scores = self.unchecked(views)
        doubtful = self.doubtful(scores)
        drawn = [zlib.crc32(view[::4].tobytes()) % _SPOT_CHECK_EVERY == 0 for view in views]
        if len(again := np.flatnonzero(doubtful | drawn)):
            exact = self.classifier.log_scores([views[at] for at in again.tolist()])
            harmed = np.abs(np.exp(exact) - np.exp(scores[again])).max(axis=1) > SCORE_TOLERANCE
            harmed |= self._reader.decisions(exact) != self._reader.decisions(scores[again])
            if (harmed & (path_errors(scores[again], exact) > self.plan.error)).any():
                raise DriftError(_drifted("strayed from its exact answers"))
            scores[again] = exact
        return scores

    def unchecked(self, views: Sequence[Pixels]) -> Floats:
        """The faster path alone. Each thread that calls it keeps to one core."""
        if threading.current_thread() is not threading.main_thread() and not vars(self._thread):
            self._thread.limited = True
            torch.set_num_threads(1)
        try:
            return (self.fast or self.classifier).log_scores(views)
        except InputError as error:
            raise DriftError(_drifted("failed")) from error

    def doubtful(self, log_scores: Floats) -> Flags:
        """Where an error as large as the plan's would change the answer, or a score by much."""
        odds, error = log_odds(log_scores), self.plan.error
        shifts = [np.abs(special.expit(odds + e) - special.expit(odds)) for e in (error, -error)]
        return np.asarray(
            (self._reader.leads(log_scores) <= error)
            | (np.max(shifts, axis=(0, 2)) > SCORE_TOLERANCE)
        )

    def _halving(self, views: Sequence[Pixels]) -> Floats:
        """A graphics card that runs out of memory gets half the batch from then on."""
        while True:
            try:
                parts = (views[at : at + self._batch] for at in range(0, len(views), self._batch))
                return np.concatenate([self.classifier.log_scores(part) for part in parts])
            except torch.OutOfMemoryError as error:
                if min(self._batch, len(views)) == 1:
                    raise InputError(
                        "The graphics card has too little memory for this model.",
                        "Close other programs, or set CUDA_VISIBLE_DEVICES to nothing.",
                    ) from error
                self._batch = min(self._batch, len(views)) // 2


def path_errors(fast: Floats, exact: Floats) -> Floats:
    """For each image, in log-odds. Classes that are all but ruled out do not count."""
    errors = np.abs(log_odds(fast) - log_odds(exact))
    return np.asarray(np.where(np.maximum(fast, exact) > np.log(1e-3), errors, 0).max(axis=1))


def _drifted(how: str) -> str:
    return f"A faster way to run the model {how}, so the audit was made again without it."
