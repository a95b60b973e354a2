"""Step 4: the latest audit, in the report's own sections, and its PDF."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, QTimer, QUrl
from PySide6.QtGui import QDesktopServices, QShowEvent
from PySide6.QtWidgets import QTabBar

from audit_engine.repeat_outcome import RepeatOutcome
from audit_engine.report.blocks import Block, Link, Section
from audit_engine.result import AuditResult
from audit_engine.saved_inputs import Moved
from audit_engine.settings import ReportOptions
from audit_engine.worker.messages import Failure, RepeatAudit

from ..background import in_background
from ..export.dialog import ExportDialog
from ..session import Session
from ..supervisor import Ticket
from ..widgets.basic import (
    STRETCH,
    button,
    clear,
    column,
    frame,
    label,
    literal,
    row,
    scrolling,
    tooltip,
)
from ..widgets.block_view import BlockViewer
from ..widgets.images_behind import ImagesBehind
from ..widgets.notice import Notice
from ..widgets.progress_panel import ProgressPanel
from .page import AUDIT, MARK, Page


@dataclass(frozen=True)
class _Report:
    folder: Path
    result: AuditResult
    sections: list[Section]


class ResultsPage(Page):
    title = "Results"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._wanted: tuple[Path, ReportOptions] | None = None
        self._repeating: Ticket | None = None
        self._report: _Report | None = None
        self._queue: list[Block] = []
        self._state, self._outcome = Notice(), Notice(dismissable=True)
        self._export = button("Export PDF…", self._open_export, "primary")
        self._repeat = button("Check that it repeats", self._start_repeat)
        self._repeat.setToolTip("Run this audit again, and compare its inputs and figures")
        self._progress = ProgressPanel(self._end_repeat)
        self._tabs = QTabBar(expanding=False, drawBase=False, elideMode=Qt.TextElideMode.ElideRight)
        self._tabs.currentChanged.connect(self._show_section)
        self._blocks = column(spacing=10)
        sheet = column(self._blocks, STRETCH)
        sheet.setContentsMargins(20, 14, 20, 18)
        self._scroll = scrolling(sheet)
        self._card = frame("card", column(self._tabs, frame("rule"), self._scroll, spacing=0), 2)
        # One block at a time, so that a long section never stalls the window.
        self._builder = QTimer(self, interval=0)
        self._builder.timeout.connect(self._add_block)
        header = row(label("Results", "title", wrap=False), STRETCH, self._repeat, self._export)
        body = column(spacing=0)
        body.addWidget(self._card, 1000)
        body.addStretch(1)
        self.lay_out(header, self._state, self._outcome, self._progress, body)

    def status(self) -> tuple[str, bool]:
        runs = self.session.runs
        if runs.latest is None:
            return "None yet", False
        return ("Out of date", False) if runs.out_of_date else ("Ready to export", True)

    def refresh(self) -> None:
        runs = self.session.runs
        # Pictures are withheld from the export only.
        options = self.session.state.settings.report.changed(pictures=True, hidden_pictures=())
        if runs.latest and (runs.latest, options) != self._wanted:
            self._wanted = (runs.latest, options)
            if self._report and self._report.folder != runs.latest:
                self._report = None
                self._outcome.hide()
            work = partial(_load, *self._wanted)
            in_background(self, "report", work, self._show, self._outcome.fail)
        audit = ("Go to Audit", lambda: self.go_to.emit(AUDIT))
        if runs.running:
            self._state.say(
                "neutral", "An audit is running.", "Its results will appear here.", audit
            )
        elif runs.latest is None:
            self._state.say("neutral", "There are no results yet.", "Run the audit first.", audit)
        elif runs.out_of_date:
            why = "The marks, model, images or options have changed since. Run the audit again."
            self._state.say("caution", "These results are out of date.", why, audit)
        else:
            self._state.hide()
        self._card.setVisible(self._report is not None)
        self._export.setEnabled(self._report is not None)
        ready = self._report is not None and not self.session.inputs.obstacle
        self._repeat.setEnabled(ready and not runs.running and not self._repeating)

    def showEvent(self, _event: QShowEvent) -> None:
        self.session.runs.check_files()

    def _show(self, report: _Report) -> None:
        if (report.folder, report.result.settings.report) != self._wanted:
            return
        self._report = report
        with QSignalBlocker(self._tabs):
            while self._tabs.count():
                self._tabs.removeTab(0)
            for section in report.sections:
                at = self._tabs.addTab(literal(section.title))
                self._tabs.setTabToolTip(at, tooltip(section.title))
        self._show_section(0)
        self.refresh()

    def _show_section(self, at: int) -> None:
        clear(self._blocks)
        self._scroll.verticalScrollBar().setValue(0)
        self._queue = list(self._report.sections[at].blocks) if self._report else []
        self._builder.start()

    def _add_block(self) -> None:
        if self._queue and self._report:
            viewer = BlockViewer(self._report.folder, self._follow)
            self._blocks.addWidget(viewer.widget(self._queue.pop(0)))
        else:
            self._builder.stop()

    def _follow(self, link: Link) -> None:
        data = self.session.path(self.session.state.data)
        if self._report and data:
            run, classes = self._report.folder, self._report.result.classes
            bits = self.session.inputs.dataset.bits if self.session.inputs.dataset else 0
            ImagesBehind(
                self, link, run=run, data=data, bits=bits, classes=classes, open_image=self._open
            )

    def _open(self, image: str) -> None:
        self.session.singled_out.emit(image)
        self.go_to.emit(MARK)

    def _start_repeat(self) -> None:
        def done(comparison: RepeatOutcome) -> None:
            self._end_repeat()
            details = "\n".join(comparison.details(with_figures=False))
            self._outcome.say(
                "neutral" if comparison.matches else "caution", comparison.headline, details
            )

        def failed(failure: Failure) -> None:
            self._end_repeat()
            self._outcome.fail(failure)

        session, state = self.session, self.session.state
        if self._report and session.flush():
            model = state.model if self._report.result.model.card else state.scores
            moved = Moved(session.path(model), session.path(state.data), session.path(state.labels))
            job = RepeatAudit(self._report.folder, moved, session.inputs.trusted)
            self._outcome.hide()
            self._progress.begin()
            self._repeating = session.worker.submit(
                Ticket(job, done, failed, self._progress.advance)
            )
            self.refresh()

    def _end_repeat(self) -> None:
        self.session.worker.cancel(self._repeating, by_force=True)
        self._repeating = None
        self._progress.hide()
        self.refresh()

    def _open_export(self) -> None:
        if self._report:
            dialog = ExportDialog(self, self.session, self._report.folder, self._report.result)
            dialog.saved.connect(self._exported)

    def _exported(self, target: Path) -> None:
        self._outcome.say(
            "neutral", f"Saved as {target}", "", ("Open it", partial(self._open_pdf, target))
        )

    def _open_pdf(self, path: Path) -> None:
        if not QDesktopServices.openUrl(QUrl.fromLocalFile(path)):
            self._outcome.say("caution", "No PDF viewer was found.", f"The report is at {path}")


def _load(folder: Path, options: ReportOptions) -> _Report:
    from audit_engine.report.sections import all_sections  # Brings matplotlib, which is slow.

    result = AuditResult.load(folder)
    result = result.printed_as(result.settings.title, options)
    return _Report(folder, result, all_sections(result))
