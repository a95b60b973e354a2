"""Narrowing a painted mask to the pixels that stand out in it, which forgives a loose brush."""

import struct
from dataclasses import dataclass, replace

import cv2
import numpy as np

from audit_engine.base.arrays import Mask, Pixels, channel_max
from audit_engine.cues.inpainting import WORKING_SIDE, inpaint
from audit_engine.cues.placement import Placement
from audit_engine.data.cue import Region
from audit_engine.data.image import Image, resized, shape_within
from audit_engine.data.masks import bounding_box, encode_mask, fit_mask, grown, moved, with_rim

_SHARE_OF_PEAK, _SHARE_OF_THIN_PEAK = 0.25, 0.35
_ALWAYS_TAKEN = 25.0
"""Contrast, in grey levels, that belongs to the cue however strong its strongest part is."""
_ALWAYS_TAKEN_IF_WIDE = 15
_UNLIKE_THE_REST = 40.0
"""The least contrast at which a pixel is taken though it lacks the cue's appearance."""
_THINNEST_TISSUE = 1 / 40
"""As a share of the image's longer side. What is narrower counts as a line."""


@dataclass(frozen=True)
class Appearance:
    """What a cue's marks have in common, by which they are told from the tissue under the paint."""

    sign: int = 0
    """1 if they are lighter than their surroundings, -1 if darker, and 0 for either."""
    line_contrast: float | None = None
    """For marks that are made of thin lines, the lines' usual contrast in grey levels."""


ANY_APPEARANCE = Appearance()


@dataclass(frozen=True)
class RefinedMask:
    """Where a cue really lies in the image that it was painted on."""

    painted: Region
    tight: Region | None
    threshold: float
    appearance: Appearance = ANY_APPEARANCE
    outlier: float = 0.0
    """The contrast at which a pixel of another appearance is taken too."""

    @classmethod
    def of(
        cls, pixels: Pixels, painted: Region, appearance: Appearance = ANY_APPEARANCE
    ) -> "RefinedMask":
        """Narrow the paint to what stands out.

        The threshold follows the cue's own contrast, so a faint cue is taken whole.
        """
        contrast = Contrast.under(painted, pixels)
        if appearance.line_contrast is None:
            threshold = _SHARE_OF_PEAK * contrast.peak(contrast.broad(appearance.sign))
            threshold, outlier = min(_ALWAYS_TAKEN, threshold), contrast.peak(contrast.broad(0)) / 2
        else:
            peak = contrast.peak(contrast.thin(appearance.sign))
            threshold = _SHARE_OF_THIN_PEAK * min(peak, appearance.line_contrast)
            outlier = appearance.line_contrast
        outlier = max(_UNLIKE_THE_REST, outlier)
        tight = contrast.standing_out(appearance, threshold, outlier)
        return cls(painted, Region((encode_mask(tight),)), threshold, appearance, outlier)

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
        painted, tight = (
            region and Region((encode_mask(placement.move(region.mask(shape)).mask),))
            for region in (self.painted, self.tight)
        )
        assert painted
        return replace(self, painted=painted, tight=tight)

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
            contrast = Contrast(small, area)
            taken = taken | contrast.standing_out(self.appearance, self.threshold, self.outlier)
        return fit_mask(taken, pixels.shape)


class Contrast:
    """How far each pixel of an area lies from what its surroundings would put there.

    Its maps are in grey levels, of the channel that differs most, within the area's bounding box.
    """

    def __init__(self, pixels: Pixels, area: Mask) -> None:
        self._pixels, self._area, self._box = pixels, area, bounding_box(area, padding=1)
        background = inpaint(pixels, area, grain=False)
        self._difference = pixels[self._box].astype(np.int16) - background[self._box]

    @classmethod
    def under(cls, painted: Region, pixels: Pixels) -> "Contrast":
        small = resized(pixels, shape_within(pixels.shape, WORKING_SIDE))
        return cls(small, with_rim(painted.mask(small.shape)))

    def broad(self, sign: int) -> np.ndarray:
        """Return how much lighter (1), darker (-1) or either (0) it is than its inpainting."""
        return _largest_channel(self._difference, sign)

    def thin(self, sign: int) -> np.ndarray:
        """Return the contrast of light (1) or dark (-1) lines alone."""
        width = _widest_line(self._area.shape)
        reach = bounding_box(self._area, padding=1 + width)  # Nothing further off has an effect.
        lines = np.zeros(self._area.shape, self._pixels.dtype)
        lines[reach] = lines_in(self._pixels[reach], sign, width)
        return lines[self._box]

    def inside(self, contrast: np.ndarray) -> np.ndarray:
        """Return a map's values within the area."""
        return np.asarray(contrast[self._area[self._box]])

    def peak(self, contrast: np.ndarray) -> float:
        return float(np.quantile(self.inside(contrast), 0.99))

    def standing_out(self, appearance: Appearance, threshold: float, outlier: float) -> Mask:
        side, area, sign = max(self._area.shape), self._area[self._box], appearance.sign
        if appearance.line_contrast is None:
            levels = (self._difference + 128).clip(0, 255).astype(np.uint8)
            wide = cv2.medianBlur(levels, max(3, side // 22 | 1)).astype(np.int16) - 128
            found = self.broad(sign) >= threshold
            found |= _largest_channel(wide, sign) > _ALWAYS_TAKEN_IF_WIDE
        else:
            found = self.thin(sign) >= threshold
        rim, size = max(1, round(side / 200)), self.broad(0)
        # Light text often has a dark outline, and a coloured mark is darker than bright tissue.
        tint = channel_max(self._difference) + channel_max(-self._difference)
        belongs = grown(found & area, rim) | (tint >= _UNLIKE_THE_REST)
        found |= (size >= outlier) | (belongs & (size >= _UNLIKE_THE_REST))
        mask = np.zeros_like(self._area)
        mask[self._box] = grown(found & area, rim) & area
        return mask


def lines_in(pixels: Pixels, sign: int, width: int | None = None) -> np.ndarray:
    """Return the contrast of light (1) or dark (-1) lines under a width: the top-hat transform."""
    width = width or _widest_line(pixels.shape)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
    kind = cv2.MORPH_TOPHAT if sign > 0 else cv2.MORPH_BLACKHAT
    return channel_max(cv2.morphologyEx(pixels, kind, disc))


def _widest_line(shape: tuple[int, ...]) -> int:
    return max(3, round(max(shape[:2]) * _THINNEST_TISSUE) | 1)


def _largest_channel(difference: np.ndarray, sign: int) -> np.ndarray:
    return channel_max((sign * difference).clip(0) if sign else np.abs(difference))


@dataclass(frozen=True)
class RefineMask:
    """`RefinedMask.of` as a feature extractor, which can be cached."""

    painted: Region
    appearance: Appearance = ANY_APPEARANCE

    def extract(self, image: Image) -> bytes:
        refined = RefinedMask.of(image.pixels, self.painted, self.appearance)
        assert refined.tight
        return struct.pack("2d", refined.threshold, refined.outlier) + refined.tight.layers[0]

    def decode(self, content: bytes) -> RefinedMask:
        threshold, outlier = struct.unpack_from("2d", content)
        tight = Region((content[struct.calcsize("2d") :],))
        return RefinedMask(self.painted, tight, threshold, self.appearance, outlier)
