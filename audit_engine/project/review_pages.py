"""Which proposals a person is shown next, a page at a time."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from audit_engine.project.mask_folder import MaskSummary
from audit_engine.stats.limits import FEWEST_FOR_EQUIVALENCE

Stage = Literal["doubtful", "found", "sample", "rest"]

PAGE, SAMPLE = 15, 60
_MOST_DOUBTFUL_PAGES = 6
DOUBTFUL = (0.2, 0.85)
"""The scores between which a proposal is doubtful."""


@dataclass(frozen=True)
class ReviewPage:
    stage: Stage
    names: list[str]


def next_page(
    masks: Mapping[str, MaskSummary], scores: Mapping[str, float], doubtful_pages: int
) -> ReviewPage | None:
    """Return the next page, or None when no proposal is left.

    Doubtful images come first, since they teach most. Then come enough random finds to confirm a
    verdict, and a random sample of those called free, which measures the miss rate. That is last
    so that it speaks for the finder as it ends up. `scores` outrank those saved with the masks.
    """
    proposed = {
        name: scores.get(name, mask.origin.score) for name, mask in masks.items() if mask.is_open
    }
    by_doubt = sorted(proposed, key=lambda name: (abs(proposed[name] - 0.5), name))
    doubtful = [name for name in by_doubt if DOUBTFUL[0] < proposed[name] < DOUBTFUL[1]]
    found = _shuffled(name for name in proposed if masks[name].marked)
    free = _shuffled(name for name in proposed if not masks[name].marked)
    accepted = sum(bool(m.marked) and m.origin.kind == "queue" for m in masks.values())
    sampled = sum(mask.origin.sampled for mask in masks.values())

    if doubtful and doubtful_pages < _MOST_DOUBTFUL_PAGES and not sampled:
        return ReviewPage("doubtful", by_doubt[:PAGE])
    if found and accepted < FEWEST_FOR_EQUIVALENCE:
        return ReviewPage("found", found[:PAGE])
    if free and sampled < SAMPLE:
        return ReviewPage("sample", free[: min(PAGE, SAMPLE - sampled)])
    return ReviewPage("rest", by_doubt[:PAGE]) if proposed else None


def more_of_the_sample(masks: Mapping[str, MaskSummary]) -> ReviewPage | None:
    """Return another random page of those called free, which narrows the miss rate."""
    free = _shuffled(name for name, mask in masks.items() if mask.is_open and not mask.marked)
    return ReviewPage("sample", free[:PAGE]) if free else None


def _shuffled(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest())
