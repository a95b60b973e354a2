"""A fault of the program's own, with details that can be copied into a report."""

import platform

from PySide6.QtCore import QSize
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from audit_engine.version import VERSION
from audit_engine.worker.messages import Failure

from .basic import copy_button, label, row
from .dialogs import Dialog


class ErrorDialog(Dialog):
    def __init__(self, parent: QWidget, failure: Failure) -> None:
        super().__init__(parent, "Something went wrong", QSize(760, 480))
        system = f"CueCheck {VERSION}, Python {platform.python_version()}, {platform.platform()}"
        details = QPlainTextEdit(f"{system}\n\n{failure.details}", readOnly=True)
        details.setAccessibleName("Details")
        details.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        caution = label("They may name a patient's file. Read them before you send them.", "note")
        footer = row(copy_button("Copy details", details), caution, spacing=12)
        footer.setStretch(1, 1)
        what = label(f"{failure.cause} {failure.remedy}")
        self.present(what, details, footer, confirm="Close", cancel=None)
