"""The three edits that can show reliance on a cue, each with its sham."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from audit_engine.analyses import pairing
from audit_engine.analyses.context import AuditContext
from audit_engine.base.arrays import Flags, Ints, Position
from audit_engine.base.progress import SILENT, Progress
from audit_engine.cues.edits import Edit, Insert, Remove, ShamInsert, ShamRemove, Swap
from audit_engine.cues.placement import Placement
from audit_engine.cues.refined_mask import Appearance, RefinedMask, RefineMask
from audit_engine.data.cue import Cue
from audit_engine.inference.scorer import Request
from audit_engine.schema import EditKind
from audit_engine.stats.paired_scores import PairedScores

_MOST_USES_OF_A_HOST = 3
_UNSCORED = -1

Recipes = Callable[[Ints, Progress], list[tuple[Edit, Edit]]]
"""Returns the edit and the sham of each of these pairs."""


class RefinedMasks:
    """A cue's masks, each narrowed to the pixels of the marks' appearance when first wanted.

    With no appearance, all of the paint is taken.
    """

    def __init__(self, context: AuditContext, cue: Cue, appearance: Appearance | None) -> None:
        self._context, self._regions, self._appearance = context, cue.regions, appearance
        self._known: dict[Position, RefinedMask] = {}

    def of(self, images: Ints, progress: Progress = SILENT) -> list[RefinedMask]:
        if self._appearance is None:
            return [RefinedMask.whole(self._regions[at]) for at in images]
        new = (at for at in images if at not in self._known)
        if cuts := {at: RefineMask(self._regions[at], self._appearance) for at in new}:
            found = self._context.extract(list(cuts.items()), progress)
            self._known |= {at: cuts[at].decode(each) for at, each in zip(cuts, found, strict=True)}
        return [self._known[at] for at in images]


@dataclass(frozen=True)
class Experiment:
    """The pairs that have been scored."""

    scores: PairedScores
    requests: Sequence[Request]
    """The real edit of each pair."""
    rows: Ints
    """The scorer's rows for those edits."""


class Pairs:
    """Every edit that an experiment could make, with its sham. Each is scored when first wanted.

    Arrays have one entry for each pair: `targets` get the edit, and `sham_targets` the sham.
    `cue_images` and `controls` are as in `AuditContext.paired_scores`.
    """

    def __init__(
        self,
        context: AuditContext,
        name: str,
        kind: EditKind,
        recipes: Recipes,
        *,
        targets: Ints,
        sham_targets: Ints,
        cue_images: Ints,
        controls: Sequence[Ints],
        weak: Flags,
    ) -> None:
        self._context, self._names, self._recipes = context, (name, f"{name}_sham"), recipes
        self.kind, self.targets, self.cue_images = kind, targets, cue_images
        self._sides = np.stack([targets, sham_targets])
        self._controls, self._weak = controls, weak
        self.rows = np.full(self._sides.shape, _UNSCORED)
        """The scorer's rows of the edits, and of the shams."""
        self._requests: dict[tuple[int, int], Request] = {}

    @property
    def scored(self) -> Flags:
        """Flags in the shape of `rows`."""
        return np.asarray(self.rows != _UNSCORED)

    def score(self, wanted: Flags, progress: Progress = SILENT) -> None:
        """Score the edits and shams that are flagged, in the shape of `rows`."""
        new = wanted & ~self.scored
        pairs = np.flatnonzero(new.any(axis=0))
        preparing, scoring = progress.split(("", 1), ("", 8))
        for pair, edits in zip(pairs.tolist(), self._recipes(pairs, preparing), strict=True):
            for side, edit in enumerate(edits):
                self._requests[side, pair] = Request(self._sides[side, pair], edit)
        conditions = {
            name: [self._requests[side, pair] for pair in np.flatnonzero(new[side]).tolist()]
            for side, name in enumerate(self._names)
        }
        self.rows[new] = np.concatenate([*self._context.scorer.score(conditions, scoring).values()])

    def test(
        self, images: Flags, progress: Progress = SILENT, *, added: Flags | None = None
    ) -> Experiment:
        """Return the experiment on these images. `added` is as in a `Look`."""
        chosen = images[self.targets]
        self.score(np.stack([chosen, chosen]), progress)
        before, after = self._sides[:, chosen], self.rows[:, chosen]
        has_cue, lacks_cue = (after, before) if self.kind == "insertion" else (before, after)
        scores = self._context.paired_scores(
            self.kind,
            with_cue=has_cue[0],
            without_cue=lacks_cue[0],
            sham_with=has_cue[1],
            sham_without=lacks_cue[1],
            cue_images=self.cue_images[chosen],
            controls=[each[chosen] for each in self._controls],
            weak_sham=bool(self._weak[chosen].any()),
        )
        if added is not None and added[before[0]].any():
            scores = replace(scores, added=added[before[0]])
        requests = [self._requests[0, pair] for pair in np.flatnonzero(chosen).tolist()]
        return Experiment(scores, requests, after[0])


