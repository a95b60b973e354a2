"""Edits after which a cue says nothing of the label.

Removing the cue only where it is, and adding it only where it is not, would leave a new shortcut:
a filled patch on one class, and a pasted cue on the other. So every image is filled, with or
without need, and every cue that is then seen is a pasted one.
"""

from dataclasses import dataclass

import numpy as np

from audit_engine.base.arrays import Flags, Ints
from audit_engine.base.progress import Progress
from audit_engine.cues import fills
from audit_engine.cues.edits import Chain, Cover, Edit, Insert, Remove, ShamRemove, Swap
from audit_engine.cues.refined_mask import RefinedMask, RefineMask
from audit_engine.data.cue import Cue
from audit_engine.data.image_set import ImageSet
from audit_engine.inference.cache import Cache
from audit_engine.inference.features import extract_features


@dataclass(frozen=True)
class Versions:
    edits: list[list[Chain]]
    """By version, then by image."""
    shown: Flags
    """Versions x images x cues: the cue is there, or a fixed region is of the image's own class."""


class Editor:
    def __init__(self, training: ImageSet, seed: int, cache: Cache, progress: Progress) -> None:
        self._training, self._random = training, np.random.default_rng([seed, 1])
        self._painted = [cue for cue in training.cues if not cue.fixed]
        self._images = range(len(training.labels))
        cuts = [(at, RefineMask(r)) for cue in self._painted for at, r in cue.regions.items()]
        found = iter(zip(cuts, extract_features(training, cuts, cache, progress), strict=True))
        self._refined_masks: dict[str, dict[int, RefinedMask]] = {}
        for cue in self._painted:
            own = (next(found) for _ in cue.regions)
            self._refined_masks[cue.name] = {int(at): cut.decode(each) for (at, cut), each in own}

    def removed(self) -> list[Chain]:
        """Return each image's edit that takes out every cue.

        A fixed region is in every image, so it is covered in every one.
        """
        fixed = [cue for cue in self._training.cues if cue.fixed]
        return [
            Chain((*cleaning, *(Cover(cue.regions[at], fills.grey) for cue in fixed)))
            for at, cleaning in enumerate(self._cleanings())
        ]

    def randomised(self) -> Versions:
        """Return pairs of versions.

        What one of a pair has of a cue by lot, the other has the opposite of. A second pair keeps
        several cues from always changing together.
        """
        cues, cleanings = self._training.cues, self._cleanings()
        edits, shown = [], []
        for _ in range(min(2, len(cues))):
            lots = [self._random.integers(self._choices(cue), size=len(cleanings)) for cue in cues]
            for turn in (0, 1):
                made = [self._placed(cue, lot + turn) for cue, lot in zip(cues, lots, strict=True)]
                shown.append(np.column_stack([flags for _, flags in made]))
                edits.append(
                    [
                        Chain((*cleanings[at], *filter(None, (each[at] for each, _ in made))))
                        for at in self._images
                    ]
                )
        shape = (len(edits), len(cleanings), len(cues))
        return Versions(edits, np.array(shown, dtype=bool).reshape(shape))

    def _choices(self, cue: Cue) -> int:
        return len(np.unique(self._training.labels)) if cue.fixed else 2

    def _cleanings(self) -> list[list[Edit]]:
        cleanings: list[list[Edit]] = [[] for _ in self._images]
        for cue in self._painted:
            refined_masks = self._refined_masks[cue.name]
            for at, control in zip(self._images, self._donors(cue), strict=True):
                sham = ShamRemove(refined_masks[control], elsewhere=False)
                cleanings[at].append(Remove(refined_masks[at]) if at in refined_masks else sham)
        return cleanings

    def _placed(self, cue: Cue, lots: Ints) -> tuple[list[Edit | None], Flags]:
        labels, lots = self._training.labels, lots % self._choices(cue)
        if not cue.fixed:
            refined_masks, pairs = (
                self._refined_masks[cue.name],
                zip(self._donors(cue), lots, strict=True),
            )
            return [Insert(refined_masks[d], d) if lot else None for d, lot in pairs], lots == 1
        classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        donors = [int(classes[lot][self._random.integers(len(classes[lot]))]) for lot in lots]
        return [Swap(cue.regions[d], d) for d in donors], labels[donors] == labels

    def _donors(self, cue: Cue) -> list[int]:
        return [int(at) for at in self._random.choice(np.flatnonzero(cue.marked), len(cue.marked))]
