"""What the pages of an open project have in common."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from ..session import Session
from ..widgets.basic import Item, column

SET_UP, MARK, AUDIT, RESULTS, REPAIR = range(5)


class Page(QWidget):
    go_to = Signal(int)
    title = ""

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
        """For the side rail: what is done or still needed, and whether the step is complete."""
        raise NotImplementedError

    def refresh(self) -> None:
        """Bring the page into line with the session. Called only while it is the current one."""
        raise NotImplementedError
