"""Turning a column of text into groups: numbers are binned, and ids are left out or withheld."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from audit_engine.base.arrays import Flags, Floats, Ints
from audit_engine.base.errors import InputError
from audit_engine.base.names import plain, quoted
from audit_engine.data.columns import names_a_label, names_a_prediction
from audit_engine.data.identifiers import (
    is_category,
    is_harmless,
    is_origin,
    is_personal,
    names_an_id,
)
from audit_engine.schema import AttributeSource
from audit_engine.schema.settings import EVERY_COLUMN

NOT_RECORDED, RARER = "not recorded", "rarer values"
MOST_EXAMINED = 100

_MOST_VALUES, _MOST_UNBINNED, _BINS, _FINE_BINS = 30, 8, 4, 10
_FEWEST_TO_NAME, _USUALLY_AT_LEAST = 2, 5
"""A category is named if it has so many patients, and its column's median one so many."""
_LARGEST_HARMLESS = 999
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
    withheld: bool = False
    """Some of `values` stand in for ones that could identify someone."""

    @property
    def origin(self) -> bool:
        return self.source == "file" or is_origin(self.name)

    def splits(self) -> Iterator[tuple[str, Flags, Flags]]:
        """Yield ways to cut the cases in two: words for the first side, and both sides."""
        if self.numbers is not None:
            for cut in _cuts(self.numbers, _FINE_BINS):
                share = np.mean(self.numbers[np.isfinite(self.numbers)] <= cut)
                words = f"above the lowest {share:.0%}" if self.withheld else f"above {cut:.12g}"
                yield words, self.numbers > cut, self.numbers <= cut
            return
        known = [at for at, value in enumerate(self.values) if value != NOT_RECORDED]
        recorded = np.isin(self.codes, known) | (len(known) == 1)
        for at in known[-1:] if len(known) == 2 else known:
            yield self.values[at], self.codes == at, (self.codes != at) & recorded


@dataclass(frozen=True)
class LeftOut:
    name: str
    reason: str


def read_attribute(
    name: str,
    cells: Sequence[str],
    *,
    classes: Collection[str] = (),
    source: AttributeSource = "recorded",
    patients: Ints | None = None,
    chosen: Collection[str] = (),
) -> Attribute | LeftOut:
    """Turn a column into groups, or say why it is left out.

    `cells` has one text for each case, which is empty where nothing is recorded. Values that could
    identify someone are replaced by numbers, unless the column is among those `chosen` to be shown.
    """
    cells = _dates_as_periods([" ".join(cell.split()) for cell in cells])
    distinct = {plain(cell) for cell in set(cells)} - {""}
    coded = is_origin(name) or names_an_id(name)
    numbers = None if coded or len(distinct) <= _MOST_UNBINNED else _numbers(cells)
    recorded = sum(map(bool, cells))
    if is_personal(name):
        return LeftOut(name, "it identifies people or images")
    if len(distinct) + (recorded < len(cells)) < 2:
        return LeftOut(name, "it is the same for all")
    if names_a_label(name) or (len(distinct) > 1 and distinct <= _words(classes)):
        return LeftOut(name, "it restates the label")
    if names_a_prediction(name) and not is_origin(name):
        return LeftOut(name, "it seems to be a model's answer")
    most = min(recorded / 2, _MOST_VALUES) if names_an_id(name) else recorded / 2
    if numbers is None and len(distinct) > max(_MOST_UNBINNED, most):
        return LeftOut(name, "it is an id or free text")
    found = _categories(name, source, cells) if numbers is None else _binned(name, source, numbers)
    if source == "file" or not {plain(name), EVERY_COLUMN}.isdisjoint(map(plain, chosen)):
        return found
    return _safe_to_print(found, np.arange(len(cells)) if patients is None else patients)


def check_chosen(chosen: Collection[str], names: Collection[str]) -> None:
    """Raise InputError if a column that is chosen to be shown is not among the attributes."""
    if unknown := [n for n in chosen if plain(n) not in (EVERY_COLUMN, *map(plain, names))]:
        raise InputError(
            f"The values of {quoted(unknown)} are to be printed, but there is no such attribute.",
            f"Choose among {quoted(names, most=20)}." if names else "Give a table that has it.",
        )


def _safe_to_print(attribute: Attribute, patients: Ints) -> Attribute:
    """Replace by a number each value that is not known to be harmless. The groups stay the same."""
    known, numbers = is_category(attribute.name), attribute.numbers
    sizes = [len(set(patients[attribute.codes == at])) for at in range(len(attribute.values))]
    if numbers is None:
        common = known and np.median(sizes) >= _USUALLY_AT_LEAST
        pairs = zip(attribute.values, sizes, strict=True)
        safe = [is_harmless(value) or (common and size >= _FEWEST_TO_NAME) for value, size in pairs]
    else:
        recorded = numbers[np.isfinite(numbers)]
        is_year = (recorded > 1900) & (recorded < 2100)
        largest = 10**5 if known else _LARGEST_HARMLESS
        measured = np.abs(recorded).max() <= largest or (recorded % 1).mean() > 0.1 or is_year.all()
        safe = [bool(measured)] * len(sizes)
    values = tuple(
        value if shown or value in (NOT_RECORDED, RARER) else f"group {at}"
        for at, (value, shown) in enumerate(zip(attribute.values, safe, strict=True), 1)
    )
    if values == attribute.values:
        return attribute
    return replace(attribute, values=values, withheld=True)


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
