"""One loader per format. Each returns every network that its file could be, usually one."""

from collections.abc import Callable
from importlib import import_module

from audit_engine.base.errors import InputError
from audit_engine.models.formats import FileFormat, detect_format
from audit_engine.models.network import ModelFile, Network

_MODULES: dict[FileFormat, str] = {
    "safetensors": "weights",
    "checkpoint": "checkpoint",
    "torchscript": "torchscript",
    "export": "exported",
    "onnx": "onnx_file",
    "keras": "keras_file",
    "transformers": "transformers_folder",
    "timm": "timm_folder",
    "python": "python_file",
}
"""Imported when needed, since several bring a large or optional library."""


def open_networks(file: ModelFile) -> list[Network]:
    try:
        module = import_module(f"{__name__}.{_MODULES[detect_format(file.path)]}")
    except ModuleNotFoundError as error:
        raise InputError(
            f"Reading {file.path.name} needs the package {error.name}, which is not installed.",
            'In CueCheck\'s folder, run: pip install ".[formats]"',
        ) from error
    load: Callable[[ModelFile], list[Network]] = module.load
    return load(file)
