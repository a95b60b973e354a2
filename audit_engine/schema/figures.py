"""The figures and remarks that every part of a result is made of."""

from typing import Any

from audit_engine.schema.record import Record


class Estimate(Record):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    def negated(self) -> "Estimate":
        return Estimate(value=-self.value, low=-self.high, high=-self.low)


class ClassRates(Record):
    """One class against all the others."""

    name: str
    images: int
    sensitivity: Estimate | None
    specificity: Estimate | None
    auc: Estimate | None


class Performance(Record):
    """How the model did under one condition. Rates are per image."""

    key: str
    """Marks the rows behind these figures in the `counts_in` column of predictions.csv."""
    images: int
    patients: int
    accuracy: Estimate | None
    balanced_accuracy: Estimate | None
    sensitivity: Estimate | None
    specificity: Estimate | None
    auc: Estimate | None
    brier: Estimate | None
    ppv: Estimate | None = None
    npv: Estimate | None = None
    per_class: tuple[ClassRates, ...]
    confusion: tuple[tuple[int, ...], ...]
    """Rows are true classes and columns are the model's answers, both in `classes` order."""


class ReliabilityBin(Record):
    images: int
    score: float
    observed: Estimate


class SplitReliance(Record):
    """Accuracy on the cases that a shortcut alone would get right, and on those it would not."""

    where: str
    """The cases that have the shortcut, such as "above 55"."""
    points_to: str | None
    """The class that it stands for there. None for a task without classes."""
    helped_cases: int
    hindered_cases: int
    helped: Estimate
    hindered: Estimate
    relative_drop: float | None
    bound: float
    """The low end of `helped` less the high end of `hindered`, corrected for `splits_tried`."""
    splits_tried: int
    clear: bool


class Finding(Record):
    """Something that the reader should know. `text` never holds a file name or a patient id."""

    code: str
    subject: str
    text: str


class Observation:
    """A finding as an analysis gives it: a code and figures. `report/findings.py` words it."""

    def __init__(self, code: str, subject: str, /, **facts: Any) -> None:
        self.code, self.subject, self.facts = code, subject, facts


class Skipped(Record):
    image: str
    reason: str
