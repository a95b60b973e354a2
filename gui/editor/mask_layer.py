"""One cue's mask on one image: drawing into it, and tinting it for the screen."""

import cv2
import numpy as np
from PySide6.QtCore import QPointF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QPolygonF

from audit_engine.base.arrays import Mask


class MaskLayer:
    """Positions are in the image's pixels. A fixed region's mask has a size of its own."""

    def __init__(self, mask: Mask, image_size: QSize, colour: str) -> None:
        self._values = np.ascontiguousarray(mask, dtype=np.uint8) * np.uint8(255)
        self._scale = (mask.shape[1] / image_size.width(), mask.shape[0] / image_size.height())
        self._colour = QColor(colour)
        self.proposed = False
        """Then it has a white outline."""

    def mask(self) -> Mask:
        return self._values > 0

    def replace(self, mask: Mask) -> None:
        self._values[:] = mask.view(np.uint8) * np.uint8(255)

    def line(self, start: QPointF, end: QPointF, width: float, *, erase: bool) -> None:
        ink = Qt.GlobalColor.black if erase else Qt.GlobalColor.white
        surface = _as_qimage(self._values, QImage.Format.Format_Grayscale8)
        with QPainter(surface) as painter:
            painter.scale(*self._scale)
            painter.setPen(QPen(ink, width, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap))
            painter.drawPoint(end)
            painter.drawLine(start, end)

    def fill(self, corners: QPolygonF) -> None:
        surface = _as_qimage(self._values, QImage.Format.Format_Grayscale8)
        with QPainter(surface) as painter:
            painter.scale(*self._scale)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(Qt.GlobalColor.white)
            painter.drawPolygon(corners, Qt.FillRule.WindingFill)

    def tinted(
        self, size: QSize, origin: QPointF, zoom: float, opacity: float, *, active: bool
    ) -> QImage:
        """Colour only the part in view, so that the cost does not grow with the image."""
        across, down = zoom / self._scale[0], zoom / self._scale[1]
        shift = (origin.x() + (across - 1) / 2, origin.y() + (down - 1) / 2)
        placement = np.array([[across, 0, shift[0]], [0, down, shift[1]]])
        shape = (size.width(), size.height())
        inside = cv2.warpAffine(self._values, placement, shape, flags=cv2.INTER_NEAREST)
        core = cv2.erode(inside, np.ones((3, 3), np.uint8), iterations=1 + active)
        levels = np.add(inside > 0, core > 0, dtype=np.uint8)
        image = _as_qimage(levels, QImage.Format.Format_Indexed8)
        fill = QColor(self._colour)
        fill.setAlphaF(opacity if active and not self.proposed else opacity / 2)
        edge = QColor("white") if self.proposed else self._colour
        image.setColorTable([0, edge.rgba(), fill.rgba()])
        return image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)


def _as_qimage(values: np.ndarray, kind: QImage.Format) -> QImage:
    """Wrap the array, sharing its memory."""
    return QImage(values.data, values.shape[1], values.shape[0], values.strides[0], kind)
