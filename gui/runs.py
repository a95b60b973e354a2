"""The project's audits: the one in progress, and the latest one finished."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal

from audit_engine.auditing.output import Export
from audit_engine.worker.messages import ExportEdits, Failure, Job, RunAudit

from .latest_run import LatestRun
from .supervisor import Ticket

if TYPE_CHECKING:
    from .session import Session


class Runs(QObject):
    started = Signal()
    progressed = Signal(str, float)
    finished = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._ticket: Ticket | None = None
        self.failure: Failure | None = None
        self.first_results: list[str] = []
        self.export: Export | None = None
        self.latest = LatestRun(session, "runs")
        self.latest.check_files()

    @property
    def running(self) -> bool:
        return self._ticket is not None

    def start(self, sample: int | None = None) -> None:
        session = self._session
        state = session.state.changed(settings=session.state.settings.changed(sample=sample))
        self._submit(RunAudit(session.project.folder, state, session.inputs.trusted), self._done)

    def start_export(self, out: Path) -> None:
        def done(export: Export) -> None:
            self.export = export
            self._end()

        self._submit(ExportEdits(self._session.project.folder, self._session.state, out), done)

    def _submit(self, job: Job, done: Callable[[Any], None]) -> None:
        session = self._session
        if not self.running and not session.inputs.obstacle and session.flush():
            self.failure, self.first_results = None, []
            self.started.emit()
            self._ticket = session.worker.submit(
                Ticket(job, done, self._failed, self.progressed.emit, self._heard)
            )
        session.changed.emit()

    def cancel(self) -> None:
        self._session.worker.cancel(self._ticket, by_force=True)
        self._end()

    def _heard(self, text: str) -> None:
        self.first_results.append(text)
        self._session.changed.emit()

    def _done(self, run: Path) -> None:
        self.latest.become(run)
        self._end()
        self.finished.emit()

    def _failed(self, failure: Failure) -> None:
        self.failure = failure
        self._end()

    def _end(self) -> None:
        self._ticket = None
        self._session.changed.emit()
