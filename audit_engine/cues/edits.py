"""Edits, as small frozen recipes. Each works on the decoded image, before the model's resize."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from audit_engine.base.arrays import Pixels, Position
from audit_engine.cues import fills
from audit_engine.cues.inpainting import inpaint
from audit_engine.cues.insertion import transplant
from audit_engine.cues.refined_mask import RefinedMask
from audit_engine.data.cue import Region
from audit_engine.data.decoding import resized
from audit_engine.data.masks import bounding_box, with_rim


class Images(Protocol):
    def pixels(self, image: Position, /) -> Pixels: ...


class Edit(Protocol):
    def apply(self, pixels: Pixels, images: Images, /) -> Pixels:
        """A new image. `images` supplies any donor image."""


@runtime_checkable
class Retouch(Protocol):
    """An edit of the whole image, which is made on the model's view of it instead."""

    def retouch(self, view: Pixels, /) -> Pixels: ...


@dataclass(frozen=True)
class Remove:
    refined: RefinedMask

    def apply(self, pixels: Pixels, _images: Images, /) -> Pixels:
        return inpaint(pixels, self.refined.hole(pixels.shape))


@dataclass(frozen=True)
class ShamRemove:
    refined: RefinedMask
    elsewhere: bool
    """On the cue's own image, in another place: for when no cue-free image can serve."""

    def apply(self, pixels: Pixels, _images: Images, /) -> Pixels:
        return inpaint(pixels, self.refined.hole_and_tissue(pixels, elsewhere=self.elsewhere))


@dataclass(frozen=True)
class Insert:
    refined: RefinedMask
    donor: Position

    def apply(self, pixels: Pixels, images: Images, /) -> Pixels:
        donor = resized(images.pixels(self.donor), pixels.shape)
        return transplant(pixels, donor, self.refined.hole(pixels.shape))


@dataclass(frozen=True)
class ShamInsert:
    refined: RefinedMask
    donor: Position
    donor_has_cue: bool
    """Then the donor is cleaned and turned round: for when no cue-free image can serve."""

    def apply(self, pixels: Pixels, images: Images, /) -> Pixels:
        donor = resized(images.pixels(self.donor), pixels.shape)
        if self.donor_has_cue:
            donor = np.ascontiguousarray(Remove(self.refined).apply(donor, images)[::-1, ::-1])
        return transplant(pixels, donor, self.refined.tissue(donor))


@dataclass(frozen=True)
class Cover:
    region: Region
    fill: fills.Fill

    def apply(self, pixels: Pixels, _images: Images, /) -> Pixels:
        return self.fill(pixels, self.region.mask(pixels.shape))


@dataclass(frozen=True)
class Swap:
    region: Region
    donor: Position

    def apply(self, pixels: Pixels, images: Images, /) -> Pixels:
        donor = resized(images.pixels(self.donor), pixels.shape)
        return fills.overlay(pixels, donor, self.region.mask(pixels.shape))


@dataclass(frozen=True)
class KeepOnly:
    """Fill everything but the region. With no region, nothing is left."""

    region: Region | None
    fill: fills.Fill = fills.grey

    def apply(self, pixels: Pixels, _images: Images, /) -> Pixels:
        if self.region is None:
            return self.fill(pixels, np.ones(pixels.shape[:2], dtype=bool))
        return self.fill(pixels, ~self.region.mask(pixels.shape))


@dataclass(frozen=True)
class HideInBox:
    """Cover the region's bounding box, so that its outline does not show."""

    region: Region

    def apply(self, pixels: Pixels, _images: Images, /) -> Pixels:
        box = np.zeros(pixels.shape[:2], dtype=bool)
        box[bounding_box(with_rim(self.region.mask(pixels.shape)))] = True
        return fills.mean(pixels, box)


@dataclass(frozen=True)
class Chain:
    edits: tuple[Edit, ...]

    def apply(self, pixels: Pixels, images: Images, /) -> Pixels:
        for edit in self.edits:
            pixels = edit.apply(pixels, images)
        return pixels


def leaves_nothing(edit: object) -> bool:
    """Then all images of one size look alike, and one pass serves them all."""
    return edit == KeepOnly(None)
