"""Several models on this project's images and cues, and which to prefer."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtGui import QShowEvent

from audit_engine.base.files import write_atomically
from audit_engine.card import InputSpec
from audit_engine.report.blocks import Section
from audit_engine.report.numbers import named
from audit_engine.result import AuditResult, Comparison
from audit_engine.result.provenance import files_changed_since
from audit_engine.settings import ReportOptions
from audit_engine.worker.messages import CompareModels, Failure

from ..background import in_background
from ..session import Session
from ..widgets.basic import STRETCH, button, filling, label, row
from ..widgets.block_view import BlockViewer
from ..widgets.dialogs import choose_name
from ..widgets.job_panel import JobPanel
from ..widgets.notice import Notice
from ..widgets.report_view import ReportView
from .compare_models import ModelList
from .page import SET_UP, Page

_Models = list[tuple[str, InputSpec, tuple[str, ...]]]
"""Each one's name, input and classes."""


class ComparePage(Page):
    title = "Compare models"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._latest = next(reversed(session.project.runs("comparisons")), None)
        self._wanted: Path | None = None
        self._comparison: Comparison | None = None
        self._compared: _Models = []
        self._files_changed = False
        self._state, self._outcome = Notice(), Notice(dismissable=True)
        self._models = ModelList(session, self._outcome.fail)
        self._run = button("Compare", self._start, "primary")
        self._export = button("Export PDF…", self._choose_pdf)
        self._job, self._view = JobPanel(session.worker), ReportView()
        self._job.changed.connect(session.changed)
        header = row(label(self.title, "title", wrap=False), STRETCH, self._export, self._run)
        parts = (self._models, self._state, self._outcome, self._job)
        self.lay_out(header, *parts, filling(self._view))

    @property
    def busy(self) -> bool:
        return self._job.busy

    def status(self) -> tuple[str, bool]:
        return "Running…" * self.busy, False

    def refresh(self) -> None:
        session, obstacle = self.session, self.session.inputs.obstacle
        if self._latest and self._latest != self._wanted:
            self._wanted = self._latest
            in_background(
                self, "report", partial(_load, self._latest), self._show, self._outcome.fail
            )
        self._models.refresh()
        self._models.setEnabled(not self.busy)
        models = self._models.entries()
        if session.state.closed:
            self._state.say(
                "neutral", "Only models that run on this computer can be compared here."
            )
        elif obstacle:
            back = ("Go to Set up", lambda: self.go_to.emit(SET_UP))
            self._state.say("caution", "Set up is not finished.", f"{obstacle}.", back)
        elif self._out_of_date() and not self.busy:
            why = "The models, marks or options have changed since. Compare them again."
            self._state.say("caution", "This comparison is out of date.", why)
        else:
            self._state.hide()
        ready = len(models) > 1 and not self._models.untrusted() and not obstacle
        self._run.setEnabled(ready and not self.busy)
        self._export.setEnabled(self._comparison is not None)
        self._view.setVisible(self._comparison is not None)

    def _out_of_date(self) -> bool:
        if self._latest is None or self._comparison is None:
            return False
        current = self.session.project.is_current(self._latest, self.session.marks.summaries)
        return not current or self._files_changed or self._compared != self._listed()

    def _listed(self) -> _Models:
        return [(n, e.card.input, e.card.classes) for n, e in self._models.entries().items()]

    def showEvent(self, _event: QShowEvent) -> None:
        """Notice a model that was replaced under its own name."""

        def learn(changed: bool) -> None:
            self._files_changed = changed
            self.refresh()

        if folder := self._latest:
            work = partial(_files_changed, folder)
            in_background(self, "files", work, learn, lambda _: learn(True))

    def _start(self) -> None:
        def done(folder: Path) -> None:
            self._latest, self._files_changed = folder, False

        def failed(failure: Failure) -> None:
            if failure.kind == "trust":
                self._models.asked.update(
                    n for n in job.models if failure.cause.startswith(named(n))
                )
                failure = replace(failure, remedy="If you trust its source, say so in the list.")
            self._outcome.fail(failure)

        session = self.session
        if session.flush():
            trusted = frozenset(session.inputs.trusted_paths)
            job = CompareModels(
                session.project.folder, session.state, self._models.entries(), trusted
            )
            self._outcome.hide()
            self._job.run(job, done, failed)

    def _show(self, loaded: tuple[Comparison, list[Section], _Models]) -> None:
        self._comparison, sections, self._compared = loaded
        self._view.present(sections, BlockViewer())
        self.refresh()

    def _choose_pdf(self) -> None:
        def save(target: Path) -> None:
            if comparison := self._comparison:
                work = partial(_save, comparison, self.session.state.settings.report, target)
                in_background(self, "report", work, self._outcome.saved, self._outcome.fail)

        choose_name(self, "Save the comparison", "CueCheck comparison.pdf", save)


def _load(folder: Path) -> tuple[Comparison, list[Section], _Models]:
    from audit_engine.report.comparison import comparison_sections  # Brings matplotlib.

    comparison = Comparison.load(folder)
    cards = {
        m.name: AuditResult.load(folder / (m.audit or "")).model.card for m in comparison.models
    }
    models = [(name, card.input, card.classes) for name, card in cards.items() if card]
    return comparison, comparison_sections(comparison), models


def _files_changed(folder: Path) -> bool:
    return any(files_changed_since(audit) for audit in folder.iterdir() if audit.is_dir())


def _save(comparison: Comparison, options: ReportOptions, target: Path) -> Path:
    from audit_engine.report.pdf import render_comparison  # Slow to import.

    write_atomically(target, render_comparison(comparison, options))
    return target
