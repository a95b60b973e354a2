"""One long job for the worker at a time, with its progress and Cancel."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Signal

from audit_engine.worker.messages import Failure, Job

from ..state.supervisor import Supervisor, Ticket, Urgency
from .progress_panel import ProgressPanel


class JobPanel(ProgressPanel):
    changed = Signal()
    """It has become busy, or stopped being so."""

    def __init__(self, worker: Supervisor) -> None:
        super().__init__(self.stop)
        self._worker = worker
        self._ticket: Ticket | None = None

    @property
    def busy(self) -> bool:
        return self._ticket is not None

    @property
    def job(self) -> Job | None:
        return self._ticket.job if self._ticket else None

    def run(
        self,
        job: Job,
        done: Callable[[Any], object],
        failed: Callable[[Failure], object],
        urgency: Urgency = "now",
    ) -> None:
        def ended(then: Callable[[Any], object]) -> Callable[[Any], None]:
            def hear(answer: object) -> None:
                self._ticket = None
                then(answer)
                if not self.busy:
                    self.stop()

            return hear

        self._worker.cancel(self._ticket, by_force=True)
        if page := self.parentWidget():
            page.setFocus()  # The button that was pressed must not pass Enter on to Cancel.
        self.begin("Getting ready" if self._worker.idle else "Waiting for other work to finish")
        self._ticket = self._worker.submit(
            Ticket(job, ended(done), ended(failed), self.advance, urgency=urgency)
        )
        self.changed.emit()

    def stop(self) -> None:
        self._worker.cancel(self._ticket, by_force=True)
        self._ticket = None
        self.hide()
        self.changed.emit()
