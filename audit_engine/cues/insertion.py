"""Carrying a painted cue's own layer from one image onto another."""

import numpy as np

from audit_engine.base.arrays import Levels, Mask, channel_max
from audit_engine.cues.fills import overlay
from audit_engine.cues.inpainting import inpaint
from audit_engine.cues.placement import Placement
from audit_engine.data.image import levels_like
from audit_engine.data.masks import bounding_box

_FAINT, _OPAQUE = 25.0, 70.0
"""Contrasts, in grey levels, between which a pixel goes from tinting the host to covering it."""
_DARKEST = 8.0
"""Added to both sides of a ratio of levels, which near black would be all noise."""


def transplant(
    host: Levels,
    donor: Levels,
    mask: Mask,
    placement: Placement | None = None,
    *,
    dims: bool = True,
) -> Levels:
    """Lay what stands out in the donor's mask over the host. All three have one size.

    Ink and rulers dim what lies beneath them, so where the donor is darker than its own inpainting,
    the host is dimmed in the same ratio. Text and calipers replace it, so strong pixels that are
    lighter in any colour are copied, as is pure black. What is faint is added as a tint. With
    `dims` off, strong dark pixels are copied too.
    """
    if not mask.any():
        return host
    beneath = inpaint(donor, mask, grain=False)
    if placement:
        move = placement.move(mask)
        donor, beneath, mask = move.levels(donor), move.levels(beneath), move.mask
        if not mask.any():
            return host
    box = bounding_box(mask)
    source, under = donor[box].astype(np.float32), host[box].astype(np.float32)
    difference = source - beneath[box]
    contrast = channel_max(np.abs(difference))[..., None]
    opacity = np.clip((contrast - _FAINT) / (_OPAQUE - _FAINT), 0, 1)
    blended = opacity * source + (1 - opacity) * (host[box] + difference)
    if dims:
        share = difference / (np.maximum(beneath[box], 0) + np.float32(_DARKEST))
        dimmed = under + np.maximum(share, -1).clip(max=0) * (under + _DARKEST)
        covers = np.clip(channel_max(difference)[..., None] / _FAINT, 0, 1)
        covers[channel_max(source) <= 0] = 1
        blended = covers * blended + (1 - covers) * (dimmed + difference.clip(min=0))
    result = host.copy()
    result[box] = overlay(host[box], levels_like(blended, donor[box]), mask[box])
    return result
