"""The two drop-downs beside the tools: changes to whole masks, and the way things are shown."""

import math
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QFormLayout, QMenu, QSlider, QToolButton, QWidget, QWidgetAction

from audit_engine.base.arrays import Mask
from audit_engine.cues import shapes

from ..widgets.basic import button, label
from .backdrop import USUAL_WINDOW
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
    sheet = QWidget()
    form, (middle, full) = QFormLayout(sheet), USUAL_WINDOW
    names = ("Paint opacity", "Brightness", "Contrast")
    sliders = [QSlider(Qt.Orientation.Horizontal) for _ in names]

    def apply(moved: int, value: int) -> None:
        (centre, width), share = canvas.grey_window, value / 100
        if moved == 0:
            canvas.opacity = share
        centre = middle + (0.5 - share) * full if moved == 1 else centre
        canvas.set_window((centre, full * 16 ** (0.5 - share) if moved == 2 else width))

    def follow() -> None:
        centre, width = canvas.grey_window
        shares = (canvas.opacity, 0.5 - (centre - middle) / full, 0.5 - math.log(width / full, 16))
        for slider, share in zip(sliders, shares, strict=True):
            with QSignalBlocker(slider):
                slider.setValue(round(100 * share))

    def reset() -> None:
        canvas.set_window()
        follow()

    for at, (name, slider) in enumerate(zip(names, sliders, strict=True)):
        slider.setRange(0, 100)
        slider.setAccessibleName(name)
        slider.valueChanged.connect(partial(apply, at))
        form.addRow(name, slider)
    form.addRow(
        label("Or drag with the right button. The model never sees these.", "muted", wrap=False)
    )
    form.addRow(button("Reset (0)", reset, "link"))
    follow()
    menu.aboutToShow.connect(follow)
    QShortcut(QKeySequence("0"), control, reset)
    action = QWidgetAction(menu)
    action.setDefaultWidget(sheet)
    menu.addAction(action)
    return control
