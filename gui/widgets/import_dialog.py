"""Importing masks. The dialog stays up meanwhile, so that no stroke crosses with the import."""

from pathlib import Path

from PySide6.QtWidgets import QWidget

from audit_engine.data.dataset import Dataset
from audit_engine.errors import InputError
from audit_engine.progress import Progress
from audit_engine.project.mask_transfer import Imported, import_masks
from audit_engine.project.state import CueEntry
from audit_engine.report.numbers import counted
from audit_engine.worker.messages import Failure

from ..background import in_background
from ..session import Session
from .dialogs import Dialog
from .notice import Notice


class ImportDialog(Dialog):
    def __init__(
        self, parent: QWidget, session: Session, cue: CueEntry, path: Path, dataset: Dataset
    ) -> None:
        super().__init__(parent, "Import masks")
        self._session = session
        self._working, self._stopping = True, False
        self._notice = Notice()
        self._notice.say("neutral", "Importing…", "Closing this stops it, and keeps what is done.")
        self.present(self._notice, confirm="Close", cancel=None)

        def stop_if_asked(_text: str, _done: float) -> None:
            if self._stopping:
                raise InputError("The import was stopped.")

        def work() -> Imported:
            return import_masks(session.project.masks, cue, path, dataset, Progress(stop_if_asked))

        in_background(self, "files", work, self._finish, self._finish)

    def done(self, result: int) -> None:
        if self._working:
            self._stopping = True
        else:
            super().done(result)

    def _finish(self, outcome: Imported | Failure) -> None:
        self._working = False
        self._session.marks.reload()
        if self._stopping:
            self.reject()
        elif isinstance(outcome, Failure):
            self._notice.fail(outcome)
        else:
            notes = [f"Already reviewed, and left as they were: {outcome.kept:,}."] * bool(
                outcome.kept
            )
            notes += [f"Matching no image: {outcome.unmatched:,}."] * bool(outcome.unmatched)
            self._notice.say(
                "neutral", f"{counted(outcome.added, 'mask')} imported.", " ".join(notes)
            )
