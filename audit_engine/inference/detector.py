"""Learning a cue from a few reviewed images, and finding it in others.

One Detector proposes masks while marking, searches external sets, and marks training images.
It probes pretrained features where the backbone is installed, and else trains a small network.
"""

import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from audit_engine.base.arrays import Flags, Floats, Mask, Patches, Pixels
from audit_engine.base.errors import InputError
from audit_engine.base.progress import SILENT, Progress
from audit_engine.base.threads import prefetched
from audit_engine.cues import bright_lines
from audit_engine.cues.patch_probe import PatchLabels, PatchProbe, refined_outline
from audit_engine.cues.refined_mask import RefinedMask
from audit_engine.data.cue import Cue, Region
from audit_engine.data.image import ImageError, resized, shape_within
from audit_engine.data.image_set import ImageSet
from audit_engine.data.mask_origin import Origin
from audit_engine.data.masks import decode_mask, empty_mask
from audit_engine.inference.cache import Cache
from audit_engine.inference.keys import key_of
from audit_engine.inference.patch_features import PatchFeatures
from audit_engine.inference.sample import Sample
from audit_engine.models import patch_backbone
from audit_engine.schema import Skipped
from audit_engine.stats.limits import FEWEST_PAINTED

if TYPE_CHECKING:
    from audit_engine.cues.patch_network import PatchNetwork

Value = TypeVar("Value")
Failed = Callable[[Sample, ImageError], None]

BACKGROUNDS = 200
"""How many unreviewed images to give `fit`."""

_NETWORK_SIDE, _LABEL_SIDE = 320, 448


@dataclass(frozen=True)
class Detection:
    """A proposed mask, which is empty where the cue was not found."""

    score: float
    """From 0 to 1. Above a half, the cue is taken to be there."""
    png: bytes
    """In the image's proportions, and stamped as a proposal."""

    @classmethod
    def of(cls, score: float, mask: Mask) -> "Detection":
        return cls(score, Origin("proposed", score).stamped(mask))

    @property
    def region(self) -> Region | None:
        return Region((self.png,)) if decode_mask(self.png).any() else None


class Detector:
    """Call `fit`, then `detect`. A later `fit` reads only the examples that are new.

    Training waits until a detection is needed that `cache` lacks. With a cache, the sets must have
    their checksums, and `fit` may be called only once.
    """

    def __init__(
        self, features: PatchFeatures | None, seed: int = 0, cache: Cache | None = None
    ) -> None:
        self._seed, self._cache = seed, cache
        self.pretrained = features is not None
        self._finder = (
            _ProbeFinder(features, seed, self._failed)
            if features
            else _NetworkFinder(seed, self._failed)
        )
        self._pending: tuple[Sequence[Sample], Sequence[Sample], Progress] | None = None
        self._key = b""
        self.unreadable: dict[Sample, Skipped] = {}

    @classmethod
    def best(cls, images: ImageSet, seed: int = 0, cache: Cache | None = None) -> "Detector":
        """Return the best that this computer has. Repeats of 0.4.0 audits get that version's."""
        usable = patch_backbone.is_installed() and not images.as_in_0_4
        persistent = cache.persistent if cache else True
        return cls(PatchFeatures(persistent=persistent) if usable else None, seed, cache)

    def cost_of_fit(self, examples: int) -> int:
        """Return how long `fit` takes, as a number of images searched."""
        return examples + BACKGROUNDS if self.pretrained else 1500

    def fit(
        self,
        reviewed: Sequence[Sample],
        backgrounds: Sequence[Sample] = (),
        progress: Progress = SILENT,
    ) -> None:
        """Learn from marked and cue-free images. The first call's unreviewed `backgrounds` help."""
        self._pending, self.unreadable = (reviewed, backgrounds, progress), {}
        if self._cache:
            keys = [[(s.key, s.region) for s in samples] for samples in (reviewed, backgrounds)]
            self._key = key_of("detector", self.pretrained, keys, self._seed)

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
            for sample, detection in self._trained().detect(missing, progress):
                found[sample] = detection
                if self._cache:
                    self._cache.put(keys[sample], struct.pack("d", detection.score) + detection.png)
        return {each: found[each] for each in samples if each in found}

    def scores(self, samples: Sequence[Sample], progress: Progress = SILENT) -> dict[Sample, float]:
        """Score images without outlining the cue, which is much quicker if `pretrained`."""
        return self._trained().scores(samples, progress)

    def guesses(self, samples: Sequence[Sample]) -> dict[Sample, Mask]:
        """Outline where the cue most likely is, found or not. Only if `pretrained`."""
        finder = self._trained()
        return finder.guesses(samples) if isinstance(finder, _ProbeFinder) else {}

    def balanced_accuracy(self, held_out: Sequence[Sample]) -> float:
        """Return the mean of its accuracies on the marked and the cue-free images given."""
        found = self.detect(held_out)
        marked = np.array([bool(each.region) for each in found])
        right = np.array([bool(each.region) for each in found.values()]) == marked
        return float(np.mean([right[marked == kind].mean() for kind in np.unique(marked)]))

    def _trained(self) -> "_ProbeFinder | _NetworkFinder":
        if self._pending:
            self._finder.fit(*self._pending)
            self._pending = None
        return self._finder

    def _failed(self, sample: Sample, error: ImageError) -> None:
        if self._cache:  # The set has been read whole before.
            raise sample.images.changed_error(error.reason)
        self.unreadable[sample] = Skipped(image=sample.name, reason=error.reason)


