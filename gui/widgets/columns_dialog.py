"""A label table's first rows, under a choice of what each column is."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QAbstractItemView, QComboBox, QTableWidget, QTableWidgetItem, QWidget

from audit_engine.base.names import plain
from audit_engine.data.preview import TablePreview, preview_table
from audit_engine.data.table import ENCODINGS
from audit_engine.schema.settings import LabelRules

from ..state.background import in_background
from .basic import STRETCH, choice, holder, label, row
from .dialogs import Dialog
from .notice import Notice

_OTHER, _SHOWN, _IMAGE, _LABEL, _PATIENT, _BOTH = _ROLES = (
    "Other",
    "Other, print its values",
    "Image name or id",
    "Label",
    "Patient id",
    "Image and patient",
)


class ColumnsDialog(Dialog):
    def __init__(
        self,
        parent: QWidget,
        table: Path,
        folder: Path,
        rules: LabelRules,
        classes: tuple[str, ...],
        then: Callable[..., None],
    ) -> None:
        """`then` receives the fields of LabelRules that change."""
        super().__init__(parent, "Which column is which?", QSize(940, 520))
        self._then, self._notice = then, Notice()
        self._shown = set(map(plain, rules.shown_columns))
        self._roles: dict[str, QComboBox] = {}
        self._grid = QTableWidget()
        self._grid.setTabKeyNavigation(False)
        self._grid.setAccessibleName("The table's first rows")
        self._grid.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self._grid.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self._grid.verticalHeader().hide()
        advice = (
            "The label is one column of class names, or several columns that each mark one class "
            "or finding with 1. A patient id makes the intervals honest. The report numbers "
            "the values of other columns that could identify someone, unless you have them printed."
        )
        self._encoding, letters = rules.encoding, {w: name for name, w in ENCODINGS.items()}
        self._letters = choice("Letters", letters, rules.encoding)
        self._letters.activated.connect(self._read_again)
        self._encodings = holder(
            row(label("Read its letters as", wrap=False), self._letters, STRETCH)
        )
        self.present(
            label(advice, "muted"), self._grid, self._encodings, self._notice, confirm="Save"
        )
        self._preview = lambda given: preview_table(table, folder, given, classes)
        in_background(self, "files", partial(self._preview, rules), self._show, self._notice.fail)

    def accept(self) -> None:
        def having(*roles: str) -> list[str]:
            return [name for name, box in self._roles.items() if box.currentText() in roles]

        images, labels, patients = having(_IMAGE, _BOTH), having(_LABEL), having(_PATIENT, _BOTH)
        if len(images) != 1 or not labels or patients[1:]:
            advice = (
                "Choose one for the image, at least one for the label, and at most one patient id."
            )
            self._notice.say("alarm", "These columns cannot be used.", advice)
            return
        super().accept()
        self._then(
            encoding=self._encoding,
            image_column=images[0],
            label_columns=tuple(labels),
            patient_column="".join(patients),
            shown_columns=tuple(having(_SHOWN)),
        )

    def _read_again(self) -> None:
        """Show the table in the chosen encoding. Its headings may change, and so are found anew."""
        self._encoding = self._letters.currentData()
        work = partial(self._preview, LabelRules(encoding=self._encoding))
        in_background(self, "files", work, self._show, self._notice.fail)

    def _show(self, preview: TablePreview) -> None:
        self._notice.hide()
        self._roles.clear()
        self._encodings.setVisible(preview.encoding is not None)
        is_wide = str(preview.encoding).startswith("utf-16")
        at = self._letters.findData("utf-16" if is_wide else preview.encoding)
        self._letters.setCurrentIndex(max(0, at))
        grid = self._grid
        grid.setColumnCount(len(preview.header))
        grid.setRowCount(1 + len(preview.rows))
        grid.setHorizontalHeaderLabels(preview.header)
        for at, heading in enumerate(preview.header):
            box = self._roles[heading] = QComboBox()
            box.addItems(_ROLES)
            box.setAccessibleName(heading)
            roles = (
                (at == preview.image == preview.patient, _BOTH),
                (at == preview.image, _IMAGE),
                (at in preview.labels, _LABEL),
                (at == preview.patient, _PATIENT),
                (plain(heading) in self._shown, _SHOWN),
            )
            box.setCurrentText(next((role for applies, role in roles if applies), _OTHER))
            grid.setCellWidget(0, at, box)
            for number, cells in enumerate(preview.rows, 1):
                grid.setItem(number, at, QTableWidgetItem(cells[at]))
        grid.resizeColumnsToContents()
        for at in range(len(preview.header)):
            grid.setColumnWidth(at, min(grid.columnWidth(at), 280))
