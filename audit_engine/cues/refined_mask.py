"""Narrowing a painted mask to the pixels that stand out in it, which forgives a loose brush."""

import struct
from dataclasses import dataclass

import cv2
import numpy as np

from audit_engine.base.arrays import Mask, Pixels
from audit_engine.cues.inpainting import WORKING_SIDE, inpaint
from audit_engine.cues.placement import Placement
from audit_engine.data.cue import Region
from audit_engine.data.image import Image, resized, shape_within
from audit_engine.data.masks import bounding_box, encode_mask, fit_mask, grown, moved, with_rim

_SHARE_OF_PEAK = 0.25
_ALWAYS_TAKEN = 25.0
"""Contrast, in grey levels, that belongs to the cue however strong its strongest part is."""
_ALWAYS_TAKEN_IF_WIDE = 15


@dataclass(frozen=True)
class RefinedMask:
    """Where a cue really lies in the image that it was painted on."""

    painted: Region
    tight: Region | None
    threshold: float

    @classmethod
    def of(cls, pixels: Pixels, painted: Region) -> "RefinedMask":
        """Narrow the paint to what stands out.

        The threshold follows the cue's own contrast, so a faint cue is taken whole.
        """
        small = resized(pixels, shape_within(pixels.shape, WORKING_SIDE))
        area = with_rim(painted.mask(small.shape))
        contrast = _Contrast(small, area)
        threshold = min(_ALWAYS_TAKEN, _SHARE_OF_PEAK * contrast.peak())
        tight = contrast.standing_out(threshold)
        return cls(painted, Region((encode_mask(tight),)), threshold)

    @classmethod
    def whole(cls, painted: Region) -> "RefinedMask":
        """Take all of the paint and its rim, whatever stands out."""
        return cls(painted, None, 0.0)

    def hole(self, shape: tuple[int, ...]) -> Mask:
        return self.tight.mask(shape) if self.tight else with_rim(self.painted.mask(shape))

    def placed(self, placement: Placement | None, shape: tuple[int, ...]) -> "RefinedMask":
        """Return it at the matching place on other anatomy, in an image of this shape."""
        if placement is None:
            return self
        shape = shape_within(shape, WORKING_SIDE)
        move = placement.move(self.painted, shape)
        painted, tight = (
            region and Region((encode_mask(move.mask(region.mask(shape))),))
            for region in (self.painted, self.tight)
        )
        assert painted
        return RefinedMask(painted, tight, self.threshold)

    def tissue(self, pixels: Pixels) -> Mask:
        """Return what the same cut takes from an image without the cue.

        Besides the cue, a refined mask holds any tissue that stands out under the paint. A sham
        must edit such tissue too, or paint on a lesion would look like a cue.
        """
        return self._sham(pixels, with_hole=False, elsewhere=False)

    def hole_and_tissue(self, pixels: Pixels, *, elsewhere: bool) -> Mask:
        """Return the hole of a removal's sham, which must also make the same fill."""
        return self._sham(pixels, with_hole=True, elsewhere=elsewhere)

    def _sham(self, pixels: Pixels, *, with_hole: bool, elsewhere: bool) -> Mask:
        small = resized(pixels, shape_within(pixels.shape, WORKING_SIDE))
        area = with_rim(self.painted.mask(small.shape))
        taken = self.hole(small.shape) if with_hole else np.zeros_like(area)
        if elsewhere:
            area, taken = moved(area, taken)
        if self.tight and area.any():
            taken = taken | _Contrast(small, area).standing_out(self.threshold)
        return fit_mask(taken, pixels.shape)


class _Contrast:
    """How far each pixel of an area lies from what its surroundings would put there."""

    def __init__(self, pixels: Pixels, area: Mask) -> None:
        self._area, self._box = area, bounding_box(area, padding=1)
        background = inpaint(pixels, area, grain=False)
        self._difference = pixels[self._box].astype(np.int16) - background[self._box]
        self._size = _largest_channel(self._difference)

    def peak(self) -> float:
        return float(np.quantile(self._size[self._area[self._box]], 0.99))

    def standing_out(self, threshold: float) -> Mask:
        side, area = max(self._area.shape), self._area[self._box]
        levels = (self._difference + 128).clip(0, 255).astype(np.uint8)
        wide = cv2.medianBlur(levels, max(3, side // 22 | 1)).astype(np.int16) - 128
        found = (self._size >= threshold) | (_largest_channel(wide) > _ALWAYS_TAKEN_IF_WIDE)
        mask = np.zeros_like(self._area)
        mask[self._box] = grown(found & area, max(1, round(side / 200))) & area
        return mask


def _largest_channel(difference: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(np.abs(difference), 2, 0)
    return np.asarray(np.maximum(np.maximum(red, green), blue))


@dataclass(frozen=True)
class RefineMask:
    """`RefinedMask.of` as a reading, which can be cached."""

    painted: Region

    def extract(self, image: Image) -> bytes:
        refined = RefinedMask.of(image.pixels, self.painted)
        return struct.pack("d", refined.threshold) + b"".join(
            refined.tight.layers if refined.tight else ()
        )

    def decode(self, content: bytes) -> RefinedMask:
        return RefinedMask(
            self.painted, Region((content[8:],)), struct.unpack_from("d", content)[0]
        )
