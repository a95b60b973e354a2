"""The project's external sets and training images: what each holds, or what is wrong with it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from audit_engine.base.errors import InputError
from audit_engine.base.names import numbered_names, plain
from audit_engine.base.progress import Progress
from audit_engine.data.dataset import Dataset
from audit_engine.data.sets import SetSource, load_external, load_training, naming
from audit_engine.models.classes import Task
from audit_engine.project.state import SetEntry
from audit_engine.result import TRAINING_SET
from audit_engine.worker.messages import Failure

from .background import in_background

if TYPE_CHECKING:
    from .session import Session

_PLAIN_NAMES = ("test", "val", "images", "data")


class OtherSets(QObject):
    """Announces its changes through the session's `changed`."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.found: dict[SetEntry, Dataset | Failure | None] = {}
        """None while a set is being read."""
        self._basis: tuple[Dataset | None, Task | None] = (None, None)

    @property
    def entries(self) -> list[SetEntry]:
        state = self._session.state
        return [*state.external, *filter(None, [state.training])]

    @property
    def obstacle(self) -> str:
        outcomes = [self.found.get(entry) for entry in self.entries]
        if any(self.fault(entry) for entry in self.entries):
            return "Other images cannot be used"
        return "Reading the other images…" * any(outcome is None for outcome in outcomes)

    def fault(self, entry: SetEntry) -> Failure | None:
        outcome, task = self.found.get(entry), self._basis[1]
        if isinstance(outcome, Dataset) and task and entry.name != TRAINING_SET:
            try:
                with naming(entry.name):
                    task.outcomes(outcome)
            except InputError as error:
                return Failure.of(error)
        return outcome if isinstance(outcome, Failure) else None

    def label_counts(self) -> dict[str, int]:
        """Of the external sets, whose labels must be matched to the model too."""
        sets = (self.found.get(entry) for entry in self._session.state.external)
        return {
            k: n
            for each in sets
            if isinstance(each, Dataset)
            for k, n in each.class_counts().items()
        }

    def add_external(self, folder: Path) -> None:
        """It is named after its folder, or after the one above where that says more."""
        stem = (folder.parent.name if plain(folder.name) in _PLAIN_NAMES else folder.name) or "set"
        taken = {plain(entry.name) for entry in self.entries} | {TRAINING_SET}
        name = next(name for name in numbered_names(stem) if plain(name) not in taken)
        self._store([*self.entries, SetEntry(name=name, data=self._session.project.stored(folder))])

    def choose_training(self, folder: Path) -> None:
        entry = SetEntry(name=TRAINING_SET, data=self._session.project.stored(folder))
        self._store([*self._session.state.external, entry])

    def choose_labels(self, entry: SetEntry, table: Path) -> None:
        labelled = entry.changed(labels=self._session.project.stored(table))
        self._store([labelled if each == entry else each for each in self.entries])

    def remove(self, entry: SetEntry) -> None:
        self._store([each for each in self.entries if each != entry])

    def read(self, home: Dataset | None, task: Task | None) -> None:
        """Read any set that is new, and all of them if the audited images have been read again."""
        kept = self.found if home is self._basis[0] else {}
        self._basis = (home, task)
        self.found = {entry: kept[entry] for entry in self.entries if entry in kept}
        for entry in (each for each in self.entries if home and each not in self.found):
            self.found[entry] = None
            source, done = self._session.project.set_source(entry), partial(self._done, entry, home)
            in_background(self, "files", partial(self._load, source, home, task), done, done)

    def _load(self, source: SetSource, home: Dataset | None, task: Task | None) -> Dataset | None:
        def stop_if_replaced(_text: str, _done: float) -> None:
            if home is not self._basis[0]:
                raise InputError("Other images were chosen.")

        load = load_training if source.name == TRAINING_SET else load_external
        rules, classes = self._session.inputs.rules, task.own if task else ()
        return load(source, home, rules, classes, Progress(stop_if_replaced)) if home else None

    def _done(
        self, entry: SetEntry, home: Dataset | None, outcome: Dataset | Failure | None
    ) -> None:
        if home is self._basis[0] and entry in self.found:
            self.found[entry] = outcome
            self._session.changed.emit()

    def _store(self, entries: Sequence[SetEntry]) -> None:
        self._session.update(
            external=tuple(entry for entry in entries if entry.name != TRAINING_SET),
            training=next((entry for entry in entries if entry.name == TRAINING_SET), None),
        )
        self.read(*self._basis)
        self._session.changed.emit()
