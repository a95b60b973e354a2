"""The open project's masks: saved at every stroke, and undoable one stroke at a time."""

import threading
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence

import numpy as np
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from audit_engine.base.arrays import Mask
from audit_engine.base.errors import InputError
from audit_engine.data.mask_origin import Origin, OriginKind
from audit_engine.project.mask_folder import Change, MaskFolder, MaskKey, MaskSummary
from audit_engine.schema.project import CueEntry
from audit_engine.worker.messages import Failure

from .background import in_background


class Marks(QObject):
    changed = Signal()
    revisited = Signal(str, str)
    """An undo or redo changed the mask on this image, in this cue's folder."""
    replayed = Signal(str, int)
    """An undo or redo changed so many masks in this cue's folder."""
    failed = Signal(object)
    saved = Signal()
    """Masks that could not be saved earlier are now on disk."""

    def __init__(self, folder: MaskFolder, parent: QObject) -> None:
        super().__init__(parent)
        self.history = QUndoStack(self)
        self.summaries: dict[MaskKey, MaskSummary] = {}
        self.unsaved: dict[MaskKey, bytes | None] = {}
        """What the disk refused. It is kept here, and tried again at every stroke."""
        self._folder = folder
        self._opened: dict[MaskKey, bytes | None] = {}
        """The files of the masks that were opened for painting, in case their drive goes."""
        self._touched: set[MaskKey] = set()
        self._counts: dict[str, tuple[Container[str], Counter[str]]] = {}
        self._stop = threading.Event()
        self.loads = 0
        """Goes up when masks have arrived other than by a stroke."""
        in_background(self, "files", folder.summaries, self._adopt, self.failed.emit)

    def mask(self, cue: CueEntry, image: str) -> Mask | None:
        """Return the mask, or None if not reviewed. Raises InputError for an unreadable file."""
        key = MaskKey.of(cue, image)
        content = self._opened[key] = self._content(key)
        return None if content is None else self._folder.decoded(key, content)

    def status(self, cue: CueEntry, image: str) -> str:
        summary = self.summaries.get(MaskKey.of(cue, image))
        if summary is None:
            return "unreviewed"
        return _status(summary)

    def is_reviewed(self, cue: CueEntry, image: str) -> bool:
        """Return whether a person has reviewed the image."""
        return self.status(cue, image) not in ("unreviewed", "proposed")

    def of(self, cue: CueEntry) -> dict[str, MaskSummary]:
        """Return the cue's masks by image, with the latest changed last."""
        return {key.image: summary for key, summary in self.summaries.items() if key.cue == cue.id}

    def painted(self, key: MaskKey) -> bytes | None:
        """Return the mask's file, if it has any paint."""
        summary = self.summaries.get(key)
        return self._before_stroke(key) if summary and summary.marked else None

    def counts(self, cue: CueEntry, images: Container[str]) -> Counter[str]:
        """Return how many of these images have each status.

        While no image is known, every mask counts, so that the work never seems to be lost.
        """
        if cue.kind == "fixed":
            return Counter([self.status(cue, "")])
        if cue.id not in self._counts or self._counts[cue.id][0] is not images:
            masks = self.of(cue).items()
            self._counts[cue.id] = (
                images,
                Counter(_status(m) for name, m in masks if not images or name in images),
            )
        return self._counts[cue.id][1]

    def record(
        self,
        cue: CueEntry,
        image: str,
        mask: Mask | None,
        kind: OriginKind,
        history: QUndoStack | None = None,
    ) -> None:
        """Save a finished stroke as one undo step, in the project's history or in another."""
        key = MaskKey.of(cue, image)
        saved = self.summaries.get(key)
        origin = (saved.origin if saved else Origin()).as_kind(kind)
        before, after = self._before_stroke(key), None if mask is None else origin.stamped(mask)
        if after != before:
            summary = MaskSummary.of(after, bool(np.any(mask))) if after else None
            step = _Step(self, [Change(key, before, after, summary)], image)
            (self.history if history is None else history).push(step)

    def record_all(self, masks: Mapping[MaskKey, bytes | None]) -> None:
        """Save a person's answers for several images as one undo step."""
        changes = [
            Change(key, self._content(key), png, MaskSummary.of(png) if png else None)
            for key, png in masks.items()
        ]
        self.history.push(_Step(self, changes))

    @property
    def last_step(self) -> object:
        """What Undo would undo."""
        return self.history.command(self.history.index() - 1)

    def offer(
        self,
        masks: Mapping[MaskKey, bytes | None],
        then: Callable[[int | Failure], None],
        *,
        undoable: bool = False,
    ) -> None:
        """Save masks in the background, wherever no person's work is. Painting can go on meanwhile.

        None withdraws a proposal. `then` hears how many changed.
        """
        changes: list[Change] = []
        stop, unsaved = self._stop, set(self.unsaved)

        def write() -> int:
            for key, content in masks.items():
                if stop.is_set():
                    break
                if key not in unsaved and (change := self._folder.offer(key, content)):
                    changes.append(change)
            return len(changes)

        def ended(outcome: int | Failure) -> None:
            kept = [each for each in changes if self._is_current(each)]
            for change in kept:
                self._note(change.key, change.summary)
            if undoable and kept:
                self.history.push(_Step(self, kept, done=True))
            if kept:
                self.loads += 1
                self.changed.emit()
            then(outcome)

        in_background(self, "files", write, ended, ended)

    def stop_offers(self) -> None:
        """Stop the saving that is under way. What is done is kept."""
        self._stop.set()
        self._stop = threading.Event()

    def put_all(self, masks: Sequence[tuple[MaskKey, bytes | None, MaskSummary | None]]) -> None:
        was_behind = bool(self.unsaved)
        for key, content, summary in masks:
            self._note(key, summary)
            self.unsaved[key] = self._opened[key] = content
        if self.flush() and was_behind:
            self.saved.emit()
        self.changed.emit()

    def _note(self, key: MaskKey, summary: MaskSummary | None) -> None:
        self._touched.add(key)
        self._counts.pop(key.cue, None)
        self.summaries.pop(key, None)
        if summary:
            self.summaries[key] = summary

    def flush(self) -> bool:
        """Write whatever is unsaved. Returns whether all is now on disk."""
        errors = []
        for key, content in list(self.unsaved.items()):
            try:
                self._folder.write(key, content)
                del self.unsaved[key]
            except InputError as error:
                errors.append(error)
        if errors:
            cause = f"Some of your painting is not saved yet. {errors[0].cause}"
            self.failed.emit(Failure(cause, f"Keep this window open. {errors[0].remedy}"))
        return not errors

    def _is_current(self, change: Change) -> bool:
        """Return whether a change from another thread is the last that its mask has had."""
        if change.key not in self._touched:
            return True
        try:
            return self._content(change.key) == change.after
        except InputError:  # It is reported when that image is opened.
            return False

    def _content(self, key: MaskKey) -> bytes | None:
        return self.unsaved[key] if key in self.unsaved else self._folder.read(key)

    def _before_stroke(self, key: MaskKey) -> bytes | None:
        try:
            return self._content(key)
        except InputError:
            if key not in self._opened:
                raise
            return self._opened[key]  # So that the stroke is kept until the drive is back.

    def _adopt(self, found: dict[MaskKey, MaskSummary]) -> None:
        newer = {key: value for key, value in self.summaries.items() if key in self._touched}
        self.summaries = {k: value for k, value in found.items() if k not in self._touched} | newer
        self._counts.clear()
        self.loads += 1
        self.changed.emit()


