"""Every cue removed at once, since one can hide behind another."""

from collections.abc import Sequence

import numpy as np

from audit_engine.analyses import experiments, pairing
from audit_engine.analyses.answer import cue_rule, decide, within_the_set
from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.correction import less_the_sham
from audit_engine.base.arrays import Position
from audit_engine.base.progress import Progress
from audit_engine.cues.edits import Chain, Edit, Remove, ShamRemove, Swap
from audit_engine.data.cue import Cue, union
from audit_engine.inference.scorer import Request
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
    reviewed, images = np.flatnonzero(whole.reviewed), np.flatnonzero(whole.marked)
    if not len(images):
        return None
    random = context.random(NAME)
    cutting, scoring = progress.split(("", 1), ("", 8))
    hosts, controls = images.copy(), []
    edits: dict[Position, list[Edit]] = {at: [] for at in images}
    shams: dict[Position, list[Edit]] = {at: [] for at in images}
    weak_sham = False

    if painted := [cue for cue in cues if not cue.fixed]:
        cue = union(NAME, painted)
        refined_masks = experiments.refine_masks(context, cue, cutting)
        marked = cue.marked[images]
        hosts[marked] = pairing.same_class(context, images[marked], cue.free, random)
        for at, host in zip(images[marked], hosts[marked], strict=True):
            edits[at].append(Remove(refined_masks[at]))
            shams[at].append(ShamRemove(refined_masks[at], elsewhere=host == at))
        weak_sham = bool((hosts == images)[marked].any())
    if fixed := [cue for cue in cues if cue.fixed]:
        cue = union(NAME, fixed)
        others, kin = experiments.swap_donors(context, cue)
        donors = np.where(pairing.keeps_class(context, random), kin, others)
        for at, host in zip(images, hosts, strict=True):
            edits[at].append(Swap(cue.regions[at], donors[at]))
            shams[at].append(Swap(cue.regions[at], kin[host]))
        controls = [donors[images], kin[hosts]]

    rows, sham_rows = experiments.score_pair(
        context,
        f"{NAME}/removed",
        [Request(at, Chain(tuple(edits[at]))) for at in images],
        [Request(host, Chain(tuple(shams[at]))) for at, host in zip(images, hosts, strict=True)],
        scoring,
    )
    scores = context.paired_scores(
        "removal",
        with_cue=images,
        without_cue=rows,
        sham_with=hosts,
        sham_without=sham_rows,
        cue_images=images,
        controls=[hosts, *controls],
        weak_sham=weak_sham,
    )
    without = context.edited(images, rows if fixed else less_the_sham(context, scores, rows))
    evidence = within_the_set(decide(context, cue_rule(context), [scores], None), whole)
    return Together(
        **dict(evidence.changed(cost=context.cost(reviewed, without[reviewed]))),
        cues=tuple(cue.name for cue in cues),
        as_given=context.performance("together.as_given", reviewed),
        without_cue=context.performance("together.without", without[reviewed]),
    )
