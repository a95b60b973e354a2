"""What a backend offers, and the record of which one runs a model."""

from collections.abc import Sequence
from typing import Literal, Protocol

from audit_engine.base.arrays import Floats, Levels
from audit_engine.schema.record import Record

PLAIN, REDUCED = "plain", "bfloat16"
Trouble = Literal["gpu_differs", "gpu_failed", "strayed", "failed", "unavailable"]


class Backend(Protocol):
    """One way to get a model's scores."""

    thread_safe: bool
    batch_size: int

    def predict(self, views: Sequence[Levels]) -> Floats:
        """Return log-probabilities: views x the task's classes."""


class DriftError(Exception):
    """A fast backend no longer gives the untouched model's answers, so the work starts again."""

    def __init__(self, trouble: Trouble) -> None:
        super().__init__(trouble)
        self.trouble = trouble


class BackendChoice(Record):
    """Which local backend runs a model. It is cached, so that autotuning happens once."""

    name: str = PLAIN
    device: str = "cpu"
    error: float = 0.0
    """How far the backend's log-odds are taken to stray from the untouched model's."""
    trouble: Trouble | None = None
    """Why a faster way was given up."""

    @property
    def precision(self) -> str:
        return REDUCED if self.name == REDUCED else "float32"
