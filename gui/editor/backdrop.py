"""The image as the canvas shows it: placed, brightened, and perhaps under an attribution map."""

import cv2
import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QImage, QPainter

from audit_engine.base.arrays import Pixels
from audit_engine.schema.marking import Overlay


class Backdrop:
    """Drawn again only when something changes, so that a moving brush costs no scaling."""

    def __init__(self) -> None:
        self.images: tuple[QImage, QImage] | None = None
        """At full size, and shrunk."""
        self.levels = (0.0, 1.0)
        """Brightness in grey levels, and contrast as a factor."""
        self.overlay: Overlay | None = None
        self._drawn: tuple[object, QImage] = (None, QImage())

    def pixels(self) -> Pixels:
        """Return the pixels of the shrunk image, as blue, green and red."""
        return _values(self.images[1].copy() if self.images else QImage(), keep=True)[..., :3]

    def drawn(self, size: QSize, ratio: float, target: QRectF) -> QImage:
        wanted = (
            self.images and self.images[0].cacheKey(),
            self.levels,
            self.overlay,
            size,
            ratio,
            target,
        )
        if self.images and wanted != self._drawn[0]:
            self._drawn = (wanted, self._draw(*self.images, size, ratio, target))
        return self._drawn[1]

    def _draw(
        self, full: QImage, small: QImage, size: QSize, ratio: float, target: QRectF
    ) -> QImage:
        sheet = QImage(size * ratio, QImage.Format.Format_ARGB32_Premultiplied)
        sheet.setDevicePixelRatio(ratio)
        sheet.fill(Qt.GlobalColor.transparent)
        with QPainter(sheet) as painter:
            painter.setRenderHint(
                QPainter.RenderHint.SmoothPixmapTransform, target.width() < 6 * full.width()
            )
            painter.drawImage(target, full if target.width() * ratio > small.width() else small)
        if self.levels != (0, 1):
            brightness, contrast = self.levels
            table = (
                ((np.arange(256) - 128) * contrast + 128 + brightness).clip(0, 255).astype(np.uint8)
            )
            values = _values(sheet, keep=False)
            values[..., :3] = np.minimum(cv2.LUT(values, table)[..., :3], values[..., 3:])
        if self.overlay:
            colours, (left, top, width, height) = self.overlay.colours, self.overlay.box
            heat = QImage(
                colours.data,
                colours.shape[1],
                len(colours),
                colours.strides[0],
                QImage.Format.Format_RGBA8888,
            )
            across, down = target.width(), target.height()
            with QPainter(sheet) as painter:
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                painter.setClipRect(target)
                painter.setOpacity(0.75)
                painter.drawImage(
                    QRectF(
                        target.x() + left * across,
                        target.y() + top * down,
                        width * across,
                        height * down,
                    ),
                    heat,
                )
        return sheet


def _values(image: QImage, *, keep: bool) -> Pixels:
    """Return the image's pixels. Unless copied to `keep`, they share its memory."""
    values = np.frombuffer(image.bits(), np.uint8).reshape(image.height(), image.width(), 4)
    return values.copy() if keep else values
