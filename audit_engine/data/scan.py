"""Listing the image files under a folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from audit_engine.data.images import VOLUME
from audit_engine.errors import InputError, os_reason
from audit_engine.names import IMAGE_SUFFIXES
from audit_engine.result import Skipped

_UNSUPPORTED = {
    (".nii", ".nii.gz", ".nrrd", ".mha", ".mhd", ".mgz"): VOLUME,
    (".dcm", ".dicom", ".ima"): "DICOM is not read, so export it as PNG",
    (".gif", ".heic", ".heif", ".avif", ".jp2", ".svs", ".ndpi", ".npy", ".npz"): (
        "its format is not read, so export it as PNG"
    ),
}


@dataclass(frozen=True)
class Listing:
    names: list[str]
    """Paths relative to the folder, with forward slashes, sorted."""
    skipped: list[Skipped]


def list_images(folder: Path, *, what: str = "image folder") -> Listing:
    """Every image file below `folder`, less hidden files and archive litter."""
    if not folder.is_dir():
        fault = "is a file, not a folder" if folder.exists() else "does not exist"
        raise InputError(f"The {what} {folder} {fault}.", "If it has moved, choose it again.")
    listing = Listing([], [])
    _walk(folder, "", frozenset(), listing)
    listing.names.sort()
    return listing


def _walk(folder: Path, prefix: str, above: frozenset[Path], listing: Listing) -> None:
    real = folder.resolve()
    if real in above:  # A link back to a folder that is already being listed.
        return
    try:
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
    except OSError as error:
        reason = f"the folder cannot be read: {os_reason(error)}"
        listing.skipped.append(Skipped(image=_printable(prefix or "."), reason=reason))
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        name = prefix + entry.name
        if os.path.isdir(entry.path):  # noqa: PTH112 (false, not an error, for a link loop)
            _walk(Path(entry.path), f"{name}/", above | {real}, listing)
        elif reason := _refusal(Path(entry.path), name):
            listing.skipped.append(Skipped(image=_printable(name), reason=reason))
        elif name.lower().endswith(IMAGE_SUFFIXES):
            listing.names.append(name)


def _refusal(path: Path, name: str) -> str:
    """Why a file that is plainly an image cannot be used, or nothing."""
    lower = name.lower()
    if lower.endswith(IMAGE_SUFFIXES):
        return "" if _printable(name) == name else "its name is not valid text, so rename it"
    if not path.suffix[1:].isalpha() and _is_dicom(path):
        lower += ".dcm"
    return next((why for suffixes, why in _UNSUPPORTED.items() if lower.endswith(suffixes)), "")


def _is_dicom(path: Path) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):  # noqa: PTH113
        return False
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()
