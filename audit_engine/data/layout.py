"""Reading classes, splits and patients from the folders that images lie in."""

from collections.abc import Sequence
from pathlib import Path

from audit_engine.data.labels import Labels, Row
from audit_engine.errors import InputError
from audit_engine.names import plain, quoted

TRAINING = ("train", "training")
HELD_OUT = ("test", "testing", "val", "valid", "validation")
"""The best to audit come first."""
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")

_FEWEST_PATIENTS = 6


def split_of(name: str) -> str:
    folders = map(plain, name.split("/")[:-1])
    return next((folder for folder in folders if folder in (*TRAINING, *HELD_OUT)), "")


def folder_labels(folder: Path, names: Sequence[str], classes: Sequence[str]) -> Labels:
    """The class level is the one that best fits `classes`, and otherwise the first.

    A level beside it holds patients if its names are many and all contain a digit.
    """
    paths = {
        name: [p for p in name.split("/")[:-1] if plain(p) != split_of(name)] for name in names
    }
    depth = max(map(len, paths.values()))
    if not depth:
        tables = sorted(p.name for p in folder.iterdir() if p.suffix.lower() in TABLE_SUFFIXES)
        raise InputError(
            f"The images in {folder} have no labels: they are not in class folders.",
            f"Add a label table{f' such as {quoted(tables, most=3)}' * bool(tables)} (--labels on "
            "the command line), or choose the folder that holds one subfolder per class.",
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