def _status(summary: MaskSummary) -> str:
    if summary.proposed:
        return "proposed"
    return {True: "marked", False: "free", None: "unreadable"}[summary.marked]


class _Step(QUndoCommand):
    """Holds each mask as PNG, which is a few kilobytes whatever the image's size."""

    def __init__(
        self, marks: Marks, changes: Sequence[Change], image: str = "", *, done: bool = False
    ) -> None:
        """`image` is the one on which a stroke was made. `done` changes are on disk already."""
        super().__init__("masks")
        self._marks, self._changes, self._image = marks, changes, image
        self._done, self._undone_once = done, False

    def redo(self) -> None:
        if self._undone_once or not self._done:
            self._set([(each.key, each.after, each.summary) for each in self._changes])

    def undo(self) -> None:
        self._undone_once = True
        self._set(
            [
                (each.key, each.before, MaskSummary.of(each.before) if each.before else None)
                for each in self._changes
            ]
        )

    def _set(self, masks: Sequence[tuple[MaskKey, bytes | None, MaskSummary | None]]) -> None:
        self._marks.loads += not self._image
        self._marks.put_all(masks)
        if self._undone_once and self._image:
            self._marks.revisited.emit(masks[0][0].cue, self._image)
        elif self._undone_once and masks:
            self._marks.replayed.emit(masks[0][0].cue, len(masks))
