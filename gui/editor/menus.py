"""The two drop-downs beside the tools: changes to the whole mask, and the way things are shown."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QFormLayout, QMenu, QSlider, QToolButton, QWidget, QWidgetAction

from audit_engine.base.arrays import Mask
from audit_engine.cues import shapes

from ..widgets.basic import button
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
) -> QToolButton:
    control, menu = drop_down("Mask")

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
    menu.aboutToShow.connect(lambda: menu.actions()[-1].setEnabled(anatomy() is not None))
    return control


def view_menu(canvas: Canvas) -> QToolButton:
    control, menu = drop_down("View")
    sheet = QWidget()
    form, usual = QFormLayout(sheet), {"Paint opacity": 37, "Brightness": 50, "Contrast": 50}
    sliders = {name: QSlider(Qt.Orientation.Horizontal) for name in usual}

    def apply() -> None:
        opacity, brightness, contrast = (slider.value() / 100 for slider in sliders.values())
        canvas.adjust(opacity, (brightness - 0.5) * 255, 4 ** (2 * contrast - 1))

    def reset() -> None:
        for name, slider in sliders.items():
            slider.setValue(usual[name])

    for name, slider in sliders.items():
        slider.setRange(0, 100)
        slider.setValue(usual[name])
        slider.setMinimumWidth(170)
        slider.setAccessibleName(name)
        slider.valueChanged.connect(apply)
        form.addRow(name, slider)
    form.addRow("The model never sees these.", button("Reset", reset, "link"))
    action = QWidgetAction(menu)
    action.setDefaultWidget(sheet)
    menu.addAction(action)
    return control
