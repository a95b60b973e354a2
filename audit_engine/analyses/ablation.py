"""Does the model use the cue, and what does that cost?"""

from dataclasses import dataclass, replace

import numpy as np

from audit_engine.analyses import experiments, pairing
from audit_engine.analyses.anatomy import NOTABLE_SHARE, Overlap, measure_overlap
from audit_engine.analyses.answer import answer_for, cue_rule, decide
from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.correction import less_the_sham
from audit_engine.analyses.examples import with_examples
from audit_engine.analyses.experiments import Experiment
from audit_engine.analyses.finder_errors import allowing_for_errors
from audit_engine.analyses.foreign_marks import is_foreign
from audit_engine.base.arrays import Ints
from audit_engine.base.progress import Progress
from audit_engine.cues.edits import Cover
from audit_engine.cues.fills import CROSS_CHECKS
from audit_engine.cues.refined_mask import RefinedMask
from audit_engine.data.cue import Cue
from audit_engine.data.image import shape_within
from audit_engine.inference.scorer import Request
from audit_engine.models.preprocess import share_in_view
from audit_engine.schema import CueResult, Estimate, Evidence, Performance
from audit_engine.schema.settings import FillName
from audit_engine.stats.limits import FEWEST_FOR_RELIANCE, SCORE_MARGIN
from audit_engine.stats.paired_scores import Contrast, PairedScores
from audit_engine.stats.verdict import VerdictRule

_LEAST_IN_VIEW = 0.25
"""A mark counts as cut off if the model's crop keeps less of it than this."""


@dataclass(frozen=True)
class _Outcome:
    experiments: list[Experiment]
    without: Ints
    """For every image, the row that shows it without the cue."""
    with_cue: Ints
    """The same with the cue, or for a fixed region, with another class's."""
    along: Cue | None = None
    """The outlines that the edits followed, for a foreign mark on the anatomy."""
    corrected: bool = False
    """Whether `with_cue` is less the effect of the insertion's sham."""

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
    described = described.changed(outside_crop=_outside_crop(context, cue))
    if not _in_view(context, cue):
        return described.changed(reason="outside_crop")

    rule, outlines = cue_rule(context), context.images.anatomy
    overlap = measure_overlap(cue, outlines) if outlines else None
    checks = len(context.settings.cross_checks)
    editing, confirming, checking = progress.split(
        ("", 2), ("", 0 if cue.fixed else 0.3), ("", checks)
    )
    favoured = context.classes.index(described.favours) if described.favours else None
    if cue.fixed:
        outcome = _fixed(context, cue, editing)
    else:
        outcome = _painted(context, cue, overlap, editing)
    if not any(context.scorer.input_changed(done.rows).any() for done in outcome.experiments):
        return described.changed(reason="no_pixel_changed")

    evidence, outcome = _verdict(context, cue, rule, favoured, outcome, confirming)
    described = answer_for(
        context,
        cue,
        described.changed(
            **dict(evidence),
            anatomy_overlap=overlap.share if overlap else None,
            foreign=outcome.along is not None,
        ),
        outcome.tests,
        overlap,
    )

    reviewed, without, first = np.flatnonzero(cue.reviewed), outcome.without, outcome.experiments[0]
    reversed_rows = outcome.with_cue
    if not cue.fixed:
        corrected = less_the_sham(context, first.scores, first.rows)
        without = context.edited(np.flatnonzero(cue.marked), corrected)
        reversed_rows = np.where(context.labels == favoured, without, outcome.with_cue)
    described = described.changed(
        cost=context.cost(reviewed, without[reviewed]),
        as_given=context.performance(f"{key}.as_given", reviewed),
        without_cue=context.performance(f"{key}.without", without[reviewed]),
        sham_corrected=outcome.corrected or not np.array_equal(without, outcome.without),
        reversed=context.performance(f"{key}.reversed", reversed_rows[reviewed]),
        cross_checks=_cross_checks(context, cue, key, checking),
        false_alarms=_false_alarms(context, outcome.tests[-1], favoured),
    )
    described = allowing_for_errors(context, described, [described])
    return with_examples(context, cue, described, outcome.experiments, key, favoured)


def _verdict(
    context: AuditContext,
    cue: Cue,
    rule: VerdictRule,
    favoured: int | None,
    outcome: _Outcome,
    confirming: Progress,
) -> tuple[Evidence, _Outcome]:
    """Return the verdict on all the images, and the experiments behind it."""
    lacks_free_images = not cue.free.any() and not cue.reviewed.all()
    evidence = decide(context, rule, outcome.tests, favoured, lacks_free_images=lacks_free_images)
    clears = evidence.answer == "small_at_most" and not context.images.as_in_0_4
    if not cue.fixed and (
        clears or evidence.verdict == "no_reliance" or context.predictor.is_exporting
    ):
        return _remove_all_paint(context, cue, rule, favoured, evidence, outcome, confirming)
    return evidence, outcome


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
    whole = experiments.removal(
        context, cue, refined_masks, progress, "wholly_removed", along=outcome.along
    )
    second = rule.decide([whole.scores], favoured)
    if second.verdict != "relies" and abs(second.tests[0].standard_effect.value) < 2 * SCORE_MARGIN:
        return evidence, outcome
    without = context.edited(np.flatnonzero(cue.marked), whole.rows)
    return second, replace(outcome, experiments=[whole], without=without)


def _painted(
    context: AuditContext, cue: Cue, overlap: Overlap | None, progress: Progress
) -> _Outcome:
    marked, free = np.flatnonzero(cue.marked), np.flatnonzero(cue.free)
    cutting, removing, inserting = progress.split(
        ("", len(marked) / 5), ("", len(marked)), ("", len(free))
    )
    refined_masks = experiments.refine_masks(context, cue, cutting)
    along = context.images.anatomy
    touches = overlap and overlap.share >= NOTABLE_SHARE and not context.images.as_in_0_4
    if not (along and touches and is_foreign(context, cue, along, refined_masks)):
        along = None
    done = [experiments.removal(context, cue, refined_masks, removing, along=along)]
    without = context.edited(marked, done[0].rows)
    if not len(free):
        return _Outcome(done, without, context.everyone, along)
    done.append(experiments.insertion(context, cue, refined_masks, inserting, along=along))
    inserted = rows = done[1].rows[: len(free)]
    if not context.images.as_in_0_4:
        rows = less_the_sham(context, done[1].scores, inserted)
    return _Outcome(done, without, context.edited(free, rows), along, rows is not inserted)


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


def _outside_crop(context: AuditContext, cue: Cue) -> float | None:
    """Return the share of the marks that the model's crop cuts off. None where it does not crop."""
    card = context.predictor.card
    if card is None or "crop" not in card.input.resize:
        return None
    shapes = {at: shape_within(context.images.cases[at].shape, 256) for at in cue.regions}
    seen = [share_in_view(cue.regions[at].mask(shape), card.input) for at, shape in shapes.items()]
    return float(np.mean(np.array(seen) < _LEAST_IN_VIEW))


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
    return rise.net_rate(others.effective_patients())
