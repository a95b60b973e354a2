"""Listing the image files under a folder."""

import os
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from audit_engine.base.errors import InputError, os_reason
from audit_engine.base.names import DICOM_SUFFIXES, RASTER_SUFFIXES
from audit_engine.data.decoding import is_dicom
from audit_engine.data.image import VOLUME
from audit_engine.schema import Skipped

MAX_DEPTH = 32
MAX_ENTRIES = 2_000_000

_UNSUPPORTED = {
    (".nii", ".nii.gz", ".nrrd", ".mha", ".mhd", ".mgz"): VOLUME,
    (".heic", ".heif"): "HEIC is not read, so export it as JPEG or PNG",
    (".gif", ".avif", ".jp2", ".svs", ".ndpi", ".npy", ".npz"): (
        "its format is not read, so export it as PNG"
    ),
}
_LITTER = ("__MACOSX", "DICOMDIR", "@eaDir", "$RECYCLE.BIN")


@dataclass(frozen=True)
class Listing:
    names: list[str]
    """Paths relative to the folder, with forward slashes, sorted."""
    skipped: list[Skipped]


def list_images(folder: Path, *, what: str = "image folder") -> Listing:
    """List every image file below `folder`, less hidden files and archive litter.

    Linked folders are followed last, and each real folder is listed once, so loops do no harm.
    """
    if not folder.is_dir():
        fault = "is a file, not a folder" if folder.exists() else "does not exist"
        raise InputError(f"The {what} {folder} {fault}.", "If it has moved, choose it again.")
    listing, root, entries = Listing([], []), folder.resolve(), 0
    waiting, seen = deque([(folder, "")]), set[Path]()
    while waiting:
        path, prefix = waiting.popleft()
        real = path.resolve()
        if prefix and (root.is_relative_to(real) or path.parent.resolve().is_relative_to(real)):
            continue  # A link back up the tree.
        found = _entries(path, prefix, real in seen, listing)
        seen.add(real)
        if (entries := entries + len(found)) > MAX_ENTRIES:
            raise InputError(
                f"The {what} {folder} holds more than {MAX_ENTRIES:,} files.",
                "Choose the folder that holds just the images to audit.",
            )
        for entry in found:
            name = prefix + entry.name
            if os.path.isdir(entry.path):  # noqa: PTH112 (false, not an error, for a link loop)
                queue = waiting.append if entry.is_symlink() else waiting.appendleft
                queue((Path(entry.path), f"{name}/"))
            else:
                _add_file(entry.path, name, listing)
    listing.names.sort()
    listing.skipped.sort(key=lambda item: item.image)
    return listing


def _entries(path: Path, prefix: str, seen: bool, listing: Listing) -> list[os.DirEntry[str]]:
    if seen:
        reason = "it is a link to a folder that is already counted"
    elif prefix.count("/") > MAX_DEPTH:
        reason = f"the folder lies more than {MAX_DEPTH} levels deep"
    else:
        try:
            with os.scandir(path) as scan:
                kept = (e for e in scan if not e.name.startswith(".") and e.name not in _LITTER)
                return sorted(kept, key=lambda entry: entry.name)
        except OSError as error:
            reason = f"the folder cannot be read: {os_reason(error)}"
    listing.skipped.append(Skipped(image=_printable(prefix or "."), reason=reason))
    return []


def _add_file(path: str, name: str, listing: Listing) -> None:
    lower = name.lower()
    if lower.endswith(RASTER_SUFFIXES + DICOM_SUFFIXES) or is_dicom(Path(path)):
        if _printable(name) == name:
            listing.names.append(name)
            return
        reason = "its name is not valid text, so rename it"
    else:
        reason = next((why for ends, why in _UNSUPPORTED.items() if lower.endswith(ends)), "")
    if reason:
        listing.skipped.append(Skipped(image=_printable(name), reason=reason))


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()
