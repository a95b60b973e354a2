"""Working things out from single images without the model, on threads and through the cache."""

from collections.abc import Sequence
from typing import Protocol

from audit_engine.base.arrays import Position
from audit_engine.base.progress import SILENT, Progress
from audit_engine.base.threads import prefetched
from audit_engine.data.image import Image, ImageError
from audit_engine.data.image_set import ImageSet
from audit_engine.inference.cache import Cache
from audit_engine.inference.keys import image_key


class FeatureExtractor(Protocol):
    """Something to work out from one image. A frozen dataclass, whose fields are its cache key."""

    def extract(self, image: Image, /) -> bytes: ...


Jobs = Sequence[tuple[Position, FeatureExtractor]]


def extract_features(
    images: ImageSet, jobs: Jobs, cache: Cache, progress: Progress = SILENT
) -> list[bytes]:
    """Return each job's result, for images that are known to be readable."""
    features = []
    for found in try_extracting(images, jobs, cache, progress):
        if isinstance(found, ImageError):
            raise images.changed_error(found.reason) from found
        features.append(found)
    return features


def try_extracting(
    images: ImageSet, jobs: Jobs, cache: Cache, progress: Progress = SILENT
) -> list[bytes | ImageError]:
    """Return each job's result, or why its image cannot be read."""

    def extract(key: bytes) -> bytes | ImageError:
        index, extractor = missing[key]
        try:
            return extractor.extract(images.read(index))
        except ImageError as error:
            return error

    keys = [image_key(images, *job) for job in jobs]
    found: dict[bytes, bytes | ImageError] = {**cache.get(keys)}
    missing = {key: job for key, job in zip(keys, jobs, strict=True) if key not in found}
    values = prefetched(extract, missing, images.threads)
    for done, (key, value) in enumerate(zip(missing, values, strict=True)):
        progress(done / len(missing))
        found[key] = value
        if isinstance(value, bytes):
            cache.put(key, value)
    return [found[key] for key in keys]