class _ProbeFinder:
    """A linear probe on the backbone's features."""

    def __init__(self, features: PatchFeatures, seed: int, failed: Failed) -> None:
        self._features, self._seed, self._failed = features, seed, failed
        self._examples: dict[tuple[bytes, Region | None], tuple[Patches, PatchLabels]] = {}
        self._unlabelled: dict[bytes, Patches] = {}
        self._probe: PatchProbe
        self._is_bright_lines = False
        self._logits: dict[bytes, Floats] = {}

    def fit(
        self, reviewed: Sequence[Sample], backgrounds: Sequence[Sample], progress: Progress
    ) -> None:
        def label(sample: Sample, pixels: Pixels) -> PatchLabels:
            assert sample.region
            pixels = resized(pixels, shape_within(pixels.shape, _LABEL_SIDE))
            grid, paint = patches[sample].shape, sample.region.mask(pixels.shape)
            if bright_lines.are_under(paint, pixels):
                lines = bright_lines.outline(pixels, paint)
                return replace(PatchLabels.of(grid, paint, lines), is_bright_lines=True)
            tight = RefinedMask.of(pixels, sample.region).hole(pixels.shape)
            return PatchLabels.of(grid, paint, tight)

        describing, labelling, others = progress.split(
            ("Reading your examples", len(reviewed)),
            ("", 1),
            ("Looking for the cue", len(backgrounds)),
        )
        known = self._examples
        new = [each for each in reviewed if (each.key, each.region) not in known]
        patches = dict(self._patches(new, describing))
        for sample in (each for each in patches if not each.region):
            known[sample.key, None] = patches[sample], PatchLabels.of(patches[sample].shape)
        marked = [each for each in patches if each.region]
        for sample, labels in _from_pixels(label, marked, self._failed, labelling):
            known[sample.key, sample.region] = patches[sample], labels
        wanted = ((each.key, each.region) for each in reviewed)
        self._examples = {key: known[key] for key in wanted if key in known}
        _require_enough(sum(region is not None for _, region in self._examples))
        if not self._unlabelled:
            self._unlabelled = {s.key: found for s, found in self._patches(backgrounds, others)}
        seen = {key for key, _ in self._examples}
        unlabelled = [found for key, found in self._unlabelled.items() if key not in seen]
        self._probe = PatchProbe.fit(list(self._examples.values()), self._seed, unlabelled)
        self._logits = {}
        kinds = [labels.is_bright_lines for (_, r), (_, labels) in self._examples.items() if r]
        self._is_bright_lines = 2 * sum(kinds) > len(kinds)

    def scores(self, samples: Sequence[Sample], progress: Progress) -> dict[Sample, float]:
        new = [each for each in samples if each.key not in self._logits]
        for sample, patches in self._patches(new, progress):
            self._logits[sample.key] = self._probe.logits(patches)
        return {s: self._probe.score(self._logits[s.key]) for s in samples if s.key in self._logits}

    def detect(
        self, samples: Sequence[Sample], progress: Progress
    ) -> Iterator[tuple[Sample, Detection]]:
        def detection(sample: Sample, pixels: Pixels) -> Detection:
            return Detection.of(scores[sample], self._outline(sample, pixels))

        new = len(self._features.missing(samples, progress))
        describing, outlining = progress.split(("", 30 * new), ("", len(samples)))
        scores = self.scores(samples, describing)
        found = [each for each, score in scores.items() if score > 0.5]
        yield from _from_pixels(detection, found, self._failed, outlining)
        for sample in scores.keys() - found:
            shape = sample.images.cases[sample.index].shape
            yield sample, Detection.of(scores[sample], empty_mask(shape))

    def guesses(self, samples: Sequence[Sample]) -> dict[Sample, Mask]:
        readable = list(self.scores(samples, SILENT))
        return dict(_from_pixels(self._outline, readable, self._failed, SILENT))

    def _outline(self, sample: Sample, pixels: Pixels) -> Mask:
        zone = self._probe.zone(self._logits[sample.key])
        if self._is_bright_lines:
            return bright_lines.outline(pixels, zone, reach=1)
        return refined_outline(pixels, zone)

    def _patches(
        self, samples: Sequence[Sample], progress: Progress
    ) -> Iterator[tuple[Sample, Patches]]:
        for sample, patches in self._features.of(samples, progress):
            if isinstance(patches, ImageError):
                self._failed(sample, patches)
            else:
                yield sample, patches


