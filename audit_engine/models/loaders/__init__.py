"""One loader per format. Each returns every network that its file could be, usually one."""

import copy
from collections.abc import Callable
from importlib import import_module

from torch import nn

from audit_engine.base.errors import InputError
from audit_engine.models.formats import FileFormat, detect_format
from audit_engine.models.loaders.python_file import as_network
from audit_engine.models.network import Network
from audit_engine.schema.sources import ModelSource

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


def open_networks(source: ModelSource) -> list[Network]:
    """Return every network that the source could be. A module in memory is copied."""
    if callable(model := source.model):  # A copy, since an audit changes its mode and device.
        return [as_network(copy.deepcopy(model).cpu() if isinstance(model, nn.Module) else model)]
    try:
        module = import_module(f"{__name__}.{_MODULES[detect_format(source.path)]}")
    except ModuleNotFoundError as error:
        raise InputError(
            f"Reading {source.path.name} needs the package {error.name}, which is not installed.",
            'In CueCheck\'s folder, run: pip install ".[formats]"',
        ) from error
    load: Callable[[ModelSource], list[Network]] = module.load
    return load(source)
