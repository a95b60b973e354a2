"""The side rail: the four steps, each with what is done or still needed."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QButtonGroup, QFrame, QPushButton

from .basic import STRETCH, button, column, frame, label, restyle, row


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
        words = column(STRETCH, label(title, "heading"), self._status, STRETCH, spacing=0)
        layout = row(self._badge, words, spacing=10)
        layout.setContentsMargins(10, 2, 6, 2)
        self.setLayout(layout)

    def report(self, status: str, done: bool) -> None:
        self._status.setText(status)
        self.setAccessibleDescription(status)
        self._badge.setText("✓" if done else str(self._number))
        restyle(self._badge, "done", done)


class _Extra(QPushButton):
    """A page beyond the four steps."""

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self.setProperty("role", "extra")
        self.setCheckable(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName(title)

    def report(self, status: str, _done: bool) -> None:
        self.setText("\n".join(filter(None, [self.accessibleName(), status])))


class Rail(QFrame):
    chosen = Signal(int)

    def __init__(
        self,
        titles: Sequence[str],
        extras: Sequence[str],
        leave: Callable[[], object],
        ask_help: Callable[[], object],
    ) -> None:
        super().__init__()
        self.setProperty("role", "rail")
        self.setFixedWidth(206)
        numbered, more = [_Step(n, title) for n, title in enumerate(titles, 1)], map(_Extra, extras)
        self.steps: list[_Step | _Extra] = [*numbered, *more]
        group = QButtonGroup(self)
        for at, step in enumerate(self.steps):
            group.addButton(step, at)
        group.idClicked.connect(self.chosen)
        name = label("CueCheck", "lead")
        promise = label("Your work is saved as you go, and stays on this computer.", "note")
        helper = button("Help", ask_help)
        helper.setShortcut(QKeySequence("F1"))
        helper.setToolTip("Help for this page, and the keys (F1)")
        footer = column(promise, row(button("Close project", leave), helper, spacing=6), spacing=10)
        for part in (name, footer):
            part.setContentsMargins(10 if part is name else 4, 6, 0, 8)
        layout = column(
            name, *numbered, frame("rule"), *self.steps[len(titles) :], STRETCH, footer, spacing=4
        )
        layout.setContentsMargins(8, 12, 8, 10)
        self.setLayout(layout)
