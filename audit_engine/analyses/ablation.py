"""Does the model use the cue, and what does that cost?"""

from dataclasses import dataclass

import numpy as np

from audit_engine.analyses import experiments, pairing
from audit_engine.analyses.anatomy import Overlap, covers_the_middle, measure_overlap
from audit_engine.analyses.baseline import is_near_constant
from audit_engine.analyses.confirmation import confirms
from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.correction import less_the_sham
from audit_engine.analyses.examples import changed_most
from audit_engine.analyses.experiments import Experiment
from audit_engine.base.arrays import Ints
from audit_engine.base.progress import Progress
from audit_engine.cues.edits import Cover
from audit_engine.cues.fills import CROSS_CHECKS
from audit_engine.cues.refined_mask import RefinedMask
from audit_engine.data.cue import Cue
from audit_engine.inference.scorer import Request
from audit_engine.schema import CueResult, Estimate, Evidence, Performance, Reason
from audit_engine.schema.settings import FillName
from audit_engine.stats.limits import FEWEST_FOR_RELIANCE, SCORE_MARGIN
from audit_engine.stats.paired_scores import Contrast, PairedScores
from audit_engine.stats.verdict import VerdictRule


@dataclass(frozen=True)
class _Outcome:
    experiments: list[Experiment]
    without: Ints
    """For every image, the row that shows it without the cue."""
    with_cue: Ints
    """The same with the cue, or for a fixed region, with another class's."""

    @property
    def tests(self) -> list[PairedScores]:
        return [experiment.scores for experiment in self.experiments]


def ablate(
    context: AuditContext, cue: Cue, described: CueResult, key: str, progress: Progress
) -> CueResult:
    """Edit the cue out and in, and return `described` with its verdict and its cost.

    `key` starts the keys of its figures and the names of its pictures.
    """
    if not cue.regions:
        return described
    if cue.fixed and len(np.unique(context.labels)) < 2:
        return described.changed(reason="one_class_only")
    if not _in_view(context, cue):
        return described.changed(reason="outside_crop")

    rule, outlines = cue_rule(context), context.images.anatomy
    overlap = measure_overlap(cue, outlines) if outlines else None
    checks = len(context.settings.cross_checks)
    editing, confirming, checking = progress.split(
        ("", 2), ("", 0 if cue.fixed else 0.3), ("", checks)
    )
    favoured = context.classes.index(described.favours) if described.favours else None
    outcome = _fixed(context, cue, editing) if cue.fixed else _painted(context, cue, editing)
    if not any(context.scorer.input_changed(done.rows).any() for done in outcome.experiments):
        return described.changed(reason="no_pixel_changed")

    evidence, outcome, presumed_anatomy = _verdict(
        context, cue, rule, favoured, outcome, overlap, confirming
    )
    reviewed, without, first = np.flatnonzero(cue.reviewed), outcome.without, outcome.experiments[0]
    reversed_rows = outcome.with_cue
    if not cue.fixed:
        corrected = less_the_sham(context, first.scores, first.rows)
        without = context.edited(np.flatnonzero(cue.marked), corrected)
        reversed_rows = np.where(context.labels == favoured, without, outcome.with_cue)
    return described.changed(
        **dict(evidence),
        confirmatory=confirms(context, cue, evidence, outcome.tests, rule, favoured),
        anatomy_overlap=overlap.share if overlap else None,
        includes_anatomy=presumed_anatomy
        or bool(overlap and overlap.could_explain(evidence, outcome.tests, rule, favoured)),
        as_given=context.performance(f"{key}.as_given", reviewed),
        without_cue=context.performance(f"{key}.without", without[reviewed]),
        sham_corrected=not np.array_equal(without, outcome.without),
        reversed=context.performance(f"{key}.reversed", reversed_rows[reviewed]),
        cross_checks=_cross_checks(context, cue, key, checking),
        false_alarms=_false_alarms(context, outcome.tests[-1], favoured),
        examples=changed_most(context, cue, outcome.experiments, key, favoured),
    )


def cue_rule(context: AuditContext) -> VerdictRule:
    """Return the verdict rule, corrected for each marked cue and for their joint removal."""
    marked = sum(bool(cue.regions) for cue in context.images.cues)
    return VerdictRule(context.classes, context.reader, hypotheses=marked + 1 if marked > 1 else 1)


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
        return evidence.changed(verdict="inconclusive", reason="constant_model", more_images=None)
    return evidence


