"""The open project's masks: saved at every stroke, and undoable one stroke at a time."""

from collections import Counter
from collections.abc import Container

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from audit_engine.arrays import Mask
from audit_engine.cues.masks import encode_mask
from audit_engine.errors import InputError
from audit_engine.project.mask_store import MaskKey, MaskStore, MaskSummary
from audit_engine.project.state import CueEntry
from audit_engine.worker.messages import Failure

from .background import in_background


class Marks(QObject):
    changed = Signal()
    revisited = Signal(str, str)
    """An undo or redo changed this cue's mask on this image."""
    failed = Signal(object)
    saved = Signal()
    """Masks that could not be saved earlier are now on disk."""

    def __init__(self, store: MaskStore, parent: QObject) -> None:
        super().__init__(parent)
        self.history = QUndoStack(self)
        self.summaries: dict[MaskKey, MaskSummary] = {}
        self.loaded = False
        self.unsaved: dict[MaskKey, bytes | None] = {}
        """What the disk refused. It is kept here, and tried again at every stroke."""
        self._store = store
        self._touched: set[MaskKey] = set()
        self.imports = 0
        """Goes up when masks have arrived other than by a stroke."""
        self._read_summaries()

    def reload(self) -> None:
        """Take in masks that an import wrote. Earlier undo steps could now delete those."""
        self.history.clear()
        self.imports += 1
        self._touched = set(self.unsaved)
        self._read_summaries()

    def mask(self, cue: CueEntry, image: str) -> Mask | None:
        """None means not reviewed. Raises InputError for an unreadable file."""
        key = MaskKey.of(cue, image)
        content = self._content(key)
        return None if content is None else self._store.decoded(key, content)

    def status(self, cue: CueEntry, image: str) -> str:
        summary = self.summaries.get(MaskKey.of(cue, image))
        if summary is None:
            return "unreviewed"
        return {True: "marked", False: "free", None: "unreadable"}[summary.marked]

    def counts(self, cue: CueEntry, images: Container[str]) -> Counter[str]:
        """How many of these images have each status."""
        if cue.kind == "fixed":
            return Counter([self.status(cue, "")])
        keys = (key for key in self.summaries if key.cue == cue.id and key.image in images)
        return Counter(self.status(cue, key.image) for key in keys)

    def record(self, cue: CueEntry, image: str, mask: Mask | None) -> None:
        """Save a finished stroke as one undo step."""
        key = MaskKey.of(cue, image)
        before, after = self._content(key), None if mask is None else encode_mask(mask)
        if after != before:
            self.history.push(_Stroke(self, key, image, before, after))

    def put(self, key: MaskKey, content: bytes | None) -> None:
        self._touched.add(key)
        if content is None:
            self.summaries.pop(key, None)
        else:
            self.summaries[key] = MaskSummary.of(content)
        was_behind = bool(self.unsaved)
        self.unsaved[key] = content
        if self.flush() and was_behind:
            self.saved.emit()
        self.changed.emit()

    def flush(self) -> bool:
        """Write whatever is unsaved. Returns whether all is now on disk."""
        errors = []
        for key, content in list(self.unsaved.items()):
            try:
                self._store.write(key, content)
                del self.unsaved[key]
            except InputError as error:
                errors.append(error)
        if errors:
            cause = f"Some of your painting is not saved yet. {errors[0].cause}"
            self.failed.emit(Failure(cause, f"Keep this window open. {errors[0].remedy}"))
        return not errors

    def _read_summaries(self) -> None:
        in_background(self, "files", self._store.summaries, self._adopt, self.failed.emit)

    def _content(self, key: MaskKey) -> bytes | None:
        return self.unsaved[key] if key in self.unsaved else self._store.read(key)

    def _adopt(self, found: dict[MaskKey, MaskSummary]) -> None:
        self.summaries |= {key: value for key, value in found.items() if key not in self._touched}
        self.loaded = True
        self.changed.emit()


class _Stroke(QUndoCommand):
    """Holds both masks as PNG, which is a few kilobytes whatever the image's size."""

    def __init__(
        self, marks: Marks, key: MaskKey, image: str, before: bytes | None, after: bytes | None
    ) -> None:
        super().__init__("stroke")
        self._marks, self._key, self._image = marks, key, image
        self._before, self._after = before, after
        self._undone_once = False

    def redo(self) -> None:
        self._set(self._after)

    def undo(self) -> None:
        self._undone_once = True
        self._set(self._before)

    def _set(self, content: bytes | None) -> None:
        self._marks.put(self._key, content)
        if self._undone_once:
            self._marks.revisited.emit(self._key.cue, self._image)
