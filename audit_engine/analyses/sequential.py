"""Running a cue's tests look by look, until its answer is settled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from audit_engine.analyses.answer import cue_rule, decide
from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.experiments import Experiment, Pairs
from audit_engine.analyses.looks import Look, Schedule, first_of_each
from audit_engine.analyses.subgroup_reliance import Subgroup, may_be_moved
from audit_engine.base.arrays import Flags
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.cue import Cue
from audit_engine.schema import CueSoFar, Evidence, Sampling
from audit_engine.schema.queries import leading_effect
from audit_engine.stats.limits import FEWEST_FOR_EQUIVALENCE, SCORE_MARGIN
from audit_engine.stats.paired_scores import PairedScores

_SUBGROUP_SIZES = tuple(FEWEST_FOR_EQUIVALENCE * 2**doublings for doublings in range(5))


@dataclass(frozen=True)
class Tested:
    """A cue's tests at one look."""

    evidence: Evidence
    pairs: Sequence[Pairs]
    experiments: Sequence[Experiment]
    look: Look
    settled: bool

    @property
    def tests(self) -> list[PairedScores]:
        return [experiment.scores for experiment in self.experiments]

    def on(self, fair: Flags, added: Flags, progress: Progress = SILENT) -> list[PairedScores]:
        """Return the same tests on other images, edited if need be. Only the `fair` are pooled."""
        return [each.scores for each in _run(self.pairs, fair | added, progress, added & ~fair)]

    def changed_input(self, context: AuditContext) -> bool:
        """Return whether any edit altered what the model sees."""
        return any(context.scorer.input_changed(each.rows).any() for each in self.experiments)

    def sampling(self, cue: Cue, edited: Sequence[Pairs]) -> Sampling | None:
        """Return how far the edits went, unless the tests used every reviewed image."""
        if self.look.is_last and self.look.images[cue.reviewed].all():
            return None
        images = np.concatenate([pairs.targets[pairs.scored.any(axis=0)] for pairs in edited])
        return Sampling(
            looks=self.look.number,
            tested=self._images,
            edited=len(np.unique(images)),
            ended="limit" if self.look.is_last else "settled" if self.settled else "stopped",
        )

    def so_far(self, name: str) -> CueSoFar:
        return CueSoFar(
            name=name,
            looks=self.look.number,
            tested=self._images,
            effect=leading_effect(self.evidence),
            answer=self.evidence.answer,
        )

    @property
    def _images(self) -> int:
        return len(np.unique(np.concatenate([test.images for test in self.tests])))


def run_looks(
    context: AuditContext,
    cue: Cue,
    pairs: Sequence[Pairs],
    favoured: int | None,
    progress: Progress,
    *,
    schedule: Schedule,
    all_paint: Pairs | None = None,
    lacks_free_images: bool = False,
    needs_more: Callable[[Evidence], bool] = lambda _: False,
) -> Tested:
    """Edit more images at each look, and return the tests at the one where they stop.

    Before a painted cue is cleared, `all_paint` is tried too. `needs_more` says whether a later
    check would withhold an answer that more images could give.
    """
    ordinary, looks = cue_rule(context), schedule.looks(cue, context.images)
    judge = partial(decide, context, favoured=favoured, lacks_free_images=lacks_free_images)
    for look, stretch in zip(looks, schedule.stretches(progress), strict=True):
        editing, confirming = stretch.split(("", 7), ("", bool(all_paint and look.may_stop)))
        done = _run(pairs, look.images, editing, look.added)
        tests = [each.scores for each in done]
        evidence = judge(look.rule(ordinary), tests)
        settled = look.is_last or (
            look.may_stop
            and evidence.answer != "unsettled"
            and (look.must_stop or evidence.verdict == judge(ordinary, tests).verdict)
            and _stands(context, evidence, tests, favoured, look)
            and not needs_more(evidence)
        )
        tested = Tested(evidence, pairs, done, look, settled)
        if settled and all_paint and _needs_all_paint(context, tested):
            tested = _with_all_paint(context, tested, all_paint, favoured, confirming)
        if not tested.settled and tested.evidence.verdict != "relies":
            stopped = tested.evidence.changed(verdict="inconclusive", reason="stopped_early")
            tested = replace(tested, evidence=stopped.unsettled("stopped_early"))
        progress.show(tested.so_far(cue.name))
        if tested.settled:
            break
    return tested


def with_enough_of_each(
    context: AuditContext,
    cue: Cue,
    tested: Tested,
    subgroups: Sequence[Subgroup],
    favoured: int | None,
    progress: Progress,
) -> Flags:
    """Return the look's images, with enough of each subgroup to test it.

    A subgroup that may be moved more than the rest gets more, until that is known.
    """
    images, rule = tested.look.images.copy(), cue_rule(context)
    groups, clearing = [each for _, _, each in subgroups], tested.evidence.verdict != "relies"
    stretches = progress.split(*(("", 0.3**at) for at, _ in enumerate(_SUBGROUP_SIZES)))
    for size, stretch in zip(_SUBGROUP_SIZES, stretches, strict=True):
        if not groups or images[cue.reviewed].all():
            break
        for members in groups:
            images |= first_of_each(members, cue, context.images, size)
        tests = tested.on(tested.look.in_turn, images, stretch)
        groups = [
            members
            for members in groups
            if (members & cue.reviewed & ~images).any()
            and may_be_moved(members, rule, tests, favoured, clearing=clearing)
        ]
    return images


def _run(
    pairs: Sequence[Pairs], images: Flags, progress: Progress, added: Flags | None = None
) -> list[Experiment]:
    parts = progress.split(*(("", int(images[each.targets].sum())) for each in pairs))
    both = zip(pairs, parts, strict=True)
    return [each.test(images, part, added=added) for each, part in both]


def _stands(
    context: AuditContext,
    evidence: Evidence,
    tests: Sequence[PairedScores],
    favoured: int | None,
    look: Look,
) -> bool:
    """Return whether all the images would agree.

    An effect can be small, and yet shown by many. A large one must be clearly past the tolerance.
    """
    rule, effect = cue_rule(context), leading_effect(evidence)
    if evidence.verdict == "relies":
        return not abs(effect.value) > rule.tolerance >= max(effect.low, -effect.high)
    return not rule.would_show_reliance(tests, favoured, look.share)


def _needs_all_paint(context: AuditContext, tested: Tested) -> bool:
    if not tested.changed_input(context):
        return False
    evidence = tested.evidence
    clears = evidence.answer == "small_at_most" and not context.images.as_in_0_4
    return clears or evidence.verdict == "no_reliance" or context.predictor.is_exporting


def _with_all_paint(
    context: AuditContext,
    tested: Tested,
    all_paint: Pairs,
    favoured: int | None,
    progress: Progress,
) -> Tested:
    """Remove all that was painted, since a refined mask can miss a faint cue beside a hair.

    That edit is too noisy for equivalence, so it counts only where it shows a large effect.
    """
    look = tested.look
    whole = all_paint.test(look.images, progress, added=look.added)
    second = look.rule(cue_rule(context)).decide([whole.scores], favoured)
    relies = second.verdict == "relies"
    if relies or abs(second.tests[0].standard_effect.value) >= 2 * SCORE_MARGIN:
        return Tested(second, [all_paint], [whole], look, look.is_last or relies)
    stands = look.is_last or _stands(context, second, [whole.scores], favoured, look)
    return replace(tested, settled=stands)
