"""Reading a CSV, TSV or Excel file into rows of text."""

import codecs
import csv
import io
import re
import zipfile
from collections import Counter
from pathlib import Path

import chardet
from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported

from audit_engine.base.errors import InputError
from audit_engine.base.files import read_bytes

Rows = list[list[str]]

MAX_BYTES = 200_000_000
MAX_CELLS, MAX_ROWS = 30_000_000, 2_000_000
ENCODINGS = {
    "utf-8": "Unicode (UTF-8)",
    "utf-16": "Unicode (UTF-16)",
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1254": "Turkish",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp932": "Japanese",
    "gb18030": "Simplified Chinese",
    "big5hkscs": "Traditional Chinese",
    "cp949": "Korean",
    "cp1257": "Baltic",
    "mac-roman": "Western European (Mac)",
}
"""Those in which spreadsheets save text."""

_DETECTED = (*list(ENCODINGS)[:-2], "ascii", "utf-8-sig", "utf-16-le", "utf-16-be", "utf-32")
"""A few Western accents are too easily taken for the last two, which the user can still choose."""
_TOO_MANY = f"it has more than {MAX_CELLS:,} cells"
_SEPARATORS = ",;\t|"
_REMEDY = "Save it from your spreadsheet program as CSV (UTF-8) or .xlsx."
_WORKBOOK_SIGNS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_rows(path: Path, what: str) -> Rows:
    """Return the table's non-empty rows, trimmed and padded to one width."""
    return read_table(path, what)[0]


def read_table(path: Path, what: str, encoding: str | None = None) -> tuple[Rows, str | None]:
    """Return the rows as `read_rows` does, and the encoding if the file is text."""
    content = read_bytes(path, what, most=MAX_BYTES)
    try:
        if content.startswith(_WORKBOOK_SIGNS):
            raw, encoding = _workbook_rows(content), None
        elif content.count(b"\n") > MAX_ROWS + 1:
            raise ValueError(f"it has more than {MAX_ROWS:,} rows")
        else:
            encoding = codecs.lookup(encoding or _encoding_of(content)).name
            raw = _text_rows(content.decode(encoding).removeprefix("\ufeff"))
    except (LookupError, UnicodeDecodeError) as error:
        raise InputError(
            f'The {what} {path} cannot be read in the encoding "{encoding}".',
            "Choose another, under “Columns” in the window, or save it as CSV (UTF-8).",
            "--encoding NAME",
        ) from error
    except (CalamineError, zipfile.BadZipFile, csv.Error, ValueError, NotImplementedError) as error:
        raise InputError(f"The {what} {path} cannot be read: {error}.", _REMEDY) from error
    rows = [cells for row in raw if any(cells := [cell.replace("\0", "").strip() for cell in row])]
    if len(rows) < 2:
        raise InputError(
            f"The {what} {path} has no rows below a header.",
            "It needs a header, then one row per image with its file name and its label.",
        )
    width = max(map(len, rows))
    if width * len(rows) > MAX_CELLS:
        raise InputError(
            f"The {what} {path} cannot be read: {_TOO_MANY}.",
            "Keep only the rows and columns needed.",
        )
    return [row + [""] * (width - len(row)) for row in rows], encoding


def _encoding_of(content: bytes) -> str:
    found = chardet.detect(
        content, max_bytes=MAX_BYTES, compat_names=False, include_encodings=_DETECTED
    )
    if found["encoding"] is None:
        raise ValueError("it is not text")
    return found["encoding"]


def _text_rows(text: str) -> Rows:
    """Split on the separator that gives the most rows of one width."""

    def split(part: str, separator: str) -> Rows:
        lines = io.StringIO(part, newline="")
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))

    def regularity(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in split(text[:50_000], separator) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    separator = max(_SEPARATORS, key=regularity)
    if text.count(separator) + text.count("\n") > MAX_CELLS:
        raise ValueError(_TOO_MANY)
    return split(text, separator)


def _workbook_rows(content: bytes) -> Rows:
    """Return the longest sheet, and any with the same first row. The others tend to be notes."""
    if content.startswith(b"PK"):
        _check_extent(content)
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = [_sheet_rows(workbook, name) for name in workbook.sheet_names]
    longest = max(sheets, key=len, default=[])
    return [row for sheet in sheets if sheet[:1] == longest[:1] for row in sheet]


def _sheet_rows(workbook: CalamineWorkbook, name: str) -> Rows:
    """Return a sheet's cells as text.

    A cell that is merged downwards, as a patient's id often is, counts for each of its rows.
    """
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # As in OpenDocument.
        sheet, merged = workbook.get_sheet_by_name(name, load_merged_cells=False), []
    rows = [[_cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in merged or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _check_extent(content: bytes) -> None:
    """Refuse a workbook that is too large to lay out.

    calamine lays a sheet out in full, so one stray cell far away can exhaust the memory.
    """
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > 5 * MAX_BYTES:
            raise ValueError(f"it unpacks to more than {5 * MAX_BYTES // 10**6:,} MB")
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as sheet:
                extent = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            if extent:
                columns = sum((c - 64) * 26**at for at, c in enumerate(reversed(extent[1])))
                if columns * int(extent[2]) > MAX_CELLS:
                    raise ValueError(_TOO_MANY)


def _cell_text(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
