"""Paragraph styles for the PDF. All text passes through `paragraph`."""

import itertools
import unicodedata
from xml.sax.saxutils import escape

from reportlab.lib.colors import HexColor
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Paragraph

from audit_engine.report.fonts import BOLD, REGULAR, fallback_fonts

INK, MUTED, RULE, ACCENT = map(HexColor, ("#1b2530", "#56626e", "#ccd3da", "#17527d"))


def _style(size: float, *, bold: bool = False, **options: object) -> ParagraphStyle:
    settings = {"fontSize": size, "leading": size * 1.38, "textColor": INK, **options}
    return ParagraphStyle("", fontName=BOLD if bold else REGULAR, **settings)


STYLES = {
    "title": _style(17, bold=True, textColor=ACCENT),
    "section": _style(13, bold=True, textColor=ACCENT, spaceAfter=6),
    "heading": _style(10, bold=True, spaceBefore=8, spaceAfter=4),
    "lead": _style(11.5, bold=True, spaceBefore=2, spaceAfter=5),
    "body": _style(8.8, spaceAfter=5),
    "bullet": _style(8.8, spaceAfter=2.5, leftIndent=11, bulletFontName=REGULAR, bulletFontSize=8),
    "note": _style(7.6, textColor=MUTED, spaceBefore=2, spaceAfter=5),
    "headline": _style(10.2, bold=True, spaceBefore=1),
    "table": _style(7.8, bold=True),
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
    """Make a paragraph. `text` is printed as typed: nothing in it is read as markup."""
    runs, text = [], unicodedata.normalize("NFC", text)
    for font, letters in itertools.groupby(text, fallback_fonts(text).get):
        run = escape("".join(letters)).replace("\n", "<br/>")
        runs.append(f'<font name="{font}">{run}</font>' if font else run)
    chosen = STYLES[style].clone("", **changes) if changes else STYLES[style]
    return Paragraph("".join(runs), chosen, bulletText="•" if style == "bullet" else None)
