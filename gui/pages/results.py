"""Step 4: the latest audit, in the report's own sections, and its PDF."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox

from audit_engine.data.image_set import ImageSet
from audit_engine.report.blocks import Link, Section, Text
from audit_engine.report.repeat import RepeatOutcome
from audit_engine.schema import AuditResult
from audit_engine.schema.queries import is_shortcut
from audit_engine.schema.settings import ReportOptions
from audit_engine.worker.messages import RepeatAudit

from ..export.dialog import ExportDialog
from ..state.background import in_background
from ..state.mistakes import Review
from ..state.session import Session
from ..widgets.basic import (
    STRETCH,
    button,
    filling,
    label,
    row,
)
from ..widgets.block_view import BlockViewer
from ..widgets.images_behind import ImagesBehind
from ..widgets.job_panel import JobPanel
from ..widgets.notice import Notice
from ..widgets.report_view import ReportView, audit_sections
from .page import AUDIT, MARK, REPAIR, Page
from .results_mistakes import MistakesDialog


@dataclass(frozen=True)
class _Report:
    folder: Path
    result: AuditResult
    sections: list[Section]
    options: ReportOptions
    """The project's, when it was loaded."""
    other_model: str | None
    """For an audit of another model than the latest, the name that it was audited under."""


class ResultsPage(Page):
    title = "Results"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._wanted: tuple[Path, ReportOptions] | None = None
        self._report: _Report | None = None
        self._was_out_of_date = False
        self._state, self._outcome = Notice(), Notice(dismissable=True)
        self._export = button("Export PDF…", self._open_export, "primary")
        self._mistakes = button("Look at the mistakes", self._open_mistakes)
        self._repeat = button("Check that it repeats", self._start_repeat, "link")
        self._repeat.setToolTip("Run this audit again, and compare its inputs and figures")
        self._job = JobPanel(session.worker)
        self._job.changed.connect(session.changed)
        self._fix = button("Fix the shortcut", lambda: self.go_to.emit(REPAIR))
        self._view = ReportView()
        self._runs = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self._runs.setAccessibleName("Which audit")
        self._runs.activated.connect(self.refresh)
        header = row(
            label("Results", "title", wrap=False),
            self._runs,
            STRETCH,
            self._repeat,
            self._mistakes,
            self._fix,
            self._export,
        )
        self.lay_out(header, self._state, self._outcome, self._job, filling(self._view))

    def status(self) -> tuple[str, bool]:
        runs = self.session.runs
        if runs.latest.folder is None:
            return "None yet", False
        shown = (
            self._report.result
            if self._report and self._report.folder == runs.latest.folder
            else None
        )
        if shown and (shown.stopped or shown.sampled_from) and not runs.latest.out_of_date:
            return "Stopped early" if shown.stopped else "Quick look only", False
        return ("Out of date", False) if runs.latest.out_of_date else ("Ready to export", True)

    def refresh(self) -> None:
        runs = self.session.runs
        # Pictures are withheld from the export only.
        options = self.session.state.settings.report.changed(pictures=True, hidden_pictures=())
        if (run := self._chosen_run()) and (run, options) != self._wanted:
            self._wanted = (run, options)
            if self._report and self._report.folder != run:
                self._report = None
                self._outcome.hide()
            work = partial(_load, *self._wanted, runs.latest.folder or run)
            in_background(self, "report", work, self._show, self._outcome.fail)
        out_of_date = runs.latest.out_of_date
        if out_of_date and not self._was_out_of_date:
            self._outcome.hide()  # It may say that the inputs are unchanged.
        self._was_out_of_date = out_of_date
        audit = ("Go to Audit", lambda: self.go_to.emit(AUDIT))
        if runs.running:
            self._state.say(
                "neutral", "An audit is running.", "Its results will appear here.", audit
            )
        elif runs.latest.folder is None:
            self._state.say("neutral", "There are no results yet.", "Run the audit first.", audit)
        elif run != runs.latest.folder:
            latest = ("Show the latest", self._show_latest)
            self._state.say("caution", "This is an earlier audit.", "", latest)
        elif out_of_date:
            why = "The marks, model, images or options have changed since. Run the audit again."
            self._state.say("caution", "These results are out of date.", why, audit)
        elif self._report and (leakage := self._report.result.leakage) and leakage.unseen:
            self._state.say(
                "caution",
                f"The model was trained on {len(leakage.seen):,} of these images or patients.",
                "They flatter it, so no criterion can be met. Leaving them out changes no file.",
                ("Leave them out, and audit again", partial(self._leave_out, leakage.seen)),
            )
        else:
            self._state.hide()
        self._view.setVisible(self._report is not None)
        self._export.setEnabled(self._report is not None)
        self._mistakes.setEnabled(bool(self._report and self.session.inputs.images))
        ready = self._report is not None and not self.session.inputs.obstacle
        self._repeat.setEnabled(ready and not runs.running and not self._job.busy)
        cues = self._report.result.cues if self._report else ()
        self._fix.setVisible(any(map(is_shortcut, cues)))

    def _chosen_run(self) -> Path | None:
        """Return the run to show. A new audit is always shown, whichever was chosen before."""
        latest = self.session.runs.latest.folder
        if latest and self._runs.itemData(0) != latest:
            self._runs.clear()
            for run in (run for run in reversed(self.session.project.runs()) if run <= latest):
                self._runs.addItem(_run_name(run), run)
        self._runs.setVisible(self._runs.count() > 1)
        chosen: Path | None = self._runs.currentData()
        return chosen

    def _leave_out(self, images: tuple[str, ...]) -> None:
        Review(self.session).leave_out_seen(images)
        self.go_to.emit(AUDIT)
        self.session.runs.start()

    def _show_latest(self) -> None:
        self._runs.setCurrentIndex(0)
        self.refresh()

    def showEvent(self, _event: QShowEvent) -> None:
        self.session.runs.latest.check_files()

    def _show(self, report: _Report) -> None:
        if (report.folder, report.options) != self._wanted:
            return
        self._report = report
        self._view.present(report.sections, BlockViewer(report.folder, self._follow), unfolded=2)
        self.session.changed.emit()

    def _follow(self, link: Link) -> None:
        if self._report is None:
            return
        session, result = self.session, self._report.result
        name = next((each.name for each in result.external if each.key == link.key), None)
        found = (d for entry, d in session.inputs.other_sets.found.items() if entry.name == name)
        dataset = next(found, None) if name else session.inputs.images
        if isinstance(dataset, ImageSet):
            opener = None if name else partial(self._open, purpose="behind that figure.")
            ImagesBehind(self, link, self._report.folder, dataset, result.classes, opener)
        else:
            self._outcome.say("caution", "Those images cannot be shown.", "Choose them in Set up.")

    def _open(self, images: list[str], first: str, purpose: str) -> None:
        self.session.singled_out.emit(images, first, purpose)
        self.go_to.emit(MARK)

    def _open_mistakes(self) -> None:
        if (report := self._report) and (images := self.session.inputs.images):
            dialog = MistakesDialog(self, self.session, report.folder, report.result, images)
            dialog.to_paint.connect(self._open)

    def _start_repeat(self) -> None:
        def done(comparison: RepeatOutcome) -> None:
            details = "\n".join(comparison.details(with_figures=False))
            self._outcome.say(
                "neutral" if comparison.matches else "caution", comparison.headline, details
            )

        session, state = self.session, self.session.state
        if self._report and session.flush():
            model = state.model if self._report.result.model.card else state.scores
            moved = {
                "model": session.path(model),
                "data": session.path(state.data),
                "labels": session.path(state.labels),
            }
            job = RepeatAudit(self._report.folder, moved, session.inputs.trusted)
            self._outcome.hide()
            self._job.run(job, done, self._outcome.fail)

    def _open_export(self) -> None:
        if report := self._report:
            dialog = ExportDialog(
                self, self.session, report.folder, report.result, report.other_model
            )
            dialog.saved.connect(self._outcome.saved)


def _run_name(run: Path) -> str:
    number, _, day = run.name.partition("_")
    return f"Audit {number.lstrip('0')}, {day}"


def _load(folder: Path, options: ReportOptions, latest: Path) -> _Report:
    from audit_engine.workflows.reprint import load_for_printing  # Brings matplotlib.

    result, own = load_for_printing(folder), options
    is_other = folder != latest and AuditResult.load(latest).model.sha256 != result.model.sha256
    other_model = result.settings.report.model_name if is_other else None
    if other_model is not None:
        own = options.changed(model_name=other_model)
    result = result.printed_as(result.settings.title, own)
    first, second, *annex = audit_sections(result)
    second = replace(second, extras=[Text("To fill these in, choose Export PDF.")])
    return _Report(folder, result, [first, second, *annex], options, other_model)
