"""The result as a whole."""

import re
from pathlib import Path
from typing import Literal

from audit_engine.schema.card import ModelCard, WindowChoice
from audit_engine.schema.cues import Anatomy, CueResult, Texture, Together, WholeImageCue
from audit_engine.schema.data import (
    AttributeGroup,
    AttributeResult,
    ExternalSet,
    Leakage,
    WorstGroup,
)
from audit_engine.schema.figures import Finding, Performance, ReliabilityBin, Skipped
from audit_engine.schema.maps import Attribution
from audit_engine.schema.record import Record, read_versioned
from audit_engine.schema.review import Criterion, LabelChanges, TaggedGroup
from audit_engine.schema.settings import Criteria, ReportOptions, Settings

RESULT_FORMAT = 1
RESULT_FILE = "audit.json"


Point = tuple[float, float]
Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as shares of a picture."""


class ModelInfo(Record):
    name: str | None = None
    """Its file's name, without the suffix."""
    file_format: str
    sha256: str | None
    card: ModelCard | None
    """None for a closed model, whose `sha256` is that of its table of scores."""
    device: str
    precision: str
    path: str | None = None
    """How it was run: `plain`, `folded`, `winograd`, `onnxruntime` or `bfloat16`."""
    path_error: float = 0.0


class Checksums(Record):
    """SHA-256 of the inputs. inputs.json has it for each file."""

    images: str | None
    labels: str | None
    masks: dict[str, str | None]
    anatomy: str | None
    sets: dict[str, str | None] = {}  # noqa: RUF012 (pydantic copies defaults)


Stage = Literal[
    "cues", "together", "anatomy", "whole_image", "links", "leakage", "attribution", "label_changes"
]


class Stop(Record):
    """How far an audit had come when the user stopped it. A repeat stops at the same place."""

    looks: dict[str, int]
    """For each cue that was not finished, the look that its tests had reached."""
    left_out: tuple[Stage, ...]
    on_sample: bool
    """The untouched images were not all scored yet, so every figure is from a sample."""


class AuditResult(Record):
    """Everything that an audit found. `AuditResult.load(folder)` reads one back."""

    format: int = RESULT_FORMAT
    version: str
    created: str
    synthetic: bool = False
    settings: Settings
    model: ModelInfo
    classes: tuple[str, ...]
    disease: str | None
    grouped_by: Literal["patient", "lesion"] | None
    sampled_from: int | None = None
    """For a quick look, the number of images in the whole set."""
    stopped: Stop | None = None
    window: WindowChoice | None = None
    """How grey DICOM, or deep images under a card's window, were shown to the model."""
    baseline: Performance
    reliability: tuple[ReliabilityBin, ...] = ()
    cues: tuple[CueResult, ...] = ()
    together: Together | None = None
    anatomy: Anatomy | None = None
    attribution: Attribution | None = None
    external: tuple[ExternalSet, ...] = ()
    groups: tuple[AttributeGroup, ...] = ()
    attributes: tuple[AttributeResult, ...] = ()
    worst_group: WorstGroup | None = None
    whole_image: tuple[WholeImageCue, ...] = ()
    texture: Texture | None = None
    leakage: Leakage | None = None
    criteria: tuple[Criterion, ...] = ()
    first_criteria: Criteria | None = None
    """Those in force when the project gave its first result. None outside a project."""
    label_changes: LabelChanges | None = None
    tagged_groups: tuple[TaggedGroup, ...] = ()
    roc: dict[str, dict[str, tuple[Point, ...]]] = {}  # noqa: RUF012 (pydantic copies defaults)
    """By a performance's key and a class, the rates of false and true positives."""
    text_boxes: dict[str, tuple[Box, ...]] = {}  # noqa: RUF012
    """By each picture that was searched, the text that was found in it."""
    findings: tuple[Finding, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    checksums: Checksums | None = None
    libraries: dict[str, str] = {}  # noqa: RUF012

    def as_json(self) -> bytes:
        """Return the file's content, with each row of counts or coordinates on one line."""
        return re.sub(rb"\n +(?=[\d.]+,?\n)", b"", super().as_json())

    def printed_as(self, title: str, options: ReportOptions) -> "AuditResult":
        return self.changed(settings=self.settings.changed(title=title, report=options))

    @classmethod
    def load(cls, path: str | Path) -> "AuditResult":
        """Read `audit.json`, given the file or its folder."""
        return read_versioned(
            cls, path, RESULT_FILE, RESULT_FORMAT, "result", "Run the audit again."
        )
