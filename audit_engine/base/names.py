"""Comparing names as people write them."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

RASTER_SUFFIXES = (".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".tif", ".tiff", ".webp")
DICOM_SUFFIXES = (".dcm", ".dicom", ".dic", ".ima")
_IMAGE_SUFFIXES = (*RASTER_SUFFIXES, *DICOM_SUFFIXES, ".img", ".dat", ".bin", ".raw")


@lru_cache(maxsize=1000)
def plain(name: str) -> str:
    """Fold case, spaces, hyphens and underscores, so that `No_Finding` equals `no finding`."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"(?<=\w)-(?=\w)|[\s_]+", " ", folded).strip()


def path_parts(name: str) -> tuple[str, ...]:
    """Return the folded parts of a path written with either kind of slash."""
    folded = unicodedata.normalize("NFC", name).casefold().strip().replace("\\", "/")
    return tuple([part for part in folded.split("/") if part not in ("", ".")])


def without_suffix(name: str) -> str:
    """Drop an image suffix only: ids such as `1.2.840.5` keep their last part."""
    return name.rpartition(".")[0] if name.lower().endswith(_IMAGE_SUFFIXES) else name


def shared_start(names: Iterable[Sequence[str]]) -> int:
    """Return how many leading parts all the names have in common."""
    columns = zip(*names, strict=False)
    return len(list(itertools.takewhile(lambda parts: len(set(parts)) == 1, columns)))


def quoted(names: Iterable[str], *, most: int = 8) -> str:
    """Return a short list for a message."""
    listed = list(names)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(f'"{name}"' for name in listed[:most]) + rest


def numbered_names(name: str) -> Iterator[str]:
    """Yield the name, then "name (2)", and so on without end."""
    return (name + (f" ({number})" if number > 1 else "") for number in itertools.count(1))
