"""From a cue's tests to its answer: the rule, and all that can overrule it."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from audit_engine.analyses.anatomy import Overlap, lies_in_the_middle
from audit_engine.analyses.attributes import is_confounded
from audit_engine.analyses.baseline import is_near_constant
from audit_engine.analyses.confirmation import confirms
from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.subgroup_reliance import Subgroup, most_moved
from audit_engine.data.cue import Cue
from audit_engine.schema import AuditResult, CueResult, EditTest, Evidence, Reason
from audit_engine.schema.queries import is_cut_off
from audit_engine.stats.paired_scores import PairedScores
from audit_engine.stats.verdict import VerdictRule

Tested = TypeVar("Tested", bound=Evidence)


def verdict_rule(context: AuditContext, *, hypotheses: int) -> VerdictRule:
    tolerance = context.settings.tolerance / 100
    return VerdictRule(
        context.classes, context.reader, hypotheses, tolerance, context.images.as_in_0_4
    )


def cue_rule(context: AuditContext) -> VerdictRule:
    """Return the verdict rule, corrected for each marked cue and for their joint removal."""
    marked = sum(bool(cue.regions) for cue in context.images.cues)
    return verdict_rule(context, hypotheses=marked + 1 if marked > 1 else 1)


def decide(
    context: AuditContext,
    rule: VerdictRule,
    tests: list[PairedScores],
    favoured: int | None,
    *,
    lacks_free_images: bool = False,
) -> Evidence:
    """Return the rule's verdict, withheld where the model or the marking leaves it meaningless."""
    obstacle: Reason | None = "no_cue_free_images" if lacks_free_images else None
    if len(np.unique(context.answers)) == 1 and len(np.unique(context.labels)) > 1:
        obstacle = "constant_model"
    evidence = rule.decide(tests, favoured, obstacle=obstacle)
    if evidence.verdict != "relies" and is_near_constant(context):
        return _withheld(evidence, "constant_model")
    return evidence


def answer_for(
    context: AuditContext,
    cue: Cue,
    result: CueResult,
    tests: Sequence[PairedScores],
    overlap: Overlap | None,
    subgroups: Sequence[Subgroup],
) -> CueResult:
    """Return the rule's `result` for a cue, once subgroups, anatomy and the crop have their say."""
    rule, removal_convicts = cue_rule(context), result.tests[0].convicts
    favoured = context.classes.index(result.favours) if result.favours else None
    if moved := most_moved(subgroups, rule, tests, favoured):
        result = result.changed(subgroup=moved.found)
        if result.verdict != "relies":
            result = _overruled_by(result, moved.found.test)
            tests, rule, removal_convicts = (
                moved.tests,
                moved.rule,
                moved.evidence.tests[0].convicts,
            )

    on_anatomy = False
    if overlap:
        on_anatomy = not result.foreign and overlap.could_explain(result, tests, rule, favoured)
    elif result.verdict == "relies" and lies_in_the_middle(context, cue):
        on_anatomy = removal_convicts
        result = result if on_anatomy else _withheld(result, "may_be_anatomy")
    if on_anatomy:
        result = result.changed(answer="uses_anatomy", includes_anatomy=True)
    elif result.verdict != "relies" and is_cut_off(result):
        result = result.unsettled("outside_crop")
    confirmatory = confirms(context, cue, result, tests, rule, favoured)
    return within_the_set(result, cue).changed(confirmatory=confirmatory)


def unless_confounded(context: AuditContext, result: AuditResult, evidence: Tested) -> Tested:
    """Withhold `small_at_most` where the model can read a confounder elsewhere in the image."""
    if evidence.answer == "small_at_most" and is_confounded(context, result.attributes):
        return evidence.unsettled("confounded")
    return evidence


def within_the_set(evidence: Tested, cue: Cue) -> Tested:
    """Drop a request for more marked images than the unreviewed ones are likely to hold."""
    likely = (~cue.reviewed).sum() * cue.marked.sum() / cue.reviewed.sum()
    return evidence if (evidence.more_images or 0) <= likely else evidence.changed(more_images=None)


def _withheld(evidence: Tested, reason: Reason) -> Tested:
    return evidence.changed(verdict="inconclusive", reason=reason).unsettled(reason)


def _overruled_by(result: CueResult, subgroup: EditTest) -> CueResult:
    """Return the result with the test of a subgroup that the cue moves, and what follows."""
    effect = subgroup.standard_effect
    result = _withheld(result, "subgroup_moves").changed(
        tests=(*result.tests, subgroup), at_most=max(result.at_most or 0, -effect.low, effect.high)
    )
    if not subgroup.convicts:
        return result
    return result.changed(verdict="relies", answer="shortcut", doubt=None, effect=subgroup.effect)
