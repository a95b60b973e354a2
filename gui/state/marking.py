"""The set of images that is being marked: the audited one, an external one, or the training one."""

from functools import partial

from PySide6.QtCore import QObject

from audit_engine.data.image_set import ImageSet
from audit_engine.data.sets import training_part
from audit_engine.project.mask_folder import MaskSummary
from audit_engine.schema import TRAINING_SET
from audit_engine.schema.project import CueEntry
from audit_engine.worker.messages import Failure

from .background import in_background
from .document import Document
from .inputs import Inputs


class Marking(QObject):
    """Sets go by their names, and the audited one by None."""

    def __init__(self, document: Document, inputs: Inputs) -> None:
        super().__init__(document)
        self._document, self._inputs = document, inputs
        self._ordered: dict[str, tuple[ImageSet, ImageSet, dict[str, int]]] = {}
        self._training_part: tuple[ImageSet | None, ImageSet | Failure | None] = (None, None)

    @property
    def names(self) -> list[str | None]:
        names = [None, *(entry.name for entry in self._inputs.other_sets.entries)]
        has_part = self._inputs.images is not None and self._inputs.images.has_training_part
        return [*names, TRAINING_SET] if has_part and TRAINING_SET not in names else names

    @property
    def name(self) -> str | None:
        name = self._document.state.view.image_set
        return name if name in self.names else None

    @property
    def images(self) -> ImageSet | None:
        """In review order. None while it is being read, or if it cannot be."""
        return self.opened(self.name)[0]

    @property
    def position(self) -> dict[str, int]:
        return self.opened(self.name)[1]

    @property
    def failure(self) -> Failure | None:
        found = self._found(self.name) if self.name else None
        return found if isinstance(found, Failure) else None

    @property
    def cues(self) -> list[CueEntry]:
        """The project's cues as they are painted on this set."""
        return [cue.in_set(self.name) for cue in self._document.state.cues]

    @property
    def cue(self) -> CueEntry | None:
        active = self._document.active_cue
        return active and active.in_set(self.name)

    def masks(self) -> dict[str, MaskSummary]:
        """Return the active cue's masks on this set's images."""
        cue, position = self.cue, self.position
        masks = self._document.marks.of(cue) if cue and cue.kind != "fixed" else {}
        return {name: mask for name, mask in masks.items() if name in position}

    def opened(self, name: str | None) -> tuple[ImageSet | None, dict[str, int]]:
        """Return a set in review order, and each image's position in it."""
        if name is None:
            return self._inputs.images, self._inputs.position
        if not isinstance(found := self._found(name), ImageSet):
            return None, {}
        if name not in self._ordered or self._ordered[name][0] is not found:
            images = found.in_review_order()
            position = {case.name: at for at, case in enumerate(images.cases)}
            self._ordered[name] = found, images, position
        return self._ordered[name][1:]

    def _found(self, name: str) -> ImageSet | Failure | None:
        sets, audited = self._inputs.other_sets, self._inputs.images
        if entry := next((each for each in sets.entries if each.name == name), None):
            return sets.found.get(entry)
        if audited and audited is not self._training_part[0]:
            self._training_part, done = (audited, None), partial(self._read, audited)
            classes = self._inputs.task.own if self._inputs.task else ()
            work = partial(training_part, audited, self._inputs.rules, classes)
            in_background(self, "files", work, done, done)
        return self._training_part[1] if audited else None

    def _read(self, audited: ImageSet, found: ImageSet | Failure | None) -> None:
        if audited is self._training_part[0]:
            self._training_part = audited, found or Failure("There are no training images.")
            self._document.changed.emit()
