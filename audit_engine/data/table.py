"""Reading a CSV, TSV or Excel file into rows of text."""

import codecs
import csv
import io
import zipfile
from collections import Counter
from pathlib import Path

import charset_normalizer
from python_calamine import CalamineError, CalamineWorkbook

from audit_engine.errors import InputError
from audit_engine.files import read_bytes

Rows = list[list[str]]

_SEPARATORS = ",;\t|"
_REMEDY = "Save it from your spreadsheet program as CSV (UTF-8) or .xlsx."
_WORKBOOK_SIGNS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_rows(path: Path) -> Rows:
    """The table's non-empty rows, trimmed and padded to one width."""
    content = read_bytes(path, "label table")
    try:
        is_workbook = content.startswith(_WORKBOOK_SIGNS)
        raw = _workbook_rows(content) if is_workbook else _text_rows(_text(content))
    except (CalamineError, zipfile.BadZipFile, csv.Error, UnicodeError) as error:
        raise InputError(f"The label table {path} cannot be read: {error}.", _REMEDY) from error
    rows = [cells for row in raw if any(cells := [cell.replace("\0", "").strip() for cell in row])]
    if len(rows) < 2:
        raise InputError(
            f"The label table {path} has no rows below a header.",
            "It needs a header, then one row per image with its file name and its label.",
        )
    width = max(map(len, rows))
    return [row + [""] * (width - len(row)) for row in rows]


def _text(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16")
    if b"\0" not in content:
        try:
            return content.decode("utf-8-sig")
        except UnicodeDecodeError:
            pass  # An older encoding: guess it below.
    guesses = charset_normalizer.from_bytes(content)
    best = guesses.best()
    if best is None:
        raise UnicodeError("it is not text")
    # With few accents many encodings fit equally well, and Western Excel's is the likeliest.
    western = (g for g in guesses if "cp1252" in g.could_be_from_charset and g.chaos <= best.chaos)
    return str(next(western, best))


def _text_rows(text: str) -> Rows:
    """Split on the separator that gives the most rows of one width."""

    def split(part: str, separator: str) -> Rows:
        lines = io.StringIO(part, newline="")
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))

    def regularity(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in split(text[:50_000], separator) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    return split(text, max(_SEPARATORS, key=regularity))


def _workbook_rows(content: bytes) -> Rows:
    """The longest sheet: the others tend to be notes."""
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = (workbook.get_sheet_by_name(name).to_python() for name in workbook.sheet_names)
    return [[_cell_text(cell) for cell in row] for row in max(sheets, key=len, default=[])]


def _cell_text(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
