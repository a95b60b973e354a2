"""TorchScript."""

import warnings

import torch

from audit_engine.base.errors import InputError, last_line
from audit_engine.models.network import ModelFile, Network


def load(file: ModelFile) -> list[Network]:
    file.require_trust("is TorchScript")
    try:
        with warnings.catch_warnings(action="ignore"):  # torch.jit is deprecated, and still works.
            return [Network(torch.jit.load(file.path, map_location="cpu"))]
    except (RuntimeError, ValueError, AttributeError) as error:
        raise InputError(
            f"The TorchScript file {file.path.name} could not be loaded: {last_line(error)}",
            "Copy it again, or ask the model's author for its weights or an ONNX file.",
        ) from error
