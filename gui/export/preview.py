"""The report's pages, as they will print."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from PySide6.QtWidgets import QWidget

from audit_engine.base.arrays import Pixels
from audit_engine.worker.messages import Failure

from ..state.background import in_background
from ..widgets.basic import STRETCH, button, clear, column, frame, label, row, scrolling
from ..widgets.picture import PictureView, to_qimage

_WIDTH = 760


class Preview(QWidget):
    def __init__(self, on_failure: Callable[[Failure], None]) -> None:
        super().__init__()
        self._on_failure = on_failure
        self._pdf: bytes | None = None
        self._page = self._count = 0
        self._typesetting: Future[bytes] | None = None
        self._place = label(role="muted", wrap=False)
        self._back = button("Previous page", partial(self._turn, -1))
        self._next = button("Next page", partial(self._turn, 1))
        self._sheet = column()
        self._scroll = scrolling(column(self._sheet, STRETCH))
        bar = row(
            label("Preview", "strong", wrap=False), self._place, STRETCH, self._back, self._next
        )
        self.setLayout(column(bar, frame("card", column(self._scroll), 4)))

    def show_pdf(self, typeset: Callable[[], bytes]) -> None:
        if self._typesetting:
            self._typesetting.cancel()
        self._place.setText("Updating…")
        self._typesetting = in_background(self, "report", typeset, self._take, self._on_failure)

    def _take(self, pdf: bytes) -> None:
        self._pdf = pdf
        self._draw()

    def _turn(self, step: int) -> None:
        self._page = max(0, min(self._page + step, self._count - 1))
        self._scroll.verticalScrollBar().setValue(0)
        self._draw()

    def _draw(self) -> None:
        if self._pdf:
            width = round(2 * _WIDTH * max(1, self.devicePixelRatio() / 2))
            work = partial(_page, self._pdf, self._page, width)
            in_background(self, "report", work, self._show, self._on_failure)

    def _show(self, drawn: tuple[int, int, Pixels]) -> None:
        page, self._count, pixels = drawn
        self._page = min(self._page, self._count - 1)
        clear(self._sheet)
        view = PictureView(to_qimage(pixels), _WIDTH)
        self._sheet.addWidget(view)
        view.show()
        self._place.setText(f"Page {page + 1} of {self._count}")
        self._back.setEnabled(page > 0)
        self._next.setEnabled(page < self._count - 1)


def _page(pdf: bytes, number: int, width: int) -> tuple[int, int, Pixels]:
    from audit_engine.report.preview import page_count, page_picture

    count = page_count(pdf)
    number = min(number, count - 1)
    return number, count, page_picture(pdf, number, width)
