"""Long work on many masks. The dialog stays up meanwhile, so that no stroke crosses with it."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from audit_engine.base.errors import InputError
from audit_engine.base.progress import Progress
from audit_engine.data.image_set import ImageSet
from audit_engine.project import mask_transfer
from audit_engine.project.mask_folder import MaskKey
from audit_engine.report.numbers import counted
from audit_engine.schema.project import CueEntry
from audit_engine.worker.messages import Failure

from ..state.background import in_background
from ..state.marks import Marks
from ..state.session import Session
from ..widgets.dialogs import Dialog
from ..widgets.label_dialog import ask_label
from ..widgets.notice import Notice

Outcome = tuple[str, str]
"""What was done, and any remarks."""


class _Transfer(Dialog):
    def __init__(
        self,
        parent: QWidget,
        title: str,
        work: Callable[[Progress], Outcome],
        marks: Marks | None,
        ask: Callable[[Failure], None] | None = None,
    ) -> None:
        """`ask` takes over where the work fails with a question."""
        super().__init__(parent, title)
        self._ask = ask
        self._marks, self._working, self._stopping = marks, True, False
        if marks:
            marks.busy = True
        self._notice = Notice()
        self._notice.say("neutral", "Working…", "Closing this stops it, and keeps what is done.")
        self.present(self._notice, confirm="Close", cancel=None)

        def stop_if_asked(_text: str, _done: float) -> None:
            if self._stopping:
                raise InputError("It was stopped.")

        in_background(
            self, "files", partial(work, Progress(stop_if_asked)), self._written, self._written
        )

    def done(self, result: int) -> None:
        if self._working:
            self._stopping = True
        else:
            super().done(result)

    def _written(self, outcome: Outcome | Failure) -> None:
        """Read the masks back before the dialog closes.

        A stroke made before the masks are read back would be painted over the old ones.
        """
        if self._marks:
            self._marks.reload(partial(self._finish, outcome))
        else:
            self._finish(outcome)

    def _finish(self, outcome: Outcome | Failure) -> None:
        self._working = False
        if self._marks:
            self._marks.busy = False
        if self._stopping:
            self.reject()
        elif isinstance(outcome, Failure) and outcome.choices and self._ask:
            self.reject()
            self._ask(outcome)
        elif isinstance(outcome, Failure):
            self._notice.fail(outcome)
        else:
            self._notice.say("neutral", *outcome)
        self.fit_height()


def import_masks(
    parent: QWidget, session: Session, cue: CueEntry, dataset: ImageSet, path: Path, label: str = ""
) -> None:
    def work(progress: Progress) -> Outcome:
        done = mask_transfer.import_masks(
            session.project.masks, cue, path, dataset, progress, label
        )
        notes = [f"Already reviewed, and left as they were: {done.kept:,}."] if done.kept else []
        if done.cue.unmatched_masks:
            notes.append(f"Matching no image: {done.cue.unmatched_masks:,}.")
        if done.cue.assumed_label:
            notes.append(f"Their only label, “{done.cue.assumed_label}”, was taken.")
        if done.cue.background != "black":
            notes.append(f"Their background is {done.cue.background}. Check one in the picture.")
        return f"{counted(done.added, 'mask')} imported.", " ".join(notes)

    def ask(question: Failure) -> None:
        ask_label(
            parent, cue.name, question, partial(import_masks, parent, session, cue, dataset, path)
        )

    if session.flush():
        _Transfer(parent, "Import masks", work, session.marks, ask)


def export_masks(parent: QWidget, session: Session, cue: CueEntry, inside: Path) -> None:
    masks = session.marks.of(cue)
    keys = [MaskKey(cue.id, image) for image, mask in masks.items() if not mask.proposed]

    def work(progress: Progress) -> Outcome:
        folder = session.export_folder(inside, f"Masks of {cue.id}")
        count = mask_transfer.export_masks(session.project.masks, keys, folder, progress)
        note = (
            f"Unconfirmed proposals were left out: {len(masks) - count:,}."
            if len(masks) > count
            else ""
        )
        return f"{counted(count, 'mask')} saved in {folder}", note

    if session.flush():
        _Transfer(parent, "Export masks", work, None)


def put_proposals(
    parent: QWidget,
    session: Session,
    proposals: Mapping[MaskKey, bytes | None],
    outcome: Outcome,
    then: Callable[[], None],
) -> None:
    def work(progress: Progress) -> Outcome:
        mask_transfer.put_proposals(session.project.masks, proposals, progress)
        return outcome

    if session.flush():
        _Transfer(parent, "Proposals", work, session.marks).finished.connect(lambda: then())
