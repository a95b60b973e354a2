"""The painting surface: an image, its masks, and the mouse."""

from collections.abc import Callable
from typing import Literal

from PySide6.QtCore import QEvent, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QEnterEvent,
    QFocusEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPolygonF,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from audit_engine.base.arrays import Mask, Pixels
from audit_engine.cues.shapes import similar_pixels, stepped
from audit_engine.data.image import Image
from audit_engine.data.masks import fit_mask
from audit_engine.schema.marking import Overlay

from .backdrop import Backdrop, Decoded
from .grey_window import GreyWindow
from .mask_layer import MaskLayer

Tool = Literal["brush", "eraser", "rectangle", "polygon", "wand"]

_BACKDROP, _FRAME = QColor("#101418"), QColor("#4a5560")
_CLOSING_REACH = 8
_ZOOM_RANGE = (0.5, 64.0)
"""As multiples of the zoom that fits the image."""


class Canvas(QWidget):
    stroked = Signal()
    """A stroke has ended, and `active` holds it."""
    pressed = Signal()
    """The user has begun to paint."""
    refused = Signal()
    """The user tried to paint with no cue to paint."""

    def __init__(self) -> None:
        super().__init__()
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumSize(320, 220)
        self.setAccessibleName("Image to paint on")
        self.tool: Tool = "brush"
        self.brush = 0.06
        """The brush's width, as a share of the image's longer side."""
        self.masks_hidden = False
        self.active: MaskLayer | None = None
        self.image: QImage | None = None
        self.opacity = 0.37
        self.grey_window = GreyWindow(self.update)
        self._backdrop = Backdrop(self.grey_window)
        self._original: Decoded | None = None
        self._what_if: Decoded | None = None
        self._shows_what_if = self._flipped = self._windowing = False
        self._captions = ("", "")
        self._corners: list[QPointF] = []
        self._waiting: Mask | None = None
        self._others: list[MaskLayer] = []
        self._message = ""
        self._zoom, self._origin = 1.0, QPointF()
        self._fitted = True
        self._pointer: QPointF | None = None
        self._anchor: QPointF | None = None
        """In a stroke: the rectangle's first corner, or the brush's last place, in the image."""
        self._reach = QPointF()
        self._panning = self._space_down = False
        self._update_cursor()

    def show_image(self, decoded: Decoded | None, message: str = "") -> None:
        self.finish_stroke()
        self.image, self._message = decoded.full if decoded else None, message
        self._original = self._backdrop.decoded = decoded
        if decoded:
            self.grey_window.carry_to(decoded.image)
        self._waiting = self._waiting if decoded else None
        self.active, self._others = None, []
        self.fit()

    def show_overlay(self, overlay: Overlay | None) -> None:
        self._backdrop.overlay = overlay
        self.update()

    def offer_what_if(self, picture: Pixels | None, before: str = "", after: str = "") -> None:
        """Hold the image with its cue painted out, which the key X flips to."""
        self._what_if = None if picture is None else Decoded.of(Image(picture))
        self._captions = (f"As it is, {before}", f"Without the cue, {after}")
        self.update()

    def show_what_if(self, shown: bool) -> None:
        self._shows_what_if = shown
        self.setFocus()
        self.update()

    @property
    def _without_the_cue(self) -> bool:
        return self._what_if is not None and self._shows_what_if != self._flipped

    def change(self, how: Callable[[Mask], Mask]) -> None:
        """Change the whole mask, as one stroke."""
        self.finish_stroke()
        if self.active:
            self.active.replace(how(self.active.mask()))
            self.update()
            self.stroked.emit()

    def drop_unfinished(self) -> bool:
        """Forget a copied mask that is waiting, and too few corners.

        Return whether there were any.
        """
        dropped = 0 < len(self._corners) < 3
        self._waiting, self._corners = None, self._corners * (not dropped)
        self.update()
        return dropped

    def lay_over(self, mask: Mask) -> None:
        """Add a mask from another image, as soon as this one has loaded."""
        self._waiting = None if self.active else mask
        self.change(lambda own: own | fit_mask(mask, own.shape))

    def show_layers(self, active: MaskLayer | None, others: list[MaskLayer]) -> None:
        self.active, self._others = active, others
        waiting, self._waiting = self._waiting, None
        if active and waiting is not None:
            self.lay_over(waiting)
        self.update()

    def fit(self) -> None:
        if self.image is not None:
            self._zoom = self._fitting_zoom(self.image)
            spare = QSizeF(self.size()) - QSizeF(self.image.size()) * self._zoom
            self._origin = QPointF(spare.width() / 2, spare.height() / 2)
        self._fitted = True
        self.update()

    def zoom_by(self, factor: float, about: QPointF | None = None) -> None:
        if self.image is None:
            return
        centre = QRectF(self.rect()).center() if about is None else about
        fixed = self.to_image(centre)
        low, high = (limit * self._fitting_zoom(self.image) for limit in _ZOOM_RANGE)
        self._zoom = min(high, max(low, self._zoom * factor))
        self._origin = centre - fixed * self._zoom
        self._fitted = False
        self.update()

    def to_image(self, point: QPointF) -> QPointF:
        return (point - self._origin) / self._zoom

    def to_screen(self, point: QPointF) -> QPointF:
        return point * self._zoom + self._origin

    @property
    def in_stroke(self) -> bool:
        return self._anchor is not None or bool(self._corners)

    def finish_stroke(self) -> None:
        """Keep what has been drawn so far. Call this before anything changes under the stroke."""
        anchor, self._anchor = self._anchor, None
        corners, self._corners = self._corners, []
        self.update()
        if self.active is None or (anchor is None and len(corners) < 3):
            return
        if anchor is None:
            self.active.fill(QPolygonF(corners))
        elif self.tool == "rectangle":
            self.active.fill(QPolygonF(QRectF(anchor, self._reach).normalized()))
        self.stroked.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position()
        left = event.button() == Qt.MouseButton.LeftButton
        if event.button() == Qt.MouseButton.MiddleButton or (left and self._space_down):
            self._panning = True
        elif event.button() == Qt.MouseButton.RightButton:
            self._windowing = True
        elif left and self._without_the_cue:  # Painting on that picture would be painting blind.
            self.pressed.emit()
        elif left and self.active is None:
            self.refused.emit()
        elif left and self.tool == "polygon":
            self._add_corner(event.position())
        elif left and self.tool == "wand":
            self._grab(self.to_image(event.position()))
        elif left:
            self._anchor = self.to_image(event.position())
            self._extend(self._anchor)
        self._update_cursor()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.tool == "polygon":
            self.finish_stroke()
        else:
            self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._panning and self._pointer is not None:
            self._origin += event.position() - self._pointer
            self._fitted = False
        elif self._windowing and self._pointer is not None:
            moved = event.position() - self._pointer
            self.grey_window.drag(moved.x(), moved.y())
        elif self._anchor is not None:
            self._extend(self.to_image(event.position()))
        self._pointer = event.position()
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and self._anchor is not None:
            self._extend(self.to_image(event.position()))
            self.finish_stroke()
        self._panning = self._windowing = False
        self._update_cursor()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(1.25 ** (event.angleDelta().y() / 120), event.position())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self._corners and event.key() in (
            Qt.Key.Key_Return,
            Qt.Key.Key_Enter,
            Qt.Key.Key_Escape,
        ):
            self._corners *= event.key() != Qt.Key.Key_Escape
            self.finish_stroke()
        else:
            self._note_held(event, down=True)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        self._note_held(event, down=False)

    def focusOutEvent(self, _event: QFocusEvent) -> None:
        self._space_down = self._flipped = False
        self.finish_stroke()

    def enterEvent(self, _event: QEnterEvent) -> None:
        self.setFocus()  # So that Space pans at once.

    def leaveEvent(self, _event: QEvent) -> None:
        self._pointer = None
        self.update()

    def resizeEvent(self, _event: QResizeEvent) -> None:
        if self._fitted:
            self.fit()

    def paintEvent(self, _event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), _BACKDROP)
            if self.image is None:
                painter.setPen(QColor("#c9d1d9"))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(40, 0, -40, 0), flags, self._message)
                return
            ratio = self.devicePixelRatioF()
            target = QRectF(self._origin, QSizeF(self.image.size()) * self._zoom)
            self._backdrop.decoded = self._what_if if self._without_the_cue else self._original
            painter.drawImage(0, 0, self._backdrop.drawn(self.size(), ratio, target))
            painter.setPen(_FRAME)  # A black corner would otherwise merge with the backdrop.
            painter.drawRect(target.adjusted(-1, -1, 0, 0))
            comparing = self._what_if is not None and (self._shows_what_if or self._flipped)
            for layer in (
                [] if self.masks_hidden or comparing else filter(None, [*self._others, self.active])
            ):
                view = (self.size() * ratio, self._origin * ratio, self._zoom * ratio)
                painter.drawImage(
                    self.rect(), layer.tinted(*view, self.opacity, active=layer is self.active)
                )
            self._paint_captions(painter, comparing=comparing)
            self._paint_guide(painter)

    def _paint_captions(self, painter: QPainter, *, comparing: bool) -> None:
        """Say in a corner whatever makes the view differ from the image as it is."""
        parts = [self._captions[self._without_the_cue]] * comparing
        parts += filter(None, [self.grey_window.caption])
        if self._backdrop.overlay:
            parts.append("Brighter colour counts more towards the model's answer")
        if parts:  # One line, which fits in the margin under the image.
            flags, text = (
                Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignBottom,
                " · ".join(parts),
            )
            box = painter.boundingRect(self.rect().adjusted(6, 0, 0, 0), flags, text)
            painter.fillRect(box.adjusted(-6, 0, 6, 0), _BACKDROP)
            painter.setPen(QColor("white"))
            painter.drawText(box, flags, text)

    def _paint_guide(self, painter: QPainter) -> None:
        """Draw the shape being drawn, or a ring at the brush's true size."""
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for pen in (QPen(QColor(0, 0, 0, 170), 3), QPen(QColor("white"), 1.2)):
            painter.setPen(pen)
            if self.tool == "rectangle":
                if self._anchor is not None:
                    painter.drawRect(QRectF(*map(self.to_screen, (self._anchor, self._reach))))
            elif self.tool == "polygon":
                ahead = [self._pointer] if self._pointer is not None and self._corners else []
                painter.drawPolyline(QPolygonF([*map(self.to_screen, self._corners), *ahead]))
                for corner in self._corners[:1]:
                    painter.drawEllipse(self.to_screen(corner), 4, 4)
            elif (
                self.tool != "wand"
                and self._pointer is not None
                and self.active
                and not self._space_down
            ):
                radius = self._brush_pixels() * self._zoom / 2
                painter.drawEllipse(self._pointer, radius, radius)

    def _add_corner(self, point: QPointF) -> None:
        """Add a corner to the polygon. A click on the first corner closes the polygon."""
        if (
            self._corners[2:]
            and (self.to_screen(self._corners[0]) - point).manhattanLength() < _CLOSING_REACH
        ):
            self.finish_stroke()
        else:
            self._corners.append(self.to_image(point))

    def _grab(self, point: QPointF) -> None:
        """Paint the pixels that are like the clicked one.

        The brush's size sets how unlike the clicked pixel others may be.
        """
        if self.image is not None and QRectF(self.image.rect()).contains(point):
            pixels = self._backdrop.pixels()
            row, column = (
                min(int(at * side / whole), side - 1)
                for at, side, whole in zip(
                    (point.y(), point.x()),
                    pixels.shape,
                    (self.image.height(), self.image.width()),
                    strict=False,
                )
            )
            self.lay_over(stepped(similar_pixels(pixels, row, column, 120 * self.brush**0.5), 1))

    def _extend(self, point: QPointF) -> None:
        self._reach = point
        if self.active and self._anchor is not None and self.tool != "rectangle":
            self.active.line(self._anchor, point, self._brush_pixels(), erase=self.tool == "eraser")
            self._anchor = point
        self.update()

    def _brush_pixels(self) -> float:
        side = max(self.image.width(), self.image.height()) if self.image is not None else 0
        return max(1.0, self.brush * side)

    def _fitting_zoom(self, image: QImage) -> float:
        return 0.95 * min(self.width() / image.width(), self.height() / image.height())

    def _note_held(self, event: QKeyEvent, *, down: bool) -> None:
        if event.key() not in (Qt.Key.Key_Space, Qt.Key.Key_X):
            event.ignore()
        elif not event.isAutoRepeat():
            if event.key() == Qt.Key.Key_X:
                self._flipped = down
            else:
                self._space_down = down
            self._update_cursor()

    def _update_cursor(self) -> None:
        shape = Qt.CursorShape
        hand = shape.ClosedHandCursor if self._panning else shape.OpenHandCursor
        self.setCursor(hand if self._panning or self._space_down else shape.CrossCursor)
        self.update()
