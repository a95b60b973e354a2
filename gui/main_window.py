"""The one window: the start screen, or the open project."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QSize, QTimer
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from audit_engine.base.errors import InputError
from audit_engine.project import places
from audit_engine.project.project import PROJECT_FILE, Project, is_vacant
from audit_engine.worker.messages import Failure

from .pages.start import StartPage
from .state import background
from .state.session import Session
from .state.supervisor import Supervisor
from .widgets.basic import column
from .widgets.dialogs import confirm
from .widgets.error_dialog import ErrorDialog
from .widgets.notice import Notice
from .workspace import Workspace

LEAST_SIZE, FRAME = QSize(1000, 620), QSize(8, 36)


class MainWindow(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle("CueCheck")
        self.setMinimumSize(LEAST_SIZE)
        self.resize(QSize(1400, 900).boundedTo(self.screen().availableSize() - FRAME))
        self.worker = Supervisor(self)
        self.workspace: Workspace | None = None
        self.notice = Notice(dismissable=True)
        self._start = StartPage(self.worker)
        self._start.chosen.connect(self.open_project)
        self._stack = QStackedWidget()
        self._stack.addWidget(self._start)
        layout = column(self.notice, self._stack, spacing=0)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        QTimer.singleShot(0, self.worker, self.worker.start)

    def open_project(self, folder: Path) -> None:
        """Open a project, packed or not, or start one in a vacant folder."""
        if folder.is_file() and folder.name != PROJECT_FILE:
            self._start.open_pack(folder)
            return
        try:
            project = Project.create(folder) if is_vacant(folder) else Project.open(folder)
            project.lock()
        except InputError as error:
            self.notice.fail(Failure.of(error))
            return
        self.notice.hide()
        self._start.job.stop()
        places.note_opened(project)
        session = Session(project, self.worker, self)
        session.failed.connect(lambda failure: self.notice.fail(failure, ("Retry", self._resave)))
        session.saved.connect(self.notice.hide)
        self.workspace = Workspace(session, lambda: self._leave(self._close_project))
        self._stack.addWidget(self.workspace)
        self._stack.setCurrentWidget(self.workspace)
        self.workspace.take_focus()
        self.setWindowTitle(f"{project.folder.name} – CueCheck")

    def report(self, failure: Failure) -> None:
        """Show an unexpected failure.

        One dialog at a time, since a fault in drawing would otherwise open them without end.
        """
        if failure.details and not self.findChildren(ErrorDialog):
            ErrorDialog(self, failure)
        else:
            self.notice.fail(failure)

    def closeEvent(self, event: QCloseEvent) -> None:
        def close_for_good() -> None:
            self._close_project()
            QTimer.singleShot(0, self, self.close)

        if self.workspace and self._objection():
            event.ignore()
            self._leave(close_for_good)
            return
        self._close_project()
        self.worker.stop()
        background.drain()

    def _objection(self) -> tuple[str, str, str] | None:
        """Return a title, a text and a button, where leaving the project now would lose
        something.
        """
        session = self.workspace.session if self.workspace else None
        if session and not session.flush():
            return (
                "Some of your work is not saved",
                "Make room on the disk or reconnect it, then choose Retry. If you close now, what "
                "you have done since the last successful save is lost.",
                "Close and lose it",
            )
        if self.workspace and self.workspace.busy:
            return (
                "CueCheck is still working",
                "Closing stops it. Your painting is saved.",
                "Stop and close",
            )
        return None

    def _leave(self, then: Callable[[], None]) -> None:
        if objection := self._objection():
            confirm(self, *objection, then)
        else:
            then()

    def _resave(self) -> None:
        if self.workspace and self.workspace.session.flush():
            self.workspace.session.saved.emit()

    def _close_project(self) -> None:
        if self.workspace is None:
            return
        workspace, self.workspace = self.workspace, None
        self._stack.setCurrentWidget(self._start)  # Hiding the canvas saves a stroke in progress.
        workspace.session.close()
        places.discard_if_blank(workspace.session.project)
        self._start.list_projects()
        self._stack.removeWidget(workspace)
        workspace.deleteLater()
        workspace.session.deleteLater()
        self.notice.hide()
        self.setWindowTitle("CueCheck")
