"""Working out where a table's header is, and which column is which."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from audit_engine.base.errors import InputError
from audit_engine.base.names import plain, quoted
from audit_engine.data.identifiers import (
    DOUBTFUL_RANKS,
    could_be_patients,
    holds_repeated_ids,
    is_personal,
    patient_rank,
)
from audit_engine.data.image_ids import Headers, IdIndex, id_indexes
from audit_engine.data.image_index import ImageIndex
from audit_engine.data.table import Rows, read_table
from audit_engine.schema.settings import LabelRules

Grouping = Literal["patient", "lesion"]
NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null")

# Header names with spaces removed, the likeliest first.
_IMAGE_HEADERS = ("image", "imageid", "imagename", "imageindex", "filename", "file", "path")
_LABEL_HEADERS = (
    *("label", "labels", "class", "classname", "diagnosis", "dx", "benignmalignant"),
    *("finding", "findinglabels", "target", "category", "groundtruth"),
)
_PREDICTION = re.compile(r"pred(?!nis)|model|\bai\b|output")
_NOT_FINDINGS = (
    "sex",
    "gender",
    "male",
    "female",
    "split",
    "fold",
    "train",
    "test",
    "valid",
    "age",
)
_FLAGS = {"1": 1, "true": 1, "yes": 1, "0": 0, "false": 0, "no": 0, "-1": -1}
_TOP, _SAMPLE = 30, 5000


@dataclass(frozen=True)
class Sheet:
    """A table below its header. Every heading is distinct and none is blank."""

    path: Path
    header: list[str]
    body: Rows
    encoding: str | None = None

    def position(self, heading: str) -> int:
        keys = [_key(cell) for cell in self.header]
        if _key(heading) not in keys:
            raise InputError(
                f'The table {self.path} has no column "{heading}".',
                f"Its columns are {quoted(self.header, most=20)}.",
            )
        return keys.index(_key(heading))

    def values(self, at: int) -> set[str]:
        return {plain(cell) for cell in {row[at] for row in self.body}} - set(NO_VALUE)


@dataclass(frozen=True)
class Columns:
    image: int
    labels: tuple[int, ...]
    flagged: bool
    """Each label column is one class or finding, and holds 1, 0, -1 or nothing."""
    patient: int | None
    grouped_by: Grouping | None
    blank_is_missing: bool
    """In a lone column of 1 and 0, a blank is a gap and not a finding that went unmentioned."""
    like_ids: tuple[int, ...] = ()
    """With no column headed as the patient's, those whose values look so. A lone one is taken."""


@dataclass(frozen=True)
class _Key:
    """A column read as one kind of id, with how many ids and images it matches."""

    column: int
    index: IdIndex
    ids: int
    images: int


def read_sheet(
    path: Path, index: ImageIndex, what: str = "label table", encoding: str | None = None
) -> Sheet:
    """Read a table and find its header.

    Rows above the header are a title. With no header, the columns are numbered.
    """
    rows, encoding = read_table(path, what, encoding)
    filled = [sum(map(bool, row)) for row in rows[:_TOP]]
    usual = Counter(filled).most_common(1)[0][0]
    known = (*_LABEL_HEADERS, *_IMAGE_HEADERS)
    named = (at for at, n in enumerate(filled) if n > 1 and any(_key(c) in known for c in rows[at]))
    wide = (at for at, count in enumerate(filled) if count >= max(2, usual - 1))
    start = next(named, None)
    if start is None:
        start = next(wide, 0)
        if any(index.knows(cell) and not cell.isdecimal() for cell in rows[start]):
            rows.insert(start, [""] * len(rows[0]))
    header, taken = [], {""}
    for at, cell in enumerate(rows[start]):
        header.append(f"{cell} (column {at + 1})".strip() if _key(cell) in taken else cell)
        taken.add(_key(cell))
    return Sheet(path, header, [row for row in rows[start + 1 :] if row != rows[start]], encoding)


