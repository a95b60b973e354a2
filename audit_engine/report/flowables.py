"""Each kind of block as reportlab flowables."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, assert_never

from reportlab import platypus
from reportlab.lib.colors import HexColor
from reportlab.lib.enums import TA_LEFT, TA_RIGHT
from reportlab.platypus import Flowable
from svglib.svglib import svg2rlg

from audit_engine.report import blocks, charts
from audit_engine.report.fonts import REGULAR
from audit_engine.report.typeset import MUTED, RULE, paragraph

_TONES: dict[blocks.Tone, tuple[str, str]] = {
    "alarm": ("#a3201a", "#fcefed"),
    "caution": ("#835400", "#fdf6e4"),
    "neutral": ("#46525e", "#f0f2f5"),
}
_GAP = 7
_LONG = 1200


@dataclass(frozen=True)
class Typesetter:
    width: float
    read_picture: Callable[[str], bytes]

    def flowables(self, block: blocks.Block) -> list[Flowable]:
        match block:
            case blocks.Heading():
                return [paragraph(block.text, "heading")]
            case blocks.Text():
                return [paragraph(block.text, block.style)]
            case blocks.Callout():
                return [self._callout(block)]
            case blocks.Facts():
                return self._facts(block)
            case blocks.Table():
                return [_table(block, self.width)]
            case blocks.TableRow():
                return [self._table_row(block)]
            case blocks.Chart():
                return [self._chart(block)]
            case blocks.Pictures():
                return self._pictures(block, self.width / max(4, block.columns))
            case blocks.Headline():
                return [self._headline(block)]
            case blocks.Signatures():
                return [self._signatures(block)]
            case _:
                assert_never(block)

    def _callout(self, block: blocks.Callout) -> Flowable:
        strong, pale = map(HexColor, _TONES[block.tone])
        if block.label:
            content = [paragraph(block.label.upper(), "label", textColor=strong)]
            if block.headline:
                content.append(paragraph(block.headline, "headline"))
        else:
            content = [paragraph(block.headline, "brief", textColor=strong)]
        content += [paragraph(line, "line") for line in block.lines]
        style = [
            ("BACKGROUND", (0, 0), (-1, -1), pale),
            ("LINEBEFORE", (0, 0), (0, -1), 3, strong),
            *_padding(10, 6 if block.label else 3),
        ]
        return _grid([[content]], [self.width], style, gap=_GAP if block.label else 3)

    def _facts(self, block: blocks.Facts) -> list[Flowable]:
        """Make one flowable a row, so that a page can end between rows."""
        rows = [[paragraph(term, "term"), paragraph(text, "answer")] for term, text in block.rows]
        style = [("LINEBELOW", (0, 0), (-1, -1), 0.4, RULE), *_padding(3, 3.5)]
        widths = [0.26 * self.width, 0.74 * self.width]
        grids = [_grid([row], widths, style, gap=_GAP * (row is rows[-1])) for row in rows]
        for grid, (_, text) in zip(grids, block.rows, strict=True):
            grid.splitInRow = len(text) + 80 * text.count("\n") > _LONG  # It may exceed a page.
        return grids

    def _headline(self, block: blocks.Headline) -> Flowable:
        side = 0.215 * self.width
        rest = self.width - 2 * side
        cells = [_table(block.table, rest - 16), self._pictures(block.pictures, side)]
        return _grid([cells], [rest, 2 * side], _padding(0, 0), gap=2)

    def _signatures(self, block: blocks.Signatures) -> Flowable:
        rows = [["", *(paragraph(text, "header") for text in ("Name", "Signature", "Date"))]]
        rows += [
            [paragraph(role, "term"), paragraph(name, "answer"), "", ""]
            for role, name in block.rows
        ]
        style = [
            *_padding(3, 3),
            ("TOPPADDING", (0, 0), (-1, 0), 10),
            ("TOPPADDING", (0, 1), (-1, -1), 14),
            ("BOTTOMPADDING", (0, 1), (-1, -1), 14),
            ("GRID", (1, 1), (-1, -1), 0.5, MUTED),
        ]
        return _grid(rows, [share * self.width for share in (0.26, 0.31, 0.28, 0.15)], style)

    def _table_row(self, block: blocks.TableRow) -> Flowable:
        if len(block.tables[0].header) > 4:
            return _table(block.tables[0], self.width)
        share = self.width / max(2, len(block.tables))
        tables = [_table(table, share - 10) for table in block.tables]
        return _grid([tables], [share] * len(tables), _padding(0, 0))

    def _chart(self, block: blocks.Chart) -> Flowable:
        drawing = svg2rlg(io.BytesIO(charts.as_svg(block.figure(charts.ON_PAPER), selectable=True)))
        if drawing is None:
            raise RuntimeError(f"A chart could not be drawn: {block.title}")
        drawing.renderScale = self.width / drawing.width
        return _grid(
            [[[drawing, paragraph(block.title, "caption", textColor=MUTED)]]],
            [self.width],
            _padding(0, 0),
        )

    def _pictures(self, block: blocks.Pictures, share: float) -> list[Flowable]:
        """Make one flowable a row, so that a page can end between rows."""
        cells = []
        for picture in block.pictures:
            content = io.BytesIO(self.read_picture(picture.path))
            image = platypus.Image(
                content, share - 5, share - 5, kind="proportional", hAlign="LEFT"
            )
            cells.append([image, paragraph(picture.caption, "caption")])
        rows = [cells[at : at + block.columns] for at in range(0, len(cells), block.columns)]
        style = [*_padding(0, 0), ("RIGHTPADDING", (0, 0), (-1, -1), 5)]
        return [_grid([row], [share] * len(row), style) for row in rows]


def _table(block: blocks.Table, width: float) -> Flowable:
    def side(column: int) -> int:
        return int(TA_RIGHT if column and not block.of_words else TA_LEFT)

    def cell(entry: blocks.Cell, column: int) -> list[Flowable]:
        lines = [(entry.text, "strong" if entry.strong else "cell"), (entry.detail, "detail")]
        return [paragraph(text, style, alignment=side(column)) for text, style in lines if text]

    figures = len(block.header) - 1
    each = min(width / (figures + (1.3 if figures < 7 else 4.5)), 115)
    if all(len(head) < 3 for head in block.header[1:]):  # Numbered columns of counts.
        each = min(each, width / (figures + 5.5))
    if width < 300:
        each = width / (figures + (1 if width < 200 else 1.9))
    widths = [width - figures * each, *[each] * figures]
    if block.of_words:
        widths = [share * width for share in (0.4, 0.14, 0.46)]
    header = [paragraph(text, "header", alignment=side(at)) for at, text in enumerate(block.header)]
    title = [paragraph(block.title, "table"), *[""] * figures]
    rows = [title, header, *([cell(entry, at) for at, entry in enumerate(r)] for r in block.rows)]
    style = [
        ("SPAN", (0, 0), (-1, 0)),
        ("VALIGN", (0, 1), (-1, 1), "BOTTOM"),
        ("LINEBELOW", (0, 1), (-1, 1), 0.7, MUTED),
        ("LINEBELOW", (0, 2), (-1, -1), 0.4, RULE),
        ("NOSPLIT", (0, 0), (-1, min(len(rows) - 1, 4))),
        *_padding(2, 2.5),
    ]
    return _grid(rows, widths, style, repeat=2)


def _grid(
    rows: Sequence[Any], widths: list[float], style: list[Any], repeat: int = 0, gap: float = _GAP
) -> Flowable:
    commands = [("VALIGN", (0, 0), (-1, -1), "TOP"), ("FONT", (0, 0), (-1, -1), REGULAR), *style]
    return platypus.Table(
        rows, widths, style=commands, repeatRows=repeat, hAlign="LEFT", spaceAfter=gap
    )


def _padding(across: float, down: float) -> list[Any]:
    sizes = {"LEFT": across, "RIGHT": across, "TOP": down, "BOTTOM": down}
    return [(f"{side}PADDING", (0, 0), (-1, -1), size) for side, size in sizes.items()]
