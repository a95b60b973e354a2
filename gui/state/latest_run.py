"""The newest audit, comparison or repair of a project, and whether it still holds."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from audit_engine.project.project import RunKind
from audit_engine.schema.provenance import files_changed_since

from .background import in_background
from .document import Document


class LatestRun(QObject):
    def __init__(self, document: Document, kind: RunKind) -> None:
        super().__init__(document)
        self._document = document
        self.folder: Path | None = next(reversed(document.project.runs(kind)), None)
        self._files_changed = False

    def become(self, folder: Path) -> None:
        self.folder, self._files_changed = folder, False

    @property
    def out_of_date(self) -> bool:
        project, marks = self._document.project, self._document.marks
        if self.folder is None or not marks.loads:
            return False
        return self._files_changed or not project.is_current(self.folder, marks.summaries)

    def check_files(self) -> None:
        """Notice a model, table or image that was replaced under its own name."""

        def learn(changed: bool) -> None:
            if folder == self.folder and changed != self._files_changed:
                self._files_changed = changed
                self._document.changed.emit()

        if folder := self.folder:
            work = partial(_files_changed, folder)
            in_background(self, "files", work, learn, lambda _: learn(True))


def _files_changed(run: Path) -> bool:
    """Return whether any input of the run has other content now.

    A comparison or a repair keeps its audits in subfolders.
    """
    return any(files_changed_since(folder) for folder in (run, *run.iterdir()))