def key_column(
    sheet: Sheet, index: ImageIndex, names: Sequence[str], headers: Headers, chosen: str | None
) -> tuple[int, ImageIndex | IdIndex]:
    """Return the column that says which images a row is for, and the index that finds them.

    File names come first. Where they fit few images or are bare numbers, other ids are tried.
    """
    places = [sheet.position(chosen)] if chosen else range(len(sheet.header))
    at, refusal, named = places[0], None, 0
    try:
        at = at if chosen else image_column(sheet, index)
        named = sum(map(index.knows, {row[at] for row in sheet.body}))
    except InputError as error:
        refusal = error
    # Bare numbers under no heading of an image's may fit numbered files by chance.
    is_doubtful = not chosen and _key(sheet.header[at]) not in _IMAGE_HEADERS
    is_doubtful &= all(row[at].isdecimal() for row in sheet.body[:_SAMPLE])
    if is_doubtful or 2 * named < min(len(names), len(sheet.body)):
        by_id = _id_column(sheet, places, id_indexes(names, headers), chosen=bool(chosen))
        # A table of some files must not label all the other images of their patients.
        if by_id and by_id.ids >= (0.8 if is_doubtful else 2) * named:
            return by_id.column, by_id.index
    if refusal:
        raise refusal
    return at, index


def _id_column(
    sheet: Sheet, places: Sequence[int], indexes: Sequence[IdIndex], *, chosen: bool
) -> _Key | None:
    """Return the column of ids that labels the most images.

    Of those that label nearly as many, the one with the most ids wins. A short number may be a
    row counter or an age, so it counts only under the heading of a study or patient.
    """
    found = []
    for index, at in itertools.product(filter(None, indexes), places):
        heading = sheet.header[at]
        is_id = chosen or is_personal(heading)
        cells = {row[at] for row in sheet.body if is_id or len(row[at]) > 3}
        if index.suits(heading) and (
            groups := [group for cell in cells if (group := index.find(cell)[0])]
        ):
            found.append(_Key(at, index, len(groups), sum(map(len, groups))))
    most = max((key.images for key in found), default=0)
    good = sorted((key for key in found if key.images >= 0.9 * most), key=lambda key: -key.ids)
    for rival in good[1:]:
        best, index = good[0], rival.index
        differ = (
            index.find(row[best.column]) != index.find(row[rival.column]) for row in sheet.body
        )
        if (rival.index, rival.ids) == (best.index, best.ids) and any(differ):
            raise _unclear_key(sheet, best.column, rival.column)
    return next(iter(good), None)


def find_columns(sheet: Sheet, image: int, rules: LabelRules, classes: Sequence[str]) -> Columns:
    """Work out the columns of labels and patients, given that of the images.

    `classes` are the model's, if known. They settle what the headings leave open.
    """
    patient, grouped_by = patient_column(sheet, rules)
    names = {plain(name) for name in (*classes, *rules.class_map, rules.finding or "")} - {""}
    if rules.label_columns:
        labels = tuple(map(sheet.position, rules.label_columns))
        flagged = len(labels) > 1 or (
            plain(sheet.header[labels[0]]) in names and _is_flags(sheet, labels[0])
        )
        if flagged and (others := [sheet.header[at] for at in labels if not _is_flags(sheet, at)]):
            raise InputError(
                f"The column {quoted(others)} holds more than 1, 0, -1 and blanks.",
                "Choose one column of class names, or several that each mark one class.",
            )
    else:
        free = [at for at in range(len(sheet.header)) if at not in (image, patient)]
        labels, flagged = _label_columns(sheet, free, names)
    lone = flagged and len(labels) == 1 and set(map(flag, sheet.values(labels[0]))) == {0, 1}
    like_ids = tuple(
        at
        for at, heading in enumerate(sheet.header)
        if patient is None
        and rules.patient_column is None
        and at not in (image, *labels)
        and holds_repeated_ids(heading, list({row[image]: row[at] for row in sheet.body}.values()))
    )
    if len(like_ids) == 1:
        patient, grouped_by = like_ids[0], "patient"
    return Columns(image, labels, flagged, patient, grouped_by, lone, like_ids)


def names_a_label(heading: str) -> bool:
    return _key(heading) in _LABEL_HEADERS


def names_a_prediction(heading: str) -> bool:
    return bool(_PREDICTION.search(plain(heading)))


def flag(cell: str) -> int | None:
    """Read a cell as 1, 0, or -1 for uncertain. A blank means not mentioned, so 0."""
    text = cell.lower().replace("−", "-").replace(",", ".")
    text = text.rstrip("0").removesuffix(".") if "." in text else text
    return 0 if text in NO_VALUE else _FLAGS.get(text)


