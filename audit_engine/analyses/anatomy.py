"""What the model makes of the anatomy alone and without it, and whether a cue lies on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.looks import first_of
from audit_engine.base.arrays import Ints
from audit_engine.base.progress import Progress
from audit_engine.cues import fills
from audit_engine.cues.edits import HideInBox, KeepOnly
from audit_engine.data.cue import Cue
from audit_engine.data.image_set import ImageSet
from audit_engine.inference.scorer import Request
from audit_engine.schema import Anatomy, Evidence
from audit_engine.schema.settings import Settings
from audit_engine.stats.limits import SMALL_SET
from audit_engine.stats.paired_scores import PairedScores
from audit_engine.stats.verdict import VerdictRule

_GRID = (192, 192)
_TOUCHING = 0.05
"""A mask overlaps when this share of it is anatomy, or it covers this share of the anatomy."""
NOTABLE_SHARE = 0.10
"""Overlap in fewer of the marked images than this is not held against a verdict."""


@dataclass(frozen=True)
class Overlap:
    share: float
    """Of the marked images with an outline, those whose mask overlaps it."""
    images_off_anatomy: Ints
    """Images with no outline count as off it, unless most of the outlined ones overlap."""

    def could_explain(
        self,
        evidence: Evidence,
        tests: Sequence[PairedScores],
        rule: VerdictRule,
        favoured: int | None,
    ) -> bool:
        """Return whether reliance is no longer shown once only the masks off the anatomy count."""
        if evidence.verdict != "relies" or self.share < NOTABLE_SHARE:
            return False
        apart = [test.only(np.isin(test.cue_images, self.images_off_anatomy)) for test in tests]
        if not len(apart[0]):
            return True
        return rule.decide([test for test in apart if len(test)], favoured).verdict != "relies"


def measure_overlap(cue: Cue, anatomy: Cue) -> Overlap | None:
    shared = [at for at in cue.regions if at in anatomy.regions]
    if not shared:
        return None
    apart = []
    for at in shared:
        mask, outline = cue.regions[at].mask(_GRID), anatomy.regions[at].mask(_GRID)
        if (mask & outline).sum() < _TOUCHING * min(mask.sum(), outline.sum()):
            apart.append(at)
    share = 1 - len(apart) / len(shared)
    if share < 0.5:
        apart += [at for at in cue.regions if at not in anatomy.regions]
    return Overlap(share, np.array(apart, dtype=np.int64))


def covers_the_middle(cue: Cue, sample: Ints | None = None) -> bool:
    """Return whether the paint mostly covers the image's centre.

    Medical images are framed on their subject, so such paint probably lies on the anatomy.
    Inserting it carries a whole lesion over, which no sham can match without an outline.
    """
    middle = tuple(slice(side * 2 // 5, side * 3 // 5) for side in _GRID)
    regions = (cue.regions[at] for at in (cue.regions if sample is None else sample))
    return bool(np.mean([region.mask(_GRID)[middle].mean() for region in regions]) >= 0.5)


def lies_in_the_middle(context: AuditContext, cue: Cue) -> bool:
    """Return `covers_the_middle`, judged on the first of very many masks."""
    return covers_the_middle(cue, _first(cue, context.images, context.settings))


def to_isolate(images: ImageSet, settings: Settings) -> Ints:
    """Return the outlined images, or of very many, the first."""
    return _first(images.anatomy, images, settings) if images.anatomy else np.arange(0)


def _first(cue: Cue, images: ImageSet, settings: Settings) -> Ints:
    return np.flatnonzero(first_of(cue.marked, images, None if settings.all_images else SMALL_SET))


def isolate(context: AuditContext, anatomy: Cue, progress: Progress) -> Anatomy | None:
    outlined = to_isolate(context.images, context.settings)
    if not len(outlined):
        return None
    regions = anatomy.regions
    rows = context.scorer.score(
        {
            "(anatomy)/only": [
                Request(at, KeepOnly(regions[at], fills.own_mean)) for at in outlined
            ],
            "(anatomy)/hidden": [Request(at, HideInBox(regions[at])) for at in outlined],
        },
        progress,
    )
    return Anatomy(
        as_given=context.performance("anatomy.as_given", outlined),
        only=context.performance("anatomy.only", rows["(anatomy)/only"]),
        hidden=context.performance("anatomy.hidden", rows["(anatomy)/hidden"]),
    )
