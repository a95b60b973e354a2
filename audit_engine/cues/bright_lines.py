"""Outlining thin, bright marks on speckle, such as calipers on ultrasound.

There nearly every pixel stands out from its surroundings, and a lesion most of all. So an outline
of what stands out would take in the lesion that the calipers measure.
"""

import cv2
import numpy as np

from audit_engine.base.arrays import Mask, Pixels
from audit_engine.cues.refined_mask import Contrast, lines_in
from audit_engine.data.image import resized, shape_within
from audit_engine.data.masks import fit_mask, grown, with_rim

_SIDE, _RIM = 448, 4
_LEAST_SPECKLE = 20
"""The contrast that a tenth of the pixels reach. Ultrasound has about 28, skin and X-rays 11."""
_OVER_SPECKLE, _PIXELS = 1.6, 16
"""So many of a mark's pixels must have that many times the contrast of the brightest speckle."""
_THIN = 0.6
"""The share of a mark's strongest contrast that must lie in lines."""


def are_under(paint: Mask, pixels: Pixels) -> bool:
    """Return whether the image is speckled, and the paint lies over far brighter, thin lines."""
    small = resized(pixels, shape_within(pixels.shape, _SIDE))
    lines, area = lines_in(small, 1), with_rim(fit_mask(paint, small.shape))
    if np.quantile(lines, 0.9) < _LEAST_SPECKLE or not area.any():
        return False
    if _peak(lines[area]) < _OVER_SPECKLE * _brightest_speckle(lines):
        return False
    contrast = Contrast(small, area)
    broad, thin = contrast.inside(contrast.broad(1)), contrast.inside(contrast.thin(1))
    strongest = broad >= _peak(broad) / 2
    return bool(np.minimum(thin, broad)[strongest].sum() >= _THIN * broad[strongest].sum())


def outline(pixels: Pixels, zone: Mask, reach: int = 0) -> Mask:
    """Return the brightest lines within `reach` of a zone, in its own cells, with a rim."""
    small = resized(pixels, shape_within(pixels.shape, _SIDE))
    lines, area = lines_in(small, 1), fit_mask(grown(zone, reach), small.shape)
    if not area.any():
        return fit_mask(zone, pixels.shape)
    peak = _peak(lines[area])
    between = np.sqrt(peak * min(peak, _brightest_speckle(lines)))
    # A line is followed down to the speckle's level, but only from a pixel well above it.
    _, parts = cv2.connectedComponents(((lines >= 0.8 * between) & area).astype(np.uint8))
    found = np.isin(parts, parts[(lines >= between) & area])
    return fit_mask(grown(found, _RIM), pixels.shape)


def _brightest_speckle(lines: np.ndarray) -> float:
    return float(np.quantile(lines, 0.99))


def _peak(contrasts: np.ndarray) -> float:
    return float(np.sort(contrasts)[-_PIXELS:][0])
