"""Edits, as small frozen recipes. Each works on the decoded image, before the model's resize."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from audit_engine.arrays import Pixels
from audit_engine.cues import fills
from audit_engine.cues.cue import Region
from audit_engine.cues.insertion import transplant
from audit_engine.cues.masks import bounding_box, moved
from audit_engine.data.dataset import Dataset
from audit_engine.data.images import resized


class Edit(Protocol):
    def apply(self, pixels: Pixels, dataset: Dataset, /) -> Pixels:
        """A new image. `dataset` supplies any donor image."""


@dataclass(frozen=True)
class Remove:
    region: Region
    fill: fills.Fill = fills.inpaint
    elsewhere: bool = False
    """Fill the same shape in another place: the sham where no cue-free image exists."""

    def apply(self, pixels: Pixels, _dataset: Dataset, /) -> Pixels:
        mask = self.region.mask(pixels.shape)
        return self.fill(pixels, moved(mask) if self.elsewhere else mask)


@dataclass(frozen=True)
class Insert:
    region: Region
    donor: int
    cleaned: bool = False
    """Carry over the cue's mirror-image place instead: the sham with no cue-free donor."""

    def apply(self, pixels: Pixels, dataset: Dataset, /) -> Pixels:
        mask = self.region.mask(pixels.shape)
        donor = resized(dataset.pixels(self.donor), pixels.shape)
        if self.cleaned:
            donor = np.ascontiguousarray(fills.inpaint(donor, mask)[::-1, ::-1])
        return transplant(pixels, donor, mask)


@dataclass(frozen=True)
class Swap:
    region: Region
    donor: int

    def apply(self, pixels: Pixels, dataset: Dataset, /) -> Pixels:
        donor = resized(dataset.pixels(self.donor), pixels.shape)
        return fills.overlay(pixels, donor, self.region.mask(pixels.shape))


@dataclass(frozen=True)
class KeepOnly:
    """Fill everything but the region. With no region, nothing is left."""

    region: Region | None
    fill: fills.Fill = fills.grey

    def apply(self, pixels: Pixels, _dataset: Dataset, /) -> Pixels:
        if self.region is None:
            return self.fill(pixels, np.ones(pixels.shape[:2], dtype=bool))
        return self.fill(pixels, ~self.region.mask(pixels.shape))


@dataclass(frozen=True)
class HideInBox:
    """Cover the region's bounding box, so that its outline does not show."""

    region: Region

    def apply(self, pixels: Pixels, _dataset: Dataset, /) -> Pixels:
        box = np.zeros(pixels.shape[:2], dtype=bool)
        box[bounding_box(fills.with_rim(self.region.mask(pixels.shape)))] = True
        return fills.mean(pixels, box)


@dataclass(frozen=True)
class Chain:
    edits: tuple[Edit, ...]

    def apply(self, pixels: Pixels, dataset: Dataset, /) -> Pixels:
        for edit in self.edits:
            pixels = edit.apply(pixels, dataset)
        return pixels
