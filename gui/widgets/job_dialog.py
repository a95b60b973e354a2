"""Waiting for the worker, with progress and Cancel."""

from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QWidget

from audit_engine.worker.messages import Failure, Job

from ..state.session import Session
from ..state.supervisor import Ticket
from .basic import STRETCH, button, column, label, row
from .dialogs import Dialog
from .notice import Notice
from .progress_panel import ProgressPanel


class JobDialog(Dialog):
    """It closes when the job is done, and then calls `then` with the answer."""

    def __init__(
        self, parent: QWidget, session: Session, title: str, job: Job, then: Callable[[Any], object]
    ) -> None:
        super().__init__(parent, title)
        self._then = then
        self._progress, self._notice = ProgressPanel(self.reject), Notice()
        self._close = button("Close", self.reject)
        layout = column(
            label(title, "lead"),
            self._progress,
            self._notice,
            row(STRETCH, self._close),
            spacing=12,
        )
        layout.setContentsMargins(20, 18, 20, 18)
        self.setLayout(layout)
        self._close.hide()
        self._progress.begin()
        ticket = session.worker.submit(
            Ticket(job, self._done, self._failed, self._progress.advance)
        )
        self.rejected.connect(lambda: session.worker.cancel(ticket, by_force=True))
        self.open()

    def _done(self, answer: object) -> None:
        self.accept()
        self._then(answer)

    def _failed(self, failure: Failure) -> None:
        self._progress.hide()
        self._notice.fail(failure)
        self._close.show()
        self.fit_height()
