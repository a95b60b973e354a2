"""Telling a model file's format from its content, without loading it."""

import zipfile
from pathlib import Path
from typing import Literal

from audit_engine.errors import InputError, os_reason

FileFormat = Literal["safetensors", "checkpoint", "torchscript"]

RUNS_CODE: frozenset[FileFormat] = frozenset({"torchscript"})
NEEDS_ARCHITECTURE: frozenset[FileFormat] = frozenset({"safetensors", "checkpoint"})
SUPPORTED = (
    "Choose a file of torchvision or timm weights (.pt, .pth, .ckpt, .safetensors), or a "
    "TorchScript file."
)

_OTHER_FORMATS = {".onnx": "ONNX", ".h5": "Keras", ".keras": "Keras", ".pt2": "torch.export"}


def detect_format(path: Path) -> FileFormat:
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a model file.", SUPPORTED)
    try:
        with path.open("rb") as file:
            start = file.read(64)
    except OSError as error:
        raise InputError(
            f"The model file {path} could not be read: {os_reason(error)}.",
            "If it has moved, choose it again.",
        ) from error
    if other := _OTHER_FORMATS.get(path.suffix.lower()):
        raise InputError(f"{path.name} is in {other} format, which is not read.", SUPPORTED)
    if start[8:9] == b"{":
        return "safetensors"
    if start.startswith(b"PK") and (found := _archive_format(path)):
        return found
    if start.startswith(b"\x80"):  # A pickle, as torch wrote before 1.6.
        return "checkpoint"
    if start.startswith(b"version https://git-lfs"):
        raise InputError(
            f"{path.name} is a Git LFS placeholder, not the model itself.",
            "Download the full file.",
        )
    fault = "is not a model file" if start else "is empty"
    raise InputError(f"{path.name} {fault}.", SUPPORTED)


def _archive_format(path: Path) -> FileFormat | None:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {name.partition("/")[2] for name in archive.namelist()}
    except (zipfile.BadZipFile, ValueError, OSError, NotImplementedError) as error:
        raise damaged(path) from error
    if "constants.pkl" in members:
        return "torchscript"
    return "checkpoint" if "data.pkl" in members else None


def damaged(path: Path) -> InputError:
    return InputError(
        f"The model file {path.name} is damaged or cut short.", "Copy or download it again."
    )
