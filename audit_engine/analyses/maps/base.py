"""What the attribution methods share."""

from abc import ABC, abstractmethod

import numpy as np
import torch

from audit_engine.base.arrays import Floats, Levels
from audit_engine.base.errors import InputError
from audit_engine.models.classifier import Classifier

INTERNAL_BATCH = 8


class UnsupportedError(Exception):
    """The method cannot work on this model. Its text is a code that the report words."""


class Mapper(ABC):
    """Raises UnsupportedError on creation if the model does not allow the method."""

    layer: str | None = None

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier

    def evidence(self, view: Levels, target: int) -> Floats:
        """Return the map: height x width, never negative.

        All zero means that nothing speaks for it.
        """
        attribution = self._attribute(self.classifier.as_batch([view]), target)
        values = attribution.detach().cpu().double().numpy()[0].sum(axis=0)
        return np.asarray(np.nan_to_num(values).clip(0))

    @abstractmethod
    def _attribute(self, batch: torch.Tensor, target: int) -> torch.Tensor:
        """Return the attribution: 1 x channels x height x width."""

    def _margins(self, batch: torch.Tensor) -> torch.Tensor:
        """Return logits less their mean: what raises every class alike decides nothing."""
        logits: torch.Tensor = self.classifier(batch)
        return logits - logits.mean(dim=1, keepdim=True)

    def _blank(self) -> torch.Tensor:
        size = self.classifier.card.input.size
        return self.classifier.as_batch([np.full((*size, 3), 128, dtype=np.uint8)])

    def _require_gradients(self) -> None:
        batch = self._blank().requires_grad_()
        try:
            torch.autograd.grad(self._margins(batch)[0, 0], batch)
        except (RuntimeError, InputError) as error:
            raise UnsupportedError("no_gradients") from error


def mean_colour(batch: torch.Tensor) -> torch.Tensor:
    """Return the reference image. Black would hide every dark cue and look like one itself."""
    return batch.mean(dim=(2, 3), keepdim=True).expand_as(batch).contiguous()
