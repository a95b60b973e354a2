"""The project's audits: the one in progress, and the latest one finished."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from audit_engine.project.project import run_fingerprint
from audit_engine.worker.messages import Failure, RunAudit

from .supervisor import Ticket

if TYPE_CHECKING:
    from .session import Session


class Runs(QObject):
    progressed = Signal(str, float)
    finished = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._ticket: Ticket | None = None
        self.failure: Failure | None = None
        self.latest: Path | None = next(reversed(session.project.runs()), None)

    @property
    def running(self) -> bool:
        return self._ticket is not None

    @property
    def out_of_date(self) -> bool:
        marks = self._session.marks
        if self.latest is None or not marks.loaded:
            return False
        return run_fingerprint(self.latest) != self._session.project.fingerprint(marks.summaries)

    def start(self) -> None:
        session, model = self._session, self._session.inputs.model
        if self.running or model is None or not session.flush():
            return
        job = RunAudit(session.project.folder, session.state, model.trusted)
        self.failure = None
        ticket = Ticket(job, self._done, self._failed, self.progressed.emit)
        self._ticket = session.worker.submit(ticket)
        session.changed.emit()

    def cancel(self) -> None:
        self._session.worker.cancel(self._ticket, by_force=True)
        self._end()

    def _done(self, run: Path) -> None:
        self.latest = run
        self._end()
        self.finished.emit()

    def _failed(self, failure: Failure) -> None:
        self.failure = failure
        self._end()

    def _end(self) -> None:
        self._ticket = None
        self._session.changed.emit()
