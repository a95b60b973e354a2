"""Turning a column of text into groups: numbers are binned, and ids are left out."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from audit_engine.base.arrays import Flags, Floats, Ints
from audit_engine.base.names import plain
from audit_engine.data.columns import names_a_label, names_a_prediction
from audit_engine.schema import AttributeSource

NOT_RECORDED, RARER = "not recorded", "rarer values"

_MOST_VALUES, _MOST_UNBINNED, _BINS, _FINE_BINS = 30, 8, 4, 10
_ORIGIN = re.compile(
    r"\b(site|hospital|institut\w*|cent(re|er)|clinic|facility|source|origin|data ?set|cohort|"
    r"country|lab(oratory)?|device|scanner|camera|machine|manufacturer|vendor|station)s?(id)?\b"
)
_BODY = re.compile(r"\b(anatom\w*|body|lesion|tumou?r|primary|biopsy)\b")
_PERSONAL = re.compile(
    r"\b(mrn|nhs|ssn|dob|birth\w*|accession|address|post ?code|zip|phone|e ?mail|surname)\b"
    r"|^((patient|subject|first|last|full|family|given) ?)?(name|initials)$"
    r"|^(pt|pat|patient|subject|person|lesion|case|study|series|image|record|chart)"
    r" ?(instance )?(u?id|identifier|no|nr|num|number|code)?\W?$"
    r"|^hospital (no|nr|num|number)\W?$"
)
_ID = re.compile(r"\b(u?u?id|identifier|no|nr|num|number|code|index|key|column \d+|unnamed)\b")
_YEAR_FIRST = re.compile(r"((?:19|20)\d\d)([-/.]?)(0\d|1[012]|(?<=\D)\d)\2[0-3]?\d\b")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]((?:19|20)\d\d)\b")


@dataclass(frozen=True)
class Attribute:
    name: str
    source: AttributeSource
    values: tuple[str, ...]
    codes: Ints
    """Each case's place in `values`."""
    fine_codes: Ints
    """The same with narrower bins, and no rare values pooled."""
    numbers: Floats | None = None
    """Not a number where nothing is recorded."""

    @property
    def origin(self) -> bool:
        return self.source == "file" or is_origin(self.name)

    def splits(self) -> Iterator[tuple[str, Flags, Flags]]:
        """Yield ways to cut the cases in two: words for the first side, and both sides."""
        if self.numbers is not None:
            for cut in _cuts(self.numbers, _FINE_BINS):
                yield f"above {cut:.12g}", self.numbers > cut, self.numbers <= cut
            return
        known = [at for at, value in enumerate(self.values) if value != NOT_RECORDED]
        recorded = np.isin(self.codes, known) | (len(known) == 1)
        for at in known[-1:] if len(known) == 2 else known:
            yield self.values[at], self.codes == at, (self.codes != at) & recorded


@dataclass(frozen=True)
class LeftOut:
    name: str
    reason: str


def is_origin(name: str) -> bool:
    """Return whether a heading names a site or a device. The site of a lesion is neither."""
    return bool(_ORIGIN.search(_spaced(name))) and not _BODY.search(_spaced(name))


def read_attribute(
    name: str,
    cells: Sequence[str],
    *,
    classes: Collection[str] = (),
    source: AttributeSource = "recorded",
) -> Attribute | LeftOut:
    """Turn a column into groups, or say why it is left out.

    `cells` has one text for each case, which is empty where nothing is recorded.
    """
    heading, cells = _spaced(name), _dates_as_periods([" ".join(cell.split()) for cell in cells])
    distinct = {plain(cell) for cell in set(cells)} - {""}
    coded = is_origin(name) or bool(_ID.search(heading))
    numbers = None if coded or len(distinct) <= _MOST_UNBINNED else _numbers(cells)
    recorded = sum(map(bool, cells))
    if _PERSONAL.search(heading):
        return LeftOut(name, "it identifies people or images")
    if len(distinct) + (recorded < len(cells)) < 2:
        return LeftOut(name, "it is the same for all")
    if names_a_label(name) or (len(distinct) > 1 and distinct <= _words(classes)):
        return LeftOut(name, "it restates the label")
    if names_a_prediction(name) and not is_origin(name):
        return LeftOut(name, "it seems to be a model's answer")
    if numbers is not None:
        return _binned(name, source, numbers)
    most = min(recorded / 2, _MOST_VALUES) if _ID.search(heading) else recorded / 2
    if len(distinct) > max(_MOST_UNBINNED, most):
        return LeftOut(name, "it is an id or free text")
    return _categories(name, source, cells)


