"""The file of the finder's backbone: fetching it, checking it and keeping it."""

import hashlib
from pathlib import Path

from audit_engine.base.errors import InputError
from audit_engine.base.files import read_bytes, write_atomically
from audit_engine.base.folders import app_folder, bundled_folder
from audit_engine.models import hub

NAME, FILE, MEGABYTES = "facebook/dinov2-small", "model.safetensors", 88
DIGEST = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"


def weights_file() -> Path:
    bundled = bundled_folder() / FILE
    return bundled if bundled.is_file() else app_folder() / "finder" / FILE


def is_installed() -> bool:
    return weights_file().is_file()


def install(source: Path | None) -> None:
    """Keep a checked copy of the weights, from a file or its folder, or with None from the hub."""
    source = source or hub.download_file(NAME, FILE)
    write_atomically(weights_file(), checked(source / FILE if source.is_dir() else source))


def checked(file: Path) -> bytes:
    """Return a file's content, or raise InputError if it is not the backbone."""
    content = read_bytes(file, "finder's file")
    if hashlib.sha256(content).hexdigest() != DIGEST:
        again = "Delete it, and fetch" if file == weights_file() else "Fetch"
        remedy = f"{again} {FILE} from https://huggingface.co/{NAME} again."
        raise InputError(
            f"{file} is not the finder's file, or is damaged: its checksum differs.",
            "Install CueCheck again." if file.parent == bundled_folder() else remedy,
        )
    return content