def image_column(sheet: Sheet, index: ImageIndex) -> int:
    def matches(at: int, rows: Rows) -> int:
        return sum(map(index.knows, {row[at] for row in rows}))

    # Where files are numbered, a row counter or an age fits too, so the heading comes first.
    headed = [at for at, cell in enumerate(sheet.header) if _key(cell) in _IMAGE_HEADERS]
    counts = {at: count for at in headed if (count := matches(at, sheet.body))}
    named = bool(counts)
    for rows in (sheet.body[:: 1 + len(sheet.body) // _SAMPLE], sheet.body):
        counts = counts or {at: n for at in range(len(sheet.header)) if (n := matches(at, rows))}
    if not counts:
        raise InputError(
            f"No row of the table {sheet.path} names an image in the image folder.",
            "Check that the two belong together, and that one column holds the file names, or an "
            "id from the DICOM files such as the accession number.",
        )
    titled = {at: n for at, n in counts.items() if not sheet.header[at].startswith("(column")}
    counts = titled or counts
    first, *rivals = [at for at, count in counts.items() if count == max(counts.values())]
    for at in rivals:
        differ = (index.find(row[at])[0] != index.find(row[first])[0] for row in sheet.body)
        if not named and any(differ):
            raise _unclear_key(sheet, first, at)
    return first


def _unclear_key(sheet: Sheet, first: int, second: int) -> InputError:
    return InputError(
        f"Both {quoted([sheet.header[first], sheet.header[second]])} in {sheet.path} could name "
        "the images.",
        "Say which, under “Columns” in the window.",
        "--image-column NAME",
    )


def _key(cell: str) -> str:
    return plain(cell).replace(" ", "")


def _is_flags(sheet: Sheet, at: int) -> bool:
    return all(flag(cell) is not None for cell in {row[at] for row in sheet.body})


def _label_columns(sheet: Sheet, free: list[int], names: set[str]) -> tuple[tuple[int, ...], bool]:
    free = [at for at in free if not names_a_prediction(sheet.header[at])]
    headed = [at for at in free if _key(sheet.header[at]) == "label"] or [
        at for at in free if _key(sheet.header[at]) in _LABEL_HEADERS
    ]
    if len(headed) == 1:
        return (headed[0],), False
    fitting = [at for at in headed or free if (values := sheet.values(at)) and values <= names]
    if fitting and all(
        plain(r[at]) == plain(r[fitting[0]]) for at in fitting[1:] for r in sheet.body
    ):
        return (fitting[0],), False
    if not headed and not fitting:
        open_ = (at for at in free if not set(plain(sheet.header[at]).split()) & set(_NOT_FINDINGS))
        flags = tuple(at for at in open_ if sheet.values(at) and _is_flags(sheet, at))
        known = tuple(at for at in flags if plain(sheet.header[at]) in names)
        if known and all(sum(flag(row[at]) == 1 for at in known) == 1 for row in sheet.body):
            return known, True  # The other flags are attributes, such as "ruler".
        if known or len(flags) > 1:
            return flags, True
        if len(sheet.header) == 2 and free:
            return (free[0],), False
    choices = quoted((sheet.header[at] for at in fitting or headed or free), most=12)
    raise InputError(
        f"It is unclear which column of {sheet.path} holds the labels: {choices}.",
        "Say which, under “Columns” in the window.",
        "--label-column NAME",
    )


def patient_column(sheet: Sheet, rules: LabelRules) -> tuple[int | None, Grouping | None]:
    """Return the column that is chosen or headed as the patient's, and what its ids are of."""
    if rules.patient_column is not None:
        found = [sheet.position(rules.patient_column)] if rules.patient_column else []
    else:
        ranks = {at: patient_rank(heading) for at, heading in enumerate(sheet.header)}
        found = [
            at
            for rank, at in sorted((rank, at) for at, rank in ranks.items() if rank is not None)
            if rank not in DOUBTFUL_RANKS or could_be_patients([row[at] for row in sheet.body])
        ]
    at = next((at for at in found if sheet.values(at)), None)
    return at, None if at is None else "lesion" if "lesion" in _key(sheet.header[at]) else "patient"
