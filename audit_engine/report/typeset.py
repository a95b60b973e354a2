"""Fonts and paragraph styles for the PDF. All text passes through `paragraph`."""

import itertools
from functools import cache
from pathlib import Path
from xml.sax.saxutils import escape

import matplotlib
from reportlab.lib.colors import HexColor
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.platypus import Paragraph

INK, MUTED, RULE, ACCENT = map(HexColor, ("#1b2530", "#56626e", "#ccd3da", "#17527d"))
REGULAR, BOLD = "DejaVuSans", "DejaVuSans-Bold"

_CJK_FONTS = {"cp932": "HeiseiKakuGo-W5", "gbk": "STSong-Light", "cp949": "HYGothic-Medium"}
"""By an encoding with the same repertoire. PDF readers supply these fonts themselves."""


def _style(size: float, *, bold: bool = False, **options: object) -> ParagraphStyle:
    settings = {"fontSize": size, "leading": size * 1.38, "textColor": INK, **options}
    return ParagraphStyle("", fontName=BOLD if bold else REGULAR, **settings)


STYLES = {
    "title": _style(17, bold=True, textColor=ACCENT),
    "section": _style(13, bold=True, textColor=ACCENT, spaceBefore=16, spaceAfter=6),
    "heading": _style(10, bold=True, spaceBefore=10, spaceAfter=4),
    "lead": _style(11.5, bold=True, spaceBefore=2, spaceAfter=5),
    "body": _style(8.8, spaceAfter=5),
    "bullet": _style(8.8, spaceAfter=2.5, leftIndent=11, bulletFontName=REGULAR),
    "note": _style(7.6, textColor=MUTED, spaceBefore=2, spaceAfter=5),
    "headline": _style(10.2, bold=True, spaceBefore=1),
    "label": _style(7.6, bold=True),
    "line": _style(8.6, spaceBefore=2.5),
    "term": _style(8.4, bold=True),
    "answer": _style(8.4),
    "cell": _style(7.8),
    "strong": _style(7.8, bold=True),
    "detail": _style(6.4, textColor=MUTED),
    "header": _style(7, bold=True, textColor=MUTED),
    "caption": _style(7, spaceBefore=2),
}


def paragraph(text: str, style: str, **changes: object) -> Paragraph:
    """`text` is printed as typed: nothing in it is read as markup."""
    runs = []
    for font, letters in itertools.groupby(text, _fallback_font):
        run = escape("".join(letters)).replace("\n", "<br/>")
        runs.append(f'<font name="{font}">{run}</font>' if font else run)
    chosen = STYLES[style].clone("", **changes) if changes else STYLES[style]
    return Paragraph("".join(runs), chosen, bulletText="•" if style == "bullet" else None)


@cache
def register_fonts() -> frozenset[int]:
    """DejaVu comes with matplotlib and covers Latin, Greek and Cyrillic. Returns its letters."""
    folder = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
    fonts = [TTFont(name, str(folder / f"{name}.ttf")) for name in (REGULAR, BOLD)]
    for font in (*fonts, *map(UnicodeCIDFont, _CJK_FONTS.values())):
        pdfmetrics.registerFont(font)
    return frozenset(fonts[0].face.charToGlyph)


@cache
def _fallback_font(letter: str) -> str | None:
    if ord(letter) in register_fonts() or letter.isascii():
        return None
    return next((f for codec, f in _CJK_FONTS.items() if letter.encode(codec, "ignore")), None)
