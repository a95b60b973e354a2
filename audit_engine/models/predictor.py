"""The one interface to a model, whatever its format and wherever it runs.

Importing this does not import torch, so a wholly cached audit never loads the model.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from audit_engine.base.arrays import Floats, Levels, Mask
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.image import Image
from audit_engine.data.task import Task
from audit_engine.models.backends.choice import REDUCED, Backend, BackendChoice, DriftError
from audit_engine.models.backends.closed import CLOSED, ImageExporter
from audit_engine.models.preprocess import in_view, model_view
from audit_engine.schema import ModelInfo
from audit_engine.schema.card import InputSpec, ModelCard
from audit_engine.schema.provenance import Source
from audit_engine.stats.scores import ScoreReader

if TYPE_CHECKING:
    from audit_engine.models.classifier import Classifier


@dataclass(eq=False)
class Predictor:
    """A model as an audit sees it: `view` an image, then `predict` its scores.

    A loader in `loaders/` supplies the network, and a backend in `backends/` runs it.
    """

    task: Task
    reader: ScoreReader
    """Tells a fast backend which scores lie near the threshold."""
    source: Source
    file_format: str
    card: ModelCard | None = None
    """None for a closed model."""
    load: "Callable[[], Classifier] | None" = None
    """Returns the same module at every call. None for a closed model."""
    content: str | None = None
    """A digest of all that its scores depend on. None where that includes unseen code."""
    allow_reduced: bool = False
    """Whether autotuning may choose reduced precision."""
    head: Callable[[Floats], Floats] | None = None
    """Turns cached features into scores, where `load` gives only a backbone."""
    choice: BackendChoice = field(default=BackendChoice(), init=False)
    recent: dict[bytes, bytes] = field(default_factory=dict, init=False)
    """The scores that it has given, by key, if it has no `content` to cache them under."""
    _backend: Backend | None = field(default=None, init=False)

    @classmethod
    def closed(cls, task: Task, backend: Backend, source: Source | None = None) -> Self:
        """Return a predictor for a model that runs at its vendor's."""
        predictor = cls(task, ScoreReader(), source or Source.at(None, {}), CLOSED)
        predictor._backend = backend
        return predictor

    @classmethod
    def of(cls, classifier: "Classifier") -> Self:
        """Return a predictor that runs a loaded model untouched, on the best device."""
        source, card = Source.at(None, {}), classifier.card
        predictor = cls(classifier.task, ScoreReader(), source, "module", card, lambda: classifier)
        predictor.autotune([])
        return predictor

    @property
    def is_exporting(self) -> bool:
        """Whether images are only being saved, so that no score may decide what else is asked."""
        return isinstance(self._backend, ImageExporter)

    @property
    def cache_key(self) -> tuple[object, ...] | None:
        """What its scores may be cached under, if anything."""
        if self.content is None:
            return None
        choice, reader = self.choice, self.reader
        # In reduced precision, the threshold decides which scores are made again in float32.
        rescored = (
            (choice.error, reader.disease, reader.threshold) if choice.name == REDUCED else ()
        )
        return self.content, choice.name, choice.device, rescored

    def with_input(self, spec: InputSpec) -> "Predictor":
        """Return the same model behind other preprocessing, run the plain way."""
        assert self.card is not None, "A closed model does its own."
        card = self.card.changed(input=spec)
        other = replace(
            self,
            card=card,
            load=functools.cache(lambda: self.classifier().with_card(card)),
            content=self.content and self.content + spec.model_dump_json(),
        )
        other.choice = BackendChoice(device=self.choice.device)
        return other

    def view(self, image: Image) -> Levels:
        """Return the image as the model receives it, before normalisation."""
        return model_view(image, self.card.input) if self.card else image.for_export()

    def sees(self, mask: Mask) -> bool:
        """Return whether any of the mask is left in the model's view."""
        return self.card is None or in_view(mask, self.card.input)

    def predict(self, views: Sequence[Levels]) -> Floats:
        """Return log-probabilities, views x classes. Raises DriftError."""
        backend, scores = self.backend(), []
        size = backend.batch_size
        for at in range(0, len(views), size):
            scores.append(backend.predict(views[at : at + size]))
        return np.concatenate(scores)

    @property
    def has_backend(self) -> bool:
        return self._backend is not None

    def recall(self, choice: BackendChoice) -> None:
        """Take an earlier choice. Its backend is built when it is first needed."""
        if choice != self.choice:
            self.choice, self._backend = choice, None

    def take_over(self, other: "Predictor | None") -> None:
        """Use another predictor's loaded model and backend, if it gives the very same scores."""
        same = other and (other.content, other.reader) == (self.content, self.reader)
        if other and same and self.content and not other.choice.trouble:
            self.load, self.choice, self._backend = other.load, other.choice, other._backend

    def backend(self) -> Backend:
        """Return the chosen backend, loading the model the first time. Raises DriftError."""
        if self._backend is None:
            wanted = self.choice
            self.restore(wanted)
            if (self.choice.name, self.choice.device) != (wanted.name, wanted.device):
                raise DriftError("unavailable")
        assert self._backend is not None
        return self._backend

    def classifier(self) -> "Classifier":
        """Return the untouched model as a torch module, for gradients and for copying."""
        assert self.load is not None, "A closed model has none."
        return self.load()

    def autotune(
        self, views: Sequence[Levels], passes: float = 0, progress: Progress = SILENT
    ) -> None:
        """Choose the best backend for so many passes, on these views. With none, the plain one."""
        from audit_engine.models.backends.autotune import autotune  # Brings torch.

        self._backend = backend = autotune(
            self.classifier(),
            views,
            self.reader,
            progress,
            passes=passes,
            allow_reduced=self.allow_reduced,
            self_contained=self.content is not None,
        )
        self.choice, self.recent = backend.choice, {}

    def restore(self, wanted: BackendChoice) -> None:
        """Build the backend of an earlier choice, or the plain one if that no longer works."""
        from audit_engine.models.backends.autotune import rebuild  # Brings torch.

        self._backend = backend = rebuild(self.classifier(), wanted, self.reader)
        self.choice = backend.choice

    def info(self) -> ModelInfo:
        """Return the record of the model and of how it runs, for audit.json."""
        local, choice = self.card is not None, self.choice
        return ModelInfo(
            file_format=self.file_format,
            sha256=self.source.sha256,
            card=self.card,
            device=choice.device if local else "unknown",
            precision=choice.precision if local else "unknown",
            path=choice.name if local else None,
            path_error=choice.error,
        )
