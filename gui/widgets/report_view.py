"""A report's sections: a list of them on the left, and the chosen one on the right."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtWidgets import QFrame, QListWidget

from audit_engine.report.blocks import Block, Section, Text
from audit_engine.schema import AuditResult

from .basic import STRETCH, button, clear, column, row, scrolling, tooltip
from .block_view import BlockViewer


def audit_sections(result: AuditResult) -> list[Section]:
    """Return the brief's two pages, by the numbers that its text gives them, and the annex."""
    # These bring matplotlib, which is slow.
    from audit_engine.report.brief import brief_sections
    from audit_engine.report.sections import annex_sections

    pages = enumerate(brief_sections(result), 1)
    numbered = (replace(page, title=f"Page {at}: {page.title}") for at, page in pages)
    return [*numbered, *annex_sections(result)]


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
        self.contents.setFixedWidth(236)
        self.contents.setWordWrap(True)
        self.contents.setTextElideMode(Qt.TextElideMode.ElideNone)
        self.contents.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.contents.currentRowChanged.connect(self._show_section)
        self._blocks = column(spacing=10)
        sheet = column(self._blocks, STRETCH)
        sheet.setContentsMargins(16, 8, 16, 16)
        self._scroll = scrolling(sheet)
        # One block at a time, so that a long section never stalls the window.
        self._builder = QTimer(self, interval=0)
        self._builder.timeout.connect(self._add_block)
        self._unfolded = 0
        self._fold = button("", self._toggle_details, "link")
        side = column(self.contents, self._fold, STRETCH, spacing=4)
        side.setStretch(0, 1000)
        layout = row(side, self._scroll, spacing=4)
        layout.setContentsMargins(8, 8, 2, 4)
        self.setLayout(layout)
        self.hide()

    def present(
        self, sections: Sequence[Section], viewer: BlockViewer, *, unfolded: int = 0
    ) -> None:
        """Show the sections. Any after the first `unfolded` are listed only when asked for."""
        self._sections, self._viewer, self._unfolded = sections, viewer, unfolded
        self._list(len(sections[: unfolded or None]), 0)
        self.contents.setVisible(len(sections) > 1)
        self._fold.setVisible(bool(unfolded))
        self._show_section(0)

    def _list(self, count: int, current: int) -> None:
        with QSignalBlocker(self.contents):
            self.contents.clear()
            for at, section in enumerate(self._sections[:count]):
                self.contents.addItem(section.title)
                self.contents.item(at).setToolTip(tooltip(section.title))
            self.contents.setCurrentRow(current)
        self.contents.doItemsLayout()
        last = self.contents.item(count - 1)
        self.contents.setMaximumHeight(self.contents.visualItemRect(last).bottom() + 5)
        self._fold.setText(
            "Show the details" if count < len(self._sections) else "Hide the details"
        )

    def _toggle_details(self) -> None:
        at, folds = self.contents.currentRow(), self.contents.count() > self._unfolded
        count = self._unfolded if folds else len(self._sections)
        self._list(count, at if at < count else 0)
        if at >= count:
            self._show_section(0)

    def _show_section(self, at: int) -> None:
        clear(self._blocks)
        self._scroll.verticalScrollBar().setValue(0)
        section = self._sections[at]
        opening = [Text(section.one_line, "lead")] if section.one_line else []
        self._queue = [*opening, *section.blocks, *section.extras]
        self._builder.start()

    def _add_block(self) -> None:
        if self._queue:
            self._blocks.addWidget(self._viewer.widget(self._queue.pop(0)))
        else:
            self._builder.stop()
