"""Loading TorchScript. The file is a program, so the caller must have the user's consent."""

import warnings
from pathlib import Path

import torch
from torch import nn

from audit_engine.card import ModelCard
from audit_engine.errors import InputError
from audit_engine.models.classifier import last_line


def load_torchscript(path: Path, _card: ModelCard) -> nn.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # torch.jit is deprecated, and still works.
            network: nn.Module = torch.jit.load(path, map_location="cpu")
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"The TorchScript file {path.name} could not be loaded: {last_line(error)}",
            "Copy it again, or ask the model's author for its weights.",
        ) from error
    return network