def _spaced(name: str) -> str:
    """Split a heading into plain words.

    DICOM's headings, such as ManufacturerModelName, run their words together.
    """
    return plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def _words(classes: Collection[str]) -> set[str]:
    """Return the class names that are words.

    Classes called 0 and 1 say nothing of a column of flags.
    """
    return {plain(name) for name in classes if not name.isdecimal()} - {
        "yes",
        "no",
        "true",
        "false",
    }


def _number(cell: str) -> float:
    text = re.sub(r"^(\d+(?:[.,]\d+)?) ?(?:y|yrs?|years?|\+|%)$", r"\1", cell.lower())
    grouped = "." in text or re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text)
    text = text.replace("−", "-").replace(",", "" if grouped else ".")
    try:
        return float(text) if np.isfinite(float(text)) else np.nan
    except ValueError:
        return np.nan


def _numbers(cells: Sequence[str]) -> Floats | None:
    """Return the cells as numbers if nearly all are. A stray "unknown" counts as not recorded."""
    known = {cell: _number(cell) for cell in set(cells)}
    numbers = np.array([known[cell] for cell in cells])
    return numbers if np.isfinite(numbers).sum() >= 0.8 * sum(map(bool, cells)) else None


def _dates_as_periods(cells: list[str]) -> list[str]:
    """Replace dates by their year or month.

    A day could identify a patient. Its year, or its month within one year, can confound.
    """
    distinct = set(cells) - {""}
    dates = {c: (m[1], m[3]) for c in distinct if (m := _YEAR_FIRST.match(c)) and len(c) >= 8}
    last = {cell: m for cell in distinct if (m := _YEAR_LAST.match(cell))}
    month = 2 if all(int(m[2]) <= 12 for m in last.values()) else 1
    dates |= {cell: (m[3], m[month]) for cell, m in last.items()}
    if not dates or len(dates) < 0.8 * len(distinct):
        return cells
    one_year = len({year for year, _ in dates.values()}) == 1
    periods = {cell: f"{y}-{m:0>2}" if one_year else y for cell, (y, m) in dates.items()}
    return [periods.get(cell, "") for cell in cells]


def _cuts(numbers: Floats, bins: int) -> Floats:
    known = numbers[np.isfinite(numbers)]
    cuts = np.unique(np.quantile(known, np.arange(1, bins) / bins, method="lower"))
    below = known[known < known.max()]
    return cuts[cuts < known.max()] if cuts[0] < known.max() else np.unique(below)[-1:]


def bin_numbers(numbers: Floats, bins: int = _FINE_BINS) -> Ints:
    """Assign about equally full bins, and a last one for what is not recorded."""
    cuts = _cuts(numbers, bins)
    codes = np.where(np.isfinite(numbers), np.searchsorted(cuts, numbers), len(cuts) + 1)
    return np.asarray(codes, dtype=np.int64)


def _binned(name: str, source: AttributeSource, numbers: Floats) -> Attribute:
    codes, values = bin_numbers(numbers, _BINS), []
    for code in range(codes.max() + 1):
        low, high = (f"{end(numbers[codes == code]):.12g}" for end in (np.min, np.max))
        values.append(NOT_RECORDED if low == "nan" else low if low == high else f"{low} to {high}")
    return Attribute(name, source, tuple(values), codes, bin_numbers(numbers), numbers)


def _categories(name: str, source: AttributeSource, cells: Sequence[str]) -> Attribute:
    """Group the cells by their text.

    Spellings of one value, such as "Male" and "male" or "1" and "1.0", are merged.
    """
    spellings: dict[str, str] = {"": NOT_RECORDED}
    shown = {}
    for cell, _ in Counter(cells).most_common():
        text = re.sub(r"^(-?\d+)(\.0+|,00?)$", r"\1", cell)
        shown[cell] = spellings.setdefault(plain(text), text)
    texts = [shown[cell] for cell in cells]
    counts = Counter(texts)
    common = {value for value, _ in counts.most_common(_MOST_VALUES)} | {NOT_RECORDED}
    pooled = [text if text in common else RARER for text in texts]

    def order(value: str) -> tuple[bool, float, str]:
        return (
            value in (NOT_RECORDED, RARER),
            np.nan_to_num(_number(value), nan=np.inf),
            plain(value),
        )

    values = sorted(set(pooled), key=order)
    places = {value: at for at, value in enumerate(values)}
    fine = np.unique(texts, return_inverse=True)[1]
    return Attribute(name, source, tuple(values), np.array([places[t] for t in pooled]), fine)
