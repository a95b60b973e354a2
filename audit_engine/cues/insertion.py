"""Carrying a painted cue from one image onto another."""

import numpy as np

from audit_engine.base.arrays import Levels, Mask
from audit_engine.cues.fills import overlay
from audit_engine.cues.inpainting import inpaint
from audit_engine.data.image import levels_like
from audit_engine.data.masks import bounding_box

_FAINT, _OPAQUE = 25.0, 70.0
"""Contrasts, in grey levels, between which a pixel goes from tinting the host to covering it."""


def transplant(host: Levels, donor: Levels, mask: Mask) -> Levels:
    """Lay what stands out in the donor's mask over the host. All three have one size.

    Adding the donor's difference from its own inpainting suits a faint cue and leaves no seam.
    An opaque cue has its own colour whatever lies beneath, so strong pixels are copied instead.
    """
    if not mask.any():
        return host
    box = bounding_box(mask)
    source = donor[box].astype(np.float32)
    difference = source - inpaint(donor, mask, grain=False)[box]
    contrast = np.abs(difference).max(axis=2, keepdims=True)
    opacity = np.clip((contrast - _FAINT) / (_OPAQUE - _FAINT), 0, 1)
    blended = opacity * source + (1 - opacity) * (host[box] + difference)
    result = host.copy()
    result[box] = overlay(host[box], levels_like(blended, donor[box]), mask[box])
    return result
