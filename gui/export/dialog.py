"""The statement beside a live preview, and the ways to save."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt, QTimer, Signal
from PySide6.QtWidgets import QDialog, QStackedWidget, QTabBar, QWidget

from audit_engine.base.errors import InputError
from audit_engine.base.files import write_atomically
from audit_engine.base.saving import new_result
from audit_engine.report.cases import KEY_FILE, case_key
from audit_engine.report.print_warnings import print_warnings
from audit_engine.schema import AuditResult, Box
from audit_engine.schema.settings import ReportOptions
from audit_engine.worker.messages import CoverText, Failure
from audit_engine.workflows.outputs import HANDOUT

from ..state.background import in_background
from ..state.session import Session
from ..widgets.basic import STRETCH, button, choice, column, frame, holder, row
from ..widgets.dialogs import choose_folder, choose_name
from ..widgets.job_panel import JobPanel
from ..widgets.notice import Notice
from .picture_review import PicturedCase, PictureReview, ask_about, pictured_cases
from .preview import Preview
from .statement import StatementForm

_PAPERS = {"A4": "a4", "Letter": "letter"}
_LENGTHS = {"The brief, 2 pages": True, "The brief and its annex": False}


class ExportDialog(QDialog):
    """Whatever is typed here is kept in the project, whether or not a PDF is saved."""

    saved = Signal(object)

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        run: Path,
        result: AuditResult,
        other_model: str | None,
    ) -> None:
        """`other_model` names the run's model, if that is no longer the project's."""
        super().__init__(parent)
        self.setWindowTitle("Export the report")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(QSize(1180, 900).boundedTo(parent.window().size() - QSize(40, 30)))
        self._session, self._run, self._result = session, run, result
        self._saving, self._warned = False, list[str]()
        self._is_own_model, self._pictured = other_model is None, tuple[object, ...]()
        self._confirmed: set[tuple[str, bool]] = set()
        """The pictures that the user has passed, each with whether its text was covered."""
        settings = session.state.settings
        if other_model is not None:
            settings = settings.changed(report=settings.report.changed(model_name=other_model))
        self._job = JobPanel(session.worker)
        self._length = choice("What to save", _LENGTHS, True)
        self._length.activated.connect(self._refresh)
        self._save_pdf = button("Save PDF…", self._check_pictures, "primary")
        self._job.changed.connect(lambda: self._save_pdf.setEnabled(not self._job.busy))
        self._settle = QTimer(self, singleShot=True, interval=700)
        self._settle.timeout.connect(self._refresh)
        self._notice = Notice(dismissable=True)
        self._statement = StatementForm(settings, self._settle.start)
        self._review = PictureReview(settings.report, self._settle.start)
        self._preview = Preview(self._notice.fail)
        self._paper = choice("Paper", _PAPERS, settings.report.paper)
        self._paper.activated.connect(self._refresh)

        tabs, stack = QTabBar(expanding=False, drawBase=False), QStackedWidget()
        pages = {"About": self._statement.about, "Pictures": self._review}
        for name, page in {**pages, "Sign-off": self._statement.sign_off}.items():
            tabs.addTab(name)
            stack.addWidget(page)
        tabs.currentChanged.connect(stack.setCurrentIndex)
        form = holder(column(column(tabs, frame("rule"), spacing=0), stack, spacing=12))
        form.setFixedWidth(370)
        buttons = row(
            button("Save tables and figures…", self._choose_folder),
            button("Save which file is which case…", self._choose_key),
            STRETCH,
            self._length,
            self._paper,
            button("Close", self.reject),
            self._save_pdf,
        )
        layout = column(
            row(form, self._preview, spacing=18), self._job, self._notice, buttons, spacing=12
        )
        layout.setStretch(0, 1)
        layout.setContentsMargins(18, 14, 18, 16)
        self.setLayout(layout)
        self.finished.connect(self._keep)
        self.finished.connect(self._job.stop)
        self._refresh()
        self.open()

    def _search_pictures(self) -> None:
        """Have text sought in any picture that the audit did not search, as older ones did not."""

        def search(needed: bool) -> None:
            if needed and not self._job.busy:
                self._job.run(CoverText(self._run, result), searched, self._notice.fail)

        def searched(boxes: dict[str, tuple[Box, ...]]) -> None:
            self._result = self._result.changed(text_boxes=boxes)
            self._refresh()

        result = self._printed()
        if result.settings.report.pictures and result.settings.report.cover_text:
            work = partial(_needs_search, result, self._run)
            in_background(self, "report", work, search, self._notice.fail)

    def _options(self) -> ReportOptions:
        options = self._statement.applied_to(self._session.state.settings.report)
        return self._review.applied_to(options).changed(paper=self._paper.currentData())

    def _keep(self) -> None:
        self._settle.stop()
        options = self._options()
        if not self._is_own_model:
            options = options.changed(model_name=self._session.state.settings.report.model_name)
        self._session.configure(title=self._statement.title(), report=options)

    def _printed(self) -> AuditResult:
        return self._result.printed_as(self._statement.title(), self._options())

    def _refresh(self) -> None:
        self._keep()
        result = self._printed()
        if (warnings := print_warnings(result, self._run)) != self._warned:
            self._warned = warnings
            self._notice.say("caution", "Before you export", " ".join(warnings))
            self._notice.setVisible(bool(warnings))
        self._search_pictures()
        self._preview.show_pdf(partial(_pdf, result, self._run, self._length.currentData()))
        if (basis := (result.settings.report.cover_text, result.text_boxes)) != self._pictured:
            self._pictured, work = basis, partial(pictured_cases, result, self._run, brief=None)
            in_background(self, "report", work, self._review.show_cases, self._notice.fail)

    def _check_pictures(self) -> None:
        """Have the user confirm each picture that would print, and then ask where to save."""
        result = self._printed()
        options = result.settings.report

        def ask(cases: list[PicturedCase]) -> None:
            if self._job.busy:  # The pictures have yet to be searched, which frees the button.
                return
            self._save_pdf.setEnabled(True)
            left = [case for case in cases if not shown(case) <= self._confirmed]
            if left:
                ask_about(self, left[0], len(left) - 1, options, partial(answered, left[0]))
            else:
                self._choose_pdf(result, brief)

        def shown(case: PicturedCase) -> set[tuple[str, bool]]:
            return {(path, options.cover_text) for path in case.pictures}

        def answered(case: PicturedCase, passed: bool) -> None:
            if passed:
                self._confirmed |= shown(case)
            else:  # Another case may take its place.
                self._review.withhold(case.image, True)
            self._check_pictures()

        def failed(failure: Failure) -> None:
            self._save_pdf.setEnabled(True)
            self._notice.fail(failure)

        brief = self._length.currentData()
        self._save_pdf.setEnabled(False)
        in_background(
            self, "report", partial(pictured_cases, result, self._run, brief=brief), ask, failed
        )

    def _choose_pdf(self, checked: AuditResult, brief: bool) -> None:
        def save(_result: AuditResult, target: Path) -> None:
            write_atomically(target, _pdf(checked, self._run, brief))

        def done(target: Path) -> None:
            self.saved.emit(target)
            self.accept()

        name = f"CueCheck {'brief' if brief else 'report'} {self._result.created[:10]}.pdf"
        choose_name(self, "Save the report", name, partial(self._save, save, done))

    def _choose_key(self) -> None:
        def save(result: AuditResult, target: Path) -> None:
            write_atomically(target, case_key(result))

        done = partial(self._report, "It names the patients' files, so keep it apart from the PDF.")
        choose_name(self, "Save the case key", KEY_FILE, partial(self._save, save, done))

    def _choose_folder(self) -> None:
        done = partial(self._report, "They are in its folders “tables” and “figures”.")
        title = "Choose where to save the tables and figures"

        def save(inside: Path) -> None:
            try:
                self._save(
                    _write_parts,
                    done,
                    self._session.export_folder(inside, "CueCheck tables and figures"),
                )
            except InputError as error:
                self._notice.fail(Failure.of(error))

        choose_folder(self, title, save, Path.home())

    def _save(
        self, save: Callable[[AuditResult, Path], None], done: Callable[[Path], None], target: Path
    ) -> None:
        self._keep()
        self._notice.say("neutral", "Saving…")
        work = partial(save, self._printed(), target)

        def ended(failure: Failure | None) -> None:
            self._saving = False
            if failure:
                self._notice.fail(failure)
            else:
                done(target)

        self._saving = True
        in_background(self, "report", work, ended, ended)

    def done(self, result: int) -> None:
        """Close, unless a save is under way, whose failure would then be hidden."""
        if not self._saving:
            super().done(result)

    def _report(self, advice: str, target: Path) -> None:
        self._notice.say("neutral", f"Saved to {target}", advice)


def _needs_search(result: AuditResult, run: Path) -> bool:
    from audit_engine.report.pictures import unsearched  # Slow to import.

    return bool(unsearched(result, run))


def _pdf(result: AuditResult, run: Path, brief: bool) -> bytes:
    from audit_engine.report.pdf import render_pdf  # Slow to import.

    return render_pdf(result, run, brief=brief)


def _write_parts(result: AuditResult, folder: Path) -> None:
    from audit_engine.report.export import exported_files

    with new_result(folder, HANDOUT) as draft:
        for name, content in exported_files(result):
            draft.write(name, content)
