"""What an audit found out about each cue."""

from typing import Literal, Self

from pydantic import model_validator

from audit_engine.schema.card import InputSpec
from audit_engine.schema.figures import Estimate, Performance, SplitReliance
from audit_engine.schema.record import Record
from audit_engine.schema.settings import FillName

Verdict = Literal["relies", "no_reliance", "inconclusive", "not_tested"]
Answer = Literal["shortcut", "uses_anatomy", "small_at_most", "unsettled", "not_tested"]
EditKind = Literal["removal", "insertion", "swap"]
Quality = Literal["colour", "brightness", "contrast", "sharpness", "noise", "resolution"]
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
    "does_not_vary",
    "moves_a_little",
    "weak_link",
    "closed_model",
    "confounded",
    "subgroup_moves",
    "setup_changes_answer",
    "finder_errors",
    "stopped_early",
]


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
    """About how many more marked images would settle the answer, if the set has that many."""
    answer: Answer = "not_tested"
    at_most: float | None = None
    """The furthest that any reported effect's interval reaches from zero, on the standard scale."""
    doubt: Reason | None = None
    """Why the answer is `unsettled`."""
    cost: Estimate | None = None
    """Balanced accuracy as given, less that without the cue."""

    @model_validator(mode="after")
    def _answer_from_verdict(self) -> Self:
        """Give a result of version 0.4.0 its answer and bound, without counting them as saved."""
        if "answer" in self.model_fields_set or self.verdict == "not_tested":
            return self
        answers = {"relies": "shortcut", "no_reliance": "small_at_most"}
        answer = answers.get(self.verdict, "unsettled")
        effects = (test.standard_effect for test in self.tests)
        vars(self).update(
            answer="uses_anatomy" if getattr(self, "includes_anatomy", False) else answer,
            at_most=max((max(-each.low, each.high) for each in effects), default=None),
            doubt=self.reason if answer == "unsettled" else None,
        )
        return self

    def unsettled(self, doubt: Reason) -> Self:
        """Return it with the answer withheld, for a reason that more marking would not remove."""
        return self.changed(answer="unsettled", doubt=doubt, more_images=None)


class Sampling(Record):
    """How far the edits went, where they stopped short of all the reviewed images."""

    looks: int
    tested: int
    """The images that the answer rests on, each edited against a sham."""
    edited: int
    """Those, and the images that were edited only to sharpen the figures with and without it."""
    ended: Literal["settled", "stopped", "limit"]
    """With the answer settled, at the user's wish, or at the most that one cue is given."""


class CueSoFar(Record):
    """What is known of a cue while the audit runs. It is shown, and never saved."""

    name: str
    looks: int
    tested: int
    effect: Estimate
    """The largest, on the standard scale. Its interval holds however often it is looked at."""
    answer: Answer
    final: bool = False
    """Every check of the cue is done, and this is the answer that the result will hold."""


class SubgroupTest(Record):
    """An edit's effect on the images that have one value of an attribute."""

    attribute: str
    value: str
    test: EditTest


class RivalSetup(Record):
    """A cue's answer under other preprocessing that suits the model about as well."""

    input: InputSpec
    answer: Answer
    at_most: float | None


class ClassPresence(Record):
    name: str
    marked: int
    free: int
    unreviewed: int
    rate: Estimate | None
    proposed: int = 0
    """Of the marked and free images, those whose mask no person has confirmed."""


class ProposalCheck(Record):
    """The proposals of one kind that nobody has checked, and a person's random sample of such."""

    unchecked: int
    sampled: int
    wrong: int
    error_rate: Estimate | None


class FinderCheck(Record):
    """How often the finder was wrong, where it found the cue and where it did not."""

    found: ProposalCheck
    called_free: ProposalCheck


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
    typical: bool = False
    """It was chosen for a change of the usual size, and not for a large one."""


class Flip(Record):
    """An image whose answer an edit changes."""

    image: str
    label: str
    edit: EditKind
    predicted_before: str
    predicted_after: str
    picture: str
    """As edited."""


class SecondReading(Record):
    """How well a second reader's blinded masks agree with those that were audited."""

    images: int
    both: int
    first_only: int
    second_only: int
    kappa: Estimate | None
    """Cohen's, on whether the cue is there. None if both gave every image the same answer."""
    overlap: Estimate | None
    """The mean Dice coefficient, where both marked it."""


class CueResult(Evidence):
    name: str
    kind: Literal["per_image", "fixed"]
    marked: int
    free: int
    unreviewed: int
    confirmatory: bool
    proposed: int = 0
    """Of the marked and free images, those whose mask no person has confirmed."""
    finder: FinderCheck | None = None
    from_queue: int = 0
    """The masks that a person made or accepted with the model's opinion hidden."""
    suggested: bool = False
    """CueCheck itself pointed to this cue."""
    sampled: bool = False
    """It was tested in a quick look."""
    sampling: Sampling | None = None
    presence: tuple[ClassPresence, ...]
    favours: str | None
    groups: tuple[CueGroup, ...] = ()
    worst_group: CueGroup | None = None
    split: SplitReliance | None = None
    anatomy_overlap: float | None = None
    includes_anatomy: bool = False
    foreign: bool = False
    """It lies on the outlined anatomy, and looks like nothing on that of the cue-free images."""
    outside_crop: float | None = None
    """The share of its marks that the model's crop cuts off."""
    subgroup: SubgroupTest | None = None
    """The subgroup that the cue moves, where it moves the other images less."""
    rivals: tuple[RivalSetup, ...] = ()
    as_given: Performance | None = None
    without_cue: Performance | None = None
    sham_corrected: bool = False
    """Whether the fill's own effect was taken out of `without_cue` and `reversed`."""
    reversed: Performance | None = None
    cross_checks: dict[FillName, Performance] = {}  # noqa: RUF012 (pydantic copies defaults)
    false_alarms: Estimate | None = None
    cue_only: CueOnly = CueOnly()
    examples: tuple[Example, ...] = ()
    illustrations: tuple[Example, ...] = ()
    """For the brief, best first. A person made or confirmed their masks."""
    flipped: int = 0
    """How many images get another answer when it is removed, added or swapped."""
    flips: tuple[Flip, ...] = ()
    """Those that moved most."""
    second_reader: SecondReading | None = None

    @property
    def lies_on_anatomy(self) -> bool:
        """Mostly, so that the region may tell the label simply by showing the disease."""
        return (self.anatomy_overlap or 0) >= 0.5 and not self.foreign


class Together(Evidence):
    """Every cue removed at once, on the images reviewed for all of them."""

    cues: tuple[str, ...]
    sampling: Sampling | None = None
    as_given: Performance
    without_cue: Performance


class Anatomy(Record):
    as_given: Performance
    only: Performance
    hidden: Performance


class WholeImageCue(Evidence):
    """A quality of the whole image, which cannot be painted."""

    name: Quality
    link: Estimate | None = None
    """Its AUC for `favours`."""
    favours: str | None = None
    """The class in which it is highest."""
    linked: bool = False
    as_given: Performance | None = None
    altered: Performance | None = None
    """The same images, each given the quality of an image from the other end of its range."""
    examples: tuple[Example, ...] = ()


class Texture(Record):
    as_given: Performance
    shuffled: Performance
    smoothed: Performance
