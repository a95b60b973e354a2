"""Several models on this project's images and cues, and which to prefer."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QWidget

from audit_engine.base.files import write_atomically
from audit_engine.report.blocks import Section
from audit_engine.report.numbers import clipped, named
from audit_engine.schema import AuditResult, Comparison
from audit_engine.schema.card import InputSpec
from audit_engine.schema.settings import ReportOptions
from audit_engine.worker.messages import CompareModels, Failure

from ..export.dialog import ExportDialog
from ..state.background import in_background
from ..state.mistakes import Review
from ..state.session import Session
from ..widgets.basic import STRETCH, button, clear, filling, label, row
from ..widgets.block_view import BlockViewer
from ..widgets.dialogs import Dialog, choose_name
from ..widgets.report_view import ReportView, audit_sections
from .compare_models import ModelList
from .page import ExtraPage

_Models = list[tuple[str, InputSpec, tuple[str, ...]]]
"""Each one's name, input and classes."""


class ComparePage(ExtraPage):
    title = "Compare models"

    def __init__(self, session: Session) -> None:
        super().__init__(session, "comparisons")
        self._wanted: Path | None = None
        self._comparison: Comparison | None = None
        self._compared: _Models = []
        self._searched: tuple[Path | None, ...] = ()
        self._seen: set[str] = set()
        """The audited images that the latest audit or comparison found among the training ones."""
        self._models = ModelList(session, self._outcome.fail)
        self._audits, self._audit_links = QWidget(), row(spacing=16)
        self._audits.setLayout(
            row(label("Read its own audit:", "muted", wrap=False), self._audit_links, STRETCH)
        )
        self._run = button("Compare", self._start, "primary")
        self._export = button("Export PDF…", self._choose_pdf)
        header = row(label(self.title, "title", wrap=False), STRETCH, self._export, self._run)
        parts = (self._models, self._state, self._outcome, self._job, self._audits)
        self.lay_out(header, *parts, filling(self._view))

    def refresh(self) -> None:
        session, obstacle = self.session, self.session.inputs.obstacle
        if (folder := self._latest.folder) and folder != self._wanted:
            self._wanted = folder
            in_background(self, "report", partial(_load, folder), self._show, self._outcome.fail)
        if (folders := (session.runs.latest.folder, folder)) != self._searched:
            self._searched = folders
            work = partial(_seen_in_training, *folders)
            in_background(self, "files", work, self._learn_seen, self._outcome.fail)
        included = self._seen - {*session.state.settings.excluded}
        seen = sorted(name for name in included if name in session.inputs.position)
        self._models.refresh()
        self._models.setEnabled(not self.busy)
        models = self._models.entries()
        if session.state.closed:
            self._state.say(
                "neutral", "Only models that run on this computer can be compared here."
            )
        elif obstacle:
            self._send_to_set_up(obstacle)
        elif seen and not self.busy:
            self._state.say(
                "caution",
                f"{len(seen):,} of these images or patients are among the training images.",
                "They flatter a model. Leaving them out changes no file.",
                ("Leave them out", partial(Review(session).leave_out_seen, seen)),
            )
        elif self._out_of_date() and not self.busy:
            why = "The models, marks or options have changed since. Compare them again."
            self._state.say("caution", "This comparison is out of date.", why)
        elif len(models) < 2:
            self._state.say("neutral", "Add a second model to compare with the first.")
        else:
            self._state.hide()
        ready = len(models) > 1 and not self._models.untrusted() and not obstacle
        self._run.setEnabled(ready and not self.busy)
        is_shown = self._comparison is not None and not self.busy
        self._export.setEnabled(is_shown)
        for part in (self._view, self._audits):
            part.setVisible(is_shown)

    def _learn_seen(self, images: set[str]) -> None:
        self._seen = images
        self.refresh()

    def _out_of_date(self) -> bool:
        if self._comparison is None:
            return False
        return self._latest.out_of_date or self._compared != self._listed()

    def _listed(self) -> _Models:
        return [(n, e.card.input, e.card.classes) for n, e in self._models.entries().items()]

    def _start(self) -> None:
        def failed(failure: Failure) -> None:
            if failure.kind == "trust":
                self._models.asked.update(
                    n for n in job.models if failure.cause.startswith(named(n))
                )
                failure = replace(failure, remedy="If you trust its source, say so in the list.")
            self._outcome.fail(failure)

        session = self.session
        session.note_first_result()
        if session.flush():
            trusted = frozenset(session.inputs.trusted_paths)
            job = CompareModels(
                session.project.folder, session.state, self._models.entries(), trusted
            )
            self._outcome.hide()
            self._job.run(job, self._latest.become, failed)

    def _show(self, loaded: tuple[Comparison, list[Section], _Models]) -> None:
        self._comparison, sections, self._compared = loaded
        self._view.present(sections, BlockViewer())
        clear(self._audit_links)
        for model in self._comparison.models:
            read = partial(self._open_audit, model.name, model.audit or "")
            self._audit_links.addWidget(button(clipped(model.name, 24), read, "link"))
        self.refresh()

    def _open_audit(self, name: str, subfolder: str) -> None:
        def export(folder: Path, result: AuditResult, dialog: Dialog) -> None:
            dialog.accept()
            ExportDialog(self, self.session, folder, result, name).saved.connect(
                self._outcome.saved
            )

        def show(folder: Path, loaded: tuple[AuditResult, list[Section]]) -> None:
            result, sections = loaded
            view, size = ReportView(), QSize(1180, 700).boundedTo(self.window().size())
            dialog = Dialog(self, f"The audit of {name}", size)
            save = button("Export PDF…", partial(export, folder, result, dialog))
            dialog.present(view, confirm="Close", cancel=None, other=save)
            view.show()
            view.present(sections, BlockViewer(folder), unfolded=2)

        if self._wanted:
            folder = self._wanted / subfolder
            work = partial(_load_audit, folder)
            in_background(self, "report", work, partial(show, folder), self._outcome.fail)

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


def _load_audit(folder: Path) -> tuple[AuditResult, list[Section]]:
    from audit_engine.workflows.reprint import load_for_printing  # Brings matplotlib.

    result = load_for_printing(folder)
    return result, audit_sections(result)


def _seen_in_training(run: Path | None, comparison: Path | None) -> set[str]:
    audits = [run] if run else []
    if comparison:
        audits.append(comparison / (Comparison.load(comparison).models[0].audit or ""))
    found = (AuditResult.load(audit).leakage for audit in audits)
    return {name for each in found if each and each.unseen for name in each.seen}


def _save(comparison: Comparison, options: ReportOptions, target: Path) -> Path:
    from audit_engine.report.pdf import render_comparison  # Slow to import.

    write_atomically(target, render_comparison(comparison, options))
    return target
