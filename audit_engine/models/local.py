"""A model that runs here, with all that is known of it before torch is imported."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from audit_engine.data.task import Task
from audit_engine.models.scoring import Head
from audit_engine.schema.card import ModelCard
from audit_engine.schema.provenance import Source

if TYPE_CHECKING:
    from audit_engine.models.classifier import Classifier


@dataclass(frozen=True)
class LocalModel:
    card: ModelCard
    task: Task
    file_format: str
    source: Source
    identity: str | None
    """Stands for everything that its scores depend on. None where that includes unseen code."""
    classifier: Callable[[], "Classifier"]
    """Loads it the first time."""
    backbone: "LocalModel | None" = None
    head: Head | None = None
    """With these, the backbone is what is run and cached, and the head finishes its scores."""
