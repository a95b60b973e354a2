"""Learning how a cue's marks look, so that its edits spare the tissue under a loose brush.

The paint on marked images is set against the same paint on cue-free ones of the same class. What
the marked ones have in excess is the mark. The model's scores play no part.
"""

from dataclasses import dataclass

import numpy as np

from audit_engine.analyses import pairing
from audit_engine.analyses.context import AuditContext
from audit_engine.base.progress import Progress
from audit_engine.cues.refined_mask import ANY_APPEARANCE, Appearance, Contrast
from audit_engine.data.cue import Cue, Region
from audit_engine.data.image import Image
from audit_engine.inference.keys import key_of

_SIGNS = (1, -1)
_MOST_IMAGES, _FEWEST_IMAGES = 80, 8
_ALPHA = 0.01
_OTHER_SIGN = 0.15
"""The most that marks of one sign may hold of the other, as a share of their own excess."""
_THIN = 0.6
"""The share of a mark's strongest contrast that must lie in lines, for it to be made of them."""


@dataclass(frozen=True)
class ContrastUnder:
    """What stands out under some paint, lighter and then darker.

    For each: its mean square, that of its lines, the lines' share, and the lines' peak.
    """

    painted: Region

    def extract(self, image: Image) -> bytes:
        contrast, figures = Contrast.under(self.painted, image.pixels), []
        for sign in _SIGNS:
            lines = contrast.thin(sign)
            broad, thin = (contrast.inside(each) * 1.0 for each in (contrast.broad(sign), lines))
            strongest = broad >= np.quantile(broad, 0.9)
            share = np.minimum(thin, broad)[strongest].sum() / max(1, broad[strongest].sum())
            figures.append([(broad**2).mean(), (thin**2).mean(), share, contrast.peak(lines)])
        return np.array(figures, np.float64).tobytes()


def appearance_of(context: AuditContext, cue: Cue, progress: Progress) -> Appearance:
    """Return whether the marks are all lighter or all darker, and whether they are thin lines.

    Where that is not shown, as for paint with no mark under it, they may have any appearance.
    """
    random = context.random(f"{cue.name}/appearance")
    marked, controls = pairing.controlled_sample(
        context, cue.marked, cue.free, _MOST_IMAGES, random
    )
    if context.images.as_in_0_4 or len(marked) < _FEWEST_IMAGES:
        return ANY_APPEARANCE
    paint = [ContrastUnder(cue.regions[at]) for at in marked]
    found = context.extract(list(zip([*marked, *controls], paint * 2, strict=True)), progress)
    own, others = np.reshape([np.frombuffer(each) for each in found], (2, len(marked), 2, 4))

    excess = np.median(own[..., 0] - others[..., 0], axis=0)
    side = int(excess.argmax())
    if excess[1 - side] >= _OTHER_SIGN * excess[side]:
        return ANY_APPEARANCE

    def least_p_value() -> bytes:
        from scipy import stats  # It takes a second to import, which a cached audit is spared.

        test = stats.mannwhitneyu(own[:, side, :2], others[:, side, :2], alternative="greater")
        return bytes(test.pvalue.min().tobytes())

    key = key_of("contrast exceeds its controls'", *found)
    if np.frombuffer(context.cache.remember(key, least_p_value)).item() > _ALPHA:
        return ANY_APPEARANCE
    share, peak = np.median(own[:, side, 2:], axis=0)
    return Appearance(_SIGNS[side], float(peak) if share >= _THIN else None)
