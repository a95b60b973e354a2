"""predictions.csv: one row for each image and condition that was scored."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from audit_engine.base.errors import InputError, os_reason

PREDICTIONS_FILE = "predictions.csv"
ORIGINAL = "original"
REUSED = "_reused"
"""Follows the condition of a row that is repeated, to stand for an image that was not edited."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


@dataclass(frozen=True)
class Prediction:
    image: str
    condition: str
    label: str
    predicted: str
    scores: tuple[float, ...]
    counts_in: tuple[str, ...] = ()
    """The keys of the figures in audit.json that this row is part of."""

    @property
    def edited(self) -> bool:
        return self.condition != ORIGINAL and not self.condition.startswith(external_condition(""))

    @property
    def reused(self) -> bool:
        return self.condition.rstrip("0123456789").removesuffix("#").endswith(REUSED)


def external_condition(name: str) -> str:
    """Return the condition of an external set's untouched images.

    Its rows name images relative to that set's own folder.
    """
    return f"(external)/{name}"


def predictions_csv(predictions: Iterable[Prediction], classes: Sequence[str]) -> bytes:
    header = ["image", "condition", "label", "predicted", *(f"p_{c}" for c in classes), "counts_in"]
    rows = (
        [
            *map(as_text, (row.image, row.condition, row.label, row.predicted)),
            *(f"{score:.8g}" for score in row.scores),
            " ".join(row.counts_in),
        ]
        for row in predictions
    )
    return spreadsheet(itertools.chain([header], rows), for_excel=False)


def read_predictions(folder: Path) -> Iterator[Prediction]:
    path = folder / PREDICTIONS_FILE
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            rows = csv.reader(file)
            next(rows, None)
            for cells in rows:
                image, condition, label, predicted = (c.removeprefix("'") for c in cells[:4])
                scores = tuple(map(float, cells[4:-1]))
                keys = tuple(cells[-1].split())
                yield Prediction(image, condition, label, predicted, scores, keys)
    except (OSError, ValueError, csv.Error) as error:
        reason = os_reason(error) if isinstance(error, OSError) else "it is damaged"
        raise InputError(f"{path} cannot be read: {reason}.", "Run the audit again.") from error


def as_text(cell: str) -> str:
    """Add a leading apostrophe to a cell that a spreadsheet would run as a formula."""
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell


def spreadsheet(rows: Iterable[Sequence[str]], *, for_excel: bool = True) -> bytes:
    """Encode rows as CSV. Excel garbles accents without a byte-order mark, which some programs trip
    on.
    """
    text = io.StringIO(newline="")
    csv.writer(text).writerows(rows)
    return text.getvalue().encode("utf-8-sig" if for_excel else "utf-8")
