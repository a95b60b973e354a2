"""Which proposals a person is shown next, a page at a time."""

import hashlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from audit_engine.project.mask_folder import MaskSummary
from audit_engine.stats.limits import FEWEST_SAMPLED, is_good_sample

Stage = Literal["examples", "doubtful", "found", "free", "rest"]

PAGE, FREE_SAMPLE = 15, 60
_MOST_DOUBTFUL_PAGES = 6
DOUBTFUL = (0.2, 0.85)
"""The scores between which a proposal is doubtful."""


@dataclass(frozen=True)
class ReviewPage:
    stage: Stage
    names: list[str]


def next_page(
    masks: Mapping[str, MaskSummary], scores: Mapping[str, float], doubtful_pages: int, images: int
) -> ReviewPage | None:
    """Return the next page, or None when no proposal is left.

    Doubtful images come first, since they teach most. Then come random samples of the finds and
    of those called free, which measure the errors of the finder as it ends up. `scores` outrank
    those saved with the masks. `images` is the size of the set.
    """
    proposed = {
        name: scores.get(name, mask.origin.score) for name, mask in masks.items() if mask.is_open
    }
    by_doubt = sorted(proposed, key=lambda name: (abs(proposed[name] - 0.5), name))
    doubtful = [name for name in by_doubt if DOUBTFUL[0] < proposed[name] < DOUBTFUL[1]]
    (found, _), (free, _) = tally(masks, found=True), tally(masks, found=False)

    if 0 < len(proposed) <= PAGE and len(masks) + PAGE < images:  # The set is not searched yet.
        return ReviewPage("examples", by_doubt[::-1])
    if doubtful and doubtful_pages < _MOST_DOUBTFUL_PAGES and not found + free:
        return ReviewPage("doubtful", by_doubt[:PAGE])
    if found < FEWEST_SAMPLED and (page := random_page(masks, found=True)):
        return page
    if free < FREE_SAMPLE and (page := random_page(masks, found=False)):
        return page
    return ReviewPage("rest", by_doubt[:PAGE]) if proposed else None


def pages_left(masks: Mapping[str, MaskSummary], page: ReviewPage, doubtful_pages: int) -> int:
    """Return the most pages that are still needed for the audit, counting this one."""
    if page.stage in ("examples", "rest"):
        return 0
    left = _MOST_DOUBTFUL_PAGES - doubtful_pages if page.stage == "doubtful" else 0
    for found, size in ((True, FEWEST_SAMPLED), (False, FREE_SAMPLE)):
        wanted = max(0, size - tally(masks, found=found)[0])
        if page.stage != "doubtful":  # Until then, a proposal can still change sides.
            wanted = min(wanted, sum(m.is_open and m.marked is found for m in masks.values()))
        left += math.ceil(wanted / PAGE)
    return left


def random_page(masks: Mapping[str, MaskSummary], *, found: bool) -> ReviewPage | None:
    """Return a page of the random sample of the finds, or of those called free."""
    names = _shuffled(name for name, mask in masks.items() if mask.is_open and mask.marked is found)
    return ReviewPage("found" if found else "free", names[:PAGE]) if names else None


def tally(masks: Mapping[str, MaskSummary], *, found: bool) -> tuple[int, int]:
    """Return how many of the finds, or of those called free, were sampled, and how many wrong."""
    if found:
        sample = [m for m in masks.values() if m.origin.sampled in ("found", "redrawn")]
        return len(sample), sum(m.origin.sampled == "redrawn" or not m.marked for m in sample)
    sample = [mask for mask in masks.values() if mask.origin.sampled == "free"]
    return len(sample), sum(bool(mask.marked) or mask.proposed for mask in sample)


def failed_check(masks: Mapping[str, MaskSummary]) -> list[bool]:
    """Return which of the finds (True) and those called free (False) cannot yet count."""
    left = {mask.marked for mask in masks.values() if mask.is_open}
    return [k for k in (True, False) if k in left and not is_good_sample(*tally(masks, found=k))]


def _shuffled(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest())
