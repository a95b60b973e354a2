"""A message in place, with its remedy and what can be done about it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFrame

from audit_engine.base.files import unused_folder
from audit_engine.base.saving import UnsavedResult
from audit_engine.report.blocks import Tone
from audit_engine.worker.messages import Failure

from ..state.background import in_background
from .basic import button, column, label, literal, restyle, row
from .dialogs import choose_folder
from .error_dialog import ErrorDialog

Action = tuple[str, Callable[[], object]]


class Notice(QFrame):
    def __init__(self, *, dismissable: bool = False) -> None:
        super().__init__()
        self._action: Action | None = None
        self._failure: Failure | None = None
        self._cause, self._remedy = label(role="strong"), label()
        for text in (self._cause, self._remedy):
            text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._button = button("", lambda: self._action and self._action[1]())
        self._other: Action | None = None
        self._other_button = button("", lambda: self._other and self._other[1]())
        self._details = button("Details…", self._show_details)
        self._elsewhere = button("Save elsewhere…", self._save_elsewhere)
        words = column(self._cause, self._remedy, spacing=2)
        layout = row(words, self._details, self._elsewhere, self._button, self._other_button)
        layout.setStretch(0, 1)
        if dismissable:
            layout.addWidget(button("Dismiss", self.hide))
        layout.setContentsMargins(14, 8, 10, 8)
        self.setLayout(layout)
        self.hide()

    def text(self) -> str:
        return f"{self._cause.text()} {self._remedy.text()}".strip()

    def say(
        self,
        tone: Tone,
        cause: str,
        remedy: str = "",
        action: Action | None = None,
        other: Action | None = None,
    ) -> None:
        restyle(self, "tone", tone)
        self._cause.setText(cause)
        self._remedy.setText(remedy)
        self._remedy.setVisible(bool(remedy))
        self._action, self._other = action, other
        for control, offer in ((self._button, action), (self._other_button, other)):
            control.setText(literal(offer[0]) if offer else "")
            control.setVisible(offer is not None)
        self._details.hide()
        self._elsewhere.hide()
        self.show()

    def fail(
        self, failure: Failure | None, action: Action | None = None, other: Action | None = None
    ) -> None:
        """Show the failure, or hide if there is none."""
        if failure is None:
            self.hide()
            return
        self.say("alarm", failure.cause, failure.remedy, action, other)
        self._failure = failure
        self._details.setVisible(bool(failure.details))
        self._elsewhere.setVisible(failure.unsaved is not None)

    def saved(self, path: Path) -> None:
        """Say that a file or folder was saved, and offer to open it."""

        def view() -> None:
            if not QDesktopServices.openUrl(QUrl.fromLocalFile(path)):
                self.say("caution", "No program was found to open it.", f"It is at {path}")

        self.say("neutral", f"Saved as {path}", "", ("Open it", view))

    def _save_elsewhere(self) -> None:
        def save(unsaved: UnsavedResult, inside: Path) -> None:
            def failed(failure: Failure) -> None:
                self.fail(replace(failure, unsaved=failure.unsaved or unsaved))

            folder = unused_folder(inside, f"CueCheck {unsaved.kind.name}")
            in_background(self, "files", partial(unsaved.save, folder), self.saved, failed)

        if self._failure and (unsaved := self._failure.unsaved):
            choose_folder(
                self, "Choose where to save the result", partial(save, unsaved), Path.home()
            )

    def _show_details(self) -> None:
        if self._failure:
            ErrorDialog(self.window(), self._failure)
