"""A cue: a name, and where it lies in each image that has been reviewed."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np

from audit_engine.base.arrays import Flags, Ints, Mask, Position
from audit_engine.data.mask_origin import OriginKind
from audit_engine.data.masks import decode_mask, fit_mask


@dataclass(frozen=True)
class Region:
    """The union of some mask files, kept compressed so that thousands fit in memory.

    Holding the content rather than the path also means that painting during an audit cannot
    change what is being audited.
    """

    layers: tuple[bytes, ...]

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(b"".join(self.layers)).hexdigest()

    def mask(self, shape: tuple[int, ...]) -> Mask:
        """Return the mask at this size. It is read-only, since the last few are shared."""
        return _fitted(self.layers, shape[:2])


@lru_cache(maxsize=4)
def _fitted(layers: tuple[bytes, ...], shape: tuple[int, ...]) -> Mask:
    mask: Mask = np.logical_or.reduce([fit_mask(decode_mask(layer), shape) for layer in layers])
    mask.flags.writeable = False
    return mask


Regions = dict[Position, Region]
Background = Literal["black", "white", "faint"]


@dataclass(frozen=True)
class Cue:
    name: str
    fixed: bool
    reviewed: Flags
    """Per image. Not reviewed never means absent."""
    regions: Regions = field(default_factory=dict)
    """By image position, for the marked images only."""
    unmatched_masks: int = 0
    digests: Mapping[str, str] = field(default_factory=dict)
    """The SHA-256 of each mask file as it was read. A fixed region's has the empty name."""
    kinds: Mapping[Position, OriginKind] = field(default_factory=dict)
    """How each image's mask came to be."""
    suggested_by: tuple[str, ...] = ()
    background: Background = "black"
    """What was taken for the background of its masks."""
    assumed_label: str = ""
    """The label that was taken for it, as the only one, though it has another name."""

    def with_origin(self, *kinds: OriginKind) -> Flags:
        flags = np.zeros_like(self.reviewed)
        flags[[int(at) for at, kind in self.kinds.items() if kind in kinds]] = True
        return flags

    @property
    def marked(self) -> Flags:
        flags = np.zeros_like(self.reviewed)
        flags[np.fromiter(self.regions, dtype=int)] = True
        return flags

    @property
    def free(self) -> Flags:
        return self.reviewed & ~self.marked

    def take(self, indices: Sequence[int] | Ints) -> "Cue":
        """Return the cue for the images at these positions."""
        moves = list(enumerate(indices))
        return replace(
            self,
            reviewed=self.reviewed[list(indices)],
            regions={new: self.regions[old] for new, old in moves if old in self.regions},
            kinds={new: self.kinds[old] for new, old in moves if old in self.kinds},
        )


def union(name: str, cues: Sequence[Cue]) -> Cue:
    """Return several cues of one kind as one, on the images reviewed for all of them."""
    reviewed = np.logical_and.reduce([cue.reviewed for cue in cues])
    regions: Regions = {}
    for index in np.flatnonzero(reviewed).tolist():
        present = [cue.regions[index] for cue in cues if index in cue.regions]
        if present:
            regions[index] = Region(tuple(layer for r in present for layer in r.layers))
    return Cue(name, cues[0].fixed, reviewed, regions)
