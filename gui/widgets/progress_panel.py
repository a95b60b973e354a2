"""Progress with the time left, and Cancel."""

import math
import time
from collections.abc import Callable

from PySide6.QtWidgets import QProgressBar, QWidget

from .basic import button, column, label, row

_STEPS = 1000
_LEAP, _SECONDS_TO_JUDGE = 0.03, 40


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

    def begin(self, text: str = "Getting ready") -> None:
        self._pace = Pace()
        self._stage.setText(f"{text}…")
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
        """Note the share that is done by now, and give a range for the rest."""
        step, self._done = done - self._done, done
        if self._since is None:
            self._since = now if done > 0.05 else None  # Loading says little about the rest.
            return ""
        self._worked += step if 0 < step < _LEAP else 0
        if now - self._since < _SECONDS_TO_JUDGE or not self._worked:
            return ""
        minutes = (now - self._since) / self._worked * (1 - done) / 60
        # The stages to come may go at half this pace, or nearly twice it.
        least, most = round(0.6 * minutes), math.ceil(2 * minutes)
        if most < 2:
            return "Under a minute left"
        return f"{least} to {most} minutes left" if least else f"Under {most} minutes left"
