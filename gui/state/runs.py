"""The project's audits: the one in progress, and the latest one finished."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from audit_engine.schema import CueSoFar
from audit_engine.worker.messages import ExportEdits, Failure, Job, PrepareAudit, RunAudit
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
        self.so_far: dict[str, CueSoFar] = {}
        """By a cue's name, while an audit runs."""
        self.stopping = False
        self._preparing: Ticket | None = None
        self._prepared: object = None
        """What the last preparation depended on."""
        self.export: Export | None = None
        self.latest = LatestRun(document, "runs")
        self.latest.check_files()
        document.changed.connect(self._prepare)

    @property
    def running(self) -> bool:
        return self._ticket is not None

    def start(self) -> None:
        document = self._document
        if not self._inputs.obstacle:
            document.note_first_result()
        state = document.state.changed(settings=document.state.settings.changed(sample=None))
        self._submit(RunAudit(document.project.folder, state, self._inputs.trusted), self._done)

    def start_export(self, out: Path) -> None:
        def done(export: Export) -> None:
            self.export = export
            self._end()

        self._submit(ExportEdits(self._document.project.folder, self._document.state, out), done)

    def _submit(self, job: Job, done: Callable[[Any], None]) -> None:
        document = self._document
        if not self.running and not self._inputs.obstacle and document.flush():
            self.failure, self.first_results, self.so_far, self.stopping = None, [], {}, False
            document.worker.cancel(self._preparing)
            self.started.emit()
            self._ticket = document.worker.submit(
                Ticket(job, done, self._failed, self.progressed.emit, self._heard)
            )
        document.changed.emit()

    def cancel(self) -> None:
        self._document.worker.cancel(self._ticket, by_force=True)
        self._end()

    def stop_and_keep(self) -> None:
        """End the audit now, with a result that says what is known and what was left out."""
        self.stopping = True
        self._document.worker.stop_and_keep(self._ticket)
        self._document.changed.emit()

    def _prepare(self) -> None:
        """Have the idle worker get the model ready and score the untouched images."""
        document, model = self._document, self._inputs.model
        state, settings = document.state, document.state.settings
        wanted = model and not self._inputs.obstacle and not state.closed and settings.cache
        reading = (state.data, state.labels, settings.labels, settings.seed)
        basis = wanted and (
            model,
            reading,
            settings.disease,
            settings.threshold,
            settings.precision,
        )
        if basis != self._prepared and not self.running:
            document.worker.cancel(self._preparing)
            self._prepared = basis
            if basis:
                self._prepare_more(
                    PrepareAudit(document.project.folder, state, self._inputs.trusted)
                )

    def _prepare_more(self, job: PrepareAudit) -> None:
        """Queue one part, so that the worker's other idle jobs get their turn between parts."""

        def done(finished: bool) -> None:
            if not finished:
                self._prepare_more(job)

        # A failure is not shown here: the audit meets it again, and reports it.
        ticket = Ticket(job, done, lambda _: None, urgency="idle")
        self._preparing = self._document.worker.submit(ticket)

    def _heard(self, news: str | CueSoFar) -> None:
        if isinstance(news, str):
            self.first_results.append(news)
        else:
            self.so_far[news.name] = news
        self._document.changed.emit()

    def _done(self, run: Path) -> None:
        self.latest.become(run)
        self._end()
        self.finished.emit()

    def _failed(self, failure: Failure) -> None:
        self.failure = failure
        self._end()

    def _end(self) -> None:
        self._ticket = self._prepared = None
        self._document.changed.emit()
