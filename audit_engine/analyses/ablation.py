"""Does the model use the cue, and what does that cost?"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from audit_engine.analyses import experiments, pairing
from audit_engine.analyses.anatomy import (
    NOTABLE_SHARE,
    Overlap,
    lies_in_the_middle,
    measure_overlap,
)
from audit_engine.analyses.answer import answer_for
from audit_engine.analyses.appearance import appearance_of
from audit_engine.analyses.completion import REVERSED_ERROR, Completed, complete
from audit_engine.analyses.confirmation import impartial
from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.correction import sham_offset
from audit_engine.analyses.examples import with_examples
from audit_engine.analyses.experiments import Pairs, RefinedMasks
from audit_engine.analyses.finder_errors import allowing_for_errors
from audit_engine.analyses.foreign_marks import is_foreign
from audit_engine.analyses.looks import Schedule, first_of_each
from audit_engine.analyses.sequential import Tested, run_looks, with_enough_of_each
from audit_engine.analyses.subgroup_reliance import subgroups_of
from audit_engine.base.arrays import Flags, Ints
from audit_engine.base.progress import Progress
from audit_engine.cues.edits import Cover
from audit_engine.cues.fills import CROSS_CHECKS
from audit_engine.data.cue import Cue
from audit_engine.data.image import shape_within
from audit_engine.inference.scorer import Request
from audit_engine.models.preprocess import share_in_view
from audit_engine.schema import CueResult, Estimate, Evidence, Performance
from audit_engine.schema.queries import largest_effect
from audit_engine.schema.settings import FillName
from audit_engine.stats.limits import FEWEST_FOR_RELIANCE, SMALL_SET
from audit_engine.stats.paired_scores import Contrast, PairedScores

_LEAST_IN_VIEW = 0.25
"""A mark counts as cut off if the model's crop keeps less of it than this."""


@dataclass(frozen=True)
class _Design:
    """The edits that could be made of a cue."""

    pairs: list[Pairs]
    all_paint: Pairs | None = None
    foreign: bool = False
    """It is a foreign mark on the anatomy, so the edits follow the outlines."""


@dataclass(frozen=True)
class _Outcome:
    removed: Completed
    reversed: Ints
    """For every image, the row that shows it with the cue reversed."""
    corrected: bool = False
    """Whether a sham's effect was taken out of either."""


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

    schedule, outlines = context.schedules.get(cue.name, Schedule()), context.images.anatomy
    overlap = measure_overlap(cue, outlines) if outlines else None
    learning, testing, widening, costing, checking = progress.split(
        ("", 0.15),
        ("", 2),
        ("", 0.2 * schedule.sequential),
        ("", schedule.sequential),
        ("", len(context.settings.cross_checks)),
    )
    favoured = context.classes.index(described.favours) if described.favours else None
    design = _design(context, cue, schedule.tiers(cue, context.images), overlap, learning)
    tested = run_looks(
        context,
        cue,
        design.pairs,
        favoured,
        testing,
        schedule=schedule,
        all_paint=design.all_paint,
        lacks_free_images=not cue.free.any() and not cue.reviewed.all(),
        needs_more=partial(_needs_more, context, cue, described),
    )
    if not tested.changed_input(context):
        return described.changed(reason="no_pixel_changed")
    described = described.changed(
        **dict(tested.evidence),
        anatomy_overlap=overlap.share if overlap else None,
        foreign=design.foreign,
    )
    described = _answered(context, cue, described, tested, overlap, widening)

    sharpen = not schedule.limit
    if cue.fixed:
        outcome = _swapped(context, cue, tested.pairs[0], costing, sharpen=sharpen)
    else:
        outcome = _removed(context, cue, design, tested, favoured, costing, sharpen=sharpen)
    reviewed, without = np.flatnonzero(cue.reviewed), outcome.removed.for_everyone(context)
    described = described.changed(
        sampling=tested.sampling(cue, [*design.pairs, *tested.pairs]),
        cost=context.cost(reviewed, without[reviewed]),
        as_given=context.performance(f"{key}.as_given", reviewed),
        without_cue=context.performance(f"{key}.without", without[reviewed]),
        sham_corrected=outcome.corrected,
        reversed=context.performance(f"{key}.reversed", outcome.reversed[reviewed]),
        cross_checks=_cross_checks(context, cue, outcome.removed, key, checking),
        false_alarms=_false_alarms(context, tested.tests[-1], favoured),
    )
    described = allowing_for_errors(context, described, [described])
    return with_examples(context, cue, described, tested.experiments, key, favoured)


