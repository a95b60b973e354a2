"""The statement beside a live preview, and the ways to save."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt, QTimer, Signal
from PySide6.QtWidgets import QComboBox, QDialog, QStackedWidget, QTabBar, QWidget

from audit_engine.base.errors import InputError
from audit_engine.base.files import write_atomically
from audit_engine.base.saving import new_result
from audit_engine.report.cases import KEY_FILE, case_key
from audit_engine.report.print_warnings import print_warnings
from audit_engine.schema import AuditResult
from audit_engine.worker.messages import Failure
from audit_engine.workflows.outputs import HANDOUT

from ..state.background import in_background
from ..state.session import Session
from ..widgets.basic import STRETCH, button, column, frame, holder, label, row
from ..widgets.dialogs import choose_folder, choose_name
from ..widgets.notice import Notice
from .picture_review import PictureReview
from .preview import Preview
from .statement import StatementForm

_PAPERS = {"a4": "A4", "letter": "Letter"}


class ExportDialog(QDialog):
    """Whatever is typed here is kept in the project, whether or not a PDF is saved."""

    saved = Signal(object)

    def __init__(self, parent: QWidget, session: Session, run: Path, result: AuditResult) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export the report")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(QSize(1180, 900).boundedTo(parent.window().size() - QSize(40, 30)))
        self._session, self._run, self._result = session, run, result
        self._saving, self._warned = False, list[str]()
        self._settle = QTimer(self, singleShot=True, interval=700)
        self._settle.timeout.connect(self._refresh)
        self._notice = Notice(dismissable=True)
        self._statement = StatementForm(session.state.settings, self._settle.start)
        self._review = PictureReview(self._printed(), run, self._settle.start)
        self._preview = Preview(self._notice.fail)
        self._paper = QComboBox()
        self._paper.setAccessibleName("Paper")
        for value, words in _PAPERS.items():
            self._paper.addItem(words, value)
        self._paper.setCurrentIndex(self._paper.findData(session.state.settings.report.paper))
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
            button("Save the case key…", self._choose_key),
            STRETCH,
            label("Paper", wrap=False),
            self._paper,
            button("Close", self.reject),
            button("Save PDF…", self._choose_pdf, "primary"),
        )
        layout = column(row(form, self._preview, spacing=18), self._notice, buttons, spacing=12)
        layout.setStretch(0, 1)
        layout.setContentsMargins(18, 14, 18, 16)
        self.setLayout(layout)
        self.finished.connect(self._keep)
        self._refresh()
        self.open()

    def _keep(self) -> None:
        self._settle.stop()
        settings = self._session.state.settings
        options = self._review.applied_to(self._statement.applied_to(settings.report))
        options = options.changed(paper=self._paper.currentData())
        self._session.update(
            settings=settings.changed(title=self._statement.title(), report=options)
        )

    def _printed(self) -> AuditResult:
        settings = self._session.state.settings
        return self._result.printed_as(settings.title, settings.report)

    def _refresh(self) -> None:
        self._keep()
        if (warnings := print_warnings(self._printed())) != self._warned:
            self._warned = warnings
            self._notice.say("caution", "Before you export", " ".join(warnings))
            self._notice.setVisible(bool(warnings))
        self._preview.show_pdf(partial(_pdf, self._printed(), self._run))

    def _choose_pdf(self) -> None:
        def save(result: AuditResult, target: Path) -> None:
            write_atomically(target, _pdf(result, self._run))

        def done(target: Path) -> None:
            self.saved.emit(target)
            self.accept()

        name = f"CueCheck report {self._result.created[:10]}.pdf"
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


def _pdf(result: AuditResult, run: Path) -> bytes:
    from audit_engine.report.pdf import render_pdf  # Slow to import.

    return render_pdf(result, run)


def _write_parts(result: AuditResult, folder: Path) -> None:
    from audit_engine.report.export import exported_files

    with new_result(folder, HANDOUT) as draft:
        for name, content in exported_files(result):
            draft.write(name, content)
