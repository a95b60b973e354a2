"""A label table's first rows and what its columns are taken to be, for the user to correct."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from audit_engine.base.errors import InputError
from audit_engine.data.columns import find_columns, key_column, patient_column, read_sheet
from audit_engine.data.folders import list_case_files
from audit_engine.data.image_ids import Headers
from audit_engine.data.image_index import ImageIndex
from audit_engine.data.table import Rows
from audit_engine.schema.settings import LabelRules

_ROWS = 10


@dataclass(frozen=True)
class TablePreview:
    header: list[str]
    rows: Rows
    image: int | None
    labels: tuple[int, ...]
    patient: int | None
    encoding: str | None
    """None for a workbook."""


def preview_table(
    table: Path, folder: Path, rules: LabelRules, classes: Sequence[str]
) -> TablePreview:
    """Return the table's first rows and its columns' roles.

    A column that cannot be worked out is left blank here. Set up shows why.
    """
    names = list_case_files(folder).names
    index = ImageIndex(folder, names)
    sheet = read_sheet(table, index, encoding=rules.encoding)
    image, labels, patient = None, tuple[int, ...](), patient_column(sheet, LabelRules())[0]
    with suppress(InputError):
        image = key_column(sheet, index, names, Headers(folder), rules.image_column)[0]
        found = find_columns(sheet, image, rules, classes)
        labels, patient = found.labels, found.patient
    return TablePreview(sheet.header, sheet.body[:_ROWS], image, labels, patient, sheet.encoding)
