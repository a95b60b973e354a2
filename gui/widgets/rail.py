"""The side rail: the four steps, each with what is done or still needed."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QBoxLayout, QFrame, QPushButton

from .basic import STRETCH, button, column, frame, holder, label, restyle, row, tooltip


class _Step(QPushButton):
    def __init__(self, number: int, title: str) -> None:
        super().__init__()
        self.setProperty("role", "step")
        self.setCheckable(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFixedHeight(72)
        self.setAccessibleName(title)
        self.setShortcut(QKeySequence(f"Ctrl+{number}"))
        self._number = number
        self._badge = label(role="badge", wrap=False)
        self._badge.setFixedSize(26, 26)
        self._badge.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._status = label(role="note")
        self._words = holder(
            column(STRETCH, label(title, "heading"), self._status, STRETCH, spacing=0)
        )
        self._short = label(title, "note", wrap=False)
        badge = column(
            STRETCH, row(STRETCH, self._badge, STRETCH, spacing=0), self._short, STRETCH, spacing=2
        )
        self._short.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._layout = row(badge, self._words, spacing=10)
        self._layout.setStretch(1, 1)
        self.setLayout(self._layout)

    def narrow(self, narrow: bool) -> None:
        self._words.setVisible(not narrow)
        self._short.setVisible(narrow)
        self._layout.setContentsMargins(0 if narrow else 10, 2, 0 if narrow else 6, 2)

    def report(self, status: str, done: bool) -> None:
        self._status.setText(status)
        self.setAccessibleDescription(status)
        self.setToolTip(tooltip(status))
        self._badge.setText("✓" if done else str(self._number))
        restyle(self._badge, "done", done)


class _Extra(QPushButton):
    """A page beyond the four steps."""

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self._narrow = False
        self.setProperty("role", "extra")
        self.setCheckable(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName(title)

    def report(self, status: str, _done: bool) -> None:
        title = self.accessibleName()
        self.setToolTip(f"{title} {status}".strip())
        self.setText(title.split()[0] if self._narrow else f"{title}\n{status}".strip())

    def narrow(self, narrow: bool) -> None:
        self._narrow = narrow
        restyle(self, "narrow", narrow)


class Rail(QFrame):
    chosen = Signal(int)

    def __init__(
        self,
        titles: Sequence[str],
        extras: Sequence[str],
        pack: Callable[[], object],
        leave: Callable[[], object],
        ask_help: Callable[[], object],
    ) -> None:
        super().__init__()
        self.setProperty("role", "rail")
        numbered, more = [_Step(n, title) for n, title in enumerate(titles, 1)], map(_Extra, extras)
        self.steps: list[_Step | _Extra] = [*numbered, *more]
        for at, step in enumerate(self.steps):  # In a QButtonGroup, Tab would reach only one.
            step.clicked.connect(lambda _on=False, at=at: self.chosen.emit(at))
        self._pack = button("Pack for a colleague…", pack, "extra")
        self._pack.setSizePolicy(self.steps[-1].sizePolicy())
        self._name = label("CueCheck", "lead")
        self._promise = label("Your work is saved as you go, and stays on this computer.", "note")
        self._close, self._help = button("Close project", leave), button("Help", ask_help)
        self._close.setAccessibleName("Close project")
        self._help.setShortcut(QKeySequence("F1"))
        self._help.setToolTip("Help for this page, and the keys (F1)")
        self._name.setContentsMargins(10, 6, 0, 8)
        self._promise.setContentsMargins(4, 6, 0, 6)
        self._buttons = row(spacing=6)
        for control in (self._close, self._help):
            self._buttons.addWidget(control, 0, Qt.AlignmentFlag.AlignCenter)
        steps = (*numbered, frame("rule"), *self.steps[len(titles) :], self._pack)
        layout = column(self._name, *steps, STRETCH, self._promise, self._buttons, spacing=4)
        layout.setContentsMargins(8, 12, 8, 10)
        self.setLayout(layout)

    def point_at(self, current: int) -> None:
        for at, step in enumerate(self.steps):
            step.setChecked(at == current)

    def narrow(self, narrow: bool) -> None:
        """Shorten everything to one word, or show it in full."""
        self.setFixedWidth(80 if narrow else 206)
        self._name.setText(" " if narrow else "CueCheck")
        self._close.setText("Close" if narrow else "Close project")
        self._promise.setVisible(not narrow)
        self._pack.setVisible(not narrow)
        way = QBoxLayout.Direction
        self._buttons.setDirection(way.TopToBottom if narrow else way.LeftToRight)
        for control in (self._close, self._help):
            restyle(control, "role", "link" if narrow else "")
        for step in self.steps:
            step.narrow(narrow)
