"""What the reader should know of the data, and of the cues that cannot be painted."""

from collections.abc import Iterator, Sequence

from audit_engine.analyses.external import shared_gap
from audit_engine.report import data_sentences as words
from audit_engine.schema import (
    AttributeResult,
    ExternalSet,
    Finding,
    Leakage,
    Performance,
    WholeImageCue,
)
from audit_engine.stats.limits import SCORE_MARGIN


def about_confounding(attributes: Sequence[AttributeResult], classes: int) -> Iterator[Finding]:
    for attribute in words.confounded(attributes):
        text = words.confounding(attribute, classes)
        yield Finding(code="label_confounded", subject=attribute.name, text=text)


def about_subgroups(attributes: Sequence[AttributeResult]) -> Iterator[Finding]:
    for attribute in attributes:
        if attribute.split and attribute.split.clear:
            text = words.split_reliance(attribute.name, attribute.split)
            yield Finding(code="split_reliance", subject=attribute.name, text=text)
        if behind := [group for group in attribute.subgroups if group.clear]:
            worst = max(behind, key=lambda group: group.gap.value if group.gap else 0)
            text = words.subgroup_gap(attribute.name, worst)
            yield Finding(code="subgroup_gap", subject=attribute.name, text=text)


def about_external(sets: Sequence[ExternalSet], home: Performance) -> Iterator[Finding]:
    for each in sets:
        if words.links_that(each, "shares"):
            yield Finding(code="external_shares_cue", subject=each.name, text=words.worth(each))
        if (gap := each.gap or shared_gap(home, each)) and gap.low > SCORE_MARGIN:
            yield Finding(code="external_gap", subject=each.name, text=words.gap(each))


def about_whole_images(cues: Sequence[WholeImageCue]) -> Iterator[Finding]:
    for cue in cues:
        if cue.verdict == "relies":
            yield Finding(code="whole_image_shortcut", subject=cue.name, text=words.quality(cue))
        elif cue.reason == "weak_link":
            yield Finding(code="whole_image_sensitive", subject=cue.name, text=words.quality(cue))


def about_leaks(leakage: Leakage | None) -> Iterator[Finding]:
    for overlap in leakage.overlaps if leakage else ():
        subject = overlap.second or "images"
        if overlap.exact or overlap.near:
            yield Finding(code="duplicate_images", subject=subject, text=words.copies(overlap))
        if overlap.patients:
            yield Finding(code="patient_overlap", subject=subject, text=words.patients(overlap))
