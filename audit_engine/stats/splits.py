"""Comparing the accuracy of two sides of the cases. It needs nothing but right and wrong.

Sides are compared class for class. Otherwise one that merely holds more of the harder class would
look worse.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from audit_engine.base.arrays import Flags, Ints
from audit_engine.schema import Estimate, SplitReliance
from audit_engine.stats.intervals import ALPHA, Part, margins, mean_of_parts, within
from audit_engine.stats.limits import DECISION_MARGIN, FEWEST_FOR_RELIANCE

Split = tuple[str, Flags, Flags]
"""Words for the first side, and the cases on each side."""

_PLAIN_LINK = 0.2
"""A side that holds this much more of one class than of the rest points to that class."""


@dataclass(frozen=True)
class Outcomes:
    right: Flags
    labels: Ints
    """All zero for a task without classes."""
    patients: Ints
    classes: Sequence[str] = ()

    def accuracy(self, cases: Flags, alpha: float = ALPHA) -> Estimate | None:
        """Return the mean accuracy over the classes that occur."""
        return self._mean(cases, np.unique(self.labels[cases]).tolist(), alpha)

    def sides(
        self, first: Flags, second: Flags, alpha: float = ALPHA
    ) -> tuple[Estimate, Estimate] | None:
        """Return both accuracies, over the classes that have five patients on each side."""
        shared = self._shared_classes(first, second)
        one, other = (self._mean(side, shared, alpha) for side in (first, second))
        return (one, other) if one and other else None

    def gap(self, better: Flags, worse: Flags, alpha: float = ALPHA) -> Estimate | None:
        """Return the first accuracy of `sides` less the second. A patient may be on both."""
        if not (shared := self._shared_classes(better, worse)):
            return None
        ahead, behind = self._parts(better, shared), self._parts(worse, shared)
        one, other = (
            sum(float(right.mean()) for right, _ in side) / len(shared) for side in (ahead, behind)
        )
        wrong = [(np.logical_not(right), patients) for right, patients in behind]
        below, above = margins([*ahead, *wrong], alpha)
        return within(one - other, below / len(shared), above / len(shared), low=-1)

    def only(self, cases: Flags | Ints) -> "Outcomes":
        return Outcomes(self.right[cases], self.labels[cases], self.patients[cases], self.classes)

    def _shared_classes(self, first: Flags, second: Flags) -> list[int]:
        def enough(side: Flags) -> set[int]:
            pairs = np.unique(self.patients[side] * size + self.labels[side])
            return set(np.flatnonzero(np.bincount(pairs % size) >= FEWEST_FOR_RELIANCE).tolist())

        size = int(self.labels.max()) + 1
        return sorted(enough(first) & enough(second))

    def _mean(self, cases: Flags, classes: list[int], alpha: float) -> Estimate | None:
        return mean_of_parts(self._parts(cases, classes), alpha) if classes else None

    def _parts(self, cases: Flags, classes: list[int]) -> list[Part]:
        members = (cases & (self.labels == at) for at in classes)
        return [(self.right[each], self.patients[each]) for each in members]


def reliance_by_split(
    outcomes: Outcomes, splits: Sequence[Split], alpha: float = ALPHA
) -> SplitReliance | None:
    """Compare the cases that a shortcut would get right with those that it would get wrong.

    After Mikula et al. (2024). `alpha` is this shortcut's share of the chance of a false alarm.
    Where a split plainly goes with a class, the labels alone choose it. Otherwise every split is
    tried in both directions, and the bound is corrected for their number.
    """
    rules: list[tuple[Split, int]] = [
        (split, at) for split in splits for at in np.unique(outcomes.labels).tolist()
    ]
    has_classes = len(np.unique(outcomes.labels)) > 1
    if not has_classes:
        rules += [((f"not {words}", rest, side), at) for (words, side, rest), at in rules]
    elif rules:
        plainest = max(rules, key=lambda rule: _link(outcomes, *rule))
        rules = [plainest] if _link(outcomes, *plainest) >= _PLAIN_LINK else rules
    sided = ((rule, *_helped_and_hindered(outcomes, *rule)) for rule in rules)
    usable = (each for each in sided if each[1].any() and each[2].any())
    best = max(usable, key=lambda each: _clarity(outcomes, each[1], each[2]), default=None)
    if best is None:
        return None
    ((words, _, _), favoured), helped, hindered = best
    plain, corrected = (outcomes.sides(helped, hindered, ALPHA / n) for n in (1, len(rules)))
    strict = outcomes.gap(helped, hindered, alpha / len(rules))
    if not plain or not corrected or not strict:
        return None
    bound = corrected[0].low - corrected[1].high
    return SplitReliance(
        where=words,
        points_to=outcomes.classes[favoured] if has_classes else None,
        helped_cases=helped.sum(),
        hindered_cases=hindered.sum(),
        helped=plain[0],
        hindered=plain[1],
        relative_drop=1 - plain[1].value / plain[0].value if plain[0].value else None,
        bound=bound,
        splits_tried=len(rules),
        clear=bound > 0 and strict.low > DECISION_MARGIN,
    )


def _helped_and_hindered(outcomes: Outcomes, split: Split, favoured: int) -> tuple[Flags, Flags]:
    _, side, rest = split
    is_favoured = outcomes.labels == favoured
    return np.where(is_favoured, side, rest), np.where(is_favoured, rest, side)


def _link(outcomes: Outcomes, split: Split, favoured: int) -> float:
    _, side, rest = split
    groups = [(side | rest) & ((outcomes.labels == favoured) == kind) for kind in (True, False)]
    if min(group.sum() for group in groups) < 2 * FEWEST_FOR_RELIANCE:
        return 0.0
    return float(side[groups[0]].mean() - side[groups[1]].mean())


def _clarity(outcomes: Outcomes, helped: Flags, hindered: Flags) -> float:
    """Return a quick z-score, to choose among splits before any interval is worked out."""
    size = int(outcomes.labels.max()) + 1
    counts = np.array([np.bincount(outcomes.labels[s], minlength=size) for s in (helped, hindered)])
    rights = np.array(
        [
            np.bincount(outcomes.labels[s & outcomes.right], minlength=size)
            for s in (helped, hindered)
        ]
    )
    shared = counts.min(axis=0) >= FEWEST_FOR_RELIANCE
    if not shared.any():
        return -math.inf
    rates = (rights[:, shared] + 1) / (counts[:, shared] + 2)
    spread = (rates * (1 - rates) / counts[:, shared]).sum()
    return float((rates[0] - rates[1]).sum() / math.sqrt(spread))
