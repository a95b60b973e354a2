"""The canvas's tools, and their keys."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QKeySequence, QShortcut, QUndoStack
from PySide6.QtWidgets import QButtonGroup, QSlider, QToolButton, QWidget

from .. import theme
from ..widgets.basic import STRETCH, label, row
from .canvas import Canvas, Tool
from .menus import view_menu

_TOOLS: dict[Tool, str] = {
    "brush": "B",
    "eraser": "E",
    "rectangle": "R",
    "polygon": "P",
    "wand": "W",
}
_SMALLEST_BRUSH, _BRUSH_STEP = 0.004, 1.2


class IconButton(QToolButton):
    """Its keys work whenever it is visible and enabled."""

    def __init__(self, icon: str, text: str, action: Callable[[], object], *keys: str) -> None:
        super().__init__()
        self._icon = icon
        self.setIcon(theme.icon(icon))
        self.setIconSize(QSize(20, 20))
        self.setText(text)
        shown = QKeySequence(keys[0]).toString(QKeySequence.SequenceFormat.NativeText)
        self.setToolTip(f"{text} ({shown})")
        self.clicked.connect(lambda: action())
        for key in keys:
            QShortcut(QKeySequence(key), self, self.click)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.StyleChange:
            self.setIcon(theme.icon(self._icon))
        super().changeEvent(event)


class PaintBar(QWidget):
    def __init__(
        self, canvas: Canvas, history: QUndoStack, mask_menu: QWidget, step: Callable[[int], None]
    ) -> None:
        super().__init__()
        self._canvas = canvas
        group = QButtonGroup(self)
        for tool, key in _TOOLS.items():
            choice = IconButton(tool, tool.capitalize(), partial(self._choose, tool), key)
            choice.setCheckable(True)
            choice.setChecked(tool == canvas.tool)
            group.addButton(choice)

        size = QSlider(Qt.Orientation.Horizontal)
        size.setRange(0, 24)
        size.setPageStep(3)
        size.setMaximumWidth(110)
        size.setAccessibleName("Brush size")
        size.setToolTip("The size of the brush, and the reach of the wand ([ and ])")
        size.valueChanged.connect(self._resize_brush)
        size.setValue(15)
        for key, change in (("[", -1), ("]", 1)):
            QShortcut(QKeySequence(key), self, lambda by=change: size.setValue(size.value() + by))

        undo = IconButton("undo", "Undo", partial(self._then, history.undo), "Ctrl+Z")
        redo = IconButton(
            "redo", "Redo", partial(self._then, history.redo), "Ctrl+Shift+Z", "Ctrl+Y"
        )
        for control, signal in ((undo, history.canUndoChanged), (redo, history.canRedoChanged)):
            control.setEnabled(False)
            signal.connect(control.setEnabled)
        self._hide = IconButton("hide", "Hide the paint", self._toggle_masks, "V")
        self._hide.setCheckable(True)
        canvas.stroked.connect(self._reveal)
        view = (
            IconButton("zoom-out", "Zoom out", lambda: canvas.zoom_by(0.8), "-"),
            IconButton("zoom-in", "Zoom in", lambda: canvas.zoom_by(1.25), "+", "="),
            IconButton("fit", "Fit to the window", canvas.fit, "F"),
        )
        sizing = (label("  Size", "muted", wrap=False), size)
        self.setLayout(
            row(
                *group.buttons(),
                *sizing,
                mask_menu,
                STRETCH,
                IconButton("previous", "Previous image", partial(step, -1), "A", "PgUp"),
                IconButton("next", "Next image", partial(step, 1), "D", "PgDown"),
                STRETCH,
                undo,
                redo,
                *view,
                self._hide,
                view_menu(canvas),
                spacing=2,
            )
        )

    def _then(self, action: Callable[[], None]) -> None:
        if not self._canvas.drop_unfinished():
            self._canvas.finish_stroke()
            action()

    def _choose(self, tool: Tool) -> None:
        self._canvas.finish_stroke()
        self._canvas.tool = tool
        self._canvas.update()

    def _resize_brush(self, step: int) -> None:
        self._canvas.brush = _SMALLEST_BRUSH * _BRUSH_STEP**step
        self._canvas.update()

    def _toggle_masks(self) -> None:
        self._canvas.masks_hidden = self._hide.isChecked()
        self._canvas.update()

    def _reveal(self) -> None:
        """Show the paint again, so that nobody goes on painting blind."""
        self._hide.setChecked(False)
        self._toggle_masks()
