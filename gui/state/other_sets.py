"""The project's external sets and training images: what each holds, or what is wrong with it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from audit_engine.base.errors import InputError
from audit_engine.base.names import numbered_names, plain
from audit_engine.base.progress import Progress
from audit_engine.data.folders import table_for
from audit_engine.data.image_set import ImageSet
from audit_engine.data.sets import load_beside, naming
from audit_engine.data.task import Task
from audit_engine.schema import TRAINING_SET
from audit_engine.schema.sources import ImageSource
from audit_engine.worker.messages import Failure

from .background import in_background
from .document import Document

_PLAIN_NAMES = ("test", "val", "images", "data")


class OtherSets(QObject):
    """Announces its changes through the document's `changed`."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self.found: dict[ImageSource, ImageSet | Failure | None] = {}
        """None while a set is being read."""
        self.offered_tables: dict[ImageSource, Path] = {}
        """One that lies beside a set and fits it, where the set has none."""
        self._basis: tuple[ImageSet | None, Task | None] = (None, None)

    @property
    def entries(self) -> list[ImageSource]:
        state = self._document.state
        return [*state.external, *filter(None, [state.training])]

    @property
    def obstacle(self) -> str:
        outcomes = [self.found.get(entry) for entry in self.entries]
        if any(self.fault(entry) for entry in self.entries):
            return "Other images cannot be used"
        return "Reading the other images…" if any(outcome is None for outcome in outcomes) else ""

    def fault(self, entry: ImageSource) -> Failure | None:
        outcome, task = self.found.get(entry), self._basis[1]
        if isinstance(outcome, ImageSet) and task and entry.name != TRAINING_SET:
            try:
                with naming(entry.name):
                    task.outcomes(outcome)
            except InputError as error:
                return Failure.of(error)
        return outcome if isinstance(outcome, Failure) else None

    def label_counts(self) -> dict[str, int]:
        """Count the labels of the external sets, whose labels must be matched to the model too."""
        sets = (self.found.get(entry) for entry in self._document.state.external)
        return {
            k: n
            for each in sets
            if isinstance(each, ImageSet)
            for k, n in each.class_counts().items()
        }

    def add_external(self, folder: Path) -> None:
        """Add a set, named after its folder or after the one above where that says more."""
        stem = (folder.parent.name if plain(folder.name) in _PLAIN_NAMES else folder.name) or "set"
        taken = {plain(entry.name) for entry in self.entries} | {TRAINING_SET}
        name = next(name for name in numbered_names(stem) if plain(name) not in taken)
        self._store(
            [*self.entries, ImageSource(name=name, data=self._document.project.stored(folder))]
        )

    def choose_training(self, folder: Path) -> None:
        entry = ImageSource(name=TRAINING_SET, data=self._document.project.stored(folder))
        self._store([*self._document.state.external, entry])

    def choose_labels(self, entry: ImageSource, table: Path) -> None:
        labelled = entry.changed(labels=self._document.project.stored(table))
        self._store([labelled if each == entry else each for each in self.entries])

    def remove(self, entry: ImageSource) -> None:
        self._store([each for each in self.entries if each != entry])

    def read(self, test_set: ImageSet | None, task: Task | None) -> None:
        """Read any set that is new, and all of them if the audited images have been read again."""
        kept = self.found if test_set is self._basis[0] else {}
        self._basis = (test_set, task)
        self.found = {entry: kept[entry] for entry in self.entries if entry in kept}
        for entry in (each for each in self.entries if test_set and each not in self.found):
            self.found[entry] = None
            source, done = (
                self._document.project.located(entry),
                partial(self._done, entry, test_set),
            )
            in_background(self, "files", partial(self._load, source, test_set, task), done, done)
            if entry.labels is None:
                search = partial(table_for, source.folder, task.own if task else ())
                # Reading the set reports any fault.
                in_background(self, "files", search, partial(self._offer, entry), lambda _: None)

    def _offer(self, entry: ImageSource, table: Path | None) -> None:
        if table and table != self._document.path(self._document.state.labels):
            self.offered_tables[entry] = table
            self._document.changed.emit()

    def _load(
        self, source: ImageSource, test_set: ImageSet | None, task: Task | None
    ) -> ImageSet | None:
        def stop_if_replaced(_text: str, _done: float) -> None:
            if test_set is not self._basis[0]:
                raise InputError("Other images were chosen.")

        rules, classes = self._document.state.settings.labels, task.own if task else ()
        return (
            load_beside(source, test_set, rules, classes, Progress(stop_if_replaced))
            if test_set
            else None
        )

    def _done(
        self, entry: ImageSource, test_set: ImageSet | None, outcome: ImageSet | Failure | None
    ) -> None:
        if test_set is self._basis[0] and entry in self.found:
            self.found[entry] = outcome
            self._document.changed.emit()

    def _store(self, entries: Sequence[ImageSource]) -> None:
        self._document.update(
            external=tuple(entry for entry in entries if entry.name != TRAINING_SET),
            training=next((entry for entry in entries if entry.name == TRAINING_SET), None),
        )
        self.read(*self._basis)
        self._document.changed.emit()
