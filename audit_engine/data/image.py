"""An image at its native depth, and its conversion to grey levels for editing and display."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from audit_engine.base.arrays import Levels, Pixels
from audit_engine.base.errors import InputError
from audit_engine.schema.card import Window, WindowChoice

MAX_PIXELS = 150_000_000
RASTER = "raster"
VOLUME = "it is a volume, and CueCheck audits classifiers of 2D images"
DAMAGED = "the file is damaged or cut short"
TOO_LARGE = f"it has more than {MAX_PIXELS // 1_000_000} megapixels"
DICOM_IDS = {
    "SOPInstanceUID": "DICOM image id",
    "SeriesInstanceUID": "DICOM series id",
    "StudyInstanceUID": "DICOM study id",
    "AccessionNumber": "accession number",
    "StudyID": "DICOM study number",
    "PatientID": "patient id",
}
"""By tag, the most specific first."""


class ImageError(InputError):
    """An image that cannot be used. `reason` names no file, so a report may print it."""

    def __init__(self, reason: str, remedy: str = "Replace it with a good copy.") -> None:
        super().__init__(f"The image cannot be read: {reason}.", remedy)
        self.reason = reason


@dataclass(frozen=True)
class Reading:
    """What a set or a model card decides about the decoding of every image."""

    bits: int = 0
    """The depth that the set's deep PNG and TIFF images share."""
    window: WindowChoice | None = None
    chosen: bool = False
    """The window is a model card's, and so holds for deep grey PNG and TIFF too."""
    as_in_0_4: bool = False
    """DICOM is read as version 0.4.0 did, faults included."""


@dataclass(frozen=True)
class FileWindows:
    """The ways in which a grey DICOM file offers to be shown."""

    listed: tuple[Window, ...]
    table: bool
    hounsfield: bool
    deep: bool


@dataclass(frozen=True)
class Header:
    shape: tuple[int, int]
    """The height and width once upright."""
    deep: bool = False
    """It stores more than 8 bits a sample."""
    patient: str = ""
    attributes: dict[str, str] = field(default_factory=dict)
    file_facts: dict[str, str] = field(default_factory=dict)
    issuer: str = ""
    """Who gave out the patient's id."""
    ids: dict[str, str] = field(default_factory=dict)
    """By DICOM tag."""
    windows: FileWindows | None = None


@dataclass(frozen=True, eq=False)
class Image:
    """An upright image, at the depth of its file.

    Edits work on `levels` and give them back to `edited`. A model gets `levels` too, so only
    `pixels`, which is for the screen, is ever rounded to 8 bits.

    >>> ramp = Image(np.array([[[0], [1000], [4000]]], np.uint16), window=None)
    >>> ramp.levels.ravel().round(2).tolist(), ramp.pixels[0, :, 0].tolist()
    ([0.0, 63.75, 255.0], [0, 64, 255])
    """

    values: NDArray[Any]
    """Height x width x channels: 8-bit RGB, or any deeper type in 1 or 3 channels."""
    window: tuple[float, float] | None = (0, 255)
    """The values that are black and white. None for its own range, which follows any edit."""
    inverted: bool = False
    encoding: str = RASTER
    """Equal for images whose values are on one scale."""

    @property
    def deep(self) -> bool:
        return bool(self.values.dtype != np.uint8)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[:2]

    @property
    def has_colour(self) -> bool:
        return bool(np.ptp(self.values, axis=2).any())

    @cached_property
    def levels(self) -> Levels:
        """The values from 0 for black to 255 for white, unrounded.

        In a PNG or TIFF a few can lie above, where a marker exceeds the depth that the rest use.
        """
        if not self.deep:
            return self.values
        levels = self._to_levels(self.values)
        return levels if self._white_level() else levels.clip(0, 255)

    @property
    def pixels(self) -> Pixels:
        """The image in 8-bit RGB."""
        if not self.deep:
            return self.values
        # Rounding before inverting gives the bytes by which earlier exports are named.
        pixels = to_pixels(self._scaled(self.values))
        return np.asarray(255 - pixels) if self.inverted else pixels

    def unclipped_levels(self) -> Levels:
        """Return the levels with those beyond black and white, which another window can show."""
        return self._to_levels(self.values)

    def in_own_units(self, centre: float, width: float) -> tuple[float, float]:
        """Return a window that is given in grey levels, in the image's own values."""
        low, high = self._range
        step = (high - low or 1) / 255
        return low + step * (255 - centre if self.inverted else centre), step * width

    def in_grey_levels(self, centre: float, width: float) -> tuple[float, float]:
        """Return a window that is given in the image's own values, in grey levels."""
        low, high = self._range
        step = (high - low or 1) / 255
        level = (centre - low) / step
        return 255 - level if self.inverted else level, width / step

    def levels_at_depth(self, bits: int | None) -> Levels:
        """Return the levels for a model, within 0 to 255. In a PNG or TIFF, `bits` sets white."""
        image = replace(self, window=(0, 2**bits - 1)) if bits and self._white_level() else self
        return image.levels.clip(0, 255)

    def levels_for(self, target: "Image") -> Levels:
        """Return this image in the size, channels and scale of `target`, to edit that with.

        Where each is shown by its own range, a marker keeps its stored value. It can then lie
        above 255, and darken the target as it would have in the scanner.
        """
        if not target.deep:
            return resized(self.pixels, target.shape)
        if self.window is None and target.window is None and self.encoding == target.encoding:
            levels = target._to_levels(self.values)
        else:
            levels = self.levels.astype(np.float32)
        if levels.shape[2] != target.values.shape[2]:
            levels = levels.mean(axis=2, keepdims=True).repeat(target.values.shape[2], axis=2)
        return resized(levels, target.shape)

    def edited(self, levels: Levels) -> "Image":
        """Return the image that has these levels. Untouched pixels keep their exact values."""
        if levels.shape != self.values.shape:
            raise ValueError("An edit must keep the image's shape.")
        if not self.deep:
            return Image(levels)
        low, high = self._range
        changed, values = levels != self.levels, self.values.astype(np.float32)
        shares = levels[changed] / 255
        values[changed] = low + (high - low or 1) * (1 - shares if self.inverted else shares)
        return replace(self, values=values)

    def within(self, longest: int) -> "Image":
        """Return the image, shrunk if need be so that no side exceeds `longest`."""
        values = self.values.astype(np.float32) if self.deep else self.values
        return replace(self, values=resized(values, shape_within(self.shape, longest)))

    def with_fixed_window(self) -> "Image":
        """Return the same image, shown by today's range whatever is then edited."""
        return replace(self, window=self._range) if self.window is None else self

    def for_export(self) -> NDArray[Any]:
        """Return the values to save as PNG: 16 bits if the file was a deep PNG or TIFF, else 8."""
        if not self.deep or self.encoding != RASTER:
            return self.pixels
        stored = self.levels * ((self._white_level() or 65535) / 255)
        return np.asarray(np.rint(stored).clip(0, 65535), np.uint16)

    @cached_property
    def _range(self) -> tuple[float, float]:
        return self.window or (float(self.values.min()), float(self.values.max()))

    def _white_level(self) -> float | None:
        """Return the value that is white in a PNG or TIFF whose values are whole numbers."""
        white = max(self.window) if self.window and self.encoding == RASTER else 0
        return white if white >= 255 else None

    def _scaled(self, values: NDArray[Any]) -> Levels:
        low, high = self._range
        return (values.astype(np.float32) - np.float32(low)) * np.float32(255 / (high - low or 1))

    def _to_levels(self, values: NDArray[Any]) -> Levels:
        return 255 - self._scaled(values) if self.inverted else self._scaled(values)


