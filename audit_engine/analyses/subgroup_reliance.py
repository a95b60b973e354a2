"""Whether a cue moves the model in one subgroup, such as a small site, and less in the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from audit_engine.analyses.attributes import read_attributes
from audit_engine.analyses.context import AuditContext
from audit_engine.base.arrays import Flags
from audit_engine.data.attributes import Attribute
from audit_engine.schema import EditTest, Evidence, SubgroupTest
from audit_engine.schema.queries import largest_effect
from audit_engine.stats.limits import FEWEST_FOR_RELIANCE
from audit_engine.stats.paired_scores import Contrast, PairedScores
from audit_engine.stats.verdict import VerdictRule

Subgroup = tuple[str, str, Flags]
"""An attribute, one of its values, and the images that have it."""


@dataclass(frozen=True)
class MovedSubgroup:
    found: SubgroupTest
    evidence: Evidence
    tests: list[PairedScores]
    rule: VerdictRule
    """Corrected for the number of subgroups tried."""


def subgroups_of(context: AuditContext) -> list[Subgroup]:
    return [
        (attribute.name, value, attribute.codes == code)
        for attribute in read_attributes(context, file_facts="data" in context.settings.steps)
        if isinstance(attribute, Attribute)
        for code, value in enumerate(attribute.values)
    ]


def may_be_moved(
    members: Flags,
    rule: VerdictRule,
    tests: Sequence[PairedScores],
    favoured: int | None,
    *,
    clearing: bool,
) -> bool:
    """Return whether the subgroup seems to have an effect of the kind that `most_moved` seeks.

    Before a cue is cleared, it is enough that its interval leaves room for one.
    """
    inside = [_inside(test, members) for test in tests]
    if inside[0].patient_count() < FEWEST_FOR_RELIANCE:
        return False
    found = rule.decide([part for part in inside if len(part)], favoured)
    size = (found.at_most or 0) if clearing else largest_effect(found) or 0
    rests = ((rest, next(t.contrasts(favoured))) for t in tests if len(rest := _rest(t, members)))
    elsewhere = [abs(rest.change(c, rule.reader.standard).effect.value) for rest, c in rests]
    return size > max(rule.tolerance, 2 * min(elsewhere, default=0))


def most_moved(
    groups: Sequence[Subgroup],
    rule: VerdictRule,
    tests: Sequence[PairedScores],
    favoured: int | None,
) -> MovedSubgroup | None:
    """Return the subgroup that the cue moves most, of those that it moves more than the rest.

    Either reliance is shown in it, or its uncorrected interval lies beyond the tolerance.
    """
    groups = [
        (name, value, members)
        for name, value, members in groups
        if _inside(tests[0], members).patient_count() >= FEWEST_FOR_RELIANCE
        and not members[tests[0].images].all()
    ]
    rule = replace(rule, hypotheses=rule.hypotheses * len(groups))
    moved = []
    for name, value, members in groups:
        tried = [(part, _rest(t, members)) for t in tests if len(part := _inside(t, members))]
        inside = [part for part, _ in tried]
        evidence = rule.decide(inside, favoured)
        for test, (part, rest) in zip(evidence.tests, tried, strict=True):
            effect = test.standard_effect
            clear = test.convicts or max(effect.low, -effect.high) > rule.tolerance
            if clear and _more_than_the_rest(rule, test, part, rest):
                found = SubgroupTest(attribute=name, value=value, test=test)
                moved.append(MovedSubgroup(found, evidence, inside, rule))
    return max(moved, key=_gravity, default=None)


def _inside(scores: PairedScores, members: Flags) -> PairedScores:
    return replace(scores.only(members[scores.images]), added=None)


def _rest(scores: PairedScores, members: Flags) -> PairedScores:
    """Return the other images, less any that were added: those would overstate small subgroups."""
    fair = scores.within(Contrast(None))
    return fair.only(~members[fair.images])


def _gravity(moved: MovedSubgroup) -> tuple[bool, float]:
    effect = moved.found.test.standard_effect
    return moved.found.test.convicts, max(effect.low, -effect.high)


def _more_than_the_rest(
    rule: VerdictRule, test: EditTest, inside: PairedScores, rest: PairedScores
) -> bool:
    """Return whether the effect is clearly larger than, and over twice, that in the other images.

    That must hold within a class too, since a subgroup's mix of classes alone changes an effect.
    """
    score_of, among = (
        None if name is None else rule.classes.index(name) for name in (test.score_of, test.among)
    )
    sign = np.sign(test.standard_effect.value)
    tested = Contrast(score_of, among)
    if len(rest.within(tested)):
        elsewhere = rest.change(tested, rule.reader.standard).effect.value
        if abs(test.standard_effect.value) < 2 * sign * elsewhere:
            return False
    for label in np.unique(inside.labels).tolist() if among is None else [among]:
        contrast = Contrast(score_of, label)
        if min(part.within(contrast).patient_count() for part in (inside, rest)) < 2:
            continue
        own, other = (part.change(contrast, rule.reader.standard).effect for part in (inside, rest))
        lead = sign * (own.value - other.value)
        if lead > max(sign * other.value, np.hypot(own.half_width(), other.half_width())):
            return True
    return False
