"""The PDF's fonts. All are embedded, so that it prints alike everywhere."""

import io
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import matplotlib
from fontTools import ttLib
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from noto_cjk_sans_jp_regular import FONT_PATH
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from svglib.fonts import register_font

REGULAR, BOLD = "DejaVuSans", "DejaVuSans-Bold"

_fallbacks: dict[str, str] = {}


@cache
def register_fonts() -> frozenset[int]:
    """Register DejaVu, which comes with matplotlib, and return the letters that it covers."""
    folder = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
    fonts = [TTFont(name, str(folder / f"{name}.ttf")) for name in (REGULAR, BOLD)]
    for font in fonts:
        pdfmetrics.registerFont(font)
    register_font("DejaVu Sans", str(folder / f"{REGULAR}.ttf"), rlgFontName=REGULAR)
    return frozenset(fonts[0].face.charToGlyph)


def fallback_fonts(text: str) -> dict[str, str]:
    """Return registered fonts by letter, for the letters that DejaVu lacks and Noto
    Sans CJK has.
    """
    lacking = {c for c in text if not c.isascii() and ord(c) not in register_fonts()}
    if new := sorted(c for c in lacking - set(_fallbacks) if ord(c) in _noto().getBestCmap()):
        name = f"CJK{len(_fallbacks)}"
        pdfmetrics.registerFont(TTFont(name, io.BytesIO(_as_truetype(name, new))))
        _fallbacks.update(dict.fromkeys(new, name))
    return _fallbacks


@cache
def _noto() -> ttLib.TTFont:
    return ttLib.TTFont(io.BytesIO(FONT_PATH.read_bytes()))


def _as_truetype(name: str, letters: Iterable[str]) -> bytes:
    """Redraw these letters as TrueType, since reportlab cannot embed Noto's cubic outlines."""
    source, known = _noto().getGlyphSet(), _noto().getBestCmap()
    names = {ord(letter): f"u{ord(letter):05X}" for letter in letters}
    glyphs, metrics = {}, {}
    for new, old in {".notdef": ".notdef", **{n: known[code] for code, n in names.items()}}.items():
        pen = TTGlyphPen(None)
        source[old].draw(Cu2QuPen(pen, max_err=1, reverse_direction=True))
        glyphs[new], metrics[new] = pen.glyph(), (source[old].width, source[old].lsb)
    builder = FontBuilder(_noto()["head"].unitsPerEm)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(names)
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(metrics)
    builder.setupHorizontalHeader(ascent=880, descent=-120)
    builder.setupNameTable({"familyName": name, "styleName": "Regular", "psName": name})
    builder.setupOS2(fsType=0, sTypoAscender=880, sTypoDescender=-120)
    builder.setupPost()
    buffer = io.BytesIO()
    builder.save(buffer)
    return buffer.getvalue()
