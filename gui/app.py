"""Starting the window."""

import ctypes
import os
import sys
import traceback
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from audit_engine import desktop
from audit_engine.worker.messages import Failure

from . import theme
from .main_window import FRAME, LEAST_SIZE, MainWindow

_SCALE = "QT_SCALE_FACTOR"


def run(project: Path | None) -> None:
    app = application()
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


def draw_unseen() -> None:
    """Draw the start screen without showing it, for the self-test."""
    application()
    window = MainWindow()
    window.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
    window.show()
    picture = window.grab().toImage().scaled(40, 40)
    window.close()
    if len({picture.pixel(across, down) for across in range(40) for down in range(40)}) < 3:
        sys.exit("The window is blank.")


def application() -> QApplication:
    """Start Qt, at the system's scale or else the largest at which the window fits the screen.

    Qt takes a scale only as it starts, and tells of the screen only once it has.
    """
    if sys.platform == "win32":  # The taskbar would otherwise file the window under Python.
        ctypes.windll.shell32.SetCurrentProcessExplicitAppUserModelID(desktop.APP_ID)
    app = QApplication(["CueCheck"])
    screen = app.primaryScreen()
    room = screen.availableSize() - FRAME
    fitting = min(room.width() / LEAST_SIZE.width(), room.height() / LEAST_SIZE.height())
    if (factor := max(fitting, 1 / screen.devicePixelRatio())) < 1:
        app.shutdown()
        given = os.environ.get(_SCALE)
        os.environ[_SCALE] = str(factor * float(given or 1))
        app = QApplication(["CueCheck"])
        os.environ[_SCALE] = given or "1"  # For the programs that CueCheck opens files in.
    app.setDesktopFileName(desktop.APP_ID)
    theme.follow_system(app)
    return app
