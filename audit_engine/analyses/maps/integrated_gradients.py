"""Integrated Gradients, from the image's mean colour."""

import torch
from captum import attr

from audit_engine.analyses.maps.base import INTERNAL_BATCH, Mapper, mean_colour
from audit_engine.models.classifier import Classifier

STEPS = 16


class IntegratedGradients(Mapper):
    def __init__(self, classifier: Classifier) -> None:
        super().__init__(classifier)
        self._require_gradients()

    def _attribute(self, batch: torch.Tensor, target: int) -> torch.Tensor:
        # The default, Gauss-Legendre, uses float64 weights, which MPS does not have.
        attribution: torch.Tensor = attr.IntegratedGradients(self._margins).attribute(
            batch,
            baselines=mean_colour(batch),
            target=target,
            n_steps=STEPS,
            method="riemann_middle",
            internal_batch_size=INTERNAL_BATCH,
        )
        return attribution
