"""Loading bare weights and training checkpoints, without running any code in them."""

import pickle
import warnings
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from torch import nn

from audit_engine.card import ModelCard
from audit_engine.errors import InputError
from audit_engine.models.architectures import Weights, build_network
from audit_engine.models.formats import SUPPORTED, damaged

_WRAPPER_KEYS = ("state_dict", "model_state_dict", "model", "net", "network")
_PREFIXES = ("module.", "model.", "_orig_mod.", "net.")


def load_safetensors(path: Path, card: ModelCard) -> nn.Module:
    try:
        weights = safetensors.torch.load_file(path)
    except safetensors.SafetensorError as error:
        raise damaged(path) from error
    return build_network(_unwrapped(weights, path), card)


def load_checkpoint(path: Path, card: ModelCard) -> nn.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # About pickle protocols.
            saved = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path.name} holds more than weights, or is damaged. Opening it could run code, so "
            "it was not opened.",
            "Ask the model's author to save it with torch.save(model.state_dict(), file), or as "
            "TorchScript.",
        ) from error
    except Exception as error:  # A damaged pickle can raise anything.
        raise damaged(path) from error
    return build_network(_unwrapped(saved, path), card)


def _unwrapped(saved: object, path: Path) -> Weights:
    """The tensors, out of a checkpoint's wrapping and without a training wrapper's prefix."""
    while isinstance(saved, Mapping):
        inner = [saved[key] for key in _WRAPPER_KEYS if isinstance(saved.get(key), Mapping)]
        if not inner:
            break
        saved = inner[0]
    items = saved.items() if isinstance(saved, Mapping) else ()
    weights = {str(key): value for key, value in items if isinstance(value, torch.Tensor)}
    if not weights:
        raise InputError(f"{path.name} holds no model weights.", SUPPORTED)
    while shared := [p for p in _PREFIXES if all(key.startswith(p) for key in weights)]:
        weights = {key.removeprefix(shared[0]): value for key, value in weights.items()}
    return weights
