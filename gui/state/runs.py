"""The project's audits: the one in progress, and the latest one finished."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from audit_engine.worker.messages import ExportEdits, Failure, Job, RunAudit
from audit_engine.workflows.outputs import Export

from .document import Document
from .inputs import Inputs
from .latest_run import LatestRun
from .supervisor import Ticket


class Runs(QObject):
    started = Signal()
    progressed = Signal(str, float)
    finished = Signal()

    def __init__(self, document: Document, inputs: Inputs) -> None:
        super().__init__(document)
        self._document, self._inputs = document, inputs
        self._ticket: Ticket | None = None
        self.failure: Failure | None = None
        self.first_results: list[str] = []
        self.export: Export | None = None
        self.latest = LatestRun(document, "runs")
        self.latest.check_files()

    @property
    def running(self) -> bool:
        return self._ticket is not None

    def start(self, sample: int | None = None) -> None:
        document = self._document
        if not self._inputs.obstacle:
            document.note_first_result()
        state = document.state.changed(settings=document.state.settings.changed(sample=sample))
        self._submit(RunAudit(document.project.folder, state, self._inputs.trusted), self._done)

    def start_export(self, out: Path) -> None:
        def done(export: Export) -> None:
            self.export = export
            self._end()

        self._submit(ExportEdits(self._document.project.folder, self._document.state, out), done)

    def _submit(self, job: Job, done: Callable[[Any], None]) -> None:
        document = self._document
        if not self.running and not self._inputs.obstacle and document.flush():
            self.failure, self.first_results = None, []
            self.started.emit()
            self._ticket = document.worker.submit(
                Ticket(job, done, self._failed, self.progressed.emit, self._heard)
            )
        document.changed.emit()

    def cancel(self) -> None:
        self._document.worker.cancel(self._ticket, by_force=True)
        self._end()

    def _heard(self, text: str) -> None:
        self.first_results.append(text)
        self._document.changed.emit()

    def _done(self, run: Path) -> None:
        self.latest.become(run)
        self._end()
        self.finished.emit()

    def _failed(self, failure: Failure) -> None:
        self.failure = failure
        self._end()

    def _end(self) -> None:
        self._ticket = None
        self._document.changed.emit()
