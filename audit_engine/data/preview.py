"""A label table's first rows and what its columns are taken to be, for the user to correct."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from audit_engine.base.errors import InputError
from audit_engine.data.columns import find_columns, image_column, patient_column, read_sheet
from audit_engine.data.folders import list_case_files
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


def preview_table(
    table: Path, folder: Path, rules: LabelRules, classes: Sequence[str]
) -> TablePreview:
    """Return the table's first rows and its columns' roles.

    A column that cannot be worked out is left blank here. Set up shows why.
    """
    index = ImageIndex(folder, list_case_files(folder).names)
    sheet = read_sheet(table, index)
    try:
        found = find_columns(sheet, index, rules, classes)
        return TablePreview(
            sheet.header, sheet.body[:_ROWS], found.image, found.labels, found.patient
        )
    except InputError:
        patient = patient_column(sheet, LabelRules())[0]
    try:
        image = image_column(sheet, index)
    except InputError:
        image = None
    return TablePreview(sheet.header, sheet.body[:_ROWS], image, (), patient)
