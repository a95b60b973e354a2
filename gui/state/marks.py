"""The open project's masks: saved at every stroke, and undoable one stroke at a time."""

from collections import Counter
from collections.abc import Callable, Container

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from audit_engine.base.arrays import Mask
from audit_engine.base.errors import InputError
from audit_engine.data.mask_origin import Origin, OriginKind
from audit_engine.project.mask_folder import MaskFolder, MaskKey, MaskSummary
from audit_engine.schema.project import CueEntry
from audit_engine.worker.messages import Failure

from .background import in_background


class Marks(QObject):
    changed = Signal()
    revisited = Signal(str, str)
    """An undo or redo changed this cue's mask on this image."""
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
        self._touched: set[MaskKey] = set()
        self._counts: dict[str, tuple[Container[str], Counter[str]]] = {}
        self.busy = False
        """Many masks are being written from another thread."""
        self.loads = 0
        """Goes up when masks have arrived other than by a stroke."""
        self._read_summaries(lambda: None)

    def reload(self, then: Callable[[], None]) -> None:
        """Take in masks that an import wrote. Earlier undo steps could now delete those."""
        self.history.clear()
        self._touched = set(self.unsaved)
        self._read_summaries(then)

    def mask(self, cue: CueEntry, image: str) -> Mask | None:
        """Return the mask, or None if not reviewed. Raises InputError for an unreadable file."""
        key = MaskKey.of(cue, image)
        content = self._content(key)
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
        return self._content(key) if summary and summary.marked else None

    def counts(self, cue: CueEntry, images: Container[str]) -> Counter[str]:
        """Return how many of these images have each status."""
        if cue.kind == "fixed":
            return Counter([self.status(cue, "")])
        if cue.id not in self._counts or self._counts[cue.id][0] is not images:
            masks = self.of(cue).items()
            self._counts[cue.id] = (
                images,
                Counter(_status(m) for name, m in masks if name in images),
            )
        return self._counts[cue.id][1]

    def record(self, cue: CueEntry, image: str, mask: Mask | None, kind: OriginKind) -> None:
        """Save a finished stroke as one undo step."""
        key = MaskKey.of(cue, image)
        before, after = self._content(key), None if mask is None else Origin(kind).stamped(mask)
        if after != before:
            self.history.push(
                _Stroke(self, key, image, before, after, mask is not None and bool(mask.any()))
            )

    def repropose(self, key: MaskKey, content: bytes) -> None:
        """Replace a proposal, and nothing else."""
        saved = self._content(key)
        if not self.busy and saved and _status(MaskSummary.of(saved, False)) == "proposed":
            self._keep(key, content, None)

    def put(self, key: MaskKey, content: bytes | None, marked: bool | None = None) -> None:
        self._keep(key, content, marked)
        self.changed.emit()

    def _keep(self, key: MaskKey, content: bytes | None, marked: bool | None) -> None:
        self._touched.add(key)
        self._counts.pop(key.cue, None)
        self.summaries.pop(key, None)
        if content is not None:
            self.summaries[key] = MaskSummary.of(content, marked)
        was_behind = bool(self.unsaved)
        self.unsaved[key] = content
        if self.flush() and was_behind:
            self.saved.emit()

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

    def _read_summaries(self, then: Callable[[], None]) -> None:
        def ended(outcome: dict[MaskKey, MaskSummary] | Failure) -> None:
            if isinstance(outcome, Failure):
                self.failed.emit(outcome)
            else:
                self._adopt(outcome)
            then()

        in_background(self, "files", self._folder.summaries, ended, ended)

    def _content(self, key: MaskKey) -> bytes | None:
        return self.unsaved[key] if key in self.unsaved else self._folder.read(key)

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


class _Stroke(QUndoCommand):
    """Holds both masks as PNG, which is a few kilobytes whatever the image's size."""

    def __init__(
        self,
        marks: Marks,
        key: MaskKey,
        image: str,
        before: bytes | None,
        after: bytes | None,
        marked: bool,
    ) -> None:
        super().__init__("stroke")
        self._marks, self._key, self._image = marks, key, image
        self._before, self._after = before, after
        self._marked, self._undone_once = marked, False

    def redo(self) -> None:
        self._set(self._after, self._marked)

    def undo(self) -> None:
        self._undone_once = True
        self._set(self._before, None)

    def _set(self, content: bytes | None, marked: bool | None) -> None:
        self._marks.put(self._key, content, marked)
        if self._undone_once:
            self._marks.revisited.emit(self._key.cue, self._image)
