"""Occlusion: cover one patch at a time and watch the score. It works on any model."""

import math

import torch
from captum import attr

from audit_engine.analyses.maps.base import INTERNAL_BATCH, Mapper, mean_colour

GRID = 8
"""The patch moves by this fraction of the image and is twice as large."""


class Occlusion(Mapper):
    def _attribute(self, batch: torch.Tensor, target: int) -> torch.Tensor:
        channels, height, width = batch.shape[1:]
        down, across = math.ceil(height / GRID), math.ceil(width / GRID)
        attribution: torch.Tensor = attr.Occlusion(self._margins).attribute(
            batch,
            sliding_window_shapes=(channels, 2 * down, 2 * across),
            strides=(channels, down, across),
            baselines=mean_colour(batch),
            target=target,
            perturbations_per_eval=INTERNAL_BATCH,
        )
        return attribution
