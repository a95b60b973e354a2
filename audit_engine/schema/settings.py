"""The choices that shape an audit."""

from typing import Literal, get_args

from pydantic import Field, field_validator

from audit_engine.schema.record import Record

Step = Literal["baseline", "ablation", "probe", "attribution", "data", "report"]
FillName = Literal["black", "grey", "mean", "blur", "noise"]
MapMethod = Literal["grad_cam", "integrated_gradients", "occlusion"]
Training = Literal["unknown", "no", "partly", "yes"]
Precision = Literal["auto", "float32"]
Paper = Literal["a4", "letter"]
MethodName = Literal["augment", "balance", "group-dro", "jtt", "lff", "irm", "plain"]
CopyKind = Literal["balanced", "removed", "randomised"]

QUICK_LOOK = 200
EVERY_COLUMN = "*"
EPOCHS = 5
METHOD_NAMES: tuple[MethodName, ...] = get_args(MethodName)
COPY_KINDS: tuple[CopyKind, ...] = get_args(CopyKind)
STEPS: tuple[Step, ...] = get_args(Step)
FILL_NAMES: tuple[FillName, ...] = get_args(FillName)
MAP_NAMES: dict[MapMethod, str] = {
    "grad_cam": "Grad-CAM",
    "integrated_gradients": "Integrated Gradients",
    "occlusion": "Occlusion",
}


class LabelRules(Record):
    """How the images' labels are read and matched to the model. What is left out is worked out."""

    encoding: str | None = None
    """Of a table that is text, such as "cp1250"."""
    image_column: str | None = None
    label_columns: tuple[str, ...] = ()
    """One column of class names, or several that each mark one class or finding."""
    patient_column: str | None = None
    """Empty to use no patient ids at all."""
    shown_columns: tuple[str, ...] = ()
    """Columns whose values may be printed, though they are not known to be harmless."""
    split: str | None = None
    """Which of train, val and test to audit, or "all"."""
    class_map: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    """The model's class for a label. An empty one leaves those images out."""
    merge: tuple[str, ...] = ()
    """Classes of the model that together are "disease", against the rest."""
    finding: str | None = None
    """The one to audit, where an image can have several."""


class ReportOptions(Record):
    """What the auditor adds to the report, and how it is printed. No figure depends on it."""

    model_name: str = ""
    """With its version. If blank, its file's name is printed."""
    data_name: str = ""
    intended_use: str = ""
    used_in_training: Training = "unknown"
    """Whether these images, or others of the same patients, trained the model."""
    labels_confirmed_by: str = ""
    auditor: str = ""
    notes: str = ""
    reviewer: str = ""
    decision: str = ""
    paper: Paper = "a4"
    pictures: bool = True
    hidden_pictures: tuple[str, ...] = ()
    """Images that no picture may show any part of."""
    file_names: bool = False
    cover_text: bool = True
    """Cover the text that was found in the pictures, since it may be a name."""
    tags: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    """By an audited image's name, what the auditor takes for the cause of the model's mistake."""


class Criteria(Record):
    """What the auditor asks of the model."""

    intended_use: str
    sensitivity: float | None
    specificity: float | None
    tolerance: float


class Settings(Record):
    """Options for `audit`. The defaults suit most audits.

    >>> Settings(seed=1, cross_checks=("black", "blur")).threshold
    0.5
    """

    title: str = "Shortcut audit"
    seed: int = Field(default=0, ge=0)
    steps: tuple[Step, ...] = STEPS
    cross_checks: tuple[FillName, ...] = ()
    attribution: tuple[MapMethod, ...] = tuple(MAP_NAMES)
    """The methods to run, of those that the model supports."""
    disease: str | None = None
    """With two classes, the one that counts as positive. Worked out from the names if None."""
    threshold: float = Field(default=0.5, gt=0, lt=1)
    """With two classes, the score at or above which the model calls the disease."""
    prevalence: float | None = Field(default=None, gt=0, lt=1)
    """With two classes, the disease's share of the clinic's patients, for predictive values."""
    tolerance: float = Field(default=5.0, gt=0, le=50)
    """The largest effect of a cue that counts as small, in standard points out of 100."""
    min_sensitivity: float | None = Field(default=None, gt=0, lt=1)
    """The lowest that is acceptable. With more than two classes, it holds for each."""
    min_specificity: float | None = Field(default=None, gt=0, lt=1)
    precision: Precision = "auto"
    """`auto` allows bfloat16 where that is faster and changes no answer."""
    cache: bool = True
    sample: int | None = Field(default=None, ge=20)
    """For a quick look, about how many images to audit."""
    all_images: bool = False
    """Edit every image of a large set, and not only as many as settle each answer."""
    labels: LabelRules = LabelRules()
    corrected_labels: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    """By an audited image's name, the label that replaces its own. The report counts them."""
    excluded: tuple[str, ...] = ()
    """Audited images to leave out, by name. The report counts them."""
    seen_in_training: tuple[str, ...] = ()
    """Those of them that are excluded because they trained the model, as the report then says."""
    tagged_groups: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    """Subgroups that the auditor picked out, each as the names of its images."""
    report: ReportOptions = ReportOptions()

    @field_validator("min_sensitivity", "min_specificity", mode="before")
    @classmethod
    def _not_a_percentage(cls, value: object) -> object:
        if isinstance(value, int | float) and value >= 1:
            raise ValueError("must be a fraction below 1, such as 0.9 for 90%")
        return value


def criteria_of(settings: Settings) -> Criteria:
    return Criteria(
        intended_use=settings.report.intended_use.strip(),
        sensitivity=settings.min_sensitivity,
        specificity=settings.min_specificity,
        tolerance=settings.tolerance,
    )
