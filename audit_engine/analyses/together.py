"""Every cue removed at once, since one can hide behind another."""

from collections.abc import Sequence

import numpy as np

from audit_engine.analyses import experiments, pairing
from audit_engine.analyses.ablation import weigh
from audit_engine.analyses.correction import less_the_sham
from audit_engine.analyses.study import Study
from audit_engine.base.arrays import Position
from audit_engine.base.progress import Progress
from audit_engine.cues.cue import Cue, union
from audit_engine.cues.edits import Chain, Edit, Remove, ShamRemove, Swap
from audit_engine.inference.scorer import Request
from audit_engine.result import Together
from audit_engine.stats.verdict import Judge

NAME = "(all cues)"


def remove_together(
    study: Study, cues: Sequence[Cue], judge: Judge, progress: Progress
) -> Together | None:
    """Inpaint the painted cues and take the fixed regions from a random image.

    The sham does the same to a cue-free image, with fixed regions from its own class. None where
    no image was reviewed for every cue.
    """
    whole = union(NAME, cues)
    reviewed, images = np.flatnonzero(whole.reviewed), np.flatnonzero(whole.marked)
    if not len(images):
        return None
    random = study.random(NAME)
    cutting, scoring = progress.split(("", 1), ("", 8))
    hosts, lenders = images.copy(), []
    edits: dict[Position, list[Edit]] = {at: [] for at in images}
    shams: dict[Position, list[Edit]] = {at: [] for at in images}
    weak_sham = False

    if painted := [cue for cue in cues if not cue.fixed]:
        cue = union(NAME, painted)
        stencils = experiments.cut_stencils(study, cue, cutting)
        marked = cue.marked[images]
        hosts[marked] = pairing.same_class(study, images[marked], cue.free, random)
        for at, host in zip(images[marked], hosts[marked], strict=True):
            edits[at].append(Remove(stencils[at]))
            shams[at].append(ShamRemove(stencils[at], elsewhere=host == at))
        weak_sham = bool((hosts == images)[marked].any())
    if fixed := [cue for cue in cues if cue.fixed]:
        cue = union(NAME, fixed)
        others, kin = experiments.swap_donors(study, cue)
        donors = np.where(pairing.keeps_class(study, random), kin, others)
        for at, host in zip(images, hosts, strict=True):
            edits[at].append(Swap(cue.regions[at], donors[at]))
            shams[at].append(Swap(cue.regions[at], kin[host]))
        lenders = [donors[images], kin[hosts]]

    rows, sham_rows = experiments.score_pair(
        study,
        f"{NAME}/removed",
        [Request(at, Chain(tuple(edits[at]))) for at in images],
        [Request(host, Chain(tuple(shams[at]))) for at, host in zip(images, hosts, strict=True)],
        scoring,
    )
    trials = study.trials(
        "removal",
        [images, rows, hosts, sham_rows],
        cue_images=images,
        lenders=[hosts, *lenders],
        weak_sham=weak_sham,
    )
    without = study.edited(images, rows if fixed else less_the_sham(study, trials, rows))
    return Together(
        **dict(weigh(study, judge, [trials], None)),
        cues=tuple(cue.name for cue in cues),
        as_given=study.performance("together.as_given", reviewed),
        without_cue=study.performance("together.without", without[reviewed]),
    )
