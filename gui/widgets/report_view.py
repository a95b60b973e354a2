"""A report's sections: a list of them on the left, and the chosen one on the right."""

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtWidgets import QFrame, QListWidget

from audit_engine.report.blocks import Block, Section

from .basic import STRETCH, clear, column, row, scrolling, tooltip
from .block_view import BlockViewer


class ReportView(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._sections: Sequence[Section] = ()
        self._viewer = BlockViewer()
        self._queue: list[Block] = []
        self.contents = QListWidget()
        self.contents.setAccessibleName("Sections")
        self.contents.setProperty("role", "plain")
        self.contents.setFixedWidth(176)
        self.contents.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.contents.currentRowChanged.connect(self._show_section)
        self._blocks = column(spacing=10)
        sheet = column(self._blocks, STRETCH)
        sheet.setContentsMargins(16, 8, 16, 16)
        self._scroll = scrolling(sheet)
        # One block at a time, so that a long section never stalls the window.
        self._builder = QTimer(self, interval=0)
        self._builder.timeout.connect(self._add_block)
        layout = row(self.contents, self._scroll, spacing=4)
        layout.setContentsMargins(8, 8, 2, 4)
        self.setLayout(layout)
        self.hide()

    def present(self, sections: Sequence[Section], viewer: BlockViewer) -> None:
        self._sections, self._viewer = sections, viewer
        with QSignalBlocker(self.contents):
            self.contents.clear()
            for at, section in enumerate(sections):
                self.contents.addItem(section.title)
                self.contents.item(at).setToolTip(tooltip(section.title))
            self.contents.setCurrentRow(0)
        self.contents.setVisible(len(sections) > 1)
        self._show_section(0)

    def _show_section(self, at: int) -> None:
        clear(self._blocks)
        self._scroll.verticalScrollBar().setValue(0)
        self._queue = list(self._sections[at].blocks)
        self._builder.start()

    def _add_block(self) -> None:
        if self._queue:
            self._blocks.addWidget(self._viewer.widget(self._queue.pop(0)))
        else:
            self._builder.stop()