def removal(
    context: AuditContext,
    cue: Cue,
    masks: RefinedMasks,
    tiers: Sequence[Flags],
    name: str = "removed",
    *,
    along: Cue | None = None,
) -> Pairs:
    """Inpaint the cue. The sham inpaints the same mask on a cue-free image of the same class.

    With outlines as `along`, the sham's mask lies at the matching place on its image's anatomy.
    """
    marked, random = np.flatnonzero(cue.marked), context.random(f"{cue.name}/hosts")
    hosts = marked.copy()
    for new, tier in pairing.by_tier(marked, tiers):
        hosts[new] = pairing.same_class(context, marked[new], cue.free & tier, random)

    def recipes(pairs: Ints, progress: Progress) -> list[tuple[Edit, Edit]]:
        each = zip(marked[pairs], hosts[pairs], masks.of(marked[pairs], progress), strict=True)
        return [
            (Remove(mask), ShamRemove(mask, host == at, placement(along, at, host)))
            for at, host, mask in each
        ]

    return Pairs(
        context,
        f"{cue.name}/{name}",
        "removal",
        recipes,
        targets=marked,
        sham_targets=hosts,
        cue_images=marked,
        controls=[hosts],
        weak=hosts == marked,
    )


def insertion(
    context: AuditContext,
    cue: Cue,
    masks: RefinedMasks,
    tiers: Sequence[Flags],
    *,
    along: Cue | None = None,
) -> Pairs:
    """Carry the cue onto cue-free images. The sham carries its shape from a cue-free image.

    The first pairs use each cue-free image once, in order. In a set of one tier, more follow where
    donors are spare. With outlines as `along`, the cue lands at the matching place on the anatomy.
    """
    random, free = context.random(f"{cue.name}/donors"), np.flatnonzero(cue.free)
    uses = 1 if tiers[1:] else min(_MOST_USES_OF_A_HOST, len(cue.regions) // len(free))
    hosts = np.tile(free, max(1, uses))
    donors, sham_donors = hosts.copy(), hosts.copy()
    for new, tier in pairing.by_tier(hosts, tiers):
        marked = np.flatnonzero(cue.marked & tier)
        donors[new] = pairing.assign_donors(context, hosts[new], marked, random)
        sham_donors[new] = pairing.same_class(context, donors[new], cue.free & tier, random)

    def recipe(mask: RefinedMask, pair: int) -> tuple[Edit, Edit]:
        host, donor, sham_donor = hosts[pair], donors[pair], sham_donors[pair]
        placements = placement(along, donor, sham_donor), placement(along, sham_donor, host)
        return (
            Insert(mask, donor, placement(along, donor, host)),
            ShamInsert(mask, sham_donor, sham_donor == donor, *placements),
        )

    return Pairs(
        context,
        f"{cue.name}/inserted",
        "insertion",
        lambda pairs, progress: list(map(recipe, masks.of(donors[pairs], progress), pairs)),
        targets=hosts,
        sham_targets=hosts,
        cue_images=donors,
        controls=[donors, sham_donors],
        weak=sham_donors == donors,
    )


def swap(context: AuditContext, cue: Cue, tiers: Sequence[Flags]) -> Pairs:
    """Take a fixed region from another class. The sham takes it from the same class."""
    images, (others, kin) = context.everyone, swap_donors(context, cue, tiers)
    return Pairs(
        context,
        f"{cue.name}/swapped",
        "swap",
        lambda pairs, _: [
            (Swap(cue.regions[at], others[at]), Swap(cue.regions[at], kin[at])) for at in pairs
        ],
        targets=images,
        sham_targets=images,
        cue_images=images,
        controls=[others, kin],
        weak=kin == images,
    )


def swap_donors(context: AuditContext, cue: Cue, tiers: Sequence[Flags]) -> tuple[Ints, Ints]:
    """Return for every image, a donor of another class and one of its own."""
    random, images = context.random(f"{cue.name}/donors"), context.everyone
    others, kin = images.copy(), images.copy()
    for new, tier in pairing.by_tier(images, tiers):
        others[new] = pairing.other_class(context, images[new], random, tier)
        kin[new] = pairing.same_class(context, images[new], tier, random)
    return others, kin


def placement(outlines: Cue | None, source: Position, target: Position) -> Placement | None:
    """Return the way from one image's anatomy to another's, if both are outlined."""
    if outlines is None or source == target or not {source, target} <= outlines.regions.keys():
        return None
    return Placement(outlines.regions[source], outlines.regions[target])
