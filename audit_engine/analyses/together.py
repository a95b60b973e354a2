"""Every cue removed at once, since one can hide behind another."""

from collections.abc import Sequence

import numpy as np

from audit_engine.analyses import experiments, pairing
from audit_engine.analyses.answer import within_the_set
from audit_engine.analyses.appearance import appearance_of
from audit_engine.analyses.completion import complete
from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.correction import sham_offset
from audit_engine.analyses.experiments import Pairs, RefinedMasks
from audit_engine.analyses.looks import Schedule
from audit_engine.analyses.sequential import run_looks
from audit_engine.base.arrays import Ints
from audit_engine.base.progress import Progress
from audit_engine.cues.edits import Chain, Edit, Remove, ShamRemove, Swap
from audit_engine.data.cue import Cue, union
from audit_engine.schema import Together

NAME = "(all cues)"


def remove_together(
    context: AuditContext, cues: Sequence[Cue], progress: Progress
) -> Together | None:
    """Inpaint the painted cues and take the fixed regions from a random image.

    The sham does the same to a cue-free image, with fixed regions from its own class. None where
    no image was reviewed for every cue.
    """
    whole = union(NAME, cues)
    if not whole.regions:
        return None
    sequential = all(context.schedules.get(cue.name, Schedule()).sequential for cue in cues)
    schedule = Schedule.of(whole, all_images=not sequential, watched=False)
    learning, testing, costing = progress.unheard().split(("", 1), ("", 8), ("", 4 * sequential))
    pairs = _pairs(context, cues, np.flatnonzero(whole.marked), learning)
    tested = run_looks(context, whole, [pairs], None, testing, schedule=schedule)

    offset = (
        None if any(cue.fixed for cue in cues) else sham_offset(tested.tests[0], context.reader)
    )
    removed = complete(context, pairs, costing, reviewed=whole.reviewed, offset=offset)
    reviewed, without = np.flatnonzero(whole.reviewed), removed.for_everyone(context)
    evidence = within_the_set(tested.evidence, whole)
    return Together(
        **dict(evidence.changed(cost=context.cost(reviewed, without[reviewed]))),
        cues=tuple(cue.name for cue in cues),
        sampling=tested.sampling(whole, [pairs]),
        as_given=context.performance("together.as_given", reviewed),
        without_cue=context.performance("together.without", without[reviewed]),
    )


def _pairs(context: AuditContext, cues: Sequence[Cue], images: Ints, progress: Progress) -> Pairs:
    random, hosts = context.random(NAME), images.copy()
    painted, fixed = (
        union(NAME, kind) if (kind := [cue for cue in cues if cue.fixed == is_fixed]) else None
        for is_fixed in (False, True)
    )
    marked, controls = np.zeros(len(images), dtype=bool), []
    if painted:
        masks = RefinedMasks(context, painted, appearance_of(context, painted, progress))
        marked = painted.marked[images]
        hosts[marked] = pairing.same_class(context, images[marked], painted.free, random)
    if fixed:
        others, kin = experiments.swap_donors(context, fixed, [fixed.reviewed])
        donors = np.where(pairing.keeps_class(context, random), kin, others)
        controls = [donors[images], kin[hosts]]

    def recipe(pair: int) -> tuple[Edit, Edit]:
        at, host, steps = images[pair], hosts[pair], list[tuple[Edit, Edit]]()
        if marked[pair]:
            (mask,) = masks.of(images[[pair]])
            steps.append((Remove(mask), ShamRemove(mask, elsewhere=host == at)))
        if fixed:
            steps.append((Swap(fixed.regions[at], donors[at]), Swap(fixed.regions[at], kin[host])))
        edits, shams = zip(*steps, strict=True)
        return Chain(edits), Chain(shams)

    def recipes(pairs: Ints, progress: Progress) -> list[tuple[Edit, Edit]]:
        if painted:
            masks.of(images[pairs[marked[pairs]]], progress)  # All at once, on threads.
        return list(map(recipe, pairs))

    return Pairs(
        context,
        f"{NAME}/removed",
        "removal",
        recipes,
        targets=images,
        sham_targets=hosts,
        cue_images=images,
        controls=[hosts, *controls],
        weak=marked & (hosts == images),
    )
