"""The images' half of Set up."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QComboBox, QFrame, QPlainTextEdit, QWidget

from audit_engine.base.names import quoted
from audit_engine.data.image_set import ALL_SPLITS, ImageSet
from audit_engine.data.layout import TABLE_SUFFIXES
from audit_engine.report.numbers import counted
from audit_engine.schema import Skipped

from ..state.session import Session
from ..widgets.basic import STRETCH, button, column, label, row, tooltip
from ..widgets.classes_dialog import ClassesDialog
from ..widgets.columns_dialog import ColumnsDialog
from ..widgets.dialogs import Dialog, choose_file, choose_folder, confirm
from ..widgets.notice import Notice

TABLE_KINDS = f"Tables ({' '.join(f'*{suffix}' for suffix in TABLE_SUFFIXES)})"
_CLASSES_SHOWN = 8


class ImagesPanel(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._session = session
        self._name, self._facts = label(role="strong"), label(role="muted")
        self._failure, self._skipped, self._offer = Notice(), Notice(), Notice()
        self._remove_table = button(
            "Remove table", lambda: session.inputs.choose_labels(None), "link"
        )
        self._columns = button("Columns…", self._correct_columns, "link")
        self._classes = button("Classes…", self.match_classes, "link")
        self._split = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self._split.setAccessibleName("Part to audit")
        self._split.activated.connect(
            lambda: session.inputs.change_rules(split=self._split.currentData())
        )
        folder = button(
            "Choose folder…", lambda: choose_folder(self, "Choose the images", self.take_folder)
        )
        layout = column(
            label("Images", "heading"),
            self._name,
            self._facts,
            row(self._split, STRETCH),
            self._failure,
            self._offer,
            self._skipped,
            STRETCH,
            row(folder, button("Label table…", self._browse_table), STRETCH),
            row(self._columns, self._classes, self._remove_table, STRETCH, spacing=16),
        )
        layout.setContentsMargins(16, 14, 16, 14)
        self.setLayout(layout)

    def refresh(self) -> None:
        state, inputs = self._session.state, self._session.inputs
        name = Path(state.data).name if state.data else "Drop a folder of images here"
        name = "Synthetic images, drawn for this demo" if state.synthetic else name
        self._name.setText(
            name + (f", labelled by {Path(state.labels).name}" if state.labels else "")
        )
        self._name.setToolTip(tooltip(state.data) if state.data else "")
        if inputs.images:
            self._facts.setText(_summary(inputs.images))
        elif inputs.scanning:
            self._facts.setText("Reading the folder…")
        else:
            self._facts.setText(
                "PNG, JPEG, TIFF or DICOM, in one subfolder per class or with a table of labels."
            )
        has_table = bool(state.labels and state.data)
        failure = inputs.data_failure
        if table := inputs.offered_table:
            why = "It may name patients and hospitals, which the audit then checks."
            why = failure.cause if failure else why  # The table is then the likely remedy.
            use = ("Use it", partial(inputs.choose_labels, table))
            self._offer.say("caution", f"{table.name} describes these images.", why, use)
        else:
            self._offer.hide()
        self._failure.fail(None if table else failure)
        self._columns.setVisible(has_table)
        self._classes.setVisible(bool(inputs.images and (state.card or state.closed)))
        self._show_splits(inputs.images)
        self._remove_table.setVisible(state.labels is not None)
        skipped = [
            item for found in (inputs.images, inputs.first_look) if found for item in found.skipped
        ]
        if skipped:
            action = ("Show…", partial(list_skipped, self, skipped))
            self._skipped.say("caution", f"{counted(len(skipped), 'file')} left out.", "", action)
        else:
            self._skipped.hide()

    def take_folder(self, folder: Path) -> None:
        """Use this folder of images.

        Masks follow file names, so they must not be carried over to other images unasked.
        """
        session = self._session
        take = partial(session.inputs.choose_data, folder)
        if session.marks.summaries and session.project.stored(folder) != session.state.data:
            confirm(
                self,
                "Are these the same images?",
                "What you have painted will be laid over the images of the same name in the "
                "new folder. For other images, start a new audit instead.",
                "Yes, they have only moved",
                take,
            )
        else:
            take()

    def match_classes(self) -> None:
        state, inputs = self._session.state, self._session.inputs
        if inputs.images:
            labels = inputs.other_sets.label_counts() | inputs.images.class_counts()
            card, failure = None if state.closed else state.card, inputs.first_look_failure
            in_file = failure.choices if failure and not state.closed else ()
            ClassesDialog(self, card, labels, inputs.rules, inputs.change_rules, in_file)

    def _correct_columns(self) -> None:
        session, state = self._session, self._session.state
        table, folder = session.path(state.labels), session.path(state.data)
        if table and folder:
            classes = state.card.classes if state.card else ()
            ColumnsDialog(
                self, table, folder, session.inputs.rules, classes, session.inputs.change_rules
            )

    def _show_splits(self, dataset: ImageSet | None) -> None:
        splits = dataset.splits if dataset else {}
        self._split.setVisible(len(splits) > 1)
        self._split.clear()
        for name, count in splits.items():
            self._split.addItem(f"Audit the part called “{name}” ({count:,})", name)
        self._split.addItem("Audit every part", ALL_SPLITS)
        self._split.setCurrentIndex(self._split.findData(dataset.split if dataset else None))

    def _browse_table(self) -> None:
        choose_file(self, "Choose the label table", TABLE_KINDS, self._session.inputs.choose_labels)


def list_skipped(parent: QWidget, skipped: Sequence[Skipped]) -> None:
    lines = QPlainTextEdit(readOnly=True)
    lines.setAccessibleName("Files left out")
    lines.setPlainText("\n".join(f"{item.image}: {item.reason}." for item in skipped))
    Dialog(parent, "Files left out", QSize(720, 400)).present(lines, confirm="Close", cancel=None)


def class_summary(dataset: ImageSet) -> str:
    counts = [f"{count:,} {name or 'unlabelled'}" for name, count in dataset.class_counts().items()]
    rest = (
        f" and {len(counts) - _CLASSES_SHOWN} more classes" if len(counts) > _CLASSES_SHOWN else ""
    )
    return f"{counted(len(dataset), 'image')}: {', '.join(counts[:_CLASSES_SHOWN])}{rest}."


def _summary(dataset: ImageSet) -> str:
    lines = [class_summary(dataset)]
    if dataset.grouped_by:
        patients = int(dataset.patients.max()) + 1
        lines.append(f"They come from {counted(patients, dataset.grouped_by)}.")
    else:
        lines.append("No patient ids, so each image counts as a patient.")
    if dataset.keyed_by:
        lines.append(f"The table is matched to them by {dataset.keyed_by}.")
    if dataset.guessed_encoding:
        lines.append("If accents look wrong, choose the table's letters under “Columns”.")
    if columns := dataset.like_ids:
        lines.append(f"Is {quoted(columns)} the patient id? Say so under “Columns”.")
    if trained_on := dataset.training_images:
        lines.append(f"{trained_on:,} are filed as training data, which flatters a model.")
    if attributes := dataset.attribute_names():
        lines.append(f"Also recorded: {quoted(attributes)}.")
    if dataset.unmatched_rows:
        lines.append(f"Ignored: {counted(dataset.unmatched_rows, 'table row')} for other images.")
    return "\n".join(lines)
