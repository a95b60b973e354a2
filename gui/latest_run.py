"""The newest audit, comparison or repair of a project, and whether it still holds."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from audit_engine.project.project import RunKind
from audit_engine.result.provenance import files_changed_since

from .background import in_background

if TYPE_CHECKING:
    from .session import Session


class LatestRun(QObject):
    def __init__(self, session: Session, kind: RunKind) -> None:
        super().__init__(session)
        self._session = session
        self.folder: Path | None = next(reversed(session.project.runs(kind)), None)
        self._files_changed = False

    def become(self, folder: Path) -> None:
        self.folder, self._files_changed = folder, False

    @property
    def out_of_date(self) -> bool:
        project, marks = self._session.project, self._session.marks
        if self.folder is None or not marks.loads:
            return False
        return self._files_changed or not project.is_current(self.folder, marks.summaries)

    def check_files(self) -> None:
        """Notice a model, table or image that was replaced under its own name."""

        def learn(changed: bool) -> None:
            if folder == self.folder and changed != self._files_changed:
                self._files_changed = changed
                self._session.changed.emit()

        if folder := self.folder:
            work = partial(_files_changed, folder)
            in_background(self, "files", work, learn, lambda _: learn(True))


def _files_changed(run: Path) -> bool:
    """A comparison or a repair keeps its audits in subfolders."""
    return any(files_changed_since(folder) for folder in (run, *run.iterdir()))
