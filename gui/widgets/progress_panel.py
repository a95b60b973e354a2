"""Progress with the time left, and Cancel."""

import math
import time
from collections.abc import Callable

from PySide6.QtWidgets import QProgressBar, QWidget

from .basic import button, column, label, row

_STEPS = 1000


class ProgressPanel(QWidget):
    def __init__(self, cancel: Callable[[], object]) -> None:
        super().__init__()
        self._stage = label(role="strong")
        self._time_left = label(role="muted", wrap=False)
        self._bar = QProgressBar(textVisible=False)
        self._first: tuple[float, float] | None = None
        words = row(self._stage, self._time_left)
        words.setStretch(0, 1)
        self.setLayout(row(column(words, self._bar), button("Cancel", cancel), spacing=16))
        self.hide()

    def begin(self) -> None:
        self._first = None
        self._stage.setText("Getting ready…")
        self._time_left.clear()
        self._bar.setRange(0, 0)
        self.show()

    def advance(self, text: str, done: float) -> None:
        now = time.monotonic()
        self._stage.setText(f"{text}…")
        self._bar.setRange(0, _STEPS)
        self._bar.setValue(round(done * _STEPS))
        if self._first is None and done > 0.05:  # Loading says little about the pace of the rest.
            self._first = (now, done)
        if self._first and now - self._first[0] > 2 and done > self._first[1]:
            pace = (now - self._first[0]) / (done - self._first[1])
            self._time_left.setText(time_left(pace * (1 - done)))


def time_left(seconds: float) -> str:
    if seconds > 90:
        return f"About {round(seconds / 60)} minutes left"
    return f"About {max(1, math.ceil(seconds / 10)) * 10} seconds left"
