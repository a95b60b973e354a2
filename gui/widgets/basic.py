"""Small builders for labels, buttons and layouts. Text given to them is never read as markup."""

import html
from collections.abc import Callable, Mapping

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import (
    QApplication,
    QBoxLayout,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPlainTextEdit,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

STRETCH = None
Item = QWidget | QLayout | None


def label(text: str = "", role: str = "", *, wrap: bool = True) -> QLabel:
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    made.setProperty("role", role)
    if wrap:
        made.setMinimumWidth(1)  # One long word, such as a path, must not widen the window.
    return made


def button(text: str, action: Callable[[], object], role: str = "") -> QPushButton:
    made = QPushButton(literal(text))
    made.setProperty("role", role)
    made.setAutoDefault(False)
    made.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    if role == "link":
        made.setCursor(Qt.CursorShape.PointingHandCursor)
    made.clicked.connect(lambda: action())
    return made


def copy_button(text: str, source: QPlainTextEdit) -> QPushButton:
    """Return a button that copies all of `source` to the clipboard, and then says so."""

    def copy() -> None:
        QGuiApplication.clipboard().setText(source.toPlainText())
        made.setText("Copied")

    made = button(text, copy)
    return made


def choice(name: str, options: Mapping[str, object], chosen: object) -> QComboBox:
    """Return a drop-down of these texts and their values. `name` is for screen readers."""
    box = QComboBox()
    box.setAccessibleName(name)
    for text, value in options.items():
        box.addItem(text, value)
    box.setCurrentIndex(box.findData(chosen))
    return box


def literal(text: str) -> str:
    """Escape a text for buttons, tabs and menus, where a lone ampersand marks a shortcut."""
    return text.replace("&", "&&")


def tooltip(text: str) -> str:
    """Make a tooltip show the text as typed. Qt would otherwise guess at rich text."""
    return "<qt>" + html.escape(text).replace("\n", "<br>") + "</qt>"


def row(*items: Item, spacing: int = 8) -> QHBoxLayout:
    layout = QHBoxLayout()
    _fill(layout, items, spacing)
    return layout


def column(*items: Item, spacing: int = 8) -> QVBoxLayout:
    layout = QVBoxLayout()
    _fill(layout, items, spacing)
    return layout


def filling(widget: QWidget) -> QVBoxLayout:
    """Let the widget take the rest of the page, and leave that blank while it is hidden."""
    layout = column(spacing=0)
    layout.addWidget(widget, 1000)
    layout.addStretch(1)
    return layout


def holder(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def frame(role: str, layout: QLayout | None = None, margin: int = 16) -> QFrame:
    made = QFrame()
    made.setProperty("role", role)
    if layout is not None:
        layout.setContentsMargins(margin, margin, margin, margin)
        made.setLayout(layout)
    return made


def scrolling(layout: QLayout) -> QScrollArea:
    sheet = holder(layout)
    sheet.setProperty("role", "sheet")
    area = QScrollArea(widgetResizable=True)
    area.setWidget(sheet)
    return area


def scroll_to(widget: QWidget) -> None:
    """Scroll whatever holds the widget until it is in view."""
    parent = widget.parentWidget()
    while parent and not isinstance(parent, QScrollArea):
        parent = parent.parentWidget()
    if isinstance(parent, QScrollArea):
        parent.ensureWidgetVisible(widget, 0, 0)


def clear(layout: QLayout) -> None:
    while (item := layout.takeAt(0)) is not None:
        if (widget := item.widget()) is not None:
            widget.hide()
            widget.deleteLater()
        elif (inner := item.layout()) is not None:
            clear(inner)


def restyle(widget: QWidget, name: str, value: object) -> None:
    """Change a property that the style sheet selects on."""
    if widget.property(name) != value:
        widget.setProperty(name, value)
        for each in (widget, *widget.findChildren(QLabel)):
            each.style().unpolish(each)
            each.style().polish(each)
        QApplication.sendEvent(widget, QEvent(QEvent.Type.StyleChange))  # To measure it anew.


def _fill(layout: QBoxLayout, items: tuple[Item, ...], spacing: int) -> None:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
