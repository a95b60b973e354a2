"""Cache keys. Each covers all that its value depends on, the code that made it included."""

import hashlib
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from types import FunctionType

import numpy as np

import audit_engine
from audit_engine.base.arrays import Position
from audit_engine.data.image_set import ImageSet
from audit_engine.schema.provenance import library_versions
from audit_engine.version import VERSION

_ALSO_MATTER = ("onnxruntime", "keras", "transformers", "pydicom", "rapidocr")
_MAKE_NO_VALUE = ("gui", "cli", "report")


def key_of(*parts: object, digests: Sequence[str] = ()) -> bytes:
    """Return the cache key of these parts.

    Parts are plain values, or recipes made of them. A `donor` is known by its digest.
    """
    text = repr([_software(), *(_described(part, digests) for part in parts)])
    return hashlib.sha256(text.encode()).digest()[:20]


def image_key(images: ImageSet, index: Position, *parts: object) -> bytes:
    """Return the key of something that is worked out from one image, as `parts` describe."""
    image = (images.digests[index], repr(images.reading))
    return key_of(image, *parts, digests=images.digests)


def _described(part: object, digests: Sequence[str]) -> object:
    if digest := getattr(part, "digest", None):
        return digest
    if isinstance(part, tuple | list):
        return [_described(each, digests) for each in part]
    if is_dataclass(part):
        values = ((field.name, getattr(part, field.name)) for field in fields(part))
        named = (digests[v] if name == "donor" else _described(v, digests) for name, v in values)
        return [type(part).__name__, *named]
    if isinstance(part, FunctionType):
        return f"{part.__module__}.{part.__qualname__}"
    if isinstance(part, np.generic):
        return part.item()
    if part is None or isinstance(part, str | bytes | int | float):
        return part
    raise TypeError(f"{type(part).__name__} cannot be part of a cache key.")


@cache
def _software() -> str:
    versions = library_versions(_ALSO_MATTER)
    root, digest = (
        Path(audit_engine.__file__).parent,
        hashlib.sha256(repr((VERSION, versions)).encode()),
    )
    for file in sorted(root.rglob("*.py")):
        if file.relative_to(root).parts[0] not in _MAKE_NO_VALUE:
            digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
