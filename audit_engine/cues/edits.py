"""Edits, as small frozen recipes. Each works on the decoded image, before the model's resize."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from audit_engine.base.arrays import Levels, Position
from audit_engine.cues import fills
from audit_engine.cues.inpainting import inpaint
from audit_engine.cues.insertion import transplant
from audit_engine.cues.placement import Placement
from audit_engine.cues.refined_mask import RefinedMask
from audit_engine.data.cue import Region
from audit_engine.data.image import Image, to_pixels
from audit_engine.data.image_set import ImageSet
from audit_engine.data.masks import bounding_box, with_rim


class Edit(Protocol):
    def apply(self, image: Image, images: ImageSet, /) -> Image:
        """Return the edited image. `images` supplies any donor image."""


@runtime_checkable
class Retouch(Protocol):
    """An edit of the whole image, which is made on the model's view of it instead."""

    def retouch(self, view: Levels, /) -> Levels: ...


@dataclass(frozen=True)
class Remove:
    refined: RefinedMask

    def apply(self, image: Image, _images: ImageSet, /) -> Image:
        return image.edited(inpaint(image.levels, self.refined.hole(image.shape)))


@dataclass(frozen=True)
class ShamRemove:
    refined: RefinedMask
    elsewhere: bool
    """On the cue's own image, in another place: for when no cue-free image can serve."""
    placement: Placement | None = None

    def apply(self, image: Image, _images: ImageSet, /) -> Image:
        refined = self.refined.placed(self.placement, image.shape)
        hole = refined.hole_and_tissue(image.pixels, elsewhere=self.elsewhere)
        return image.edited(inpaint(image.levels, hole))


@dataclass(frozen=True)
class Insert:
    refined: RefinedMask
    donor: Position
    placement: Placement | None = None

    def apply(self, image: Image, images: ImageSet, /) -> Image:
        donor, hole = images.read(self.donor).levels_for(image), self.refined.hole(image.shape)
        dims = not images.as_in_0_4
        return image.edited(transplant(image.levels, donor, hole, self.placement, dims=dims))


@dataclass(frozen=True)
class ShamInsert:
    refined: RefinedMask
    donor: Position
    donor_has_cue: bool
    """Then the donor is cleaned and turned round: for when no cue-free image can serve."""
    onto_donor: Placement | None = None
    """From the cue's own image to the donor."""
    placement: Placement | None = None
    """From the donor to the host."""

    def apply(self, image: Image, images: ImageSet, /) -> Image:
        donor = images.read(self.donor).levels_for(image)
        if self.donor_has_cue:
            donor = np.ascontiguousarray(inpaint(donor, self.refined.hole(image.shape))[::-1, ::-1])
        refined = self.refined.placed(self.onto_donor, image.shape)
        hole, dims = refined.tissue(to_pixels(donor)), not images.as_in_0_4
        return image.edited(transplant(image.levels, donor, hole, self.placement, dims=dims))


@dataclass(frozen=True)
class Cover:
    region: Region
    fill: fills.Fill

    def apply(self, image: Image, _images: ImageSet, /) -> Image:
        return image.edited(self.fill(image.levels, self.region.mask(image.shape)))


@dataclass(frozen=True)
class Swap:
    region: Region
    donor: Position

    def apply(self, image: Image, images: ImageSet, /) -> Image:
        donor = images.read(self.donor).levels_for(image)
        return image.edited(fills.overlay(image.levels, donor, self.region.mask(image.shape)))


@dataclass(frozen=True)
class KeepOnly:
    """Fill everything but the region. With no region, nothing is left."""

    region: Region | None
    fill: fills.Fill = fills.grey

    def apply(self, image: Image, _images: ImageSet, /) -> Image:
        kept = self.region.mask(image.shape) if self.region else np.zeros(image.shape, dtype=bool)
        return image.with_fixed_window().edited(self.fill(image.levels, ~kept))


@dataclass(frozen=True)
class HideInBox:
    """Cover the region's bounding box, so that its outline does not show."""

    region: Region

    def apply(self, image: Image, _images: ImageSet, /) -> Image:
        box = np.zeros(image.shape, dtype=bool)
        box[bounding_box(with_rim(self.region.mask(image.shape)))] = True
        return image.with_fixed_window().edited(fills.mean(image.levels, box))


@dataclass(frozen=True)
class Chain:
    edits: tuple[Edit, ...]

    def apply(self, image: Image, images: ImageSet, /) -> Image:
        for edit in self.edits:
            image = edit.apply(image, images)
        return image


def leaves_nothing(edit: object) -> bool:
    """Return whether the edit blanks the image, so that one pass serves all of one size."""
    return edit == KeepOnly(None)
