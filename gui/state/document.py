"""The open project and its masks, saved at every change."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand

from audit_engine.base.errors import InputError
from audit_engine.project.project import Project
from audit_engine.schema.project import CueEntry, ProjectState
from audit_engine.schema.settings import criteria_of
from audit_engine.worker.messages import Failure

from .marks import Marks
from .supervisor import Supervisor


class Document(QObject):
    changed = Signal()
    """Anything but the masks or the view has changed."""
    failed = Signal(object)
    """Something could not be saved."""
    saved = Signal()

    def __init__(self, project: Project, worker: Supervisor, parent: QObject) -> None:
        """`project` must be locked."""
        super().__init__(parent)
        self.project = project
        self.worker = worker
        self._unsaved = False
        self.marks = Marks(project.masks, self)
        self.marks.failed.connect(self.failed)
        self.marks.saved.connect(self.saved)

    @property
    def state(self) -> ProjectState:
        return self.project.state

    def path(self, stored: str | None) -> Path | None:
        return None if stored is None else self.project.locate(stored)

    def update(self, **changes: object) -> None:
        if self._store(self.state.changed(**changes)):
            self.changed.emit()

    def configure(self, **changes: object) -> None:
        """Change the project's settings."""
        self.update(settings=self.state.settings.changed(**changes))

    def configure_report(self, **changes: object) -> None:
        self.configure(report=self.state.settings.report.changed(**changes))

    def note_first_result(self) -> None:
        """Record the criteria in force, if the user is about to see the project's first result."""
        if self.state.first_criteria is None:
            first = self.project.first_criteria() or criteria_of(self.state.settings)
            self.update(first_criteria=first)

    def remember(self, **view: object) -> None:
        """Note where the user is, so that the project reopens there."""
        self._store(self.state.changed(view=self.state.view.changed(**view)))

    def cue(self, cue_id: str | None) -> CueEntry | None:
        return next((cue for cue in self.state.cues if cue.id == cue_id), None)

    @property
    def active_cue(self) -> CueEntry | None:
        return self.cue(self.state.view.cue)

    def change_cues(self, cues: tuple[CueEntry, ...]) -> None:
        """Add, rename or delete, as an undo step. A deleted cue's masks stay on disk."""
        self.marks.history.push(_CueChange(self, cues))

    def flush(self) -> bool:
        """Try again to save whatever the disk refused. Returns whether all is saved."""
        if self._unsaved:
            try:
                self.project.save()
                self._unsaved = False
            except InputError as error:
                self.failed.emit(Failure.of(error))
        return self.marks.flush() and not self._unsaved

    def _store(self, state: ProjectState) -> bool:
        if state == self.state:
            return False
        self.project.state = state
        was_behind, self._unsaved = self._unsaved, True
        if self.flush() and was_behind:
            self.saved.emit()
        return True


class _CueChange(QUndoCommand):
    def __init__(self, document: Document, cues: tuple[CueEntry, ...]) -> None:
        super().__init__("cue change")
        self._document, self._before, self._after = document, document.state.cues, cues

    def redo(self) -> None:
        self._document.update(cues=self._after)

    def undo(self) -> None:
        self._document.update(cues=self._before)
