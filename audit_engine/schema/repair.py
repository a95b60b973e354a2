"""What was done about a shortcut: `data.json` for the data, and `repair.json` for the model."""

from pathlib import Path
from typing import Literal

from audit_engine.schema.cues import Answer, CueGroup, Verdict
from audit_engine.schema.figures import Estimate, Finding, Performance, Skipped
from audit_engine.schema.record import Record, read_versioned
from audit_engine.schema.settings import CopyKind, MethodName

REPAIR_FORMAT = 1
REPAIR_FILE, DATA_FIX_FILE = "repair.json", "data.json"
BEFORE, AFTER, DATA_FOLDER = "before", "after", "data"
"""The subfolders of a repair."""

RepairOutcome = Literal[
    "repaired",
    "improved",
    "unproven",
    "still_relies",
    "new_shortcut",
    "at_chance",
    "cannot_validate",
    "nothing_to_repair",
]


class PlanRow(Record):
    """The images with one site, or with or without one cue. Counts are in `classes` order."""

    value: str
    images: tuple[int, ...]
    wanted: tuple[int, ...]
    """How many more would give it the same mix of classes as the whole set."""


class PlanTable(Record):
    name: str
    kind: Literal["cue", "site"]
    linked: bool
    """Whether it goes with the label beyond chance. If not, nothing is wanted."""
    rows: tuple[PlanRow, ...]


class TrainingCue(Record):
    """How a cue came to be marked on the training images."""

    name: str
    fixed: bool
    used: bool
    given: int = 0
    proposed: int = 0
    marked: int = 0
    finder_accuracy: float | None = None
    """Of the proposals, on painted and cue-free images that the detector had not learned from."""


class DataFix(Record):
    """The collection plan, and what was exported. `DataFix.load(folder)` reads one back."""

    format: int = REPAIR_FORMAT
    version: str
    created: str
    synthetic: bool = False
    classes: tuple[str, ...]
    images: int
    cues: tuple[TrainingCue, ...]
    plan: tuple[PlanTable, ...]
    balanced_on: tuple[str, ...] = ()
    """What the weights and the subset untie from the label. Empty if there are none."""
    subset_images: int = 0
    copied: CopyKind | None = None
    findings: tuple[Finding, ...] = ()
    skipped: tuple[Skipped, ...] = ()

    @classmethod
    def load(cls, path: str | Path) -> "DataFix":
        """Read `data.json`, given the file or its folder."""
        return read_versioned(
            cls, path, DATA_FIX_FILE, REPAIR_FORMAT, "plan", "Make the plan again."
        )


class Attempt(Record):
    """One method at its best, on the training images that were held out."""

    method: MethodName
    worst_group: float | None = None
    balanced_accuracy: float | None = None
    steps: int | None = None
    """Where its training was stopped."""
    unsuitable: str | None = None
    """Why it could not be tried."""


class Change(Record):
    """Balanced accuracy under one condition. `difference` is new less old, case by case."""

    condition: str
    old: Estimate
    new: Estimate
    difference: Estimate | None


class CueState(Record):
    """What one audit found of one cue."""

    verdict: Verdict
    reliance: float | None
    """The largest effect, on the standard scale."""
    answer: Answer | None = None
    """None in a repair saved by 0.4.0."""
    at_most: float | None = None
    without_cue: Performance | None = None
    reversed: Performance | None = None
    worst_group: CueGroup | None = None


class Retest(Record):
    name: str
    kind: Literal["cue", "together", "whole_image"]
    old: CueState
    new: CueState


class Repair(Record):
    """The old model beside the new. `Repair.load(folder)` reads one back."""

    format: int = REPAIR_FORMAT
    version: str
    created: str
    title: str
    outcome: RepairOutcome
    model: str
    """The new model's file or folder, relative to the repair's."""
    method: MethodName
    fine_tuned: bool
    trained_on: int
    held_out: int
    attempts: tuple[Attempt, ...]
    disease: str | None
    old: Performance
    new: Performance
    changes: tuple[Change, ...]
    retests: tuple[Retest, ...]
    data: DataFix
    pictures: tuple[tuple[str, ...], ...] = ()
    """A few training images, each with its masks outlined and then as it was edited."""
    findings: tuple[Finding, ...] = ()

    @classmethod
    def load(cls, path: str | Path) -> "Repair":
        """Read `repair.json`, given the file or its folder."""
        return read_versioned(
            cls, path, REPAIR_FILE, REPAIR_FORMAT, "repair", "Repair the model again."
        )
