"""Writing files so that a crash leaves either the old content or the new."""

import os
import uuid
from collections.abc import Iterable
from pathlib import Path

from audit_engine.base.errors import InputError, os_reason
from audit_engine.base.names import numbered_names


def write_atomically(path: Path, content: bytes) -> None:
    """Write, fsync and rename, creating the folder if needed."""
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        _sync_folder(path.parent)
    except OSError as error:
        raise InputError(
            f"{path} could not be saved: {os_reason(error)}.",
            "Check that the disk has room and that you may write to that folder.",
        ) from error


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


def unused_folder(inside: Path, name: str) -> Path:
    """So that an export never lands on an earlier one."""
    return next(folder for each in numbered_names(name) if not (folder := inside / each).exists())


def _sync_folder(folder: Path) -> None:
    """Make the rename itself durable. Windows cannot open a folder, and does not need to."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def refuse_to_replace(folder: Path, names: Iterable[str], *, unless: str = "") -> None:
    """`unless` is a file that shows the folder to hold CueCheck's own earlier output."""
    found = [name for name in names if (folder / name).exists()]
    if found and not (unless and (folder / unless).is_file()):
        raise InputError(
            f"{folder} already holds {found[0]}, which would be replaced.",
            "Choose a new output folder.",
        )
