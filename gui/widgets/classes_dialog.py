"""Matching the images' labels to the model's classes, and choosing the question to audit."""

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import QSize, QStringListModel, Qt
from PySide6.QtWidgets import (
    QComboBox,
    QFormLayout,
    QListWidget,
    QListWidgetItem,
    QRadioButton,
    QWidget,
)

from audit_engine.base.names import plain
from audit_engine.data.task import Task, findings_in
from audit_engine.report.numbers import counted
from audit_engine.schema.card import ModelCard
from audit_engine.schema.settings import LabelRules

from .basic import STRETCH, column, holder, label, row, scrolling
from .dialogs import Dialog
from .notice import Notice

_CHOOSE, _LEAVE_OUT = range(2)
_MOST_LABELS = 200


class ClassesDialog(Dialog):
    def __init__(
        self,
        parent: QWidget,
        card: ModelCard | None,
        labels: Mapping[str, int],
        rules: LabelRules,
        then: Callable[..., None],
        in_file: Sequence[str] = (),
    ) -> None:
        """`labels` has each label's count. `then` receives the fields of LabelRules that change.

        With no card, the classes are those `in_file`, or else the labels.
        """
        classes = card.classes if card else in_file or findings_in(labels)
        multi_label = bool(card and card.multi_label)
        super().__init__(
            parent, "Classes", QSize(760, min(560, 290 + 38 * max(len(labels), len(classes))))
        )
        self._classes, self._then, self._notice = tuple(classes), then, Notice()
        self._multi_label = multi_label or (card is not None and len(classes) > 2)
        self._plain = QRadioButton("Each image has one class")
        self._merged = QRadioButton("Several classes count as the disease, against the rest")
        self._single = QRadioButton("An image can have several findings: audit one")
        has_lists = findings_in(labels) != sorted(labels)
        by_finding = rules.finding or multi_label or (has_lists and not rules.class_map)
        (self._single if by_finding else self._merged if rules.merge else self._plain).setChecked(
            True
        )

        self._boxes: dict[str, QComboBox] = {}
        self._matching = holder(
            column(
                label("The model's class for each label", "strong"),
                scrolling(column(self._match_form(labels, rules), STRETCH)),
            )
        )
        self._disease = QListWidget()
        self._disease.setAccessibleName("The classes that are the disease")
        for name in classes:
            item = QListWidgetItem(name, self._disease)
            item.setCheckState(
                Qt.CheckState.Checked if name in rules.merge else Qt.CheckState.Unchecked
            )
        self._merging = holder(
            column(label("Tick the classes that are the disease", "strong"), self._disease)
        )
        self._output, self._finding = QComboBox(), QComboBox()
        self._choosing = holder(column(self._finding_form(labels, rules), STRETCH))

        for choice in (self._plain, self._merged, self._single):
            choice.toggled.connect(self._show_what_applies)
        body = row(self._matching, self._merging, self._choosing, spacing=18)
        body.setStretch(0, 3)
        body.setStretch(1, 2)
        self.present(
            column(self._plain, self._merged, self._single, spacing=4),
            body,
            self._notice,
            confirm="Save",
        )
        self._merged.setVisible(len(classes) > 2)
        self._show_what_applies()

    def accept(self) -> None:
        changes: dict[str, object]
        if self._single.isChecked():
            label_ = self._finding.currentText()
            finding = self._output.currentText() if self._multi_label else label_
            renamed = {label_: finding} if plain(label_) != plain(finding) else {}
            changes = {"finding": finding, "merge": (), "class_map": renamed}
            fault = "" if label_ and finding else "Choose the finding."
        else:
            items = (self._disease.item(at) for at in range(self._disease.count()))
            ticked = tuple(i.text() for i in items if i.checkState() == Qt.CheckState.Checked)
            merge = ticked if self._merged.isChecked() else ()
            changes = {"finding": None, "merge": merge, "class_map": self._class_map()}
            fault = self._fault(merge)
        if fault:
            self._notice.say("alarm", fault)
        else:
            super().accept()
            self._then(**changes)

    def _class_map(self) -> dict[str, str]:
        chosen = {
            name: box.currentText() * (box.currentIndex() > _LEAVE_OUT)
            for name, box in self._boxes.items()
        }
        return {name: match for name, match in chosen.items() if plain(name) != plain(match)}

    def _fault(self, merge: tuple[str, ...]) -> str:
        for name, box in self._boxes.items():
            if box.currentIndex() == _CHOOSE:
                return f"Choose a class for “{name}”, or leave it out."
        if self._merged.isChecked() and len(merge) in (0, len(self._classes)):
            return "Tick at least one class as the disease, and leave at least one."
        return ""

    def _match_form(self, labels: Mapping[str, int], rules: LabelRules) -> QFormLayout:
        known = {
            name: match for name, match in rules.class_map.items() if match in ("", *self._classes)
        }
        matches = Task.of(self._classes, LabelRules(class_map=known)).matches(list(labels))
        choices = QStringListModel(["Choose…", "Leave these images out", *self._classes], self)
        form = QFormLayout()
        for name in sorted(labels, key=lambda name: matches[name] is not None)[:_MOST_LABELS]:
            box = self._boxes[name] = QComboBox(minimumContentsLength=18)
            box.setSizeAdjustPolicy(
                QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
            )
            box.setModel(choices)
            box.setAccessibleName(name)
            if (match := matches[name]) is not None:
                box.setCurrentIndex(self._classes.index(match) + 2 if match else _LEAVE_OUT)
            words = label(f"{name} ({counted(labels[name], 'image')})")
            words.setMinimumWidth(190)
            form.addRow(words, box)
        return form

    def _finding_form(self, labels: Mapping[str, int], rules: LabelRules) -> QFormLayout:
        def follow(name: str) -> None:
            self._finding.setCurrentIndex(
                next((at for at, f in enumerate(found) if plain(f) == plain(name)), -1)
            )

        form, found = QFormLayout(), findings_in(labels)
        self._finding.addItems(found)
        self._finding.setAccessibleName("Finding")
        self._output.setAccessibleName("The model's output")
        if self._multi_label:
            self._output.addItems(self._classes)
            self._output.setCurrentText(rules.finding or "")
            self._output.currentTextChanged.connect(follow)
            form.addRow("The model's output", self._output)
        follow(
            next(iter(rules.class_map), rules.finding)
            if rules.finding
            else self._output.currentText() or self._classes[-1]
        )
        form.addRow("The finding in the labels", self._finding)
        form.addRow(
            label(
                "Images where it is uncertain are left out. Set its threshold under Audit.",
                "note",
            )
        )
        return form

    def _show_what_applies(self) -> None:
        self._matching.setVisible(not self._single.isChecked())
        self._merging.setVisible(self._merged.isChecked())
        self._choosing.setVisible(self._single.isChecked())
        self._notice.hide()
