"""What an audit needs of a model, whether it runs here or at its vendor's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from audit_engine.base.arrays import Floats, Mask, Pixels
from audit_engine.data.task import Task
from audit_engine.schema import ModelInfo
from audit_engine.schema.provenance import Source

Head = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Pace:
    batch: int
    threaded: bool = False
    """Several threads may score at once."""


class Scoring(Protocol):
    task: Task
    source: Source
    scores_later: bool
    """The images are only being exported, so no score can decide what else is asked."""

    @property
    def head(self) -> Head | None:
        """What must still be done to the results of `log_scores`, after any caching."""

    @property
    def identity(self) -> str | None:
        """What its scores may be cached under, if anything."""

    def pace(self) -> Pace: ...

    def info(self) -> ModelInfo: ...

    def view(self, pixels: Pixels) -> Pixels:
        """The image as the model receives it."""

    def sees(self, mask: Mask) -> bool:
        """Whether any of the mask is left in that view."""

    def log_scores(self, views: Sequence[Pixels]) -> Floats:
        """Images x the task's classes."""
