"""Writing files so that a crash leaves either the old content or the new."""

import hashlib
import os
import re
import time
import uuid
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from audit_engine.base.errors import InputError, os_reason
from audit_engine.base.names import numbered_names

RENAME_PAUSES = (0.02, 0.05, 0.1, 0.2, 0.5, 1.0)

_NOT_ON_WINDOWS = re.compile(
    r'[\x00-\x1f<>:"|?*]|[. ](/|$)|(^|/)(con|prn|aux|nul|(com|lpt)[1-9¹²³]) *(\.|/|$)', re.I
)


def write_atomically(path: Path, content: bytes) -> None:
    """Save one file, creating its folder if needed. Raises InputError."""
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.tmp")
    try:
        try:
            write_durably(draft, content)
            rename(draft, path)
        finally:
            remove(draft)
        sync_folder(path.parent)
    except OSError as error:
        raise InputError(
            f"{path} could not be saved: {os_reason(error)}.",
            saving_remedy(error),
        ) from error


def saving_remedy(error: OSError) -> str:
    """Say what to do about a failed save. Windows refuses to replace a file that is open."""
    if isinstance(error, PermissionError):
        return "Close any program that has it open, and check that you may write to that folder."
    return "Check that the disk has room, and that every drive is connected."


def write_durably(path: Path, content: bytes) -> None:
    """Write a file and wait until it is on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def rename(source: Path, target: Path) -> None:
    _with_retries(lambda: source.replace(target))


def remove(path: Path) -> None:
    _with_retries(lambda: path.unlink(missing_ok=True))


def _with_retries(change: Callable[[], object]) -> None:
    """Change a file, and try again for about two seconds if that is refused.

    On Windows, a virus scanner or the search index holds each new file for a moment.
    """
    for pause in RENAME_PAUSES:
        try:
            change()
            return
        except PermissionError:
            time.sleep(pause)
    change()


def read_bytes(path: Path, what: str, *, most: int = 10**9) -> bytes:
    """Read a file that the user named, where `what` says what it was meant to be."""
    try:
        if path.stat().st_size > most:
            raise InputError(
                f"The {what} {path} is larger than the limit of {most // 10**6:,} MB.",
                "Check that it is the right file.",
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"The {what} {path} could not be read: {os_reason(error)}.",
            "Check the name, and that the drive is connected.",
        ) from error


def is_plain_path(name: str) -> bool:
    """Return whether a name from a stranger's file stays within its folder, on any system."""
    parts = name.split("/")
    return all(
        part.strip(". ") and not PureWindowsPath(part).drive and not {"\\", "\0"} & set(part)
        for part in parts
    )


def suits_windows(name: str) -> bool:
    """Return whether Windows can hold a file under this relative path."""
    return not _NOT_ON_WINDOWS.search(name)


def unused_folder(inside: Path, name: str) -> Path:
    """Return a folder that does not exist yet, numbering the name if need be."""
    return next(folder for each in numbered_names(name) if not (folder := inside / each).exists())


def sync_folder(folder: Path) -> None:
    """Make the rename itself durable. Windows cannot open a folder, and does not need to."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(
            f"{path} could not be read: {os_reason(error)}.", "Check that the drive is connected."
        ) from error


def recalled_digest(path: Path, status: os.stat_result) -> str:
    """Return a file's digest, reading it only once for as long as its `status` stays the same."""
    return _recalled(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=200_000)
def _recalled(path: Path, *_size_and_times: int) -> str:
    return file_digest(path)
