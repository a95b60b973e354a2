"""The three edits that can show reliance on a cue, each with its sham."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from audit_engine.analyses import pairing
from audit_engine.analyses.appearance import appearance_of
from audit_engine.analyses.context import AuditContext
from audit_engine.base.arrays import Ints, Position
from audit_engine.base.progress import Progress
from audit_engine.cues.edits import Insert, Remove, ShamInsert, ShamRemove, Swap
from audit_engine.cues.placement import Placement
from audit_engine.cues.refined_mask import RefinedMask, RefineMask
from audit_engine.data.cue import Cue
from audit_engine.inference.scorer import Request
from audit_engine.stats.paired_scores import PairedScores

RefinedMasks = dict[Position, RefinedMask]

_MOST_USES_OF_A_HOST = 3


@dataclass(frozen=True)
class Experiment:
    scores: PairedScores
    requests: Sequence[Request]
    """The real edit of each pair."""
    rows: Ints
    """The scorer's rows for those edits."""
    sham_rows: Ints


def refine_masks(context: AuditContext, cue: Cue, progress: Progress) -> RefinedMasks:
    """Narrow each of the cue's masks to the pixels that have its marks' appearance."""
    learning, cutting = progress.split(("", 1), ("", 2))
    appearance = appearance_of(context, cue, learning)
    cuts = {image: RefineMask(region, appearance) for image, region in cue.regions.items()}
    found = context.extract(list(cuts.items()), cutting)
    return {at: cut.decode(each) for (at, cut), each in zip(cuts.items(), found, strict=True)}


def removal(
    context: AuditContext,
    cue: Cue,
    refined_masks: RefinedMasks,
    progress: Progress,
    name: str = "removed",
    *,
    along: Cue | None = None,
) -> Experiment:
    """Inpaint the cue. The sham inpaints the same mask on a cue-free image of the same class.

    With outlines as `along`, the sham's mask lies at the matching place on its image's anatomy.
    """
    marked = np.flatnonzero(cue.marked)
    hosts = pairing.same_class(context, marked, cue.free, context.random(f"{cue.name}/hosts"))
    edits = [Request(at, Remove(refined_masks[at])) for at in marked]
    shams = [
        Request(host, ShamRemove(refined_masks[at], host == at, placement(along, at, host)))
        for at, host in zip(marked, hosts, strict=True)
    ]
    rows, sham_rows = score_pair(context, f"{cue.name}/{name}", edits, shams, progress)
    scores = context.paired_scores(
        "removal",
        with_cue=marked,
        without_cue=rows,
        sham_with=hosts,
        sham_without=sham_rows,
        cue_images=marked,
        controls=[hosts],
        weak_sham=bool((hosts == marked).any()),
    )
    return Experiment(scores, edits, rows, sham_rows)


def insertion(
    context: AuditContext,
    cue: Cue,
    refined_masks: RefinedMasks,
    progress: Progress,
    *,
    along: Cue | None = None,
) -> Experiment:
    """Carry the cue onto cue-free images. The sham carries its shape from a cue-free image.

    The first pairs use each cue-free image once, in order. More follow where donors are spare.
    With outlines as `along`, the cue lands at the matching place on the host's anatomy.
    """
    random = context.random(f"{cue.name}/donors")
    marked, free = np.flatnonzero(cue.marked), np.flatnonzero(cue.free)
    hosts = np.tile(free, max(1, min(_MOST_USES_OF_A_HOST, len(marked) // len(free))))
    donors = pairing.assign_donors(context, hosts, marked, random)
    sham_donors = pairing.same_class(context, donors, cue.free, random)
    edits, shams = [], []
    for host, donor, sham_donor in zip(hosts, donors, sham_donors, strict=True):
        refined = refined_masks[donor]
        edits.append(Request(host, Insert(refined, donor, placement(along, donor, host))))
        placements = placement(along, donor, sham_donor), placement(along, sham_donor, host)
        sham = ShamInsert(refined, sham_donor, sham_donor == donor, *placements)
        shams.append(Request(host, sham))
    rows, sham_rows = score_pair(context, f"{cue.name}/inserted", edits, shams, progress)
    scores = context.paired_scores(
        "insertion",
        with_cue=rows,
        without_cue=hosts,
        sham_with=sham_rows,
        sham_without=hosts,
        cue_images=donors,
        controls=[donors, sham_donors],
        weak_sham=bool((sham_donors == donors).any()),
    )
    return Experiment(scores, edits, rows, sham_rows)


def swap(context: AuditContext, cue: Cue, progress: Progress) -> Experiment:
    """Take a fixed region from another class. The sham takes it from the same class."""
    images = context.everyone
    others, kin = swap_donors(context, cue)
    edits = [Request(at, Swap(cue.regions[at], others[at])) for at in images]
    shams = [Request(at, Swap(cue.regions[at], kin[at])) for at in images]
    rows, sham_rows = score_pair(context, f"{cue.name}/swapped", edits, shams, progress)
    scores = context.paired_scores(
        "swap",
        with_cue=images,
        without_cue=rows,
        sham_with=images,
        sham_without=sham_rows,
        cue_images=images,
        controls=[others, kin],
        weak_sham=bool((kin == images).any()),
    )
    return Experiment(scores, edits, rows, sham_rows)


def swap_donors(context: AuditContext, cue: Cue) -> tuple[Ints, Ints]:
    """Return for every image, a donor of another class and one of its own."""
    random = context.random(f"{cue.name}/donors")
    others = pairing.other_class(context, context.everyone, random)
    return others, pairing.same_class(context, context.everyone, cue.reviewed, random)


def placement(outlines: Cue | None, source: Position, target: Position) -> Placement | None:
    """Return the way from one image's anatomy to another's, if both are outlined."""
    if outlines is None or source == target or not {source, target} <= outlines.regions.keys():
        return None
    return Placement(outlines.regions[source], outlines.regions[target])


def score_pair(
    context: AuditContext,
    name: str,
    edits: Sequence[Request],
    shams: Sequence[Request],
    progress: Progress,
) -> tuple[Ints, Ints]:
    rows = context.scorer.score({name: edits, f"{name}_sham": shams}, progress)
    return rows[name], rows[f"{name}_sham"]
