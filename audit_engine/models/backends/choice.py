"""How a model is run."""

from audit_engine.schema.record import Record

PLAIN, REDUCED = "plain", "bfloat16"


class DriftError(Exception):
    """A plan no longer gives the untouched model's answers. The audit starts again without it."""


class BackendChoice(Record):
    path: str = PLAIN
    device: str = "cpu"
    error: float = 0.0
    """How far the path's log-odds are taken to stray from the untouched model's."""
    trouble: str | None = None
    """For the report: why a faster way was given up."""

    @property
    def precision(self) -> str:
        return REDUCED if self.path == REDUCED else "float32"
