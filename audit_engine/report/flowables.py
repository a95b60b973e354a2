"""Each kind of block as reportlab flowables."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, assert_never

from reportlab import platypus
from reportlab.graphics import shapes
from reportlab.lib.colors import Color, HexColor
from reportlab.lib.enums import TA_LEFT, TA_RIGHT
from reportlab.platypus import Flowable
from svglib.svglib import svg2rlg

from audit_engine.report import blocks, charts
from audit_engine.report.fonts import REGULAR
from audit_engine.report.typeset import INK, MUTED, RULE, paragraph

_TONES: dict[blocks.Tone, tuple[str, str]] = {
    "alarm": ("#a3201a", "#fcefed"),
    "caution": ("#835400", "#fdf6e4"),
    "neutral": ("#46525e", "#f0f2f5"),
}
_BAR_COLOURS = (HexColor("#b3c3d1"), HexColor("#cf7a1c"))
_HEADLINE_DEPTH = 135
_GAP = 7
_LONG = 1200


@dataclass(frozen=True)
class Typesetter:
    width: float
    read_picture: Callable[[blocks.Picture], bytes]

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
            case blocks.Bars():
                return [self._bars(block)]
            case blocks.Headline():
                pictures = self._pictures(block.pictures, self.width / 2, _HEADLINE_DEPTH)
                note = paragraph(block.note, "caption", textColor=MUTED, spaceAfter=3)
                pictures[-1].spaceAfter = 0
                return [platypus.Spacer(0, 3), *pictures, note, self._bars(block.bars)]
            case blocks.Signatures():
                boxes = ("\xa0" * 5).join(f"☐ {each}" for each in block.decisions)
                ticks = self._facts(blocks.Facts([("Decision", boxes)])) if boxes else []
                return [*ticks, self._signatures(block)]
            case _:
                assert_never(block)

    def _callout(self, block: blocks.Callout) -> Flowable:
        strong, pale = map(HexColor, _TONES[block.tone])
        content = [paragraph(block.label.upper(), "label", textColor=strong)]
        if block.headline:
            content.append(paragraph(block.headline, "headline"))
        content += [paragraph(line, "line") for line in block.lines]
        style = [
            ("BACKGROUND", (0, 0), (-1, -1), pale),
            ("LINEBEFORE", (0, 0), (0, -1), 3, strong),
            *_padding(10, 6),
        ]
        return _grid([[content]], [self.width], style)

    def _facts(self, block: blocks.Facts) -> list[Flowable]:
        """Make one flowable a row, so that a page can end between rows."""
        rows = [[paragraph(term, "term"), paragraph(text, "answer")] for term, text in block.rows]
        style = [("LINEBELOW", (0, 0), (-1, -1), 0.4, RULE), *_padding(3, 3.5)]
        widths = [0.26 * self.width, 0.74 * self.width]
        grids = [_grid([row], widths, style, gap=_GAP * (row is rows[-1])) for row in rows]
        for grid, (_, text) in zip(grids, block.rows, strict=True):
            grid.splitInRow = len(text) + 80 * text.count("\n") > _LONG  # It may exceed a page.
        return grids

    def _bars(self, block: blocks.Bars) -> Flowable:
        widths = [share * self.width for share in (0.3, 0.53, 0.17)]
        rows: list[list[Any]] = []
        style = [*_padding(0, 1.5), ("VALIGN", (0, 0), (-1, -1), "MIDDLE")]
        for heading, bars in block.groups:
            line = (0, len(rows)), (-1, len(rows))
            style += [("SPAN", *line), ("TOPPADDING", *line, 5)]
            rows.append([paragraph(heading, "term"), "", ""])
            rows += [
                [
                    paragraph(bar.label, "answer"),
                    _bar(bar, widths[1], _BAR_COLOURS[at]),
                    paragraph(bar.figure.text, "term", alignment=TA_RIGHT),
                ]
                for at, bar in enumerate(bars)
            ]
        rows.append([paragraph(block.note, "caption", textColor=MUTED), "", ""])
        return _grid(rows, widths, [*style, ("SPAN", (0, -1), (-1, -1))])

    def _signatures(self, block: blocks.Signatures) -> Flowable:
        rows = [["", *(paragraph(text, "header") for text in ("Name", "Signature", "Date"))]]
        rows += [
            [paragraph(role, "term"), paragraph(name, "answer"), "", ""]
            for role, name in block.rows
        ]
        style = [
            *_padding(3, 3),
            ("TOPPADDING", (0, 1), (-1, -1), 9),
            ("BOTTOMPADDING", (0, 1), (-1, -1), 9),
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

    def _pictures(self, block: blocks.Pictures, share: float, depth: float = 0) -> list[Flowable]:
        """Make one flowable a row, so that a page can end between rows."""
        cells = []
        for picture in block.pictures:
            content = io.BytesIO(self.read_picture(picture))
            image = platypus.Image(
                content, share - 5, depth or share - 5, kind="proportional", hAlign="LEFT"
            )
            cells.append(
                [image, paragraph(picture.caption, "answer" if depth else "caption", spaceBefore=2)]
            )
        rows = [cells[at : at + block.columns] for at in range(0, len(cells), block.columns)]
        style = [*_padding(0, 0), ("RIGHTPADDING", (0, 0), (-1, -1), 5)]
        return [_grid([row], [share] * len(row), style) for row in rows]


def _bar(bar: blocks.Bar, width: float, colour: Color) -> Flowable:
    """Draw a bar on a track that stands for every case, with its interval as a thin line."""
    drawing, (low, high) = shapes.Drawing(width, 13), (width * end for end in bar.interval)
    for length, fill in ((width, HexColor("#eef1f4")), (width * bar.share, colour)):
        drawing.add(shapes.Rect(0, 0, length, 13, fillColor=fill, strokeColor=None))
    for ends in ((low, 6.5, high, 6.5), (low, 3.5, low, 9.5), (high, 3.5, high, 9.5)):
        drawing.add(shapes.Line(*ends, strokeColor=INK, strokeWidth=0.7))
    return drawing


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
        widths = [share * width for share in block.shares]
    header = [paragraph(text, "header", alignment=side(at)) for at, text in enumerate(block.header)]
    titles = [[paragraph(block.title, "table"), *[""] * figures]] if block.title else []
    rows = [*titles, header, *([cell(entry, at) for at, entry in enumerate(r)] for r in block.rows)]
    head = len(titles)
    style = [
        *[("SPAN", (0, 0), (-1, 0))] * head,
        ("VALIGN", (0, head), (-1, head), "BOTTOM"),
        ("LINEBELOW", (0, head), (-1, head), 0.7, MUTED),
        ("LINEBELOW", (0, head + 1), (-1, -1), 0.4, RULE),
        ("NOSPLIT", (0, 0), (-1, min(len(rows) - 1, 4))),
        *_padding(2, 2.5),
    ]
    return _grid(rows, widths, style, repeat=head + 1)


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
