"""Telling a foreign mark on the anatomy, such as calipers, from paint over the anatomy itself.

Paint over the anatomy holds nothing that the anatomy of other images lacks. A foreign mark does:
it is whiter, darker or of another colour than anything there. The model's scores play no part.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from audit_engine.analyses import pairing
from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.experiments import RefinedMasks, placement
from audit_engine.cues.placement import Placement
from audit_engine.data.cue import Cue, Region
from audit_engine.data.image import Image, resized, shape_within
from audit_engine.data.masks import grown, with_rim
from audit_engine.stats.limits import FEWEST_FOR_RELIANCE

_SIDE, _GRID = 256, (192, 192)
_WINDOWS = (5, 21)
"""Of the median filters against which thin marks and broad ones stand out."""
_AXES = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [-0.5, -0.5, 1]], dtype=np.float32)
"""Light against dark, red against green, and blue against yellow."""
_PIXELS = 16
"""A contrast counts if this many pixels reach it."""
_MOST_IMAGES = 100
_MOST_OF_THE_ANATOMY = 0.5
_LEAST_AUC = 0.85


@dataclass(frozen=True)
class StrongestContrasts:
    """How far the pixels under some paint stand out, each way along each axis of colour."""

    painted: Region
    placement: Placement | None = None
    """Then the paint is moved to this image's anatomy, and all of that anatomy counts too."""

    def extract(self, image: Image) -> bytes:
        small = resized(image.pixels, shape_within(image.shape, _SIDE))
        area = with_rim(self.painted.mask(small.shape))
        if self.placement:
            area = self.placement.move(area).mask
            area |= grown(self.placement.target.mask(small.shape), _WINDOWS[0])
        levels = small[area].astype(np.float32)
        contrasts = np.hstack(
            [(levels - cv2.medianBlur(small, window)[area]) @ _AXES.T for window in _WINDOWS]
        )
        ordered = np.sort(np.hstack([contrasts, -contrasts]), axis=0)
        return np.asarray(ordered[-min(_PIXELS, len(ordered))], np.float64).tobytes()


def is_foreign(context: AuditContext, cue: Cue, anatomy: Cue, masks: RefinedMasks) -> bool:
    """Return whether the cue spares most of the anatomy, and stands out from all that is on it.

    Each marked image is set against cue-free images of its own class, so that the disease itself
    does not pass for a mark.
    """
    random = context.random(f"{cue.name}/foreign")
    marked, controls = pairing.controlled_sample(
        context, cue.marked & anatomy.marked, cue.free & anatomy.marked, _MOST_IMAGES, random
    )
    if len(np.unique(context.patients[marked])) < FEWEST_FOR_RELIANCE:
        return False
    covered = [
        mask.hole(_GRID)[anatomy.regions[at].mask(_GRID)].mean()
        for at, mask in zip(marked, masks.of(marked), strict=True)
    ]
    if np.median(covered) > _MOST_OF_THE_ANATOMY:
        return False
    jobs = [(at, StrongestContrasts(cue.regions[at])) for at in marked] + [
        (control, StrongestContrasts(cue.regions[at], placement(anatomy, at, control)))
        for at, control in zip(marked, controls, strict=True)
    ]
    own, others = np.split(np.array([np.frombuffer(each) for each in context.extract(jobs)]), 2)
    same_class = context.labels[marked][:, None] == context.labels[controls]
    wins = (own[:, None] > others + 1)[same_class]
    return bool(wins.mean(axis=0).max() >= _LEAST_AUC)
