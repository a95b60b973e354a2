"""What to do about a shortcut: fix the training data, or retrain the model and audit it again."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QFrame, QRadioButton

from audit_engine.base.errors import InputError
from audit_engine.base.files import read_bytes
from audit_engine.base.saving import new_result
from audit_engine.report.blocks import Section
from audit_engine.schema import DataFix, Repair
from audit_engine.schema.settings import CopyKind
from audit_engine.worker.messages import Failure, FixData, RepairModel
from audit_engine.workflows.outputs import HANDOUT, REPORT_FILE
from audit_engine.workflows.repair.options import RepairOptions, why_untrainable

from ..state.background import in_background
from ..state.session import Session
from ..widgets.basic import (
    STRETCH,
    Item,
    button,
    column,
    filling,
    frame,
    holder,
    label,
    row,
    scrolling,
)
from ..widgets.block_view import BlockViewer
from ..widgets.dialogs import Dialog, choose_folder
from .page import ExtraPage
from .repair_training import TrainingPanel

_EXPORTS: dict[CopyKind | None, tuple[str, str]] = {
    None: ("Tables only", "A weight for each image, and a list of a balanced subset. No images."),
    "randomised": ("A copy with the cues at random", "Each class then has them equally often."),
    "removed": ("A copy with the cues removed", "For a clinic whose images will never have them."),
    "balanced": ("A copy of the balanced subset", "Unedited, but there may be few of them."),
}
_RETRAINING = (
    "CueCheck retrains a copy in several ways, keeps the best, and audits it again. That takes a "
    "few minutes. The result is evidence for the model's developers, not a model for the clinic."
)


class RepairPage(ExtraPage):
    title = "Fix a shortcut"

    def __init__(self, session: Session) -> None:
        super().__init__(session, "repairs")
        self._shown: Repair | DataFix | None = None
        self._training = TrainingPanel(session)
        self._plan = button("Make a collection plan", partial(self._fix_data, None, None))
        self._export = button("Export…", self._ask_what_to_export)
        self._repair = button("Repair the model", self._start_repair, "primary")
        self._deep = QCheckBox("Retrain every layer, which can take hours")
        self._about_repair = label(role="muted")
        self._last = button("See the last repair", self._load_repair, "link")
        self._back = button("Back", partial(self._show, None), "link")
        self._save = button("Save…", self._choose_where, "primary")
        data = _step(
            "First, fix the data",
            label(
                "This is the surest cure. The plan says which images to collect. Until they come, "
                "the developers can train on a reweighted or edited copy. Your own images are "
                "never changed.",
                "muted",
            ),
            STRETCH,
            row(self._plan, self._export, STRETCH),
        )
        model = _step(
            "Then, repair the model",
            self._about_repair,
            self._deep,
            STRETCH,
            row(self._repair, self._last, STRETCH, spacing=16),
        )
        steps = row(data, model, spacing=12)
        for at in (0, 1):
            steps.setStretch(at, 1)
        self._choices = scrolling(column(self._training, holder(steps), STRETCH, spacing=12))
        header = row(
            label(self.title, "title", wrap=False), STRETCH, self._back, self._save, spacing=16
        )
        body = filling(self._view)
        body.insertWidget(0, self._choices, 1000)
        self.lay_out(header, self._state, self._outcome, self._job, body)

    def refresh(self) -> None:
        session, obstacle = self.session, self.session.inputs.obstacle
        why_not = why_untrainable(session.inputs.model_format or "")
        why_not = "It runs only at its vendor's." if session.state.closed else why_not
        if isinstance(self._shown, Repair) and self._latest.out_of_date:
            why = "The marks, model, images or options have changed since."
            self._state.say("caution", "This repair is out of date.", why)
        elif obstacle and not obstacle.endswith("…") and not self._shown:
            self._send_to_set_up(obstacle)
        else:
            self._state.hide()
        self._training.refresh()
        self._about_repair.setText(
            f"This model cannot be trained here. {why_not} Send its developers the plan and an "
            "export instead."
            if why_not
            else _RETRAINING
        )
        ready = self._training.ready and not obstacle
        for control in (self._plan, self._export, self._repair, self._deep):
            control.setEnabled(ready)
        for control in (self._repair, self._deep):
            control.setVisible(not why_not)
        self._last.setVisible(self._latest.folder is not None)
        self._choices.setEnabled(not self.busy)
        self._choices.setVisible(self._shown is None)
        for part in (self._view, self._back, self._save):
            part.setVisible(self._shown is not None)
        self._save.setText(
            "Save the model and report…" if isinstance(self._shown, Repair) else "Export…"
        )
        self._save.setEnabled(not self.busy)

    def _start_repair(self, *, leave_out: bool = False) -> None:
        def done(folder: Path) -> None:
            self._latest.become(folder)
            self._load_repair()

        def failed(failure: Failure) -> None:
            if failure.kind == "overlap":
                again = ("Leave them out", partial(self._start_repair, leave_out=True))
                self._outcome.say("caution", failure.cause, failure.remedy, again)
            else:
                self._outcome.fail(failure)

        session = self.session
        session.note_first_result()
        if session.flush():
            self._outcome.hide()
            what = (session.project.folder, session.state, session.inputs.trusted)
            options = RepairOptions(fine_tune=self._deep.isChecked(), leave_out_overlap=leave_out)
            self._job.run(RepairModel(*what, options), done, failed)

    def _load_repair(self) -> None:
        if folder := self._latest.folder:
            work = partial(_sections, folder)
            in_background(self, "report", work, self._show, self._outcome.fail)

    def _fix_data(self, copy: CopyKind | None, out: Path | None) -> None:
        def done(fix: DataFix) -> None:
            in_background(self, "report", partial(_sections, fix), self._show, self._outcome.fail)
            if out:
                self._outcome.saved(out)

        session = self.session
        if session.flush():
            self._outcome.hide()
            job = FixData(session.project.folder, session.state, copy, out)
            self._job.run(job, done, self._outcome.fail)

    def _show(self, loaded: tuple[Repair | DataFix, list[Section]] | None) -> None:
        self._shown = loaded[0] if loaded else None
        if loaded:
            self._view.present(loaded[1], BlockViewer(self._latest.folder or Path()))
        self.refresh()

    def _ask_what_to_export(self) -> None:
        def chosen() -> None:
            kind = next(each for each, box in boxes.items() if box.isChecked())
            self._into_new_folder("CueCheck training data", partial(self._fix_data, kind))

        dialog = Dialog(self, "Export the training data")
        boxes = {each: QRadioButton(title) for each, (title, _) in _EXPORTS.items()}
        boxes[None].setChecked(True)
        lines = [column(boxes[k], _indented(text), spacing=0) for k, (_, text) in _EXPORTS.items()]
        dialog.accepted.connect(chosen)
        note = label(
            "The plan and the tables go with each. They name files and patient ids.", "note"
        )
        dialog.present(*lines, note, confirm="Choose a folder…")

    def _choose_where(self) -> None:
        def save(folder: Path, repair: Repair, out: Path) -> None:
            work = partial(_hand_over, folder, repair, out)
            in_background(self, "report", work, self._outcome.saved, self._outcome.fail)

        if isinstance(self._shown, Repair) and (folder := self._latest.folder):
            self._into_new_folder("CueCheck repaired model", partial(save, folder, self._shown))
        else:
            self._ask_what_to_export()

    def _into_new_folder(self, name: str, then: Callable[[Path], None]) -> None:
        def chosen(inside: Path) -> None:
            try:
                then(self.session.export_folder(inside, name))
            except InputError as error:
                self._outcome.fail(Failure.of(error))

        choose_folder(self, f"Choose where to put the folder “{name}”", chosen, Path.home())


def _step(title: str, *parts: Item) -> QFrame:
    return frame("card", column(label(title, "heading"), *parts, spacing=10))


def _indented(text: str) -> Item:
    words = label(text, "muted")
    words.setContentsMargins(22, 0, 0, 0)
    return words


def _sections(source: Path | DataFix) -> tuple[Repair | DataFix, list[Section]]:
    from audit_engine.report.repair import plan_sections, repair_sections  # Brings matplotlib.

    if isinstance(source, DataFix):
        return source, plan_sections(source)
    repair = Repair.load(source)
    return repair, repair_sections(repair, pictures=True)


def _hand_over(folder: Path, repair: Repair, out: Path) -> Path:
    """Copy the model, its card and the PDF, none of which shows or names a patient."""
    wanted = (Path(repair.model).stem, Path(REPORT_FILE).stem)
    with new_result(out, HANDOUT) as draft:
        for file in (file for file in folder.rglob("*") if file.is_file()):
            if Path((name := file.relative_to(folder)).parts[0]).stem in wanted:
                draft.write(name.as_posix(), read_bytes(file, "repair's file"))
    return out
