"""The three edits that can convict a cue, each with its sham."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from audit_engine.analyses import pairing
from audit_engine.analyses.study import Study
from audit_engine.base.arrays import Ints, Position
from audit_engine.base.progress import Progress
from audit_engine.cues.cue import Cue
from audit_engine.cues.edits import Insert, Remove, ShamInsert, ShamRemove, Swap
from audit_engine.cues.stencil import CutStencil, Stencil
from audit_engine.inference.scorer import Request
from audit_engine.stats.trials import Trials

Stencils = dict[Position, Stencil]

_MOST_USES_OF_A_HOST = 3


@dataclass(frozen=True)
class Experiment:
    trials: Trials
    requests: Sequence[Request]
    """The real edit of each trial."""
    rows: Ints
    """The scorer's rows for those edits."""
    sham_rows: Ints


def cut_stencils(study: Study, cue: Cue, progress: Progress) -> Stencils:
    cuts = {image: CutStencil(region) for image, region in cue.regions.items()}
    found = study.library.read(list(cuts.items()), progress)
    return {at: cut.stencil(each) for (at, cut), each in zip(cuts.items(), found, strict=True)}


def removal(
    study: Study, cue: Cue, stencils: Stencils, progress: Progress, name: str = "removed"
) -> Experiment:
    """Inpaint the cue. The sham inpaints the same mask on a cue-free image of the same class."""
    marked = np.flatnonzero(cue.marked)
    hosts = pairing.same_class(study, marked, cue.free, study.random(f"{cue.name}/hosts"))
    edits = [Request(at, Remove(stencils[at])) for at in marked]
    shams = [
        Request(host, ShamRemove(stencils[at], elsewhere=host == at))
        for at, host in zip(marked, hosts, strict=True)
    ]
    rows, sham_rows = score_pair(study, f"{cue.name}/{name}", edits, shams, progress)
    trials = study.trials(
        "removal",
        [marked, rows, hosts, sham_rows],
        cue_images=marked,
        lenders=[hosts],
        weak_sham=bool((hosts == marked).any()),
    )
    return Experiment(trials, edits, rows, sham_rows)


def insertion(study: Study, cue: Cue, stencils: Stencils, progress: Progress) -> Experiment:
    """Carry the cue onto cue-free images. The sham carries its shape from a cue-free image.

    The first trials use each cue-free image once, in order. More follow where donors are spare.
    """
    random = study.random(f"{cue.name}/donors")
    marked, free = np.flatnonzero(cue.marked), np.flatnonzero(cue.free)
    hosts = np.tile(free, max(1, min(_MOST_USES_OF_A_HOST, len(marked) // len(free))))
    donors = pairing.deal(study, hosts, marked, random)
    sham_donors = pairing.same_class(study, donors, cue.free, random)
    edits, shams = [], []
    for host, donor, sham_donor in zip(hosts, donors, sham_donors, strict=True):
        edits.append(Request(host, Insert(stencils[donor], donor)))
        shams.append(Request(host, ShamInsert(stencils[donor], sham_donor, sham_donor == donor)))
    rows, sham_rows = score_pair(study, f"{cue.name}/inserted", edits, shams, progress)
    trials = study.trials(
        "insertion",
        [rows, hosts, sham_rows, hosts],
        cue_images=donors,
        lenders=[donors, sham_donors],
        weak_sham=bool((sham_donors == donors).any()),
    )
    return Experiment(trials, edits, rows, sham_rows)


def swap(study: Study, cue: Cue, progress: Progress) -> Experiment:
    """Take a fixed region from another class. The sham takes it from the same class."""
    images = study.everyone
    others, kin = swap_donors(study, cue)
    edits = [Request(at, Swap(cue.regions[at], others[at])) for at in images]
    shams = [Request(at, Swap(cue.regions[at], kin[at])) for at in images]
    rows, sham_rows = score_pair(study, f"{cue.name}/swapped", edits, shams, progress)
    trials = study.trials(
        "swap",
        [images, rows, images, sham_rows],
        cue_images=images,
        lenders=[others, kin],
        weak_sham=bool((kin == images).any()),
    )
    return Experiment(trials, edits, rows, sham_rows)


def swap_donors(study: Study, cue: Cue) -> tuple[Ints, Ints]:
    """For every image, a donor of another class and one of its own."""
    random = study.random(f"{cue.name}/donors")
    others = pairing.other_class(study, study.everyone, random)
    return others, pairing.same_class(study, study.everyone, cue.reviewed, random)


def score_pair(
    study: Study, name: str, edits: Sequence[Request], shams: Sequence[Request], progress: Progress
) -> tuple[Ints, Ints]:
    rows = study.scorer.score({name: edits, f"{name}_sham": shams}, progress)
    return rows[name], rows[f"{name}_sham"]
