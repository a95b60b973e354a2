"""The two drop-downs beside the tools: changes to whole masks, and the way things are shown."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QDoubleSpinBox,
    QFormLayout,
    QMenu,
    QSlider,
    QToolButton,
    QWidget,
    QWidgetAction,
)

from audit_engine.base.arrays import Mask
from audit_engine.cues import shapes
from audit_engine.schema.recipes import CT_WINDOWS

from ..widgets.basic import label
from .canvas import Canvas


def drop_down(text: str) -> tuple[QToolButton, QMenu]:
    control = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
    control.setText(f"{text} ▾")
    control.setAccessibleName(text)
    menu = QMenu(control)
    control.setMenu(menu)
    return control, menu


def mask_menu(
    canvas: Canvas, anatomy: Callable[[], Mask | None], copy_onward: Callable[[], None]
) -> tuple[QToolButton, QMenu]:
    control, menu = drop_down("Masks")

    def add(text: str, action: Callable[[], object], key: str = "") -> None:
        menu.addAction(f"{text}\t{key}" if key else text, action)
        if key:
            QShortcut(QKeySequence(key), control, action).setAutoRepeat(False)

    def outside(mask: Mask) -> Mask:
        outline = anatomy()
        return mask if outline is None else mask | shapes.outside(outline)

    add("Grow", lambda: canvas.change(lambda mask: shapes.stepped(mask, 1)), "G")
    add("Shrink", lambda: canvas.change(lambda mask: shapes.stepped(mask, -1)), "S")
    add("Copy to the next image", copy_onward, "C")
    menu.addSeparator()
    add("Add the border", lambda: canvas.change(lambda mask: mask | shapes.border(mask.shape)))
    add("Add the corners", lambda: canvas.change(lambda mask: mask | shapes.corners(mask.shape)))
    add("Add all outside the anatomy", lambda: canvas.change(outside))
    needs_anatomy = menu.actions()[-1]
    menu.aboutToShow.connect(lambda: needs_anatomy.setEnabled(anatomy() is not None))
    menu.addSeparator()
    return control, menu


def view_menu(canvas: Canvas) -> QToolButton:
    control, menu = drop_down("View")
    sheet, window = QWidget(), canvas.grey_window
    opacity = QSlider(Qt.Orientation.Horizontal)
    opacity.setValue(round(100 * canvas.opacity))
    width = QDoubleSpinBox(decimals=2, minimum=0.01, maximum=1e7)
    level = QDoubleSpinBox(decimals=2, minimum=-1e7, maximum=1e7)

    def tint(value: int) -> None:
        canvas.opacity = value / 100
        canvas.update()

    def follow() -> None:
        centre, wide = window.own
        for field, value in ((level, centre), (width, wide)):
            with QSignalBlocker(field):
                field.setValue(value)
                field.setSingleStep(wide / 20)
        for preset in presets:
            preset.setVisible(window.hounsfield_offset is not None)

    presets = [
        menu.addAction(f"CT, {name}", partial(window.set_own, each.centre, each.width))
        for name, each in CT_WINDOWS.items()
    ]
    menu.addAction("Reset window and level\t0", window.reset)
    QShortcut(QKeySequence("0"), control, window.reset)
    menu.addSeparator()
    form = QFormLayout(sheet)
    for name, field in (("Window", width), ("Level", level), ("Paint opacity", opacity)):
        field.setAccessibleName(name)
        form.addRow(name, field)
    form.addRow(
        label("Or drag with the right button. The model never sees these.", "muted", wrap=False)
    )
    opacity.valueChanged.connect(tint)
    for box in (width, level):
        box.setKeyboardTracking(False)
        box.valueChanged.connect(lambda: window.set_own(level.value(), width.value()))
    menu.aboutToShow.connect(follow)
    action = QWidgetAction(menu)
    action.setDefaultWidget(sheet)
    menu.addAction(action)
    return control
