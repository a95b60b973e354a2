"""TorchScript."""

import warnings

import torch

from audit_engine.base.errors import InputError, last_line
from audit_engine.models.network import Network
from audit_engine.schema.sources import ModelSource


def load(source: ModelSource) -> list[Network]:
    source.require_trust("is TorchScript")
    try:
        # torch.jit is deprecated, and still works. On Windows it opens only ASCII paths itself.
        with warnings.catch_warnings(action="ignore"), source.path.open("rb") as content:
            return [Network(torch.jit.load(content, map_location="cpu"))]
    except (RuntimeError, ValueError, AttributeError) as error:
        raise InputError(
            f"The TorchScript file {source.path.name} could not be loaded: {last_line(error)}",
            "Copy it again, or ask the model's author for its weights or an ONNX file.",
        ) from error
