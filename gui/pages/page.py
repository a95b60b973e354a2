"""What the pages of an open project have in common."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from audit_engine.project.project import RunKind

from ..state.latest_run import LatestRun
from ..state.session import Session
from ..widgets.basic import Item, column
from ..widgets.job_panel import JobPanel
from ..widgets.notice import Notice
from ..widgets.report_view import ReportView

SET_UP, MARK, AUDIT, RESULTS, REPAIR = range(5)


class Page(QWidget):
    go_to = Signal(int)
    title = ""
    wants_room = False
    """The side rail narrows while it is shown."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session

    def lay_out(self, *items: Item) -> None:
        layout = column(*items, spacing=10)
        layout.setContentsMargins(22, 16, 22, 14)
        self.setLayout(layout)

    @property
    def busy(self) -> bool:
        """Whether it has long work of its own under way."""
        return False

    def status(self) -> tuple[str, bool]:
        """Tell the side rail what is done or still needed, and whether the step is complete."""
        raise NotImplementedError

    def refresh(self) -> None:
        """Bring the page into line with the session. Called only while it is the current one."""
        raise NotImplementedError


class ExtraPage(Page):
    """One beyond the four steps, which runs its own job and keeps its own results."""

    def __init__(self, session: Session, kind: RunKind) -> None:
        super().__init__(session)
        self._latest = LatestRun(session, kind)
        self._state, self._outcome = Notice(), Notice(dismissable=True)
        self._job, self._view = JobPanel(session.worker), ReportView()
        self._job.changed.connect(session.changed)

    @property
    def busy(self) -> bool:
        return self._job.busy

    def status(self) -> tuple[str, bool]:
        return "Running…" if self.busy else "", False

    def showEvent(self, _event: QShowEvent) -> None:
        self._latest.check_files()

    def _send_to_set_up(self, obstacle: str) -> None:
        back = ("Go to Set up", lambda: self.go_to.emit(SET_UP))
        self._state.say("caution", "Set up is not finished.", f"{obstacle}.", back)
