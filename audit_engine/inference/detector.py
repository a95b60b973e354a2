"""Learning a cue from a few reviewed images, and finding it in others.

One Detector proposes masks while marking, searches external sets, and marks training images.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from audit_engine.base.arrays import Flags, Pixels, Position
from audit_engine.base.errors import InputError
from audit_engine.base.progress import SILENT, Progress
from audit_engine.base.threads import prefetched
from audit_engine.data.cue import Cue, Region
from audit_engine.data.image import ImageError, resized, shape_within
from audit_engine.data.image_set import ImageSet
from audit_engine.data.mask_origin import Origin
from audit_engine.data.masks import decode_mask
from audit_engine.inference.cache import Cache
from audit_engine.inference.keys import image_key, key_of
from audit_engine.schema import Skipped
from audit_engine.stats.limits import FEWEST_PAINTED

if TYPE_CHECKING:
    from audit_engine.cues.patch_network import PatchNetwork

_WORKING_SIDE = 320


@dataclass(frozen=True, eq=False)
class Sample:
    """One image of a set, with the cue's region if it is marked there."""

    images: ImageSet
    index: Position
    region: Region | None = None

    @property
    def name(self) -> str:
        return self.images.cases[self.index].name

    @property
    def file(self) -> str:
        return str(self.images.folder / self.name)

    @property
    def key(self) -> bytes:
        return image_key(self.images, self.index, self.region)


@dataclass(frozen=True)
class Detection:
    """A proposed mask, which is empty where the cue was not found."""

    score: float
    """From 0 to 1. Above a half, the cue is taken to be there."""
    png: bytes
    """At the working size, and stamped as a proposal."""

    @property
    def region(self) -> Region | None:
        return Region((self.png,)) if decode_mask(self.png).any() else None


class Detector:
    """Call `fit`, then `detect`. A later `fit` only brings what was learned up to date.

    Training waits until a detection is needed that `cache` lacks. With a cache, the sets must have
    their checksums, and `fit` may be called only once.
    """

    def __init__(self, seed: int = 0, cache: Cache | None = None) -> None:
        self._seed, self._cache = seed, cache
        self._network: PatchNetwork | None = None
        self._learned: dict[str, Region | None] = {}
        self._pending: tuple[Sequence[Sample], Sequence[Sample], Progress] | None = None
        self._key = b""
        self.unreadable: dict[str, Skipped] = {}

    def fit(
        self,
        reviewed: Sequence[Sample],
        backgrounds: Sequence[Sample] = (),
        progress: Progress = SILENT,
    ) -> None:
        """Learn from marked and cue-free images. Unreviewed `backgrounds` add variety."""
        self._pending = (reviewed, backgrounds, progress)
        if self._cache:
            keys = [[each.key for each in samples] for samples in (reviewed, backgrounds)]
            self._key = key_of("detector", keys, self._seed)

    def detect(
        self, samples: Sequence[Sample], progress: Progress = SILENT
    ) -> dict[Sample, Detection]:
        """Search these images. One that cannot be read is listed in `unreadable` instead."""
        keys = {each: key_of(self._key, each.key) for each in samples} if self._cache else {}
        cached = self._cache.get(list(keys.values())) if self._cache else {}
        found = {
            each: Detection(struct.unpack_from("d", cached[key])[0], cached[key][8:])
            for each, key in keys.items()
            if key in cached
        }
        if missing := [each for each in samples if each not in found]:
            network = self._trained()
            for sample, pixels in self._read(missing, progress):
                score, mask = network.predict(pixels)
                found[sample] = Detection(score, Origin("proposed", score).stamped(mask))
                if self._cache:
                    self._cache.put(keys[sample], struct.pack("d", score) + found[sample].png)
        return {each: found[each] for each in samples if each in found}

    def balanced_accuracy(self, held_out: Sequence[Sample]) -> float:
        """Return the mean of its accuracies on the marked and the cue-free images given."""
        found = self.detect(held_out)
        marked = np.array([bool(each.region) for each in found])
        right = np.array([bool(each.region) for each in found.values()]) == marked
        return float(np.mean([right[marked == kind].mean() for kind in np.unique(marked)]))

    def _trained(self) -> "PatchNetwork":
        from audit_engine.cues.patch_network import PatchNetwork  # Brings torch.

        network = self._network = self._network or PatchNetwork(self._seed)
        if self._pending is None:
            return network
        reviewed, backgrounds, progress = self._pending
        reading, training = progress.split(("Reading your examples", 1), ("Learning the cue", 20))
        wanted = {each.file: each.region for each in reviewed}
        for file in [f for f, region in self._learned.items() if wanted.get(f, False) != region]:
            network.remove_example(file)
            del self._learned[file]
        new = [each for each in reviewed if each.file not in self._learned]
        for sample, pixels in self._read(new, reading):
            region = self._learned[sample.file] = sample.region
            network.add_example(sample.file, pixels, region.mask(pixels.shape) if region else None)
        if sum(map(bool, self._learned.values())) < FEWEST_PAINTED:
            raise InputError(
                f"Masks can be proposed once the cue is painted on {FEWEST_PAINTED} images.",
                "Ten is better, with ten more recorded as free of it.",
            )
        for _, pixels in self._read(backgrounds, reading):
            network.add_background(pixels)
        network.fit(training)
        self._pending = None
        return network

    def _read(
        self, samples: Sequence[Sample], progress: Progress
    ) -> Iterator[tuple[Sample, Pixels]]:
        def read(sample: Sample) -> Pixels | ImageError:
            try:
                pixels = sample.images.pixels(sample.index)
            except ImageError as error:
                return error
            return resized(pixels, shape_within(pixels.shape, _WORKING_SIDE))

        for done, (sample, pixels) in enumerate(
            zip(samples, prefetched(read, samples), strict=True)
        ):
            progress(done / len(samples))
            if not isinstance(pixels, ImageError):
                yield sample, pixels
            elif self._cache:  # The set has been read whole before.
                raise sample.images.changed_error(pixels.reason)
            else:
                self.unreadable[sample.file] = Skipped(image=sample.name, reason=pixels.reason)


def shuffled_samples(
    images: ImageSet, cue: Cue, chosen: Flags, random: np.random.Generator
) -> list[Sample]:
    """Return the chosen images in random order, each with its region of the cue."""
    return [
        Sample(images, at, cue.regions.get(at)) for at in random.permutation(np.flatnonzero(chosen))
    ]
