"""The result against the auditor's criteria, and without the auditor's changes to the labels."""

from typing import Literal

from audit_engine.schema.cues import Answer
from audit_engine.schema.figures import Estimate, Performance
from audit_engine.schema.record import Record

Outcome = Literal["met", "not_met", "not_shown"]
Suspect = Literal["cue", "together", "whole_image"]
EXCLUDED = "the auditor excluded it"
"""The reason under which such an image is listed as skipped."""


class Criterion(Record):
    name: Literal["sensitivity", "specificity", "tolerance"]
    limit: float
    outcome: Outcome
    figure: Estimate | None = None
    """The rate that decided it."""
    of_class: str | None = None
    """With more than two classes, whose rate that is."""
    kind: Suspect | None = None
    """What was edited when the rate was measured, or whose effect decided the tolerance."""
    subject: str = ""
    """The name of that cue or quality."""
    flattered: bool = False
    """The rate is high enough, but these images are confounded or trained the model."""


class UnchangedCue(Record):
    name: str
    answer: Answer
    as_given: Performance | None
    without_cue: Performance | None


class LabelChanges(Record):
    """The auditor's changes, and the figures with every image under its own label."""

    corrected: int
    excluded: int
    only_seen: bool = False
    """Nothing was changed but to exclude images that trained the model."""
    baseline: Performance | None = None
    """None if the images could not be audited as they were."""
    cues: tuple[UnchangedCue, ...] = ()
    criteria: tuple[Criterion, ...] = ()


class TaggedGroup(Record):
    """A subgroup that the auditor picked out, beside the other images."""

    name: str
    tagged: Performance
    others: Performance | None
