"""Telling a model's format from its content, without loading it."""

import os
import re
import zipfile
from pathlib import Path
from typing import Literal

from audit_engine.base.errors import InputError, os_reason
from audit_engine.base.files import file_digest
from audit_engine.schema.provenance import Source
from audit_engine.schema.record import read_json

FileFormat = Literal[
    "safetensors",
    "checkpoint",
    "torchscript",
    "export",
    "onnx",
    "keras",
    "transformers",
    "timm",
    "python",
]

RUNS_CODE: frozenset[FileFormat] = frozenset({"torchscript", "export", "python"})
"""Always. A checkpoint, Keras file or Hugging Face folder may too, which its loader finds out."""
BARE_WEIGHTS: frozenset[FileFormat] = frozenset({"safetensors", "checkpoint"})
SUFFIXES = (
    *(".pt", ".pth", ".ckpt", ".safetensors", ".bin", ".tar", ".pkl", ".ts", ".torchscript"),
    *(".pt2", ".onnx", ".h5", ".hdf5", ".keras", ".py"),
)
SUPPORTED = (
    "Choose a PyTorch, safetensors, ONNX or Keras file, a Hugging Face or timm folder, or a "
    "model.py."
)
CONFIG_FILE = "config.json"

_PARTS_OF_A_FOLDER = ("*config.json", "*.safetensors", "*.bin", "*.py")
_HUB_WEIGHTS = ("model.safetensors", "pytorch_model.bin", CONFIG_FILE)


def whole_model(path: Path) -> Path:
    """Return the folder, where `path` is only one file of a Hugging Face or timm model."""
    return path.parent if path.name in _HUB_WEIGHTS and _folder_format(path.parent) else path


def detect_format(path: Path) -> FileFormat:
    if path.is_dir():
        if found := _folder_format(path):
            return found
        if (path / "saved_model.pb").exists():
            raise InputError(
                f"{path.name} is a TensorFlow SavedModel, which is not read.",
                "Ask the model's author for a .keras, .h5 or ONNX file.",
            )
        raise InputError(f"{path} is a folder, with no {CONFIG_FILE} of a model.", SUPPORTED)
    try:
        with path.open("rb") as file:
            start = file.read(64)
    except OSError as error:
        raise InputError(
            f"The model file {path} could not be read: {os_reason(error)}.",
            "If it has moved, choose it again.",
        ) from error
    if start.startswith(b"version https://git-lfs"):
        raise InputError(
            f"{path.name} is a Git LFS placeholder, not the model itself.",
            "Download the full file.",
        )
    if start and path.suffix.lower() == ".py":
        return "python"
    if start.startswith(b"\x89HDF"):
        return "keras"
    if start[8:9] == b"{" and start[5:8] == b"\0\0\0":
        return "safetensors"
    if start.startswith(b"PK") and (found := _archive_format(path)):
        return found
    if start.startswith(b"\x80"):  # A pickle, as torch wrote before 1.6.
        return "checkpoint"
    if start.startswith(b"\x08"):  # The first field of an ONNX file is its version.
        return "onnx"
    fault = "is not a model file" if start else "is empty"
    raise InputError(f"{path.name} {fault}.", SUPPORTED)


def read_config(folder: Path, name: str = CONFIG_FILE) -> dict[str, object]:
    values = read_json(folder / name, what="model's file", remedy="Copy or download it again.")
    return values if isinstance(values, dict) else {}


def side_files(onnx: Path) -> list[Path]:
    """Return the files in which an ONNX model keeps weights. Each has an entry "location"."""
    content = onnx.read_bytes()
    entries = re.finditer(rb"\n\x08location\x12([\x01-\x7f])", content)
    names = {content[e.end() : e.end() + e[1][0]].decode(errors="replace") for e in entries}
    return [onnx.parent / name for name in sorted(names)]


def _side_digests(path: Path) -> dict[str, str]:
    files = side_files(path) if detect_format(path) == "onnx" else []
    names = {file: Path(os.path.relpath(file, path.parent)).as_posix() for file in files}
    return {name: file_digest(file) for file, name in names.items() if file.is_file()}


def model_source(path: Path | None) -> Source:
    """Return the digests of the model's file and its side files, or of its folder's parts."""
    if path is None or not path.is_dir():
        return Source.at(path, {"": file_digest(path), **_side_digests(path)} if path else {})
    files = (file for pattern in _PARTS_OF_A_FOLDER for file in path.glob(pattern))
    return Source.at(path, {file.name: file_digest(file) for file in files})


def damaged(path: Path) -> InputError:
    return InputError(
        f"The model file {path.name} is damaged or cut short.", "Copy or download it again."
    )


def _folder_format(folder: Path) -> FileFormat | None:
    config = read_config(folder) if (folder / CONFIG_FILE).is_file() else {}
    if "architecture" in config and ("pretrained_cfg" in config or "input_size" in config):
        return "timm"
    return "transformers" if "model_type" in config else None


def _archive_format(path: Path) -> FileFormat | None:
    try:
        with zipfile.ZipFile(path) as archive:
            names = set(archive.namelist())
    except (zipfile.BadZipFile, ValueError, OSError, NotImplementedError) as error:
        raise damaged(path) from error
    members = {name.partition("/")[2] for name in names}
    if "archive_format" in members or "serialized_exported_program.json" in names:
        return "export"
    if "constants.pkl" in members:
        return "torchscript"
    if "data.pkl" in members:
        return "checkpoint"
    return "keras" if CONFIG_FILE in names and "metadata.json" in names else None
