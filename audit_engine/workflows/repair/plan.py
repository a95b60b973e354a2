"""The collection plan: which images would untie each cue and each site from the label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from audit_engine.base.arrays import Ints
from audit_engine.data.attributes import NOT_RECORDED, RARER
from audit_engine.data.image_set import ImageSet
from audit_engine.schema import PlanRow, PlanTable
from audit_engine.stats.association import cross_table, link_p_value
from audit_engine.stats.balance import joint_codes, shortfall
from audit_engine.stats.intervals import ALPHA
from audit_engine.workflows.repair.training_images import sites_of

_LEAST_SHARE = 0.15
"""A link is left alone if no row would have to grow by this much to undo it."""


@dataclass(frozen=True)
class Factor:
    """A way to group the images that ought not to tell their label."""

    codes: Ints
    table: PlanTable


def factors_of(training: ImageSet, site_column: str | None) -> list[Factor]:
    """Return the cues, then the sites. A fixed region is in every image, and so groups none."""
    cues = [
        _factor(training, cue.name, "cue", ("with", "without"), (~cue.marked).astype(np.int64))
        for cue in training.cues
        if not cue.fixed
    ]
    return cues + [
        _factor(training, s.name, "site", s.values, s.codes)
        for s in sites_of(training, site_column)
    ]


def _factor(
    training: ImageSet,
    name: str,
    kind: Literal["cue", "site"],
    values: Sequence[str],
    codes: Ints,
) -> Factor:
    shape = (len(values), len(training.classes))
    counts = cross_table(codes, training.labels, shape)
    wanted = shortfall(counts)
    wanted[[value in (NOT_RECORDED, RARER) for value in values]] = 0  # Nowhere to ask for more.
    # A patient counts once in each class: many images cannot make a link, nor hide a rare class.
    units = joint_codes(len(codes), training.patients, training.labels)
    random = np.random.default_rng(0)
    skewed = wanted.sum(axis=1) > _LEAST_SHARE * counts.sum(axis=1)
    linked = bool(skewed.any() and link_p_value(codes, training.labels, units, random) < ALPHA)
    rows = tuple(
        PlanRow(value=value, images=have.tolist(), wanted=(more * linked).tolist())
        for value, have, more in zip(values, counts, wanted, strict=True)
    )
    return Factor(codes, PlanTable(name=name, kind=kind, linked=linked, rows=rows))
