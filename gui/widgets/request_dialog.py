"""A message to a model's author, ready to be copied into an email."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from .basic import STRETCH, copy_button, label, row
from .dialogs import Dialog

ASK_THE_AUTHOR = "Ask its author…"


class RequestDialog(Dialog):
    def __init__(self, parent: QWidget, text: str) -> None:
        super().__init__(parent, "Ask the model's author", QSize(760, 520))
        message = QPlainTextEdit(tabChangesFocus=True)
        message.setPlainText(text)
        message.setAccessibleName("Message")
        note = label("Copy this into an email. CueCheck sends nothing itself.", "muted")
        footer = row(copy_button("Copy the message", message), STRETCH)
        self.present(note, message, footer, confirm="Close", cancel=None)
