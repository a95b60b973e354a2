"""For a model that runs at its vendor's: export the images, then import their scores."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from audit_engine.base.files import unused_folder
from audit_engine.report.numbers import counted

from ..state.session import Session
from ..widgets.basic import STRETCH, button, column, label, row
from ..widgets.dialogs import choose_file, choose_folder
from .setup_images import TABLE_KINDS


class ClosedSteps(QWidget):
    def __init__(self, session: Session, begin: Callable[[], None]) -> None:
        """`begin` is called before any long work starts."""
        super().__init__()
        self._session, self._begin = session, begin
        self._exported = label(role="muted")
        self._exported.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        steps = (
            label("1. Export the images", "strong"),
            label(
                "They include the edited and sham images, under names that tell nothing. Finish "
                "marking first: a later change needs a new export.",
                "muted",
            ),
            row(button("Export the images…", self._choose_folder), STRETCH),
            self._exported,
            label("2. Run them through the vendor's system, and import its scores", "strong"),
            label("Fill in the exported scores.csv, or use the system's own table.", "muted"),
            row(button("Import the scores and audit…", self._choose_scores, "primary"), STRETCH),
        )
        self.setLayout(column(*steps))

    def refresh(self) -> None:
        export = self._session.runs.export
        self._exported.setVisible(export is not None)
        if export:
            self._exported.setText(f"Saved {counted(export.images, 'image')} in {export.folder}")

    def _choose_folder(self) -> None:
        def export(parent: Path) -> None:
            self._begin()
            self._session.runs.start_export(unused_folder(parent, "CueCheck export"))

        choose_folder(self, "Choose where to save the images", export, Path.home())

    def _choose_scores(self) -> None:
        def audit(table: Path) -> None:
            self._session.update(scores=self._session.project.stored(table))
            self._begin()
            self._session.runs.start()

        choose_file(self, "Choose the table of scores", TABLE_KINDS, audit)
