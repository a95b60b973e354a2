"""Images as the finder sees them: each is described patch by patch once, and kept in the cache."""

import struct
import threading
from collections.abc import Iterator, Sequence

import numpy as np

from audit_engine.base.arrays import Patches
from audit_engine.base.progress import SILENT, Progress
from audit_engine.base.threads import prefetched
from audit_engine.data.image import ImageError
from audit_engine.inference.cache import PATCHES, Cache
from audit_engine.inference.sample import Sample
from audit_engine.models.dinov2 import WIDTH, Backbone
from audit_engine.models.patch_backbone import DIGEST

_GRID = struct.Struct("2i")
_READ_AT_ONCE = 32


class PatchFeatures:
    """The backbone's features, for one thread. The backbone must be installed."""

    def __init__(self, *, persistent: bool = True) -> None:
        self._cache = Cache(persistent=persistent, file=PATCHES)
        self._backbone: Backbone | None = None
        self._thread = threading.local()

    def missing(self, samples: Sequence[Sample], progress: Progress = SILENT) -> list[Sample]:
        """Return the images that the cache lacks. It reads every file, so it can be cancelled."""
        lacking = []
        for sample in samples:
            progress(0)
            if not self._cache.holds(_key(sample)):
                lacking.append(sample)
        return lacking

    def prepare(self, samples: Sequence[Sample], progress: Progress = SILENT) -> None:
        """Describe the images that the cache lacks. What is done is kept if this is cancelled."""
        for _ in self._described(self.missing(samples, progress), progress):
            pass

    def of(
        self, samples: Sequence[Sample], progress: Progress = SILENT
    ) -> Iterator[tuple[Sample, Patches | ImageError]]:
        """Yield each image's patches, or why it cannot be read. The cached ones come first."""
        missing = []
        for start in range(0, len(samples), _READ_AT_ONCE):
            part = samples[start : start + _READ_AT_ONCE]
            cached = self._cache.get([_key(each) for each in part])
            missing += [each for each in part if _key(each) not in cached]
            yield from ((s, _unpacked(cached[_key(s)])) for s in part if _key(s) in cached)
        for sample, found in self._described(missing, progress):
            yield sample, found if isinstance(found, ImageError) else _unpacked(found)

    def _described(
        self, samples: Sequence[Sample], progress: Progress
    ) -> Iterator[tuple[Sample, bytes | ImageError]]:
        if not samples:
            return
        import torch

        backbone = self._backbone = self._backbone or Backbone()
        threads = torch.get_num_threads()

        def describe(sample: Sample) -> bytes | ImageError:
            if not vars(self._thread):  # An image to a core is faster than sharing each.
                self._thread.limited = True
                torch.set_num_threads(1)
            try:
                return _packed(backbone.describe(sample.images.pixels(sample.index)))
            except ImageError as error:
                return error

        values = prefetched(describe, samples, min(each.images.threads for each in samples))
        try:
            for done, (sample, value) in enumerate(zip(samples, values, strict=True)):
                if isinstance(value, bytes):
                    self._cache.put(_key(sample), value)
                progress(done / len(samples))
                yield sample, value
        finally:
            self._cache.save()
            torch.set_num_threads(threads)


def _key(sample: Sample) -> bytes:
    return sample.key + bytes.fromhex(DIGEST[:8])


def _packed(patches: Patches) -> bytes:
    """Keep a byte for each value, on its own feature's range in this image."""
    low = patches.min(axis=(0, 1))
    step = np.maximum(patches.max(axis=(0, 1)) - low, 1e-6) / 255
    steps = np.rint((patches - low) / step).astype(np.uint8)
    return b"".join(
        [_GRID.pack(*patches.shape[:2]), low.tobytes(), step.tobytes(), steps.tobytes()]
    )


def _unpacked(content: bytes) -> Patches:
    low, step = np.frombuffer(content, np.float32, 2 * WIDTH, _GRID.size).reshape(2, WIDTH)
    steps = np.frombuffer(content, np.uint8, offset=_GRID.size + 8 * WIDTH)
    patches: Patches = steps.reshape(*_GRID.unpack_from(content), WIDTH) * step
    patches += low
    return patches
