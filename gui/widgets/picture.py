"""Showing images and charts at whatever size there is room for."""

from functools import partial

import cv2
import numpy as np
from PySide6.QtCore import QByteArray, QEvent, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QSizePolicy, QWidget

from audit_engine.base.arrays import Mask, Pixels
from audit_engine.data.image import resized
from audit_engine.data.masks import grown
from audit_engine.report.blocks import Bar, Chart, ChartColours
from audit_engine.worker.messages import Failure

from .. import theme
from ..state.background import in_background


def to_qimage(pixels: Pixels) -> QImage:
    rows = np.ascontiguousarray(pixels)
    height, width = rows.shape[:2]
    view = QImage(rows.data, width, height, rows.strides[0], QImage.Format.Format_RGB888)
    return view.convertToFormat(QImage.Format.Format_RGB32)


def outlined(pixels: Pixels, mask: Mask | None, colour: str, side: int) -> QImage:
    """Return the image with its longer side so long, and a line round any mask."""
    scale = side / max(pixels.shape[:2])
    shape = tuple(max(1, round(each * scale)) for each in pixels.shape[:2])
    picture = resized(pixels, shape).copy()
    if mask is not None:
        how = cv2.INTER_LINEAR if shape[0] > len(mask) else cv2.INTER_AREA
        inside = cv2.resize(mask.astype(np.float32), shape[::-1], interpolation=how) > 0.3
        contours, _ = cv2.findContours(
            grown(inside, 3).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE
        )
        for ink, width in (((0, 0, 0), 5), (tuple(bytes.fromhex(colour[1:])), 2)):
            cv2.drawContours(picture, contours, -1, ink, width, cv2.LINE_AA)
    return to_qimage(picture)


def fitted(image: QImage, size: QSize, ratio: float) -> QPixmap:
    """Return the image as large as fits, for a screen with this many pixels to a point."""
    keep, smooth = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
    pixmap = QPixmap.fromImage(image.scaled(size * ratio, keep, smooth))
    pixmap.setDevicePixelRatio(ratio)
    return pixmap


class _Proportional(QWidget):
    """Keeps its proportions, and grows no wider than `widest`."""

    def __init__(self, shape: QSizeF, widest: int) -> None:
        super().__init__()
        self._shape, self._widest = shape, widest
        policy = QSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)

    def heightForWidth(self, width: int) -> int:
        return round(min(width, self._widest) * self._shape.height() / self._shape.width())

    def sizeHint(self) -> QSize:
        return QSize(self._widest, self.heightForWidth(self._widest))

    def _target(self) -> QRectF:
        room = QSizeF(min(self.width(), self._widest), self.height())
        size = self._shape.scaled(room, Qt.AspectRatioMode.KeepAspectRatio)
        return QRectF(0, 0, size.width(), size.height())


class PictureView(_Proportional):
    def __init__(self, image: QImage, widest: int, tallest: int = 10**6) -> None:
        widest = min(widest, round(tallest * image.width() / image.height()))
        super().__init__(QSizeF(image.size()), widest)
        self._image = image

    def paintEvent(self, _event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(self._target(), self._image)


class BarView(QWidget):
    """One bar on a track that stands for every case, with its interval as a thin line."""

    def __init__(self, bar: Bar, series: int) -> None:
        super().__init__()
        self.setFixedHeight(16)
        self._bar, self._series = bar, series

    def paintEvent(self, _event: QPaintEvent) -> None:
        colours, width = theme.current(), self.width() - 1
        low, high = (round(width * end) for end in self._bar.interval)
        fill = (colours.edge, colours.chart.bars[1])[self._series]
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours.hover))
            painter.fillRect(QRectF(0, 0, width * self._bar.share, 16), QColor(fill))
            painter.setPen(QColor(colours.ink))
            for ends in ((low, 8, high, 8), (low, 4, low, 12), (high, 4, high, 12)):
                painter.drawLine(*ends)


class ChartView(_Proportional):
    """Drawn off the window's thread, and again when the theme changes."""

    def __init__(self, chart: Chart) -> None:
        super().__init__(QSizeF(7, 2), 840)
        self.setAccessibleName(chart.title)
        self._chart = chart
        self._svg: QSvgRenderer | None = None
        self._message = ""
        self._colours: theme.Colours | None = None
        self._draw()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.StyleChange):
            self._draw()

    def paintEvent(self, _event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self._svg:
                self._svg.render(painter, self._target())
            else:
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self._message)

    def _draw(self) -> None:
        colours, chart = theme.current(), self._chart
        if colours != self._colours:
            self._colours = colours
            in_background(
                self, "report", partial(_svg, chart, colours.chart), self._show, self._fail
            )

    def _show(self, svg: bytes) -> None:
        self._svg = QSvgRenderer(QByteArray(svg), self)
        self._shape = self._svg.viewBoxF().size()
        self.updateGeometry()
        self.update()

    def _fail(self, failure: Failure) -> None:
        self._message = failure.cause
        self.update()


def _svg(chart: Chart, colours: ChartColours) -> bytes:
    from audit_engine.report.charts import as_svg  # Brings matplotlib, which is slow.

    return as_svg(chart.figure(colours), selectable=False)
