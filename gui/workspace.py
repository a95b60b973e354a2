"""An open project: the side rail, its four steps, and the pages beyond them."""

from collections.abc import Callable

from PySide6.QtWidgets import QStackedWidget, QWidget

from .export.handover import Handover
from .help import PAGES, show_keys
from .pages.audit import AuditPage
from .pages.compare import ComparePage
from .pages.mark import MarkPage
from .pages.page import AUDIT, RESULTS
from .pages.repair import RepairPage
from .pages.results import ResultsPage
from .pages.setup import SetupPage
from .state.session import Session
from .widgets.basic import column, row
from .widgets.notice import Notice
from .widgets.rail import Rail
from .widgets.self_test_dialog import SelfTestDialog


class Workspace(QWidget):
    def __init__(self, session: Session, leave: Callable[[], object]) -> None:
        super().__init__()
        self.session = session
        steps = [kind(session) for kind in (SetupPage, MarkPage, AuditPage, ResultsPage)]
        extras = [RepairPage(session), ComparePage(session)]
        self._pages = [*steps, *extras]
        self._handover = Handover(session)
        self._rail = Rail(
            [page.title for page in steps],
            [page.title for page in extras],
            self._handover.pack,
            leave,
            self._toggle_help,
        )
        self._help = Notice(dismissable=True)
        self._stack = QStackedWidget()
        for page in self._pages:
            self._stack.addWidget(page)
            page.go_to.connect(self.go_to)
        pages = column(self._help, self._handover, self._stack, spacing=0)
        pages.setStretch(2, 1)
        self.setLayout(row(self._rail, pages, spacing=0))
        self._rail.chosen.connect(self.go_to)
        session.changed.connect(self._refresh)
        session.marks.changed.connect(self._refresh)
        session.saved.connect(self._refresh)
        session.runs.finished.connect(self._show_results)
        self.go_to(session.state.view.step)

    @property
    def busy(self) -> bool:
        return self.session.runs.running or any(
            each.busy for each in (*self._pages, self._handover)
        )

    def go_to(self, step: int) -> None:
        self._rail.point_at(step)
        self._rail.narrow(self._pages[step].wants_room)
        self._stack.setCurrentIndex(step)
        self.take_focus()
        if not self._help.isHidden():
            self._show_help()
        self.session.remember(step=min(step, RESULTS))
        self._refresh()

    def take_focus(self) -> None:
        self._pages[self._stack.currentIndex()].setFocus()

    def _refresh(self) -> None:
        self._pages[self._stack.currentIndex()].refresh()
        for page, step in zip(self._pages, self._rail.steps, strict=True):
            step.report(*page.status())

    def _toggle_help(self) -> None:
        self._show_help() if self._help.isHidden() else self._help.hide()

    def _show_help(self) -> None:
        title = self._pages[self._stack.currentIndex()].title
        keys, test = (
            ("Keys…", lambda: show_keys(self)),
            ("Self-test…", lambda: SelfTestDialog(self)),
        )
        self._help.say("neutral", f"Help: {title}", PAGES[title], keys, test)

    def _show_results(self) -> None:
        """Go to the results, only for someone who is waiting, not for someone who has gone back to
        painting.
        """
        if self._stack.currentIndex() == AUDIT:
            self.go_to(RESULTS)
