"""All the images as a grid, to filter and sort, with the marking's progress in each class."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PySide6.QtCore import QSize, QTimer, Signal
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from audit_engine.data.image_set import Case, ImageSet
from audit_engine.report.numbers import clipped, counted, per_hundred
from audit_engine.schema.marking import ModelAnswer
from audit_engine.worker.messages import ScoreImages

from ..state.session import Session
from ..widgets.basic import STRETCH, button, label, literal, row
from ..widgets.dialogs import Dialog
from ..widgets.job_panel import JobPanel
from ..widgets.thumbnails import Thumbnails, Tile, mask_tile
from .menus import drop_down

_STATES = {
    "marked": "Marked",
    "free": "Without it",
    "unreviewed": "Not reviewed",
    "proposed": "Proposed, to check",
}
_MOST_VALUES, _MOST_CLASSES, _SURE = 30, 8, 0.9

Test = Callable[[Case], bool]


class BrowseDialog(Dialog):
    answers_seen = Signal(object)
    """The images whose answer was shown, or that were picked by it or by name."""
    answers_wanted = Signal()

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        dataset: ImageSet,
        job: JobPanel,
        then: Callable[[Sequence[str] | None, str], None],
    ) -> None:
        """`then` receives the images shown, or None for all as usual, and the one to open.

        `job` is where the model's answers are computed, so that they outlast the dialog.
        """
        super().__init__(parent, "Browse the images", parent.window().size() - QSize(80, 70))
        self._session, self._dataset, self._then = session, dataset, then
        self._job, cue = job, session.marking.cue
        self._seen: set[str] = set()
        self._report = QTimer(self, singleShot=True, interval=0)  # One save for a screenful.
        self._report.timeout.connect(lambda: self.answers_seen.emit(self._seen))
        self._cue = cue if cue and cue.kind != "fixed" else None
        self._shown: list[Case] = []
        self._grid = Thumbnails(QSize(162, 130), 4, self._tile)
        self._grid.activated.connect(self.accept)
        self._count = label(role="muted", wrap=False)
        labels: dict[str, Test] = {
            name: partial(_has_label, name) for name in dataset.class_counts()
        }
        states: dict[str, Test] = {
            words: partial(self._has_status, s) for s, words in _STATES.items()
        }
        answers: dict[str, Test] = {
            "Correct": lambda case: self._answered(case, lambda a: a.right),
            "Wrong": lambda case: self._answered(case, lambda a: not a.right),
            "Wrong, and sure": lambda case: self._answered(
                case, lambda a: not a.right and a.score >= _SURE
            ),
            "Sure (90% or more)": lambda case: self._answered(case, lambda a: a.score >= _SURE),
            "Less sure": lambda case: self._answered(case, lambda a: a.score < _SURE),
        }
        self._filters = [
            self._box("Every class", labels),
            self._box("Any attribute", _attribute_tests(dataset)),
            self._box("Any review state", states if self._cue else {}),
            self._box("Any answer", answers),
        ]
        self._order = self._box("Shuffled", self._orders())
        self._search = QLineEdit(placeholderText="Search by name", clearButtonEnabled=True)
        self._search.setAccessibleName("Search by name")
        self._search.textChanged.connect(self._apply)
        self._score = button("Get the model's answers", self.answers_wanted.emit)
        self._waiting = label("Asking the model. You may close this and paint.", "note", wrap=False)
        self._was_asking = self._asking
        job.changed.connect(self._job_changed)
        self._relabel, labels_menu = drop_down("Correct its label")
        self._relabel.setToolTip("For the selected image. Your files stay as they are.")
        for name in sorted({case.label_as_read or case.label for case in dataset.cases}):
            labels_menu.addAction(literal(name), partial(self._correct_label, name))
        self._grid.selectionModel().currentChanged.connect(self._offer_actions)
        self.present(
            row(self._search, *self._filters, label("  Order", wrap=False), self._order),
            self._grid,
            row(
                self._count,
                label(self._progress(), "muted", wrap=False),
                STRETCH,
                self._relabel,
                self._score,
                self._waiting,
                spacing=18,
            ),
            confirm="Go through these",
            cancel="Close",
        )
        self._apply()

    def accept(self) -> None:
        if self._shown:
            names = [case.name for case in self._shown]
            usual = not any(box.currentIndex() for box in (*self._filters, self._order))
            usual = usual and not self._search.text()
            by_answer = self._filters[-1].currentIndex() or "first" in self._order.currentText()
            if by_answer or self._search.text():
                self.answers_seen.emit(names)
            super().accept()
            self._then(None if usual else names, names[max(0, self._grid.currentIndex().row())])

    def _box(self, first: str, choices: Mapping[str, object]) -> QComboBox:
        box = QComboBox(minimumContentsLength=13)
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.setAccessibleName(first)
        for words, value in {first: None, **choices}.items():
            box.addItem(words, value)
        box.setEnabled(bool(choices))
        box.activated.connect(self._apply)
        return box

    def _orders(self) -> dict[str, Callable[[Case], object]]:
        def answer(case: Case) -> ModelAnswer:
            return self._answers.get(case.name, ModelAnswer("", 0, True))

        return {
            "By name": lambda case: case.name,
            "By class": lambda case: case.label,
            "By review state": self._status,
            **{
                f"By {name}": partial(_attribute_order, name)
                for name in self._dataset.attribute_names()
            },
            "Wrong first": lambda case: (answer(case).right, -answer(case).score),
            "Surest first": lambda case: -answer(case).score,
            "Least sure first": lambda case: answer(case).score,
        }

    def _apply(self) -> None:
        wanted = self._search.text().strip().casefold()
        cases = [case for case in self._dataset.cases if wanted in case.name.casefold()]
        self._filters[-1].setEnabled(bool(self._answers))
        for at in range(1, 4):  # The last three orders need the model's answers.
            self._order.view().setRowHidden(self._order.count() - at, not self._answers)  # type: ignore[attr-defined]
        for test in filter(None, (box.currentData() for box in self._filters)):
            cases = list(filter(test, cases))
        self._shown = sorted(cases, key=key) if (key := self._order.currentData()) else cases
        self._grid.show_images(
            self._dataset.folder, [c.name for c in self._shown], self._dataset.reading
        )
        self._count.setText(f"{counted(len(cases), 'image')} shown.")
        self._offer_actions()

    @property
    def _asking(self) -> bool:
        return isinstance(self._job.job, ScoreImages)

    def _job_changed(self) -> None:
        ended, self._was_asking = self._was_asking and not self._asking, self._asking
        if not ended:
            self._offer_actions()
        elif self._answers:
            self._apply()
        else:
            self.reject()  # The page behind says what went wrong.

    def _offer_actions(self) -> None:
        can_ask = self._session.inputs.model is not None and not self._answers
        self._score.setVisible(can_ask and not self._asking)
        self._score.setEnabled(not self._job.busy)
        self._waiting.setVisible(self._asking)
        self._relabel.setVisible(self._dataset.role == "audited" and not self._asking)
        self._relabel.setEnabled(self._grid.currentIndex().isValid())

    def _correct_label(self, text: str) -> None:
        at, inputs = self._grid.currentIndex().row(), self._session.inputs
        name = self._shown[at].name
        inputs.correct_label(name, text)
        self._dataset = inputs.images or self._dataset
        self._shown[at] = self._dataset.cases[inputs.position[name]]
        self._grid.viewport().update()
        self._offer_actions()

    @property
    def _answers(self) -> dict[str, ModelAnswer]:
        return self._session.inputs.answers.get(self._dataset.name, {})

    def _status(self, case: Case) -> str:
        return self._session.marks.status(self._cue, case.name) if self._cue else ""

    def _has_status(self, status: str, case: Case) -> bool:
        own = self._status(case)
        return own == status or (own, status) == ("proposed", "unreviewed")

    def _answered(self, case: Case, test: Callable[[ModelAnswer], bool]) -> bool:
        answer = self._answers.get(case.name)
        return answer is not None and test(answer)

    def _progress(self) -> str:
        if self._cue is None:
            return ""
        position, cases, marks = (
            self._session.marking.position,
            self._dataset.cases,
            self._session.marks,
        )
        reviewed = (
            n for n in marks.of(self._cue) if n in position and marks.is_reviewed(self._cue, n)
        )
        done = Counter(cases[position[name]].label for name in reviewed)
        totals = list(self._dataset.class_counts().items())
        parts = [f"{done[name]:,} of {total:,} {name}" for name, total in totals[:_MOST_CLASSES]]
        return f"Reviewed: {clipped(', '.join(parts), 130)}{'…' if totals[_MOST_CLASSES:] else '.'}"

    def _tile(self, at: int) -> Tile:
        case = self._shown[at]
        caption = f"{case.name.rpartition('/')[2]}\n{case.label}" + " (corrected)" * bool(
            case.label_as_read
        )
        if answer := self._answers.get(case.name):
            if case.name not in self._seen:
                self._seen.add(case.name)
                self._report.start()
            says = "Model agrees" if answer.right else f"Model: {answer.answer}"
            caption += f"\n{says}, {per_hundred(answer.score)}%"
        return mask_tile(self._session.marks, self._cue, case.name, caption)


def _has_label(name: str, case: Case) -> bool:
    return case.label == name


def _attribute_order(name: str, case: Case) -> tuple[float, str]:
    value = case.attributes.get(name, "")
    return float(value) if value.replace(".", "", 1).isdecimal() else float("inf"), value


def _attribute_tests(dataset: ImageSet) -> dict[str, Test]:
    """Make a filter for each value of each attribute that has few. The others can be sorted by."""

    def has(name: str, value: str, case: Case) -> bool:
        return case.attributes.get(name) == value

    pairs = {pair for case in dataset.cases for pair in case.attributes.items()}
    values = Counter(name for name, _ in pairs)
    return {
        f"{n}: {v}": partial(has, n, v)
        for n, v in sorted(p for p in pairs if values[p[0]] <= _MOST_VALUES)
    }