def _verdict(
    context: AuditContext,
    cue: Cue,
    rule: VerdictRule,
    favoured: int | None,
    outcome: _Outcome,
    overlap: Overlap | None,
    confirming: Progress,
) -> tuple[Evidence, _Outcome, bool]:
    """Return the verdict, the experiments behind it, and whether the region is presumed anatomy."""
    lacks_free_images = not cue.free.any() and not cue.reviewed.all()
    evidence = decide(context, rule, outcome.tests, favoured, lacks_free_images=lacks_free_images)
    may_be_equivalent = evidence.verdict == "no_reliance" or context.predictor.is_exporting
    if may_be_equivalent and not cue.fixed:
        evidence, outcome = _remove_all_paint(
            context, cue, rule, favoured, evidence, outcome, confirming
        )
    presumed_anatomy = evidence.verdict == "relies" and overlap is None and covers_the_middle(cue)
    if presumed_anatomy and not evidence.tests[0].convicts:
        evidence = evidence.changed(verdict="inconclusive", reason="may_be_anatomy")
        presumed_anatomy = False
    return evidence, outcome, presumed_anatomy


def _remove_all_paint(
    context: AuditContext,
    cue: Cue,
    rule: VerdictRule,
    favoured: int | None,
    evidence: Evidence,
    outcome: _Outcome,
    progress: Progress,
) -> tuple[Evidence, _Outcome]:
    """Remove all that was painted, since a refined mask can miss a faint cue beside a hair.

    That edit is too noisy for equivalence, so it counts only where it shows a large effect.
    """
    refined_masks = {at: RefinedMask.whole(region) for at, region in cue.regions.items()}
    whole = experiments.removal(context, cue, refined_masks, progress, name="wholly_removed")
    second = rule.decide([whole.scores], favoured)
    if second.verdict != "relies" and abs(second.tests[0].standard_effect.value) < 2 * SCORE_MARGIN:
        return evidence, outcome
    without = context.edited(np.flatnonzero(cue.marked), whole.rows)
    return second, _Outcome([whole], without, outcome.with_cue)


def _painted(context: AuditContext, cue: Cue, progress: Progress) -> _Outcome:
    marked, free = np.flatnonzero(cue.marked), np.flatnonzero(cue.free)
    cutting, removing, inserting = progress.split(
        ("", len(marked) / 5), ("", len(marked)), ("", len(free))
    )
    refined_masks = experiments.refine_masks(context, cue, cutting)
    done = [experiments.removal(context, cue, refined_masks, removing)]
    without, with_cue = context.edited(marked, done[0].rows), context.everyone
    if len(free):
        done.append(experiments.insertion(context, cue, refined_masks, inserting))
        with_cue = context.edited(free, done[1].rows[: len(free)])
    return _Outcome(done, without, with_cue)


def _fixed(context: AuditContext, cue: Cue, progress: Progress) -> _Outcome:
    """Swap a fixed region.

    A random donor is of the same class or another, so both swaps together give `without`.
    """
    done = experiments.swap(context, cue, progress)
    keeps = pairing.keeps_class(context, context.random(f"{cue.name}/random donor"))
    return _Outcome([done], np.where(keeps, done.sham_rows, done.rows), done.rows)


def _in_view(context: AuditContext, cue: Cue) -> bool:
    return any(
        context.predictor.sees(region.mask(context.images.cases[at].shape))
        for at, region in cue.regions.items()
    )


def _cross_checks(
    context: AuditContext, cue: Cue, key: str, progress: Progress
) -> dict[FillName, Performance]:
    marked = np.flatnonzero(cue.marked)
    fills = dict.fromkeys(context.settings.cross_checks)
    scored = context.scorer.score(
        {
            f"{cue.name}/{fill}": [
                Request(at, Cover(cue.regions[at], CROSS_CHECKS[fill])) for at in marked
            ]
            for fill in fills
        },
        progress,
    )
    checks = {}
    for fill in fills:
        rows = context.edited(marked, scored[f"{cue.name}/{fill}"])
        checks[fill] = context.performance(f"{key}.{fill}", rows[cue.reviewed])
    return checks


def _false_alarms(
    context: AuditContext, scores: PairedScores, favoured: int | None
) -> Estimate | None:
    """Return how many more images of the other classes get the favoured answer once the cue is
    added.
    """
    if scores.kind != "insertion":
        return None
    others = scores.only(scores.labels != favoured)
    if others.patient_count() < FEWEST_FOR_RELIANCE:
        return None
    rise = others.change(Contrast(favoured), context.reader.votes).effect
    return rise.net_rate(others.patient_count())
