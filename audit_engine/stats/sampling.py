"""Sampling a large set: the order of its images, and estimating an edit's outcome from a few.

docs/method.md gives the reasons.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from audit_engine.base.arrays import Flags, Floats, Ints
from audit_engine.stats.balance import joint_codes

_MOST_BINS, _IMAGES_PER_BIN = 8, 80
_FEWEST_PER_STRATUM = 6


def seeded_turns(labels: Ints, patients: Ints, random: np.random.Generator) -> Floats:
    """Return each image's turn, from 0 to 1.

    Every image is equally likely to come before a given turn. Each class, and each patient's images
    within it, are spread evenly, so the first few are in proportion and of different patients.
    """
    by_patient = _spread(joint_codes(len(labels), labels, patients), random.random(len(labels)))
    return _spread(labels, by_patient + 1e-9 * random.random(len(labels)))


def _spread(groups: Ints, draws: Floats) -> Floats:
    """Space each group's members evenly from 0 to 1, in the order of their uniform `draws`."""
    order = np.lexsort((draws, groups))
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    offsets = 1 - (1 - draws[order][starts].clip(max=1)) ** sizes  # The least draw, made uniform.
    places = np.arange(len(order)) - np.repeat(starts - offsets, sizes)
    turns = np.empty(len(order))
    turns[order] = places / np.repeat(sizes, sizes)
    return turns


@dataclass(frozen=True)
class Strata:
    """Images that an edit is likely to affect alike. Each stratum is sampled in turn order.

    Arrays have one entry for each image, and the images are given in their turn.
    """

    members: list[Ints]
    groups: Ints
    scores: Floats
    weights: Floats
    """Each image's part in the figure that is to be estimated."""

    @classmethod
    def of(cls, groups: Ints, scores: Floats, weights: Floats) -> Self:
        """Cut each group, whose weights are equal, into bins of its untouched `scores`."""
        members: list[Ints] = []
        for group in np.unique(groups):
            own = np.flatnonzero(groups == group)
            bins = int(np.clip(len(own) // _IMAGES_PER_BIN, 1, _MOST_BINS))
            ranked = own[np.argsort(scores[own], kind="stable")]
            members += map(np.sort, np.array_split(ranked, bins))
        return cls(members, groups, scores, weights)

    def sampled(self, edited: Flags) -> list[Ints]:
        """Return each stratum's images up to the first that is not edited.

        Any that were edited out of turn were chosen for a reason, and are no fair sample.
        """
        return [own[np.logical_and.accumulate(edited[own])] for own in self.members]

    def wanted(self, edited: Flags, outcomes: Flags, error: float | None) -> Ints:
        """Return the images to edit next, to estimate the weighted sum of `outcomes`.

        `error` is the standard error to reach, as against editing all. Edits go where outcomes vary
        (Neyman's allocation), and at most double a stratum's sample. With None, each stratum only
        gets enough to stand for the rest.
        """
        samples = self.sampled(edited)
        sizes, taken = (np.array([*map(len, each)]) for each in (self.members, samples))
        goals = np.minimum(sizes, _FEWEST_PER_STRATUM)
        if error is not None and (taken >= goals).all():
            # Its neighbours count too. Else a stratum that looks even by luck would keep that luck.
            groups, places = self.groups[[m[0] for m in self.members]], np.arange(len(sizes))
            near = (groups[:, None] == groups) & (abs(places[:, None] - places) <= 1)
            rates = (near @ [outcomes[each].sum() for each in samples] + 0.5) / (near @ taken + 1)
            spreads = np.sqrt(rates * (1 - rates)) * [self.weights[m[0]] for m in self.members]
            goals = taken.copy()
            while (spreads**2 * sizes * (sizes / goals - 1)).sum() > error**2:
                gains = (spreads * sizes) ** 2 / (goals * (goals + 1))
                goals[np.argmax(gains * (goals < sizes))] += 1
            goals = np.minimum(goals, 2 * taken)
        due = np.concatenate([own[:goal] for own, goal in zip(self.members, goals, strict=True)])
        return np.sort(due[~edited[due]])

    def stand_ins(self, edited: Flags) -> tuple[Ints, Ints]:
        """Return for each image the sampled one that stands for it, and its stratum's number.

        A sampled image stands for itself, and for equally many others of about its score.
        """
        chosen, strata = np.arange(len(edited)), np.zeros(len(edited), dtype=np.int64)
        for number, (own, sample) in enumerate(
            zip(self.members, self.sampled(edited), strict=True)
        ):
            rest = own[len(sample) :]
            sample, rest = (each[np.argsort(self.scores[each])] for each in (sample, rest))
            places = (2 * np.arange(len(rest)) + 1) * len(sample) // max(1, 2 * len(rest))
            chosen[rest], strata[own] = sample[places], number
        return chosen, strata
