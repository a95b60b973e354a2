"""Bare weights: safetensors, and getting them out of a checkpoint's wrapping."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch

from audit_engine.models import catalogue
from audit_engine.models.architectures import build_networks
from audit_engine.models.formats import damaged
from audit_engine.models.heads import Weights
from audit_engine.models.network import Network
from audit_engine.schema.sources import ModelSource

_WRAPPER_KEYS = ("state_dict", "model_state_dict", "model", "net", "network", "model_state")
_PREFIXES = ("module", "model", "net")
_TRAINING_ONLY = re.compile(
    r"[^.]*(loss|criterion|metric)[^.]*\.|(n_averaged|(class|pos)_weights?)$"
    r"|(.*\.)?(AuxLogits|aux[12])\."
)
_OLD_DENSENET = re.compile(r"(denselayer\d+\.(?:norm|conv))\.([12]\.)")


def load(source: ModelSource) -> list[Network]:
    return build_networks(unwrapped(read_safetensors(source.path)), source.card)


def read_safetensors(path: Path) -> Weights:
    try:
        return safetensors.torch.load_file(path)
    except safetensors.SafetensorError as error:
        raise damaged(path) from error


def unwrapped(saved: object) -> Weights:
    """Return the model's tensors under the names that its architecture gives them.

    Empty if none.
    """
    weights = {
        _OLD_DENSENET.sub(r"\1\2", key.replace("_orig_mod.", "")): value
        for key, value in _tensors(saved).items()
        if not _TRAINING_ONLY.match(key)
    }
    # A wrapper under any name is dropped too, if that makes the weights a known architecture.
    inner = weights
    while len(starts := Counter(key.partition(".")[0] for key in inner)) == 1:
        (start,) = starts
        if start in inner or catalogue.candidates(inner):
            break
        is_wrapper = inner is weights and start in _PREFIXES
        inner = {key.partition(".")[2]: value for key, value in inner.items()}
        weights = inner if is_wrapper or catalogue.candidates(inner) else weights
    return weights


def _tensors(saved: object) -> dict[str, torch.Tensor]:
    if not isinstance(saved, Mapping):
        return {}
    for key in _WRAPPER_KEYS:
        if inner := _tensors(saved.get(key)):
            return inner
    own = {str(key): value for key, value in saved.items() if isinstance(value, torch.Tensor)}
    if any(tensor.ndim > 1 for tensor in own.values()):
        return own
    # Under a name of the author's own. An optimiser's state has no tensor called "weight".
    nested = (_tensors(value) for value in saved.values() if value is not saved)
    return next((inner for inner in nested if any(key.endswith("weight") for key in inner)), {})
