"""Running `cuecheck self-test`, and showing its summary as it comes."""

import sys

from PySide6.QtCore import QByteArray, QProcess, QSize
from PySide6.QtGui import QFontDatabase, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QProgressBar, QWidget

from .basic import STRETCH, copy_button, label, row
from .dialogs import Dialog

_LINES_OF_A_FAULT = 2
"""A cause and its remedy."""


class SelfTestDialog(Dialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, "Self-test", QSize(760, 590))
        self._status = label(
            "Checking this installation, which takes about a minute. It uses no network, and none "
            "of your files."
        )
        self._bar = QProgressBar(textVisible=False, maximum=0)
        self._summary = QPlainTextEdit(readOnly=True)
        self._summary.setAccessibleName("Summary")
        self._summary.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self._copy = copy_button("Copy summary", self._summary)
        self._copy.setEnabled(False)
        self._process = QProcess(self)
        self._process.readyReadStandardOutput.connect(self._show_more)
        self._process.finished.connect(self._show_outcome)
        self._process.errorOccurred.connect(self._show_refusal)
        self.finished.connect(self._stop)
        parts = (self._status, self._bar, self._summary)
        self.present(*parts, confirm="Close", cancel=None, other=row(self._copy, STRETCH))
        self._process.start(sys.executable, ["-P", "-X", "utf8", "-m", "audit_engine", "self-test"])

    def _show_more(self) -> None:
        self._summary.moveCursor(QTextCursor.MoveOperation.End)
        while self._process.canReadLine():
            self._summary.insertPlainText(_text(self._process.readLine()))
        self._summary.ensureCursorVisible()

    def _show_refusal(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart:
            self._summary.setPlainText(self._process.errorString())
            self._show_outcome(1)

    def _show_outcome(self, code: int) -> None:
        self._bar.hide()
        self._copy.setEnabled(True)
        if code == 0:
            self._status.setText("The self-test passed. CueCheck works on this computer.")
            return
        self._status.setText(
            "The self-test failed. Installing CueCheck again may mend that, and keeps your "
            "projects. If it does not, send this summary to us or to your IT department."
        )
        if "The self-test FAILED" not in self._summary.toPlainText():  # It could not finish.
            reason = _text(self._process.readAllStandardError())
            self._summary.appendPlainText("\n".join(reason.splitlines()[-_LINES_OF_A_FAULT:]))

    def _stop(self) -> None:
        self._process.blockSignals(True)
        self._process.kill()  # Its worker ends with it.
        self._process.waitForFinished()


def _text(printed: QByteArray) -> str:
    return bytes(printed.data()).decode(errors="replace")