class _NetworkFinder:
    """A small network, trained from nothing. It needs no download, and is slower and weaker."""

    def __init__(self, seed: int, failed: Failed) -> None:
        self._seed, self._failed = seed, failed
        self._network: PatchNetwork | None = None
        self._learned: dict[str, Region | None] = {}

    def fit(
        self, reviewed: Sequence[Sample], backgrounds: Sequence[Sample], progress: Progress
    ) -> None:
        from audit_engine.cues.patch_network import PatchNetwork  # Brings torch.

        backgrounds = () if self._network else backgrounds[: BACKGROUNDS // 2]
        network = self._network = self._network or PatchNetwork(self._seed)
        reading, training = progress.split(("Reading your examples", 1), ("Learning the cue", 20))
        wanted = {str(each.file): each.region for each in reviewed}
        for file in [f for f, region in self._learned.items() if wanted.get(f, False) != region]:
            network.remove_example(file)
            del self._learned[file]
        new = [each for each in reviewed if str(each.file) not in self._learned]
        for sample, pixels in self._small(new, reading):
            region = self._learned[file := str(sample.file)] = sample.region
            network.add_example(file, pixels, region.mask(pixels.shape) if region else None)
        _require_enough(sum(map(bool, self._learned.values())))
        for _, pixels in self._small(backgrounds, reading):
            network.add_background(pixels)
        network.fit(training)

    def scores(self, samples: Sequence[Sample], progress: Progress) -> dict[Sample, float]:
        return {sample: found.score for sample, found in self.detect(samples, progress)}

    def detect(
        self, samples: Sequence[Sample], progress: Progress
    ) -> Iterator[tuple[Sample, Detection]]:
        assert self._network
        for sample, pixels in self._small(samples, progress):
            yield sample, Detection.of(*self._network.predict(pixels))

    def _small(
        self, samples: Sequence[Sample], progress: Progress
    ) -> Iterator[tuple[Sample, Pixels]]:
        def shrunk(_: Sample, pixels: Pixels) -> Pixels:
            return resized(pixels, shape_within(pixels.shape, _NETWORK_SIDE))

        return _from_pixels(shrunk, samples, self._failed, progress)


def _from_pixels(
    work: Callable[[Sample, Pixels], Value],
    samples: Sequence[Sample],
    failed: Failed,
    progress: Progress,
) -> Iterator[tuple[Sample, Value]]:
    """Decode each image and work on it, on threads."""

    def attempt(sample: Sample) -> Value | ImageError:
        try:
            return work(sample, sample.images.pixels(sample.index))
        except ImageError as error:
            return error

    values = prefetched(attempt, samples, min((s.images.threads for s in samples), default=1))
    for done, (sample, value) in enumerate(zip(samples, values, strict=True)):
        progress(done / len(samples))
        if isinstance(value, ImageError):
            failed(sample, value)
        else:
            yield sample, value


def _require_enough(painted: int) -> None:
    if painted < FEWEST_PAINTED:
        raise InputError(
            f"Masks can be proposed once the cue is painted on {FEWEST_PAINTED} images.",
            "Ten is better, with ten more recorded as free of it.",
        )


def shuffled_samples(
    images: ImageSet, cue: Cue, chosen: Flags, random: np.random.Generator
) -> list[Sample]:
    """Return the chosen images in random order, each with its region of the cue."""
    return [
        Sample(images, at, cue.regions.get(at)) for at in random.permutation(np.flatnonzero(chosen))
    ]
