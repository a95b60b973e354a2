"""Which images a cue's tests have used at each planned look, and when they may stop.

docs/method.md gives the reasons.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from audit_engine.base.arrays import Flags
from audit_engine.base.progress import Progress
from audit_engine.data.cue import Cue
from audit_engine.data.image_set import ImageSet
from audit_engine.stats.limits import SMALL_SET
from audit_engine.stats.verdict import VerdictRule

INTERIM_ALPHA = 0.001
"""Haybittle and Peto's boundary: so strict that the last look can use the ordinary rule."""
_SIZES, _LAST_SIZE, _LEAST_GROWTH = (50, 100, 200, 400, 800, 1600), 3200, 1.5
_FIRST_TO_STOP = 100
"""Fewer can show a strong shortcut, but say too little of its size."""
_PER_CLASS = 0.2
"""Each class gets at least this share of a look's size."""
_USUAL_EDITS = 1200


@dataclass(frozen=True)
class Look:
    """The images that have been edited when the tests are next judged."""

    number: int
    images: Flags
    added: Flags
    """Those that were added so that a rare class can be tested. No pooled test counts them."""
    share: float
    """Of the images that the last look would have."""
    is_last: bool
    may_stop: bool
    must_stop: bool

    @property
    def in_turn(self) -> Flags:
        return self.images & ~self.added

    def rule(self, ordinary: VerdictRule) -> VerdictRule:
        return ordinary if self.is_last else replace(ordinary, alpha=INTERIM_ALPHA)


@dataclass(frozen=True)
class Schedule:
    """A cue's planned looks. The default is one look at every image."""

    interim: tuple[int, ...] = ()
    """How many marked images, and as many cue-free, each look before the last takes."""
    last: int | None = None
    """The same for the last, or None for all."""
    sequential: bool = False
    """It stops once the answer is settled. Otherwise the looks only show how it is going."""
    limit: int | None = None
    """The look after which the user stopped it."""
    most: int = 1
    """The marked images of the whole set, or the cue-free if those are more."""

    @classmethod
    def of(cls, cue: Cue, *, all_images: bool, watched: bool, limit: int | None = None) -> Self:
        most = max(len(cue.regions), int(cue.free.sum()))
        sequential = not all_images and bool(cue.reviewed.sum() > SMALL_SET)
        if not (sequential or watched or limit):
            return cls()
        interim = tuple(size for size in _SIZES if _LEAST_GROWTH * size <= most)
        last = _LAST_SIZE if sequential and most >= _LEAST_GROWTH * _LAST_SIZE else None
        return cls(interim, last, sequential, limit, most)

    def looks(self, cue: Cue, images: ImageSet) -> Iterator[Look]:
        sizes = (*self.interim, self.last)
        most = self.last or self.most
        for number, size in enumerate(sizes[: self.limit], 1):
            in_turn, added = _taken(cue, images, size)
            is_last, is_limit = number == len(sizes), number == self.limit
            yield Look(
                number,
                in_turn | added,
                added & ~in_turn,
                share=(size or most) / most,
                is_last=is_last,
                may_stop=is_last or is_limit or (self.sequential and (size or 0) >= _FIRST_TO_STOP),
                must_stop=is_last or is_limit,
            )

    def tiers(self, cue: Cue, images: ImageSet) -> list[Flags]:
        """Return growing groups of images, within which donors and controls are assigned.

        The first looks then need only the first images, and a sample gives the very same edits.
        """
        sizes = self.interim if self.sequential else ()
        return [np.logical_or(*_taken(cue, images, size)) for size in (*sizes, None)]

    def needed(self, cue: Cue, images: ImageSet, *, fair: bool) -> Flags:
        """Return the reviewed images that its looks use, up to the limit.

        If `fair`, add those whose turn came meanwhile, so that the cue is as common as in all.
        """
        sizes = (*self.interim, None) if self.sequential else (None,)
        in_turn, added = _taken(cue, images, sizes[: self.limit][-1])
        meanwhile = cue.reviewed & (images.turns <= images.turns[in_turn].max())
        return np.asarray(added | (meanwhile if fair else in_turn))

    def stretches(self, progress: Progress) -> list[Progress]:
        """Divide the progress between the looks. Where they may stop, later ones are unlikely."""
        costs = np.diff([0, *self.interim, 2 * max(self.interim, default=1)]).astype(float)
        if self.sequential:
            costs = 0.6 ** np.arange(-1, len(costs) - 1).clip(0)
        return progress.split(*(("", cost) for cost in costs[: self.limit]))

    def expected_edits(self, cue: Cue) -> int:
        """Return about how many edits and shams the tests will take."""
        every = 2 * int(cue.reviewed.sum())
        return min(every, _USUAL_EDITS) if self.sequential else every


def first_of(flags: Flags, images: ImageSet, count: int | None) -> Flags:
    """Flag the first `count` of these images, in their turn."""
    first = np.zeros_like(flags)
    first[images.in_turn[flags[images.in_turn]][:count]] = True
    return first


def first_of_each(flags: Flags, cue: Cue, images: ImageSet, count: int | None) -> Flags:
    """Among these images, flag the first `count` that are marked, and as many that are cue-free."""
    return first_of(flags & cue.marked, images, count) | first_of(flags & cue.free, images, count)


def _taken(cue: Cue, images: ImageSet, size: int | None) -> tuple[Flags, Flags]:
    """Return the first images of a look, and the first of each class."""
    per_class = size and round(_PER_CLASS * size)
    classes = (images.labels == at for at in range(len(images.classes)))
    of_classes = [first_of_each(members, cue, images, per_class) for members in classes]
    return first_of_each(cue.reviewed, cue, images, size), np.logical_or.reduce(of_classes)