def bounds_of(window: Window) -> tuple[float, float]:
    """Return the stored values that are black and white, as DICOM's linear function has them."""
    centre, width = window.centre + window.offset, window.width
    centre, width = (centre - 0.5, width - 1) if width > 1 else (centre, width)
    return centre - width / 2, centre + width / 2


def to_pixels(levels: Levels) -> Pixels:
    """Round grey levels to 8-bit RGB."""
    if levels.dtype != np.uint8:
        levels = np.rint(levels.clip(0, 255)).astype(np.uint8)
    return levels if levels.shape[2] == 3 else levels.repeat(3, axis=2)


def levels_like(values: NDArray[Any], like: Levels) -> Levels:
    """Return computed `values` in the type and range of `like`. Only 8-bit ones are rounded."""
    if like.dtype == np.uint8:
        return np.asarray(np.rint(values.clip(0, 255)), dtype=np.uint8)
    return values.clip(min(0, like.min()), max(255, like.max())).astype(np.float32)


def resized(levels: Levels, shape: tuple[int, ...]) -> Levels:
    """Stretch to the height and width in `shape`."""
    if levels.shape[:2] == shape[:2]:
        return levels
    size = (shape[1], shape[0])
    return through_pillow(levels, lambda image: image.resize(size, PIL.Image.Resampling.BILINEAR))


def through_pillow(levels: Levels, change: Callable[[PIL.Image.Image], PIL.Image.Image]) -> Levels:
    """Apply a Pillow operation. Pillow holds floats only one channel at a time."""
    if levels.dtype == np.uint8:
        return np.asarray(change(PIL.Image.fromarray(levels)))
    planes = np.moveaxis(levels, 2, 0)
    return np.stack([np.asarray(change(PIL.Image.fromarray(each))) for each in planes], axis=2)


def encode_png(values: NDArray[Any], *, compact: bool = False) -> bytes:
    """Encode 8 or 16-bit values as PNG. If `compact`, grey in three channels is saved in one."""
    is_grey = values.shape[2] == 1 or (compact and (values[..., 1:] == values[..., :1]).all())
    ordered = values[..., 0] if is_grey else values[..., ::-1]
    return cv2.imencode(".png", ordered, [cv2.IMWRITE_PNG_COMPRESSION, 2])[1].tobytes()


def shape_within(shape: tuple[int, ...], longest: int) -> tuple[int, int]:
    """Return the height and width that keep the proportions and do not exceed `longest`."""
    scale = min(1.0, longest / max(shape[:2]))
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))
