"""Reading classes, splits and patients from the folders that images lie in."""

import re
from collections.abc import Sequence
from pathlib import Path

from audit_engine.base.errors import InputError
from audit_engine.base.names import plain, quoted
from audit_engine.data.labels import Labels, Row, read_labels
from audit_engine.data.splits import split_of
from audit_engine.schema.settings import LabelRules

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")

_FEWEST_PATIENTS, _MOST_TABLES = 6, 5


def patient_folder(name: str) -> str:
    """Return a folder that says it is a patient, as CheXpert's do."""
    folders = map(plain, name.split("/")[:-1])
    return next((f for f in folders if re.fullmatch(r"(patient|subject|sub) ?\d+", f)), "")


def folder_labels(folder: Path, names: Sequence[str], classes: Sequence[str]) -> Labels:
    """Label each image by its folders.

    The class level is the one that best fits `classes`, and otherwise the first. A level beside it
    holds patients if its names are many and all contain a digit.
    """
    paths = {name: [p for p in name.split("/")[:-1] if not split_of(f"{p}/")] for name in names}
    depth = max(map(len, paths.values()))
    if not depth:
        tables = sorted(p.name for p in folder.iterdir() if p.suffix.lower() in TABLE_SUFFIXES)
        example = f" such as {quoted(tables, most=3)}" if tables else ""
        raise InputError(
            f"The images in {folder} have no labels: they are not in class folders.",
            f"Add a label table{example}, or choose the folder that holds one subfolder per class.",
            "--labels TABLE",
        )
    known = {plain(name) for name in classes}
    levels = [{path[at] for path in paths.values() if path[at:]} for at in range(depth)]

    def fit(at: int) -> tuple[float, bool]:
        return sum(plain(n) in known for n in levels[at]) / len(levels[at]), len(levels[at]) > 1

    level = max(range(depth), key=fit)
    numbered = (
        at
        for at in (level - 1, level + 1)
        if 0 <= at < depth
        and len(levels[at]) >= _FEWEST_PATIENTS
        and all(any(map(str.isdigit, name)) for name in levels[at])
    )
    patients = next(numbered, depth)
    rows = {
        name: Row(path[level], plain(path[patients]) if path[patients:] else "")
        for name, path in paths.items()
        if path[level:]
    }
    return Labels(rows, "patient")


def table_beside(folder: Path, names: Sequence[str], classes: Sequence[str]) -> Path | None:
    """Return a table in the folder, or next to it, that labels most of these images."""
    try:
        files = [file for place in (folder, folder.parent) for file in sorted(place.iterdir())]
    except OSError:  # It is only a suggestion, as is each table below.
        return None
    tables = [file for file in files if file.suffix.lower() in TABLE_SUFFIXES][:_MOST_TABLES]
    for table in tables:
        try:
            if len(read_labels(table, folder, names, LabelRules(), classes).rows) > len(names) / 2:
                return table
        except InputError:
            continue
    return None
