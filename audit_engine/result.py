"""The frozen outcome of an audit. It is `audit.json`, and all that the window and PDF show.

Field names are public: add to them, never rename them. docs/formats.md describes each.
"""

from pathlib import Path
from typing import Literal

from audit_engine.card import ModelCard
from audit_engine.schema import Record, read_json, refuse_newer_format
from audit_engine.settings import FillName, MapMethod, ReportOptions, Settings

RESULT_FORMAT = 1
RESULT_FILE = "audit.json"

Verdict = Literal["relies", "no_reliance", "inconclusive", "not_tested"]
EditKind = Literal["removal", "insertion", "swap"]
Reason = Literal[
    "score_moves",
    "decisions_change",
    "inside_margin",
    "too_few_patients",
    "too_few_to_clear",
    "interval_too_wide",
    "sham_moves",
    "decisions_unsettled",
    "one_class_moves",
    "confidence_moves",
    "moves_both_ways",
    "may_be_anatomy",
    "no_cue_free_images",
    "constant_model",
    "nothing_marked",
    "no_pixel_changed",
    "outside_crop",
    "one_class_only",
    "step_not_run",
]


class Estimate(Record):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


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


class EditTest(Record):
    """One edit against its sham. A positive change means that the cue raises the score."""

    kind: EditKind
    images: int
    patients: int
    score_of: str | None
    """The class whose score is measured; None for each image's true class."""
    among: str | None
    """The true class of the images measured; None for all of them."""
    effect: Estimate
    standard_effect: Estimate
    standard_sham: float
    decisions: Estimate
    convicts: bool
    weak_sham: bool


class Evidence(Record):
    """Whether the model uses a cue."""

    verdict: Verdict
    reason: Reason
    effect: Estimate | None = None
    tests: tuple[EditTest, ...] = ()
    detectable_effect: float | None = None
    more_images: int | None = None


class ClassPresence(Record):
    name: str
    marked: int
    free: int
    unreviewed: int
    rate: Estimate | None


class CueGroup(Record):
    """The untouched images of one class that have, or lack, the cue."""

    key: str
    label: str
    has_cue: bool
    images: int
    accuracy: Estimate


class Probe(Record):
    """A cross-validated classifier's AUC, beside what shuffled labels give."""

    auc: Estimate | None = None
    shuffled_auc: float | None = None
    shuffled_high: float | None = None
    p_value: float | None = None
    clearest_class: str | None = None
    """The class that is best told from the rest. `auc` is a mean, and can hide it."""
    clearest_auc: float | None = None


class CueOnly(Probe):
    """The pixel probe, with its companions."""

    images: int = 0
    gives_away_label: bool | None = None
    presence: Probe | None = None
    shape: Probe | None = None
    model: Performance | None = None


class Example(Record):
    """One image before and after an edit. Pictures are paths relative to the audit's folder."""

    image: str
    label: str
    edit: EditKind
    score_of: str
    score_before: float
    score_after: float
    predicted_before: str
    predicted_after: str
    before: str
    after: str
    donor: str | None = None
    """The image that lent the cue or region seen in `after`."""


class CueResult(Evidence):
    name: str
    kind: Literal["per_image", "fixed"]
    marked: int
    free: int
    unreviewed: int
    confirmatory: bool
    proposed: int = 0
    """Of the marked and free images, those whose mask no person has confirmed."""
    from_queue: int = 0
    suggested: bool = False
    """CueCheck itself pointed to this cue."""
    presence: tuple[ClassPresence, ...]
    favours: str | None
    groups: tuple[CueGroup, ...] = ()
    worst_group: CueGroup | None = None
    anatomy_overlap: float | None = None
    includes_anatomy: bool = False
    as_given: Performance | None = None
    without_cue: Performance | None = None
    sham_corrected: bool = False
    """Whether the fill's own effect was taken out of `without_cue` and `reversed`."""
    reversed: Performance | None = None
    cross_checks: dict[FillName, Performance] = {}  # noqa: RUF012 (pydantic copies defaults)
    false_alarms: Estimate | None = None
    cue_only: CueOnly = CueOnly()
    examples: tuple[Example, ...] = ()

    @property
    def lies_on_anatomy(self) -> bool:
        """Mostly, so that the region may tell the label simply by showing the disease."""
        return (self.anatomy_overlap or 0) >= 0.5


class Together(Evidence):
    """Every cue removed at once, on the images reviewed for all of them."""

    cues: tuple[str, ...]
    as_given: Performance
    without_cue: Performance


class Anatomy(Record):
    as_given: Performance
    only: Performance
    hidden: Performance


class MaskShare(Record):
    """The share of attribution inside a cue's mask, beside the mask's share of the image."""

    cue: str
    images: int
    attribution: float
    area: float


class MapMethodResult(Record):
    method: MapMethod
    unavailable: str | None = None
    layer: str | None = None
    images: int = 0
    empty_maps: int = 0
    shares: tuple[MaskShare, ...] = ()
    mean_maps: dict[str, str] = {}  # noqa: RUF012
    random_similarity: float | None = None
    depends_on_model: bool | None = None


class MapExample(Record):
    image: str
    label: str
    predicted: str
    picture: str
    maps: dict[MapMethod, str]


class Attribution(Record):
    methods: tuple[MapMethodResult, ...]
    examples: tuple[MapExample, ...]


class ReliabilityBin(Record):
    images: int
    score: float
    observed: Estimate


class ExternalSet(Performance):
    name: str
    gap: Estimate | None


class AttributeGroup(Performance):
    attribute: str
    value: str


class Finding(Record):
    """Something that the reader should know. `text` never holds a file name or a patient id."""

    code: str
    subject: str
    text: str


class Skipped(Record):
    image: str
    reason: str


class ModelInfo(Record):
    file_format: str
    sha256: str | None
    card: ModelCard | None
    """None for a closed model, whose `sha256` is that of its table of scores."""
    device: str
    precision: str


class Checksums(Record):
    """SHA-256 of the inputs. inputs.json has it for each file."""

    images: str | None
    labels: str | None
    masks: dict[str, str | None]
    anatomy: str | None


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
    baseline: Performance
    reliability: tuple[ReliabilityBin, ...] = ()
    cues: tuple[CueResult, ...] = ()
    together: Together | None = None
    anatomy: Anatomy | None = None
    attribution: Attribution | None = None
    external: tuple[ExternalSet, ...] = ()
    groups: tuple[AttributeGroup, ...] = ()
    findings: tuple[Finding, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    checksums: Checksums | None = None
    libraries: dict[str, str] = {}  # noqa: RUF012

    def printed_as(self, title: str, options: ReportOptions) -> "AuditResult":
        return self.changed(settings=self.settings.changed(title=title, report=options))

    @classmethod
    def load(cls, path: str | Path) -> "AuditResult":
        """Read `audit.json`, given the file or its folder."""
        file = Path(path) / RESULT_FILE if Path(path).is_dir() else Path(path)
        remedy = "Run the audit again."
        values = read_json(file, what="result", remedy=remedy)
        refuse_newer_format(values, RESULT_FORMAT, file)
        return cls.checked(values, what=f"The result {file}", remedy=remedy)
