"""Progress with the time left, and Cancel."""

import time
from collections.abc import Callable

from PySide6.QtWidgets import QProgressBar, QWidget

from .basic import button, column, label, row

_STEPS = 1000
_LEAP, _SECONDS_TO_JUDGE = 0.03, 8


class ProgressPanel(QWidget):
    def __init__(self, cancel: Callable[[], object]) -> None:
        super().__init__()
        self._stage = label(role="strong")
        self._time_left = label(role="muted", wrap=False)
        self._bar = QProgressBar(textVisible=False)
        self._pace = Pace()
        words = row(self._stage, self._time_left)
        words.setStretch(0, 1)
        self.setLayout(row(column(words, self._bar), button("Cancel", cancel), spacing=16))
        self.hide()

    def begin(self) -> None:
        self._pace = Pace()
        self._stage.setText("Getting ready…")
        self._time_left.clear()
        self._bar.setRange(0, 0)
        self.show()

    def advance(self, text: str, done: float) -> None:
        self._stage.setText(f"{text}…")
        self._bar.setRange(0, _STEPS)
        self._bar.setValue(round(done * _STEPS))
        self._time_left.setText(self._pace.time_left(done, time.monotonic()))


class Pace:
    """How fast a job gets on, apart from its leaps over what was cached or needless."""

    def __init__(self) -> None:
        self._done = self._worked = 0.0
        self._since: float | None = None

    def time_left(self, done: float, now: float) -> str:
        """Note the share that is done by now, and word the rest as coarsely as it is known."""
        step, self._done = done - self._done, done
        if self._since is None:
            self._since = now if done > 0.05 else None  # Loading says little about the rest.
            return ""
        self._worked += step if 0 < step < _LEAP else 0
        if now - self._since < _SECONDS_TO_JUDGE or not self._worked:
            return ""
        minutes = (now - self._since) / self._worked * (1 - done) / 60
        if minutes > 1.5:
            return f"About {round(minutes)} minutes left"
        return "About a minute left" if minutes > 0.4 else "Nearly done"
