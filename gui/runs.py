"""The project's audits: the one in progress, and the latest one finished."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal

from audit_engine.auditing.output import Export
from audit_engine.result.provenance import files_changed_since
from audit_engine.worker.messages import ExportEdits, Failure, Job, RunAudit

from .background import in_background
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
        self.latest: Path | None = next(reversed(session.project.runs()), None)
        self._files_changed = False
        self.check_files()

    @property
    def running(self) -> bool:
        return self._ticket is not None

    @property
    def out_of_date(self) -> bool:
        marks = self._session.marks
        if self.latest is None or not marks.loads:
            return False
        return self._files_changed or not self._session.project.is_current(
            self.latest, marks.summaries
        )

    def check_files(self) -> None:
        """Notice a model, table or image that was replaced under its own name."""

        def learn(changed: bool) -> None:
            if run == self.latest and changed != self._files_changed:
                self._files_changed = changed
                self._session.changed.emit()

        if run := self.latest:
            work = partial(files_changed_since, run)
            in_background(self, "files", work, learn, lambda _: learn(True))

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
        self.latest, self._files_changed = run, False
        self._end()
        self.finished.emit()

    def _failed(self, failure: Failure) -> None:
        self.failure = failure
        self._end()

    def _end(self) -> None:
        self._ticket = None
        self._session.changed.emit()
