"""The verdict rule's margins and minimums."""

SCORE_MARGIN = 0.03
DECISION_MARGIN = 0.05
GROSS_MARGIN = 0.10
TOLERANCE = 0.05
"""The largest effect that is called small, unless the user sets another."""
SMALL_SET = 1000
"""A cue with no more reviewed images than this is always tested on all of them."""
FEWEST_FOR_RELIANCE = 5
FEWEST_FOR_EQUIVALENCE = 30
"""With fewer, a cue that sways one patient in ten could easily go unseen."""
WHOLE_IMAGE_MARGIN = 0.25
"""Changing a whole image also changes the disease in it, so only a large effect counts."""
TELLING_AUC = 0.6
"""A probe gives the label away when it beats shuffled labels and reaches this AUC."""
FEWEST_PAINTED = 3
"""To learn a cue's look from."""
MOST_EXAMPLES = 100
"""Of the marked images, and of the cue-free, that a cue's look is learned from."""
LEAST_DETECTOR_ACCURACY = 0.85
FEWEST_SAMPLED, _MOST_WRONG = 30, 0.1


def is_good_sample(sampled: int, wrong: int) -> bool:
    """Return whether a person's random check of some proposals lets the rest count."""
    return sampled >= FEWEST_SAMPLED and wrong <= _MOST_WRONG * sampled
