"""Asking which of the labels in some masks or annotations is the cue."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from audit_engine.worker.messages import Failure

from .basic import label
from .dialogs import Dialog


def ask_label(parent: QWidget, cue: str, question: Failure, then: Callable[[str], object]) -> None:
    """Offer the question's choices. `then` receives those that are ticked, joined by commas."""

    def ticked() -> list[str]:
        return [item.text() for item in items if item.checkState() == Qt.CheckState.Checked]

    choices = QListWidget()
    choices.setAccessibleName("Labels")
    items = [QListWidgetItem(name, choices) for name in question.choices]
    for item in items:
        item.setCheckState(Qt.CheckState.Unchecked)
    choices.setFixedHeight(min(240, 12 + len(items) * (choices.sizeHintForRow(0) + 2)))
    dialog = Dialog(parent, f"Which is “{cue}”?")
    dialog.accepted.connect(lambda: then(",".join(ticked())))
    accept = dialog.present(label(question.cause, "muted"), choices, confirm="Use these")
    accept.setEnabled(False)
    choices.itemChanged.connect(lambda _item: accept.setEnabled(bool(ticked())))
    choices.setFocus()
