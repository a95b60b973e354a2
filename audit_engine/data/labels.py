"""Working out a label table's columns, and which row belongs to which image."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from audit_engine.data.table import Rows, read_rows
from audit_engine.errors import InputError
from audit_engine.names import path_parts, plain, quoted, without_suffix

Grouping = Literal["patient", "lesion"]

# Header names with spaces removed, the likeliest first.
_IMAGE_HEADERS = ("image", "imageid", "imagename", "imageindex", "filename", "file", "path")
_LABEL_HEADERS = (
    *("label", "labels", "class", "classname", "diagnosis", "dx", "benignmalignant"),
    *("finding", "findinglabels", "target", "category", "groundtruth"),
)
_ID_HEADERS: dict[Grouping, tuple[str, ...]] = {
    "patient": ("patientid", "patient", "subjectid", "subject", "patientnumber", "mrn", "pid"),
    "lesion": ("lesionid",),
}
_NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null")
_NO_ID = (*_NO_VALUE, "-", "none", "unknown", "?")


@dataclass(frozen=True)
class Row:
    label: str
    patient: str
    """Empty where unknown."""


@dataclass(frozen=True)
class Labels:
    rows: dict[str, Row]
    """By image name. An image with no row is left out."""
    grouped_by: Grouping | None
    unmatched_rows: int


class _ImageIndex:
    """Finds the images that a cell may mean: it can lack the suffix or carry a longer path."""

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self._above = path_parts(folder.resolve().as_posix())
        self._by_stem: dict[str, list[tuple[str, tuple[str, ...]]]] = defaultdict(list)
        for name in names:
            parts = path_parts(name)
            self._by_stem[without_suffix(parts[-1])].append((name, parts))

    def knows(self, cell: str) -> bool:
        parts = path_parts(cell)
        return bool(parts) and without_suffix(parts[-1]) in self._by_stem

    def find(self, cell: str) -> tuple[list[str], int]:
        """The images that fit best, and how much of the path agrees."""
        if not self.knows(cell):
            return [], 0
        *folders, file = path_parts(cell)
        fits: dict[int, list[str]] = defaultdict(list)
        for name, parts in self._by_stem[without_suffix(file)]:
            whole = (*self._above, *parts[:-1])
            pairs = list(zip(reversed(folders), reversed(whole), strict=False))
            agree = next((at for at, (a, b) in enumerate(pairs) if a != b), len(pairs))
            if agree >= min(len(folders), len(parts) - 1):
                fits[2 * agree + (file == parts[-1])].append(name)
        best = max(fits, default=0)
        return fits[best], best


def read_labels(table: Path, folder: Path, names: Sequence[str]) -> Labels:
    """Give each image in `names` its row of the table."""
    index = _ImageIndex(folder, names)
    header, body = _split_header(read_rows(table), table)
    image_at = _image_column(header, body, index, table)
    label_at = _label_column(header, image_at, table)
    grouped_by, patient_at = _id_column(header)

    best: dict[str, tuple[int, set[Row]]] = {}
    unmatched = 0
    for cells in body:
        images, fit = index.find(cells[image_at])
        if len(images) > 1:
            raise InputError(
                f'"{cells[image_at]}" in the label table fits several images: {quoted(images)}.',
                "Write each image's folder and full file name in the table.",
            )
        if not images:
            unmatched += 1
            continue
        patient = plain(cells[patient_at]) if patient_at is not None else ""
        label = "" if plain(cells[label_at]) in _NO_VALUE else cells[label_at]
        row = Row(label, "" if patient in _NO_ID else patient)
        held, rows = best.get(images[0], (-1, set()))
        if fit > held:
            unmatched += len(rows)
            best[images[0]] = (fit, {row})
        elif fit == held:
            rows.add(row)
        else:
            unmatched += 1
    chosen = {name: _only_row(name, rows) for name, (_, rows) in best.items()}
    has_ids = any(row.patient for row in chosen.values())
    return Labels(chosen, grouped_by if has_ids else None, unmatched)


def _only_row(name: str, rows: set[Row]) -> Row:
    if len({(plain(row.label), row.patient) for row in rows}) > 1:
        raise InputError(
            f'The label table has rows for "{name}" that differ in label or patient.',
            "Keep one row for each image.",
        )
    return min(rows, key=lambda row: row.label)


def _key(cell: str) -> str:
    return plain(cell).replace(" ", "")


def _split_header(rows: Rows, table: Path) -> tuple[list[str], Rows]:
    """The header is the first row that names a label column. Rows above it are a title."""
    for at, row in enumerate(rows[:30]):
        if sum(map(bool, row)) > 1 and any(_key(cell) in _LABEL_HEADERS for cell in row):
            return row, [cells for cells in rows[at + 1 :] if cells != row]
    first = max(rows[:30], key=lambda row: sum(map(bool, row)))
    raise InputError(
        f"The label table {table} has no column of labels. It has {quoted(filter(None, first))}.",
        'Give the column that holds each image\'s class the heading "label".',
    )


def _image_column(header: list[str], body: Rows, index: _ImageIndex, table: Path) -> int:
    matches = [len({row[at] for row in body if index.knows(row[at])}) for at in range(len(header))]
    # Where files are numbered, a row counter or an age fits too, so the heading comes first.
    named = [at for at, cell in enumerate(header) if _key(cell) in _IMAGE_HEADERS and matches[at]]
    candidates = named or [at for at, cell in enumerate(header) if cell and matches[at]]
    if not candidates:
        raise InputError(
            f"No row of the label table {table} names an image in the image folder.",
            "Check that the two belong together, and that one column holds the file names.",
        )
    most = max(matches[at] for at in candidates)
    first, *rivals = [at for at in candidates if matches[at] == most]
    for at in rivals:
        if any(index.find(row[at])[0] != index.find(row[first])[0] for row in body) and not named:
            raise InputError(
                f"Both {quoted([header[first], header[at]])} in {table} could name the images.",
                'Give the right one the heading "image".',
            )
    return first


def _label_column(header: list[str], image_at: int, table: Path) -> int:
    keys = [_key(cell) if at != image_at else "" for at, cell in enumerate(header)]
    found = [at for at, key in enumerate(keys) if key == "label"] or [
        at for at, key in enumerate(keys) if key in _LABEL_HEADERS
    ]
    if len(found) != 1:
        raise InputError(
            f"It is unclear which column of {table} holds the labels: "
            f"{quoted(header[at] for at in found or range(len(header)))}.",
            'Give the right one, and no other, the heading "label".',
        )
    return found[0]


def _id_column(header: list[str]) -> tuple[Grouping | None, int | None]:
    keys = [_key(cell) for cell in header]
    for grouping, names in _ID_HEADERS.items():
        for name in names:
            if name in keys:
                return grouping, keys.index(name)
    return None, None
