"""A message to a model's author, ready to be copied into an email."""

from PySide6.QtCore import QSize
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from .basic import STRETCH, button, label, row
from .dialogs import Dialog

ASK_THE_AUTHOR = "Ask its author…"


class RequestDialog(Dialog):
    def __init__(self, parent: QWidget, text: str) -> None:
        super().__init__(parent, "Ask the model's author", QSize(760, 520))
        self._text = QPlainTextEdit(tabChangesFocus=True)
        self._text.setPlainText(text)
        self._text.setAccessibleName("Message")
        self._copy = button("Copy the message", self._copy_text)
        note = label("Copy this into an email. CueCheck sends nothing itself.", "muted")
        self.present(note, self._text, row(self._copy, STRETCH), confirm="Close", cancel=None)

    def _copy_text(self) -> None:
        QGuiApplication.clipboard().setText(self._text.toPlainText())
        self._copy.setText("Copied")
