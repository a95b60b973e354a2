"""Starting the window."""

import sys
import traceback
from pathlib import Path
from types import TracebackType

from PySide6.QtWidgets import QApplication

from audit_engine import desktop
from audit_engine.worker.messages import Failure

from . import theme
from .main_window import MainWindow


def run(project: Path | None) -> None:
    app = QApplication(["CueCheck"])
    app.setDesktopFileName(desktop.APP_ID)
    theme.follow_system(app)
    window = MainWindow()

    def show_error(_kind: object, error: BaseException, _trace: TracebackType | None) -> None:
        """Qt carries on after an error in a slot, so without this nobody would see it."""
        traceback.print_exception(error)
        window.report(Failure.of(error))

    sys.excepthook = show_error
    window.show()
    if project:
        window.open_project(project)
    app.exec()