def _design(
    context: AuditContext,
    cue: Cue,
    tiers: Sequence[Flags],
    overlap: Overlap | None,
    progress: Progress,
) -> _Design:
    """Plan the edits. What the marks look like is learnt from the first tier of images."""
    if cue.fixed:
        return _Design([experiments.swap(context, cue, tiers)])
    masks = RefinedMasks(context, cue, appearance_of(context, cue.only(tiers[0]), progress))
    along = context.images.anatomy
    touches = overlap and overlap.share >= NOTABLE_SHARE and not context.images.as_in_0_4
    if not (along and touches and is_foreign(context, cue, along, masks)):
        along = None
    pairs = [experiments.removal(context, cue, masks, tiers, along=along)]
    if cue.free.any():
        pairs.append(experiments.insertion(context, cue, masks, tiers, along=along))
    whole = RefinedMasks(context, cue, None)
    all_paint = experiments.removal(context, cue, whole, tiers, "wholly_removed", along=along)
    return _Design(pairs, all_paint, along is not None)


def _answered(
    context: AuditContext,
    cue: Cue,
    result: CueResult,
    tested: Tested,
    overlap: Overlap | None,
    progress: Progress,
) -> CueResult:
    """Give the answer, with enough images edited for each check that looks at only some of them."""
    subgroups, fair, added = subgroups_of(context), tested.look.in_turn, tested.look.images
    favoured = context.classes.index(result.favours) if result.favours else None
    widening, deepening = progress.split(("", 3), ("", 1))
    if tested.settled:
        added = with_enough_of_each(context, cue, tested, subgroups, favoured, widening)
    answer = answer_for(context, cue, result, tested.on(fair, added), overlap, subgroups)
    wanted = []
    if overlap and answer.includes_anatomy:
        for pairs in tested.pairs:
            apart = pairs.targets[np.isin(pairs.cue_images, overlap.images_off_anatomy)]
            wanted.append(np.isin(context.everyone, apart))
    if not answer.confirmatory and answer.answer != "unsettled":
        wanted.append(impartial(context, cue))
    more = np.any(
        [fair, *(first_of_each(f, cue, context.images, SMALL_SET) for f in wanted)], axis=0
    )
    if not tested.settled or np.array_equal(more, fair):
        return answer
    return answer_for(context, cue, result, tested.on(more, added, deepening), overlap, subgroups)


def _needs_more(context: AuditContext, cue: Cue, described: CueResult, evidence: Evidence) -> bool:
    """Return whether the anatomy or the finder's errors would withhold it for want of images."""
    if evidence.verdict == "relies":
        by_insertion_alone = not evidence.tests[0].convicts and context.images.anatomy is None
        return by_insertion_alone and lies_in_the_middle(context, cue)
    now, at_best = (
        allowing_for_errors(context, evidence.changed(at_most=bound), [described]).answer
        for bound in (evidence.at_most, largest_effect(evidence))
    )
    return now != at_best


def _removed(
    context: AuditContext,
    cue: Cue,
    design: _Design,
    tested: Tested,
    favoured: int | None,
    progress: Progress,
    *,
    sharpen: bool,
) -> _Outcome:
    """Take the cue out of the marked images, and add it to those of the classes that it shuns."""
    removing, inserting = progress.split(("", 4), ("", 1))
    fill = partial(complete, context, reviewed=cue.reviewed, sharpen=sharpen)
    offset = sham_offset(tested.tests[0], context.reader)
    removed = fill(tested.pairs[0], removing, offset=offset)
    with_cue, corrected = context.everyone, offset is not None
    for insertion in design.pairs[1:]:
        scores = insertion.test(tested.look.images, added=tested.look.added).scores
        offset = None if context.images.as_in_0_4 else sham_offset(scores, context.reader)
        inserted = fill(insertion, inserting, offset=offset, error=REVERSED_ERROR)
        with_cue = inserted.for_everyone(context)
        corrected |= offset is not None
    without = removed.for_everyone(context)
    return _Outcome(removed, np.where(context.labels == favoured, without, with_cue), corrected)


def _swapped(
    context: AuditContext, cue: Cue, swap: Pairs, progress: Progress, *, sharpen: bool
) -> _Outcome:
    """Take a fixed region from a random image, and from one of another class.

    A random donor is of the same class or another, so the first takes both the edit and its sham.
    """
    keeps = pairing.keeps_class(context, context.random(f"{cue.name}/random donor"))
    removing, reversing = progress.split(("", 4), ("", 1))
    fill = partial(complete, context, swap, reviewed=cue.reviewed, sharpen=sharpen)
    removed = fill(removing, by_sham=keeps)
    return _Outcome(removed, fill(reversing, error=REVERSED_ERROR).for_everyone(context))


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
    context: AuditContext, cue: Cue, removed: Completed, key: str, progress: Progress
) -> dict[FillName, Performance]:
    """Cover the cue with each plainer fill, in the images from which it was removed."""
    marked = removed.images[removed.edited]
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
        rows = removed.with_rows(context, scored[f"{cue.name}/{fill}"]).for_everyone(context)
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
    scores = scores.within(Contrast(favoured))
    others = scores.only(scores.labels != favoured)
    if others.patient_count() < FEWEST_FOR_RELIANCE:
        return None
    rise = others.change(Contrast(favoured), context.reader.votes).effect
    return rise.net_rate(others.effective_patients())
