"""Several models side by side. It is `comparison.json`."""

from pathlib import Path
from typing import Literal

from audit_engine.schema.cues import Answer, Verdict
from audit_engine.schema.data import AttributeResult, WorstGroup
from audit_engine.schema.figures import Estimate, Finding
from audit_engine.schema.record import Record, read_versioned
from audit_engine.schema.settings import Criteria

COMPARISON_FORMAT = 1
COMPARISON_FILE = "comparison.json"

ACCURACY, RELIANCE = "accuracy", "reliance"


class Reliance(Record):
    """How much one model leans on one cue."""

    cue: str
    size: float
    """The largest effect in standard points, or from predictions alone, the relative drop."""
    verdict: Verdict
    answer: Answer | None = None
    """None from predictions alone, and in a comparison saved by 0.4.0."""
    at_least: float | None = None
    at_most: float | None = None
    """The bounds of `size`, where there is an `answer`."""


class RankedModel(Record):
    """One model. Its accuracies are balanced wherever the task has classes."""

    name: str
    audit: str | None = None
    """The folder of its own audit, relative to the comparison's."""
    accuracy: Estimate
    sensitivity: Estimate | None = None
    specificity: Estimate | None = None
    """As given, for a model of two classes that was audited."""
    without_duplicates: Estimate | None = None
    """Its accuracy with each audited image counted once, if any of them recurs."""
    conditions: dict[str, Estimate] = {}  # noqa: RUF012 (pydantic copies defaults)
    external: dict[str, Estimate] = {}  # noqa: RUF012
    cues: tuple[Reliance, ...] = ()
    reliance: float | None = None
    """The largest of its `cues`."""
    worst_case: Estimate
    worst_condition: str
    at_chance: bool = False
    failed_criteria: tuple[str, ...] = ()
    """Of `sensitivity` and `specificity`, those in which it falls short of the auditor's lowest."""
    other_shortcuts: tuple[str, ...] = ()
    """What else it was found to rely on, which the ranking leaves out."""
    attributes: tuple[AttributeResult, ...] = ()
    worst_group: WorstGroup | None = None

    @property
    def relies_on(self) -> list[str]:
        return [cue.cue for cue in self.cues if cue.verdict == "relies"]


class Ranking(Record):
    by: str
    """`accuracy`, `reliance`, or with `external`, a set's name."""
    external: bool = False
    order: tuple[str, ...]
    """The best first: the most accurate, or the least reliant."""
    ranks: dict[str, int]
    """Equal figures share a rank."""


class Agreement(Record):
    """Kendall's tau-b between two rankings, given by their places in `rankings`."""

    first: int
    second: int
    tau: float | None


class Difference(Record):
    """`first` less `second`, paired case by case."""

    measure: str
    first: str
    second: str
    difference: Estimate


class Comparison(Record):
    """Which model to trust. `Comparison.load(folder)` reads one back."""

    format: int = COMPARISON_FORMAT
    version: str
    created: str
    title: str
    synthetic: bool = False
    source: Literal["models", "predictions"]
    classes: tuple[str, ...]
    cases: int
    models: tuple[RankedModel, ...]
    rankings: tuple[Ranking, ...]
    agreements: tuple[Agreement, ...]
    differences: tuple[Difference, ...]
    best_external: str | None
    """The set whose ranking best tracks reliance."""
    recommended: str | None
    reason: str
    tied: tuple[str, ...] = ()
    """The best models, where none is recommended because no lead among them is shown."""
    criteria: Criteria | None = None
    """Those of the models' audits."""
    findings: tuple[Finding, ...] = ()

    @classmethod
    def load(cls, path: str | Path) -> "Comparison":
        """Read `comparison.json`, given the file or its folder."""
        return read_versioned(
            cls, path, COMPARISON_FILE, COMPARISON_FORMAT, "comparison", "Compare them again."
        )
