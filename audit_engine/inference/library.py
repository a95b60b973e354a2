"""A dataset's images, known by their content: their pixels, and whatever is read from them."""

import copy
from collections.abc import Mapping, Sequence
from typing import Protocol

from audit_engine.base.arrays import Pixels, Position
from audit_engine.base.errors import InputError
from audit_engine.base.progress import SILENT, Progress
from audit_engine.base.threads import cores, prefetched
from audit_engine.data.image import ImageError
from audit_engine.data.image_set import ImageSet
from audit_engine.inference.cache import Cache
from audit_engine.inference.keys import key_of
from audit_engine.schema.provenance import file_digest

_KEPT_BYTES = 100_000_000
_PIXELS_AT_ONCE = 30_000_000


class Reading(Protocol):
    """Something to work out from one image. It must be a frozen dataclass, as an edit is."""

    def read(self, pixels: Pixels, /) -> bytes: ...


class Library:
    def __init__(self, dataset: ImageSet, store: Cache, progress: Progress = SILENT) -> None:
        self.dataset, self.store = dataset, store
        self.digests: list[str] = []
        self._stamps: list[tuple[int, int]] = []
        self._kept: dict[str, Pixels] = {}
        self._room = _KEPT_BYTES
        for at, case in enumerate(dataset.cases):
            progress(at / len(dataset))
            self._stamps.append(self._stamp(at))
            self.digests.append(file_digest(dataset.folder / case.name))
        largest = max(case.area for case in dataset.cases)
        self.threads = max(1, min(cores(), _PIXELS_AT_ONCE // max(1, largest)))
        """Fewer for large photographs, of which each thread holds several copies."""

    @property
    def files(self) -> dict[str, str]:
        return {case.name: d for case, d in zip(self.dataset.cases, self.digests, strict=True)}

    def pixels(self, image: Position) -> Pixels:
        """The first to be decoded are kept. Evicting would not help, as every pass is in order."""
        if (pixels := self._kept.get(self.digests[image])) is None:
            pixels = self.dataset.pixels(image)
            if self._stamp(image) != self._stamps[image]:
                raise self.changed("it was replaced")
            if pixels.nbytes <= min(self._room, _KEPT_BYTES / 10):
                self._room -= pixels.nbytes
                pixels.flags.writeable = False
                self._kept[self.digests[image]] = pixels
        return pixels

    def key(self, image: Position, *parts: object) -> bytes:
        return key_of(self.digests[image], self.dataset.bits, *parts, digests=self.digests)

    def drop(self, reasons: Mapping[int, str]) -> None:
        """Move these images to the skipped list."""
        self.dataset = self.dataset.without(reasons)
        self.digests = [each for at, each in enumerate(self.digests) if at not in reasons]
        self._stamps = [each for at, each in enumerate(self._stamps) if at not in reasons]

    def without(self, reasons: Mapping[int, str]) -> "Library":
        """The same in a copy."""
        narrowed = copy.copy(self)
        narrowed.drop(reasons)
        return narrowed

    def read(
        self, jobs: Sequence[tuple[Position, Reading]], progress: Progress = SILENT
    ) -> list[bytes]:
        found = self.try_reading(jobs, progress)
        if error := next((each for each in found if isinstance(each, ImageError)), None):
            raise self.changed(error.reason) from error
        return [each for each in found if isinstance(each, bytes)]

    def try_reading(
        self, jobs: Sequence[tuple[Position, Reading]], progress: Progress = SILENT
    ) -> list[bytes | ImageError]:
        """For images that have not yet proved readable."""

        def work(key: bytes) -> bytes | ImageError:
            image, reading = missing[key]
            try:
                return reading.read(self.pixels(image))
            except ImageError as error:
                return error

        keys = [self.key(*job) for job in jobs]
        found: dict[bytes, bytes | ImageError] = {**self.store.get(keys)}
        missing = {key: job for key, job in zip(keys, jobs, strict=True) if key not in found}
        values = prefetched(work, missing, self.threads)
        for done, (key, value) in enumerate(zip(missing, values, strict=True)):
            progress(done / len(missing))
            found[key] = value
            if isinstance(value, bytes):
                self.store.put(key, value)
        return [found[key] for key in keys]

    def changed(self, reason: str) -> InputError:
        return InputError(
            f"An image in {self.dataset.folder} changed during the audit: {reason}.",
            "Check that the drive is connected, then run the audit again.",
        )

    def _stamp(self, image: Position) -> tuple[int, int]:
        try:
            status = (self.dataset.folder / self.dataset.cases[image].name).stat()
        except OSError as error:
            raise self.changed("it has gone") from error
        return status.st_size, status.st_mtime_ns
