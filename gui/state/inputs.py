"""The project's model and images: what has been understood, and what stands in the way."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from audit_engine.base.errors import InputError
from audit_engine.base.progress import Progress
from audit_engine.data.folders import load_images, table_for
from audit_engine.data.image_set import ImageSet
from audit_engine.data.task import Task, task_from_labels
from audit_engine.models.formats import RUNS_CODE, FileFormat, detect_format, whole_model
from audit_engine.schema.card import ModelCard, find_card, read_card
from audit_engine.schema.marking import ModelAnswer
from audit_engine.schema.recipes import Proposal
from audit_engine.schema.settings import LabelRules
from audit_engine.schema.sources import ModelSource
from audit_engine.worker.messages import CheckSetup, DownloadModel, Failure, FirstLook

from .background import in_background
from .document import Document
from .other_sets import OtherSets
from .supervisor import Ticket

_SAMPLE = 1000


class Inputs(QObject):
    """Announces its changes through the document's `changed`."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self.model_format: FileFormat | None = None
        self.model_failure: Failure | None = None
        self.downloading: Ticket | None = None
        self.images: ImageSet | None = None
        """With its own labels, and its images in review order."""
        self.position: dict[str, int] = {}
        self.data_failure: Failure | None = None
        self.scanning = False
        self.offered_table: Path | None = None
        """One that lies beside the images and fits them, where none has been chosen."""
        self.answers: dict[str, dict[str, ModelAnswer]] = {}
        """The model's, by set and image, once Browse has asked for them."""
        self.task: Task | None = None
        self.first_look: FirstLook | None = None
        self.proposal: Proposal | None = None
        """Ways to run the model, for the user to choose from."""
        self.first_look_failure: Failure | None = None
        self.other_sets = OtherSets(document)
        self._ticket: Ticket | None = None
        self._scan_number = 0
        self.trusted_paths: set[Path] = set()
        """Lasts as long as this session: opening a project never grants trust."""

    @property
    def rules(self) -> LabelRules:
        return self._document.state.settings.labels

    @property
    def trusted(self) -> bool:
        return self._document.path(self._document.state.model) in self.trusted_paths

    @property
    def needs_trust(self) -> bool:
        asked = self.first_look_failure is not None and self.first_look_failure.kind == "trust"
        return (asked or self.model_format in RUNS_CODE) and not self.trusted

    @property
    def model(self) -> ModelSource | None:
        """The model, once it has been tried and nothing more is needed to run it."""
        state = self._document.state
        path = self._document.path(state.model)
        if not path or not state.card or not self.first_look:
            return None
        return ModelSource(path, state.card, self.trusted)

    @property
    def trying(self) -> bool:
        return self._ticket is not None

    @property
    def obstacle(self) -> str:
        """What is still needed before an audit, in a few words. Empty when nothing is."""
        state, failure = self._document.state, self.first_look_failure
        steps = (
            (self.downloading is not None, "Downloading the model…"),
            (not state.model and not state.closed, "Choose a model"),
            (self.model_format is None and not state.closed, "The model cannot be used"),
            (self.needs_trust, "Allow the model to run"),
            (not state.data, "Choose the images"),
            (self.scanning, "Reading the images…"),
            (self.images is None and self.offered_table is not None, "Choose the label table"),
            (self.images is None, "The images cannot be used"),
            (failure is not None and failure.kind == "classes", "Match the classes"),
            (failure is not None, "The model did not run"),
            (self.proposal is not None, "Confirm the set-up"),
            (self.trying, "Trying the model…"),
        )
        return next((text for blocked, text in steps if blocked), self.other_sets.obstacle)

    def reload(self) -> None:
        self._inspect_model()
        self._scan()

    def follow_move(self, paths: Mapping[str, str]) -> None:
        """Use the inputs at the new paths where their content was found."""
        self._document.update(**dict(self._document.state.after_move(paths)))
        self.reload()

    def choose_model(self, path: Path) -> None:
        """Use this model.

        A wrong file changes nothing. A card beside a good one is taken unasked.
        """
        try:
            detect_format(path := whole_model(path))
        except InputError as error:
            self._refuse(Failure.of(error))
            return
        state = self._document.state
        # Finding a moved model again must not lose the description that was typed for it.
        moved = self.model_format is None and state.model and Path(state.model).name == path.name
        stored = self._document.project.stored(path)
        kept = state.card if moved or stored == state.model else None
        if state.model and not moved and stored != state.model:
            self._document.configure_report(model_name="")
        self.trusted_paths.discard(self._document.project.locate(stored))
        self._document.update(model=stored, card=kept, closed=False, scores=None)
        self._inspect_model()
        if kept is None and (beside := find_card(path)):
            self.choose_card(beside)
        else:
            self.check()

    def download_model(self, name: str) -> None:
        def ended(outcome: Path | Failure) -> None:
            self.downloading = None
            if isinstance(outcome, Failure):
                self._refuse(outcome)
            else:
                self.choose_model(outcome)

        self.stop_download()
        self.model_failure = None
        self.downloading = self._document.worker.submit(Ticket(DownloadModel(name), ended, ended))
        self._document.changed.emit()

    def stop_download(self) -> None:
        self._document.worker.cancel(self.downloading, by_force=True)
        self.downloading = None
        self._document.changed.emit()

    def choose_closed_model(self) -> None:
        """Switch to a closed model. The card stays, in case the same file is chosen again."""
        self._document.update(closed=True)
        self._inspect_model()
        self.check()

    def choose_card(self, path: Path) -> None:
        try:
            self.describe_model(read_card(path))
        except InputError as error:
            self.check()
            self._refuse(Failure.of(error))

    def describe_model(self, card: ModelCard) -> None:
        """Use this card.

        The classes help to tell which column or folders hold the labels, so read those again.
        """
        before = self._document.state.card
        self._document.update(card=card)
        self._inspect_model()
        if before and set(before.classes) == set(card.classes):
            self.check()
        else:
            self._scan()

    def trust_model(self) -> None:
        if path := self._document.path(self._document.state.model):
            self.trusted_paths.add(path)
        self.check()

    def choose_data(self, folder: Path) -> None:
        stored = self._document.project.stored(folder)
        still_demo = self._document.state.synthetic and stored == self._document.state.data
        settings, before = (
            self._document.state.settings,
            self._document.path(self._document.state.data),
        )
        if (
            before and before.is_dir() and before != self._document.path(stored)
        ):  # It has not moved.
            report = settings.report.changed(tags={}, data_name="")
            settings = settings.changed(
                corrected_labels={},
                excluded=(),
                seen_in_training=(),
                tagged_groups={},
                report=report,
            )
        self._document.update(data=stored, synthetic=still_demo, settings=settings)
        self.change_rules(split=None)

    def choose_labels(self, table: Path | None) -> None:
        """Use this label table, or none.

        A first table must not bring the training images of split folders into the audit.
        """
        by_folders = self.images if table and not self._document.state.labels else None
        split = by_folders.split if by_folders and by_folders.other_splits else None
        self._document.update(labels=table and self._document.project.stored(table))
        self.change_rules(
            encoding=None,
            image_column=None,
            label_columns=(),
            patient_column=None,
            shown_columns=(),
            split=split,
        )

    def change_rules(self, **changes: object) -> None:
        self._document.configure(labels=self.rules.changed(**changes))
        self._scan()

    def correct_label(self, name: str, label: str) -> None:
        """Give an audited image another label, or its own again. No file of the user's changes."""
        assert self.images
        settings, case = self._document.state.settings, self.images.cases[self.position[name]]
        labels = {**settings.corrected_labels, name: label}
        if label == (case.label_as_read or case.label):
            del labels[name]
        self.images = self.images.with_corrections(labels)
        if answer := self.answers.get(self.images.name, {}).get(name):
            right = answer.answer == (
                self.task.outcomes(self.images)[label] if self.task else label
            )
            self.answers[self.images.name][name] = replace(answer, right=right)
        self._document.configure(corrected_labels=labels)

    def check(self) -> None:
        """Try the model on a sample of the images."""
        document = self._document
        document.worker.cancel(self._ticket)
        card = None if document.state.closed else document.state.card
        self.images = self.images and self.images.for_card(card)
        self._ticket = self.first_look = self.proposal = self.first_look_failure = self.task = None
        self.answers, path = {}, document.path(document.state.model)
        try:
            self._settle_task()
        except InputError as error:
            self.first_look_failure = Failure.of(error)
        else:
            if self.images and path and self.model_format and not self.needs_trust:
                cases = self.images.cases[:_SAMPLE]
                sample = replace(self.images, cases=cases, skipped=(), other_splits=())
                model = ModelSource(path, document.state.card, self.trusted)
                job = CheckSetup(model, sample, document.state.settings)
                self._ticket = document.worker.submit(Ticket(job, self._checked, self._checked))
        self.other_sets.read(self.images, self.task)
        document.changed.emit()

    def abandon_scan(self) -> None:
        self.other_sets.read(None, None)
        self._scan_number += 1

    def _settle_task(self) -> None:
        """Work out the task, and reset the options that do not suit it.

        Options that suit only two classes must not outlast them.
        """
        state = self._document.state
        if self.images and state.closed:
            task = task_from_labels(self.images, self.rules)
        elif self.images and state.card:
            task = Task.of_card(state.card, self.rules)
        else:
            return
        task.check_size()
        task.outcomes(self.images)
        self.task, settings = task, state.settings
        if len(task.classes) != 2:
            settings = settings.changed(threshold=0.5, prevalence=None, disease=None)
        elif settings.disease not in task.classes:
            settings = settings.changed(disease=None)
        self._document.update(settings=settings)

    def _refuse(self, failure: Failure) -> None:
        self.model_failure = failure
        self._document.changed.emit()

    def _inspect_model(self) -> None:
        self.model_format = self.model_failure = None
        state = self._document.state
        if not state.closed and (path := self._document.path(state.model)):
            try:
                self.model_format = detect_format(path)
            except InputError as error:
                self.model_failure = Failure.of(error)

    def _scan(self) -> None:
        self._scan_number += 1
        number, state, rules = self._scan_number, self._document.state, self.rules
        folder, table = self._document.path(state.data), self._document.path(state.labels)
        classes = state.card.classes if state.card and not state.closed else ()
        self.images, self.position, self.data_failure = None, {}, None
        self.scanning, self.offered_table = folder is not None, None

        def stop_if_replaced(_text: str, _done: float) -> None:
            if number != self._scan_number:
                raise InputError("Another folder was chosen.")

        def read(folder: Path) -> ImageSet:
            progress = Progress(stop_if_replaced)
            return load_images(
                folder, table, progress, rules=rules, classes=classes
            ).in_review_order()

        if folder:
            scanned = partial(self._scanned, number)
            in_background(self, "files", partial(read, folder), scanned, scanned)
        if folder and not table:
            search, found = partial(table_for, folder, classes), partial(self._offer, number)
            # The scan reports any fault.
            in_background(self, "files", search, found, lambda _: None)
        self.check()

    def _offer(self, number: int, table: Path | None) -> None:
        if number == self._scan_number and table:
            self.offered_table = table
            self._document.changed.emit()

    def _scanned(self, number: int, outcome: ImageSet | Failure) -> None:
        if number != self._scan_number:
            return
        self.scanning = False
        if isinstance(outcome, Failure):
            self.data_failure = outcome
        else:
            self.images = outcome.with_corrections(self._document.state.settings.corrected_labels)
            self.position = {case.name: at for at, case in enumerate(outcome.cases)}
        self.check()

    def _checked(self, outcome: FirstLook | Proposal | Failure) -> None:
        self._ticket = None
        if isinstance(outcome, Proposal) and outcome.settled:
            self.describe_model(outcome.card)
        elif isinstance(outcome, Proposal):
            self.proposal = outcome
        elif isinstance(outcome, Failure):
            self.first_look_failure = outcome
        else:
            self.first_look = outcome
        self._document.changed.emit()
