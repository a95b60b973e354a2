"""Each kind of report block as a widget."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import assert_never

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QFrame, QGridLayout, QLabel, QWidget

from audit_engine.report import blocks

from .basic import STRETCH, button, column, frame, holder, label, row, tooltip
from .dialogs import Dialog
from .picture import BarView, ChartView, PictureView

_TOP, _RIGHT = Qt.AlignmentFlag.AlignTop, Qt.AlignmentFlag.AlignRight
_NO_PICTURE = "The picture is not here. Run the audit again to have it."


@dataclass(frozen=True)
class BlockViewer:
    folder: Path = Path()
    """Where the pictures are."""
    follow: Callable[[blocks.Link], None] | None = None

    def widget(self, block: blocks.Block) -> QWidget:
        match block:
            case blocks.Heading():
                heading = label(block.text, "heading")
                heading.setContentsMargins(0, 6, 0, 0)
                return heading
            case blocks.Text(style="bullet"):
                line = row(column(label("•", wrap=False), STRETCH), _text(block.text))
                line.setStretch(1, 1)
                return holder(line)
            case blocks.Text():
                return _text(block.text, block.style)
            case blocks.Callout():
                return _callout(block)
            case blocks.Facts():
                return _facts(block)
            case blocks.Table():
                return self._table(block)
            case blocks.TableRow():
                tables = row(spacing=36)
                for table in block.tables:
                    tables.addWidget(self._table(table), 1, _TOP)
                if len(block.tables) == 1 and len(block.tables[0].header) <= 4:
                    tables.addStretch(1)
                return holder(tables)
            case blocks.Chart():
                return holder(column(ChartView(block), label(block.title, "note"), spacing=2))
            case blocks.Pictures():
                return self._pictures(block, max(4, block.columns))
            case blocks.Headline():
                sides = row(spacing=24)
                pictures = self._pictures(block.pictures, 2, tallest=140)
                enlarge = partial(self._enlarge, pictures, block)
                note = row(label(block.note, "note"), button("Enlarge…", enlarge, "link"))
                sides.addLayout(column(pictures, note, STRETCH, spacing=0), 1)
                sides.addWidget(self._bars(block.bars), 1, _TOP)
                return holder(sides)
            case blocks.Bars():
                return self._bars(block)
            case blocks.Signatures():
                named = [(role, name or "Not stated") for role, name in block.rows]
                return _facts(blocks.Facts(named))
            case _:
                assert_never(block)

    def _enlarge(self, parent: QWidget, block: blocks.Headline) -> None:
        dialog = Dialog(parent, "One case, before and after", QSize(1040, 640))
        pictures = self._pictures(block.pictures, 2, widest=490, tallest=460)
        dialog.present(pictures, label(block.note, "note"), STRETCH, confirm="Close", cancel=None)

    def _table(self, table: blocks.Table) -> QWidget:
        grid = _grid(12, 3)
        columns = len(table.header)
        for at, text in enumerate(table.header):
            head = label(text, "column")
            head.ensurePolished()
            widest = max(map(head.fontMetrics().horizontalAdvance, text.split()), default=1)
            head.setMinimumWidth(min(widest + 2, 90))
            side = _RIGHT if at and not table.of_words else Qt.AlignmentFlag.AlignLeft
            head.setAlignment(Qt.AlignmentFlag.AlignBottom | side)
            grid.addWidget(head, 0, at)
            share = 2 if at else 3 if columns < 8 else 9
            grid.setColumnStretch(at, round(100 * table.shares[at]) if table.of_words else share)
        for number, cells in enumerate(table.rows):
            grid.addWidget(frame("rule"), 2 * number + 1, 0, 1, columns)
            for at, cell in enumerate(cells):
                lines = column(spacing=0)
                is_text = table.of_words or not at
                for part in self._cell(cell, wrap=is_text):
                    if is_text and not isinstance(part, QLabel):
                        lines.addLayout(row(part, STRETCH))  # A button would narrow its column.
                    else:
                        lines.addWidget(part, 0, Qt.AlignmentFlag(0) if is_text else _RIGHT)
                lines.addStretch(1)
                grid.addLayout(lines, 2 * number + 2, at)
        return holder(column(*[label(table.title, "strong")] * bool(table.title), grid, spacing=4))

    def _bars(self, block: blocks.Bars) -> QWidget:
        grid = _grid(10, 4)
        for heading, bars in block.groups:
            grid.addWidget(label(heading, "strong"), grid.rowCount(), 0, 1, 3)
            for at, bar in enumerate(bars):
                line = grid.rowCount()
                grid.addWidget(label(bar.label), line, 0)
                grid.addWidget(BarView(bar, at), line, 1)
                grid.addWidget(self._cell(bar.figure, wrap=False)[0], line, 2, _RIGHT)
        grid.addWidget(label(block.note, "note"), grid.rowCount(), 0, 1, 3)
        grid.setColumnStretch(0, 2)
        grid.setColumnStretch(1, 3)
        return holder(grid)

    def _cell(self, cell: blocks.Cell, *, wrap: bool) -> list[QWidget]:
        main: QWidget
        if cell.link and self.follow:
            main = button(cell.text, partial(self.follow, cell.link), "link")
            main.setProperty("strong", cell.strong)
            main.setToolTip("Show the images behind this figure")
        else:
            main = label(cell.text, "strong" if cell.strong else "", wrap=wrap)
        return [main, label(cell.detail, "note", wrap=wrap)] if cell.detail else [main]

    def _pictures(
        self, block: blocks.Pictures, across: int, *, widest: int = 300, tallest: int = 300
    ) -> QWidget:
        grid = _grid(10, 4)
        for at, picture in enumerate(block.pictures):
            line, place = divmod(at, block.columns)
            image = QImage(str(self.folder / picture.path))
            view = (
                label(_NO_PICTURE, "muted")
                if image.isNull()
                else PictureView(image, widest, tallest)
            )
            view.setAccessibleName(picture.caption)
            view.setToolTip(tooltip(picture.image) if picture.image else "")
            caption = label(picture.caption, "note")
            caption.setAlignment(_TOP)
            caption.setContentsMargins(0, 0, 0, 4)
            grid.addWidget(view, 2 * line, place)
            grid.addWidget(caption, 2 * line + 1, place)
        for place in range(across):
            grid.setColumnStretch(place, 1)
        return holder(grid)


def _text(text: str, role: str = "") -> QLabel:
    made = label(text, role)
    made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return made


def _callout(block: blocks.Callout) -> QWidget:
    box = QFrame()
    box.setProperty("tone", block.tone)
    headline = [_text(block.headline, "heading")] if block.headline else []
    tag = label(block.label.upper(), "tag")
    layout = column(tag, *headline, *map(_text, block.lines), spacing=4)
    layout.setContentsMargins(16, 10, 14, 10)
    box.setLayout(layout)
    return box


def _facts(block: blocks.Facts) -> QWidget:
    grid = _grid(16, 6)
    for at, (term, answer) in enumerate(block.rows):
        for place, text in enumerate((label(term, "strong"), _text(answer))):
            text.setAlignment(_TOP)
            grid.addWidget(text, 2 * at, place)
        grid.addWidget(frame("rule"), 2 * at + 1, 0, 1, 2)
    grid.setColumnStretch(0, 1)
    grid.setColumnStretch(1, 4)
    return holder(grid)


def _grid(across: int, down: int) -> QGridLayout:
    grid = QGridLayout()
    grid.setContentsMargins(0, 0, 0, 0)
    grid.setHorizontalSpacing(across)
    grid.setVerticalSpacing(down)
    return grid
