"""The image as the canvas shows it: placed, windowed, and perhaps under an attribution map."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QImage, QPainter

from audit_engine.base.arrays import Levels, Pixels
from audit_engine.data.image import Image, resized, shape_within
from audit_engine.schema.marking import Overlay

from ..widgets.picture import to_qimage
from .grey_window import GreyWindow

_PREVIEW_SIDE = 1600


@dataclass(frozen=True, eq=False)
class Decoded:
    """An image ready for the screen."""

    image: Image
    full: QImage
    small: QImage
    """Smoothly shrunk, without which thin marks vanish when zoomed out."""

    @classmethod
    def of(cls, image: Image) -> "Decoded":
        pixels = image.pixels
        full, small = to_qimage(pixels), resized(pixels, shape_within(pixels.shape, _PREVIEW_SIDE))
        return cls(image, full, full if small is pixels else to_qimage(small))

    @cached_property
    def levels(self) -> tuple[Levels, Levels]:
        """At the file's own depth: in full, and shrunk."""
        levels = self.image.unclipped_levels()
        return levels, resized(levels, shape_within(levels.shape, _PREVIEW_SIDE))


class Backdrop:
    """Drawn again only when something changes, so that a moving brush costs no scaling."""

    def __init__(self, window: GreyWindow) -> None:
        self.decoded: Decoded | None = None
        self._window = window
        self.overlay: Overlay | None = None
        self._drawn: tuple[object, QImage] = (None, QImage())

    def pixels(self) -> Pixels:
        """Return the pixels of the shrunk image, as blue, green and red."""
        small = self.decoded.small.copy() if self.decoded else QImage()
        return _values(small)[..., :3].copy()

    def drawn(self, size: QSize, ratio: float, target: QRectF) -> QImage:
        wanted = (self.decoded, self._window.levels, self.overlay, size, ratio, target)
        if self.decoded and wanted != self._drawn[0]:
            self._drawn = (wanted, self._draw(self.decoded, size, ratio, target))
        return self._drawn[1]

    def _draw(self, decoded: Decoded, size: QSize, ratio: float, target: QRectF) -> QImage:
        sheet = QImage(size * ratio, QImage.Format.Format_ARGB32_Premultiplied)
        sheet.setDevicePixelRatio(ratio)
        sheet.fill(Qt.GlobalColor.transparent)
        in_full = target.width() * ratio > decoded.small.width()
        with QPainter(sheet) as painter:
            smooth = target.width() < 6 * decoded.full.width()
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, smooth)
            painter.drawImage(target, decoded.full if in_full else decoded.small)
        if not self._window.is_usual:
            values, (centre, width) = _values(sheet), self._window.levels
            levels = values[..., :3]
            if decoded.image.deep:
                placed = QRectF(target.topLeft() * ratio, target.size() * ratio)
                levels = _placed(decoded.levels[not in_full], placed, sheet.size(), smooth=smooth)
            shown = ((levels - np.float32(centre)) * np.float32(255 / width) + 128).clip(0, 255)
            values[..., :3] = np.minimum(shown.astype(np.uint8), values[..., 3:])
        if self.overlay:
            _draw_overlay(sheet, self.overlay, target)
        return sheet


def _placed(levels: Levels, target: QRectF, size: QSize, *, smooth: bool) -> Levels:
    """Return the levels as they lie on a sheet of this size, as blue, green and red, or grey."""
    across, down = target.width() / levels.shape[1], target.height() / levels.shape[0]
    matrix = [[across, 0, target.x() + (across - 1) / 2], [0, down, target.y() + (down - 1) / 2]]
    placed = cv2.warpAffine(
        levels,
        np.array(matrix),
        (size.width(), size.height()),
        flags=cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.atleast_3d(placed)[..., ::-1]


def _draw_overlay(sheet: QImage, overlay: Overlay, target: QRectF) -> None:
    colours, (left, top, width, height) = overlay.colours, overlay.box
    kind = QImage.Format.Format_RGBA8888
    heat = QImage(colours.data, colours.shape[1], len(colours), colours.strides[0], kind)
    across, down = target.width(), target.height()
    box = QRectF(target.x() + left * across, target.y() + top * down, width * across, height * down)
    with QPainter(sheet) as painter:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.setClipRect(target)
        painter.setOpacity(0.75)
        painter.drawImage(box, heat)


def _values(image: QImage) -> Pixels:
    """Return the image's pixels, which share its memory."""
    return np.frombuffer(image.bits(), np.uint8).reshape(image.height(), image.width(), 4)
