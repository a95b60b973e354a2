"""What an audit found out about the data: its subgroups, other sets, and leaks between them."""

from typing import Literal

from audit_engine.schema.figures import Estimate, Performance, Skipped, SplitReliance
from audit_engine.schema.record import Record

AttributeSource = Literal["recorded", "file"]
LinkSource = Literal["masks", "attribute", "finder", "pixels"]
LinkStatus = Literal["shares", "breaks", "unclear", "unknown", "no_link"]

TEST_SET, TRAINING_SET = "", "(training)"
"""Where a set is named, these stand for the audited images and the training folder."""
SECOND_READER = "(second reader)"
"""A project keeps a second reader's masks as it would those of a set of this name."""
TOO_MANY = "the table has too many, and this goes little with the label or the errors"
"""Why an attribute is left out that still counts among those that were tried."""


class AttributeGroup(Performance):
    attribute: str
    value: str
    small: bool = False


class Subgroup(Record):
    """The cases with one value of an attribute."""

    value: str
    cases: int
    accuracy: Estimate
    small: bool
    gap: Estimate | None
    """How much better the other cases do, class for class."""
    clear: bool
    """Whether that gap holds after correction for every group tried."""


class Confounding(Record):
    """How well an attribute alone predicts the label."""

    auc: Estimate
    clearest_class: str
    clearest_auc: float
    level: Literal["none", "linked", "coincides"]
    counts: dict[str, tuple[int, ...]]
    """For each value, the images of each class."""


class AttributeResult(Record):
    name: str
    source: AttributeSource = "recorded"
    origin: bool = False
    """It tells where or how the images were made, and so cannot be a sign of the disease."""
    left_out: str | None = None
    withheld: bool = False
    """Its groups are numbered, because their own values could identify someone."""
    subgroups: tuple[Subgroup, ...] = ()
    split: SplitReliance | None = None
    confounding: Confounding | None = None


class WorstGroup(Subgroup):
    attribute: str


class CueLink(Record):
    """Whether a cue goes with the label in an external set as in the test set."""

    cue: str
    whole_image: bool = False
    status: LinkStatus
    source: LinkSource | None = None
    images: int = 0
    home: Estimate | None = None
    there: Estimate | None = None
    """Both are the cue's AUC for the class that it favours in the test set."""


class ExternalSet(Performance):
    name: str
    gap: Estimate | None
    links: tuple[CueLink, ...] = ()
    skipped: tuple[Skipped, ...] = ()


class Copy(Record):
    set: str
    image: str
    label: str
    picture: str | None = None

    @property
    def case(self) -> str:
        """A name that is distinct across sets."""
        return f"{self.set}: {self.image}" if self.set else self.image


class DuplicatePair(Record):
    first: Copy
    second: Copy
    exact: bool
    labels_differ: bool


class Overlap(Record):
    """What two sets share. Where both names are the same, what one holds twice."""

    first: str
    second: str
    exact: int
    near: int
    labels_differ: int
    patients: int | None
    """None where a side has no patient ids."""


class Leakage(Record):
    images: dict[str, int]
    """How many were compared in each set."""
    overlaps: tuple[Overlap, ...]
    pairs: tuple[DuplicatePair, ...]
    training_skipped: tuple[Skipped, ...] = ()
    seen: tuple[str, ...] = ()
    """The audited images that are copies of training images, or show a training patient."""
    unseen: Performance | None = None
    """On the other images, if there are both kinds."""
    distinct: Performance | None = None
    """With each audited image counted once, if any of them recurs."""
