"""The project's model and images: what has been understood, and what stands in the way."""

from __future__ import annotations

import itertools
import random
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from audit_engine.card import ModelCard, find_card, read_card
from audit_engine.data.dataset import Case, Dataset, load_dataset
from audit_engine.errors import InputError
from audit_engine.models.classes import class_numbers
from audit_engine.models.formats import RUNS_CODE, FileFormat, detect_format
from audit_engine.progress import Progress
from audit_engine.worker.messages import CheckSetup, Failure, FirstLook, ModelRef

from .background import in_background
from .supervisor import Ticket

if TYPE_CHECKING:
    from .session import Session

_SAMPLE = 100


class Inputs(QObject):
    """Announces its changes through the session's `changed`."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.model_format: FileFormat | None = None
        self.model_failure: Failure | None = None
        self.dataset: Dataset | None = None
        """With its images in review order."""
        self.position: dict[str, int] = {}
        self.data_failure: Failure | None = None
        self.scanning = False
        self.look: FirstLook | None = None
        self.look_failure: Failure | None = None
        self._ticket: Ticket | None = None
        self._scan_number = 0
        self._trusted: set[Path] = set()
        """Lasts as long as this session: opening a project never grants trust."""

    @property
    def needs_trust(self) -> bool:
        path = self._session.path(self._session.state.model)
        return self.model_format in RUNS_CODE and path not in self._trusted

    @property
    def model(self) -> ModelRef | None:
        """The model, once nothing more is needed to run it."""
        state = self._session.state
        path = self._session.path(state.model)
        if not path or not state.card or not self.model_format or self.needs_trust:
            return None
        return ModelRef(path, state.card, trusted=path in self._trusted)

    @property
    def obstacle(self) -> str:
        """What is still needed before an audit, in a few words. Empty when nothing is."""
        state = self._session.state
        steps = (
            (not state.model, "Choose a model"),
            (self.model_format is None, "The model cannot be used"),
            (self.needs_trust, "Allow the model to run"),
            (not state.data, "Choose the images"),
            (self.scanning, "Reading the images…"),
            (self.dataset is None, "The images cannot be used"),
            (state.card is None, "Describe the model"),
            (self.look_failure is not None, "The model did not run"),
            (self.look is None, "Trying the model…"),
        )
        return next((text for blocked, text in steps if blocked), "")

    def reload(self) -> None:
        self._inspect_model()
        self._scan()

    def choose_model(self, path: Path) -> None:
        """A wrong file changes nothing. A card beside a good one is taken unasked."""
        try:
            detect_format(path)
        except InputError as error:
            self._refuse(error)
            return
        state = self._session.state
        # Finding a moved model again must not lose the description that was typed for it.
        moved = self.model_format is None and state.model and Path(state.model).name == path.name
        stored = self._session.project.stored(path)
        kept = state.card if moved or stored == state.model else None
        self._trusted.discard(self._session.project.locate(stored))
        self._session.update(model=stored, card=kept)
        self._inspect_model()
        if kept is None and (beside := find_card(path)):
            self.choose_card(beside)
        else:
            self.check()

    def choose_card(self, path: Path) -> None:
        try:
            self.describe_model(read_card(path))
        except InputError as error:
            self.check()
            self._refuse(error)

    def describe_model(self, card: ModelCard) -> None:
        settings = self._session.state.settings
        if len(card.classes) != 2:
            settings = settings.changed(threshold=0.5, prevalence=None, disease=None)
        elif settings.disease not in card.classes:
            settings = settings.changed(disease=None)
        self._session.update(card=card, settings=settings)
        self._inspect_model()
        self.check()

    def trust_model(self) -> None:
        if path := self._session.path(self._session.state.model):
            self._trusted.add(path)
        self.check()

    def choose_data(self, folder: Path) -> None:
        stored = self._session.project.stored(folder)
        still_demo = self._session.state.synthetic and stored == self._session.state.data
        self._session.update(data=stored, synthetic=still_demo)
        self._scan()

    def choose_labels(self, table: Path | None) -> None:
        self._session.update(labels=table and self._session.project.stored(table))
        self._scan()

    def check(self) -> None:
        """Try the model on a sample of the images."""
        worker = self._session.worker
        worker.cancel(self._ticket)
        self.look = self.look_failure = None
        if self.dataset and (model := self.model):
            try:
                class_numbers(self.dataset, model.card.classes)
            except InputError as error:
                self.look_failure = Failure.of(error)
            else:
                sample = Dataset(self.dataset.folder, self.dataset.cases[:_SAMPLE])
                job = CheckSetup(model, sample, self._session.state.settings)
                self._ticket = worker.submit(Ticket(job, self._looked, self._look_failed))
        self._session.changed.emit()

    def abandon_scan(self) -> None:
        self._scan_number += 1

    def _refuse(self, error: InputError) -> None:
        self.model_failure = Failure.of(error)
        self._session.changed.emit()

    def _inspect_model(self) -> None:
        self.model_format = self.model_failure = None
        if path := self._session.path(self._session.state.model):
            try:
                self.model_format = detect_format(path)
            except InputError as error:
                self.model_failure = Failure.of(error)

    def _scan(self) -> None:
        self._scan_number += 1
        number, state = self._scan_number, self._session.state
        folder, table = self._session.path(state.data), self._session.path(state.labels)
        self.dataset, self.position, self.data_failure = None, {}, None
        self.scanning = folder is not None

        def stop_if_replaced(_text: str, _done: float) -> None:
            if number != self._scan_number:
                raise InputError("Another folder was chosen.")

        if folder:
            scanned = partial(self._scanned, number)
            progress = Progress(stop_if_replaced)
            in_background(
                self,
                "files",
                lambda: _in_review_order(load_dataset(folder, table, progress)),
                scanned,
                scanned,
            )
        self.check()

    def _scanned(self, number: int, outcome: Dataset | Failure) -> None:
        if number != self._scan_number:
            return
        self.scanning = False
        if isinstance(outcome, Failure):
            self.data_failure = outcome
        else:
            self.dataset = outcome
            self.position = {case.name: at for at, case in enumerate(outcome.cases)}
        self.check()

    def _looked(self, look: FirstLook) -> None:
        self.look = look
        self._session.changed.emit()

    def _look_failed(self, failure: Failure) -> None:
        self.look_failure = failure
        self._session.changed.emit()


def _in_review_order(dataset: Dataset) -> Dataset:
    """Shuffled, with the classes in turn, so that whoever stops early has seen a fair sample."""
    by_class: dict[str, list[Case]] = defaultdict(list)
    for case in random.Random(0).sample(dataset.cases, len(dataset)):
        by_class[case.label].append(case)
    rounds = itertools.zip_longest(*(by_class[label] for label in sorted(by_class)))
    return replace(dataset, cases=tuple(case for turn in rounds for case in turn if case))
