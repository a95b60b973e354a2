"""The sample of a quick look."""

from dataclasses import replace

import numpy as np

from audit_engine.auditing.material import MarkedSet, Material
from audit_engine.stats.limits import FEWEST_FOR_EQUIVALENCE


def sampled(material: Material, size: int, seed: int) -> Material:
    """The training images are left out: a sample of them would miss most leaks."""
    external = {name: _sample(each, size, seed) for name, each in material.external.items()}
    return Material(_sample(material.home, size, seed), external, None, len(material.home.dataset))


def _sample(whole: MarkedSet, size: int, seed: int) -> MarkedSet:
    """Each class in its own proportion. Rare classes, and images reviewed for a cue, are added."""
    cases = whole.dataset.cases
    order = np.random.default_rng(seed).permutation(len(cases))
    labels, kept = np.array([case.label for case in cases]), np.zeros(len(cases), dtype=bool)
    names = np.unique(labels)
    for name in names:
        members = order[labels[order] == name]
        share = max(
            round(size * len(members) / len(cases)),
            min(FEWEST_FOR_EQUIVALENCE, size // len(names)),
            1,
        )
        kept[members[:share]] = True
    for flags in (flags for cue in whole.cues for flags in (cue.marked, cue.free)):
        spare = order[(flags & ~kept)[order]]
        kept[spare[: max(0, FEWEST_FOR_EQUIVALENCE - (flags & kept).sum())]] = True
    return whole.narrowed_to(
        replace(whole.dataset, cases=tuple(cases[at] for at in np.flatnonzero(kept)))
    )
