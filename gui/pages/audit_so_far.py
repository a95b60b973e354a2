"""A running audit's answers as they form, and the button that stops it and keeps them."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QGridLayout, QWidget

from audit_engine.report.numbers import counted, named
from audit_engine.report.sentences import ANSWERS
from audit_engine.schema import CueSoFar, Estimate

from .. import theme
from ..state.session import Session
from ..widgets.basic import STRETCH, button, clear, column, label, row

_LATEST_SENTENCES = 3


class SoFar(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._shown: dict[str, CueSoFar] | None = None
        self._ends = (0.0, 0.0)
        """Of the bars' common axis. It only grows, so that each interval is seen to narrow."""
        self._grid = QGridLayout()
        self._grid.setSpacing(14)
        self._grid.setColumnStretch(0, 1)
        self._grid.setColumnStretch(1, 1)
        self._key = label(
            "Each bar shows where the true effect on the model's score lies, in points out of 100. "
            "An effect inside the grey band is small.",
            "note",
        )
        self._sentences = label(role="muted")
        self._stop = button("Stop and keep the result", session.runs.stop_and_keep)
        self._stop_note = label(role="note", wrap=False)
        stop = row(self._stop, self._stop_note, STRETCH, spacing=12)
        parts = (label("So far", "heading"), self._grid, self._key, self._sentences, stop)
        self.setLayout(column(*parts, spacing=12))
        self.setContentsMargins(0, 8, 0, 0)
        session.runs.started.connect(self._begin)

    def refresh(self) -> None:
        runs = self._session.runs
        if runs.running and runs.so_far != self._shown:
            self._shown = dict(runs.so_far)
            self._show_cues()
        self._key.setVisible(bool(runs.so_far))
        self._sentences.setText("\n".join(runs.first_results[-_LATEST_SENTENCES:]))
        self._sentences.setVisible(bool(runs.first_results))
        can_stop = bool(runs.so_far or runs.first_results)
        self._stop.setEnabled(can_stop and not runs.stopping)
        note = "The report will say what was left out." if can_stop else "Nothing is known yet."
        self._stop_note.setText("Stopping…" if runs.stopping else note)

    def _begin(self) -> None:
        reach = 2 * self._session.state.settings.tolerance / 100
        self._shown, self._ends = None, (-reach, reach)

    def _show_cues(self) -> None:
        known, tolerance = self._session.runs.so_far, self._session.state.settings.tolerance / 100
        ends = [
            *self._ends,
            *(end for c in known.values() for end in (c.effect.low, c.effect.high)),
        ]
        self._ends = min(ends), max(ends)
        clear(self._grid)
        for at, cue in enumerate(self._session.painted_cues):
            answer, detail = _words(found := known.get(cue.name))
            title = label(f"{named(cue.name)}: {answer}", "strong")
            self._grid.addLayout(column(title, label(detail, "muted"), spacing=1), at, 0)
            if found:
                bar = IntervalBar(found.effect, tolerance, self._ends)
                bar.setAccessibleName(f"{cue.name}: {detail}")
                self._grid.addWidget(bar, at, 1)


def _words(cue: CueSoFar | None) -> tuple[str, str]:
    if cue is None:
        return "not tested yet", "Its first images are next."
    answer = ANSWERS[cue.answer].lower()
    if not cue.final:
        answer = "not settled yet" if cue.answer == "unsettled" else f"{answer}, so far"
    effect = cue.effect
    value, low, high = (f"{100 * each:z.1f}" for each in (effect.value, effect.low, effect.high))
    detail = f"Effect {value} points ({low} to {high}), from {counted(cue.tested, 'image')}"
    return answer, detail.replace("-", "−")


class IntervalBar(QWidget):
    """An estimate with its interval, over the band of effects that count as small."""

    def __init__(self, effect: Estimate, tolerance: float, ends: tuple[float, float]) -> None:
        super().__init__()
        self.effect, self._tolerance, self._ends = effect, tolerance, ends
        self.setMinimumSize(200, 26 + self.fontMetrics().height())

    def paintEvent(self, _event: QPaintEvent) -> None:
        colours, middle, (least, most) = theme.current(), 12.0, self._ends

        def x(value: float) -> float:
            return 14 + (self.width() - 28) * (value - least) / (most - least)

        def span(low: float, high: float) -> tuple[QPointF, QPointF]:
            return QPointF(x(low), middle), QPointF(x(high), middle)

        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            band = QRectF(QPointF(x(-self._tolerance), 0), QPointF(x(self._tolerance), 2 * middle))
            painter.fillRect(band, QColor(colours.line))
            painter.setPen(QColor(colours.edge))
            painter.drawLine(*span(least, most))
            step = next(each for each in (5, 10, 20, 50, 100) if 100 * (most - least) <= 8 * each)
            for tick in (t for t in range(-100, 101, step) if least <= t / 100 <= most):
                painter.setPen(QColor(colours.edge))
                painter.drawLine(QPointF(x(tick / 100), middle), QPointF(x(tick / 100), 2 * middle))
                painter.setPen(QColor(colours.muted))
                box = QRectF(x(tick / 100) - 20, 2 * middle, 40, self.height() - 2 * middle)
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, str(tick).replace("-", "−"))
            painter.setPen(QPen(QColor(colours.accent), 5, c=Qt.PenCapStyle.FlatCap))
            painter.drawLine(*span(self.effect.low, self.effect.high))
            painter.setPen(QPen(QColor(colours.surface), 1.5))
            painter.setBrush(QColor(colours.ink))
            painter.drawEllipse(QPointF(x(self.effect.value), middle), 5, 5)
