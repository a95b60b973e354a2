"""A program saved by torch.export, usually named .pt2."""

import warnings

import torch
from torch import nn

from audit_engine.base.errors import InputError, last_line
from audit_engine.models.network import Frozen, Network, image_layout
from audit_engine.schema.sources import ModelSource


def load(source: ModelSource) -> list[Network]:
    source.require_trust("is an exported PyTorch program")
    try:
        with warnings.catch_warnings(action="ignore"), source.path.open("rb") as content:
            program = torch.export.load(content)
            module = _with_layers(program)
    except Exception as error:  # Its reader raises whatever the damage leads to.
        raise InputError(
            f"The exported program {source.path.name} could not be loaded: {last_line(error)}",
            "It may come from another version of PyTorch. Ask its author for an ONNX file.",
        ) from error
    inputs = [n for n in program.graph.nodes if n.name in program.graph_signature.user_inputs]
    if len(inputs) != 1:
        raise InputError(
            f"The model takes {len(inputs)} inputs.", "CueCheck audits models of one image alone."
        )
    shape = tuple(inputs[0].meta["val"].shape)
    last, channels, size = image_layout(shape)
    batch = shape[0]
    if not isinstance(batch, int):  # It is free, perhaps within bounds.
        bounds = program.range_constraints.get(batch.node.expr)
        batch = int(bounds.upper) if bounds is not None and bounds.upper < 64 else None
    return [Network(Frozen(module, batch=batch, channels_last=last), size=size, channels=channels)]


def _with_layers(program: torch.export.ExportedProgram) -> nn.Module:
    """Return the program with its layers restored for Grad-CAM, or else as it is."""
    try:
        return torch.export.unflatten(program)
    except (RuntimeError, AssertionError, KeyError):
        return program.module()
