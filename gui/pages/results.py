"""Step 4: the latest audit, in the report's own sections, and its PDF."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, QTimer, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QTabBar

from audit_engine.errors import InputError
from audit_engine.files import read_bytes, write_atomically
from audit_engine.output import REPORT_FILE
from audit_engine.report.blocks import Block, Link, Section
from audit_engine.result import AuditResult
from audit_engine.worker.messages import Failure

from ..background import in_background
from ..session import Session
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
from ..widgets.dialogs import choose_pdf_name
from ..widgets.images_behind import ImagesBehind
from ..widgets.notice import Notice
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
        self._wanted: Path | None = None
        self._report: _Report | None = None
        self._queue: list[Block] = []
        self._state, self._outcome = Notice(), Notice(dismissable=True)
        self._export = button("Export PDF…", self._choose_name, "primary")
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
        header = row(label("Results", "title", wrap=False), STRETCH, self._export)
        body = column(spacing=0)
        body.addWidget(self._card, 1000)
        body.addStretch(1)
        self.lay_out(header, self._state, self._outcome, body)

    def status(self) -> tuple[str, bool]:
        runs = self.session.runs
        if runs.latest is None:
            return "None yet", False
        return ("Out of date", False) if runs.out_of_date else ("Ready to export", True)

    def refresh(self) -> None:
        runs = self.session.runs
        if runs.latest and runs.latest != self._wanted:
            self._wanted, self._report = runs.latest, None
            self._outcome.hide()
            in_background(
                self, "report", partial(_load, runs.latest), self._show, self._outcome.fail
            )
        audit = ("Go to Audit", lambda: self.go_to.emit(AUDIT))
        if runs.running:
            self._state.say(
                "neutral", "An audit is running.", "Its results will appear here.", audit
            )
        elif runs.latest is None:
            self._state.say("neutral", "There are no results yet.", "Run the audit first.", audit)
        elif runs.out_of_date:
            why = "The marks, model or options have changed since. Run the audit again."
            self._state.say("caution", "These results are out of date.", why, audit)
        else:
            self._state.hide()
        self._card.setVisible(self._report is not None)
        self._export.setEnabled(self._report is not None)

    def _show(self, report: _Report) -> None:
        if report.folder != self._wanted:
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
            ImagesBehind(self, link, run=run, data=data, classes=classes, open_image=self._open)

    def _open(self, image: str) -> None:
        self.session.remember(image=image)
        self.go_to.emit(MARK)

    def _choose_name(self) -> None:
        if self._report:
            name = f"CueCheck report {self._report.result.created[:10]}.pdf"
            choose_pdf_name(self, name, partial(self._save, self._report.folder / REPORT_FILE))

    def _save(self, source: Path, target: Path) -> None:
        try:
            write_atomically(target, read_bytes(source, "report"))
        except InputError as error:
            self._outcome.fail(Failure.of(error))
        else:
            self._outcome.say(
                "neutral",
                f"Saved as {target}",
                "It names no file or patient. Check its pictures for burnt-in text.",
                ("Open it", partial(self._open_pdf, target)),
            )

    def _open_pdf(self, path: Path) -> None:
        if not QDesktopServices.openUrl(QUrl.fromLocalFile(path)):
            self._outcome.say("caution", "No PDF viewer was found.", f"The report is at {path}")


def _load(folder: Path) -> _Report:
    from audit_engine.report.sections import all_sections  # Brings matplotlib, which is slow.

    result = AuditResult.load(folder)
    return _Report(folder, result, all_sections(result))
