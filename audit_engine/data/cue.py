"""A cue: a name, and where it lies in each image that has been reviewed."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np

from audit_engine.base.arrays import Flags, Ints, Mask, Position
from audit_engine.data.mask_origin import Origin, OriginKind, Sampled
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
    origins: Mapping[Position, Origin] = field(default_factory=dict)
    """How each image's mask came to be."""
    suggested_by: tuple[str, ...] = ()
    background: Background = "black"
    """What was taken for the background of its masks."""
    assumed_label: str = ""
    """The label that was taken for it, as the only one, though it has another name."""
    second: "Cue | None" = None
    """The same cue as a second reader marked it, on some of the images."""

    def with_origin(self, *kinds: OriginKind) -> Flags:
        return self._flags(at for at, origin in self.origins.items() if origin.kind in kinds)

    @cached_property
    def marked(self) -> Flags:
        return self._flags(self.regions)

    @property
    def confirmed(self) -> Flags:
        """The images that a person has reviewed."""
        return self.reviewed & ~self.with_origin("proposed")

    def sampled(self, *kinds: Sampled) -> Flags:
        """Return the images that a person checked as a random sample of the finder's work."""
        return self._flags(at for at, origin in self.origins.items() if origin.sampled in kinds)

    @cached_property
    def is_text(self) -> bool:
        """Whether any of its masks came from reading burnt-in text."""
        return any(origin.text for origin in self.origins.values())

    @cached_property
    def is_private_text(self) -> bool:
        """Whether it marks burnt-in words that may be a name."""
        return any(self.origins.get(at, Origin()).text == "private" for at in self.regions)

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
            origins={new: self.origins[old] for new, old in moves if old in self.origins},
            second=self.second and self.second.take(indices),
        )

    def only(self, images: Flags) -> "Cue":
        """Return the cue as if no other image had been reviewed."""
        return replace(
            self,
            reviewed=self.reviewed & images,
            regions={at: region for at, region in self.regions.items() if images[at]},
            origins={at: origin for at, origin in self.origins.items() if images[at]},
        )

    def _flags(self, positions: Iterable[Position]) -> Flags:
        flags = np.zeros_like(self.reviewed)
        flags[np.fromiter(positions, dtype=int)] = True
        return flags


def union(name: str, cues: Sequence[Cue]) -> Cue:
    """Return several cues of one kind as one, on the images reviewed for all of them."""
    reviewed = np.logical_and.reduce([cue.reviewed for cue in cues])
    regions: Regions = {}
    for index in np.flatnonzero(reviewed).tolist():
        present = [cue.regions[index] for cue in cues if index in cue.regions]
        if present:
            regions[index] = Region(tuple(layer for r in present for layer in r.layers))
    return Cue(name, cues[0].fixed, reviewed, regions)
