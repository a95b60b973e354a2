"""Giving each image its row of a label table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from audit_engine.base.errors import InputError
from audit_engine.base.names import plain, quoted
from audit_engine.data.columns import (
    NO_VALUE,
    Columns,
    Grouping,
    Sheet,
    find_columns,
    flag,
    key_column,
    read_sheet,
)
from audit_engine.data.identifiers import DOUBTFUL_RANKS, patient_rank
from audit_engine.data.image_ids import Headers, IdIndex
from audit_engine.data.image_index import ImageIndex
from audit_engine.schema.settings import LabelRules

AND, UNCERTAIN = "|", "?"
"""An image with several findings is labelled like `Effusion|Edema?`."""
NO_FLAG = "none of these"

_ISSUER = ("issuer", "issuerofpatientid", "issuer of patient id", "assigning authority")
_NO_ID = (
    *NO_VALUE,
    "-",
    "-1",
    "none",
    "unknown",
    "?",
    "anonymous",
    "anonymized",
    "anonymised",
    "anon",
)


@dataclass(frozen=True)
class Row:
    label: str
    patient: str = ""
    """Empty where unknown."""
    split: str = ""
    attributes: dict[str, str] = field(default_factory=dict)
    issuer: str = ""


@dataclass(frozen=True)
class Labels:
    rows: dict[str, Row]
    """By image name. An image with no row is left out."""
    grouped_by: Grouping | None = None
    unmatched_rows: int = 0
    headings: dict[str, str] = field(default_factory=dict)
    """Each attribute's name as the table spells it."""
    like_ids: tuple[str, ...] = ()
    """See `Columns.like_ids`."""
    sure_of_patients: bool = False
    """A table's column was chosen or plainly headed as the patient's, so it outranks DICOM's id."""
    keyed_by: str | None = None
    guessed_encoding: str | None = None


def patient_id(text: str) -> str:
    return "" if plain(text) in _NO_ID else plain(text)


def read_labels(
    table: Path,
    folder: Path,
    names: Sequence[str],
    rules: LabelRules,
    classes: Sequence[str],
    rival: ImageIndex | None = None,
    headers: Headers | None = None,
) -> Labels:
    """Give each image its row of the table.

    `rival` holds another set that the table serves. It keeps the rows that fit it as well.
    """
    by_name = ImageIndex(folder, names)
    sheet = read_sheet(table, by_name, encoding=rules.encoding)
    key, index = key_column(sheet, by_name, names, headers or Headers(folder), rules.image_column)
    columns = find_columns(sheet, key, rules, classes)
    keyed_by = index.kind if isinstance(index, IdIndex) else None
    best: dict[str, tuple[int, list[list[str]]]] = {}
    unmatched = 0
    for cells in sheet.body:
        images, fit = index.find(cells[columns.image])
        if rival and (claim := rival.find(cells[columns.image]))[0] and claim[1] >= fit:
            continue
        if len(images) > 1 and not keyed_by:
            raise InputError(
                f'"{cells[columns.image]}" in the table fits several images: {quoted(images)}.',
                "Write each image's folder and full file name in the table.",
            )
        unmatched += not images
        for image in images:
            held, rows = best.get(image, (-1, []))
            if fit > held:
                unmatched += len(rows)
                best[image] = (fit, [cells])
            elif fit == held:
                rows.append(cells)
            else:
                unmatched += 1
    used = (columns.image, columns.patient, *columns.labels)
    others = {plain(cell): at for at, cell in enumerate(sheet.header) if at not in used}
    chosen = {
        name: _merged(name, [_row(sheet, columns, others, cells) for cells in rows])
        for name, (_, rows) in best.items()
    }
    headings = {name: sheet.header[at] for name, at in others.items()}
    like_ids = tuple(sheet.header[at] for at in columns.like_ids)
    rank = None if columns.patient is None else patient_rank(sheet.header[columns.patient])
    sure = bool(rules.patient_column) or rank not in (None, *DOUBTFUL_RANKS)
    is_sure = rules.encoding or (sheet.encoding or "utf").startswith(("utf", "ascii"))
    guessed = None if is_sure else sheet.encoding
    return Labels(
        chosen, columns.grouped_by, unmatched, headings, like_ids, sure, keyed_by, guessed
    )


def _row(sheet: Sheet, columns: Columns, others: dict[str, int], cells: list[str]) -> Row:
    if columns.blank_is_missing and cells[columns.labels[0]].lower() in NO_VALUE:
        label = ""
    elif columns.flagged:
        marks = ((sheet.header[at], flag(cells[at])) for at in columns.labels)
        label = AND.join(name + UNCERTAIN * (mark == -1) for name, mark in marks if mark) or NO_FLAG
    else:
        label = cells[columns.labels[0]]
        label = "" if plain(label) in NO_VALUE else re.sub(r"^(\d+)[.,]0+$", r"\1", label)
    attributes = {
        name: cells[at] for name, at in others.items() if cells[at].lower() not in NO_VALUE
    }
    patient = "" if columns.patient is None else patient_id(cells[columns.patient])
    if re.fullmatch(r"\d[.,]\d+e\+\d+", patient):
        raise InputError(
            f'The patient id "{cells[columns.patient or 0]}" has been rounded by a spreadsheet.',
            "Export the table again with that column formatted as text.",
        )
    if columns.patient is not None and not patient and "lesion id" in attributes:
        patient = f"lesion {plain(attributes['lesion id'])}"
    issuer = next((attributes[name] for name in _ISSUER if name in attributes), "")
    return Row(label, patient, plain(attributes.get("split", "")), attributes, plain(issuer))


def _merged(name: str, rows: list[Row]) -> Row:
    """Merge one image's rows. An image has a row for each box or finding in some tables."""
    if len({row.patient for row in rows}) > 1:
        raise InputError(
            f'The label table has rows for "{name}" that differ in patient.',
            "Correct the ids, or keep one row for each image.",
        )
    parts = {plain(p): p.strip() for row in rows for p in row.label.split(AND) if p.strip()}
    if len(parts) > 1:
        parts.pop(NO_FLAG, None)
    return replace(rows[0], label=AND.join(parts[key] for key in sorted(parts)))
