"""Refitting a stock network to the head and stem that fine-tuning gave it."""

import itertools
from collections.abc import Iterator, Mapping

import torch
from torch import nn

from audit_engine.models.catalogue import HEADS
from audit_engine.schema.card import Activation

Weights = Mapping[str, torch.Tensor]

ACTIVATIONS: dict[Activation, type[nn.Module]] = {
    "relu": nn.ReLU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "tanh": nn.Tanh,
    "none": nn.Identity,
}


def output_count(weights: Weights) -> int | None:
    layers = [key for key, w in weights.items() if w.ndim > 1 and key.partition(".")[0] in HEADS]
    last = max(reversed(layers), key=_depth_order, default=None)
    return None if last is None else len(weights[last])


def refit_stem(network: nn.Module, weights: Weights) -> int | None:
    """Fit the first layer to the weights, and return the number of input channels."""
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Conv2d):
            saved = weights.get(f"{name}.weight")
            if saved is not None and saved.shape[1:2] == (1,) and layer.in_channels == 3:
                layer.in_channels = 1
                layer.weight = nn.Parameter(layer.weight[:, :1].clone())
            if f"{name}.bias" in weights and layer.bias is None:
                layer.bias = nn.Parameter(torch.zeros(layer.out_channels))
            return layer.in_channels
    return None


def refit_head(network: nn.Module, weights: Weights, activation: Activation) -> bool:
    """Rebuild a head that became a Linear or a Sequential of them.

    Returns whether it has a gap between two layers, where only `activation` says what stood.
    """
    expected = network.state_dict()
    strange = [
        k
        for k in weights
        if k.partition(".")[0] in HEADS
        and (k not in expected or expected[k].shape != weights[k].shape)
    ]
    layers = {key.rpartition(".")[0] for key in strange}
    parents = {name.rpartition(".")[0] if name[-1:].isdigit() else name for name in layers}
    if len(parents) != 1 or not _is_plain_head(network, parent := parents.pop()):
        return False
    if f"{parent}.weight" in weights:
        network.set_submodule(parent, _layer(weights, parent) or nn.Identity())
        return False
    places = (
        key.removeprefix(f"{parent}.").partition(".")[0]
        for key in weights
        if key.startswith(f"{parent}.")
    )
    count = max((int(place) + 1 for place in places if place.isdecimal()), default=0)
    parts = [_layer(weights, f"{parent}.{at}") for at in range(min(count, 64))]
    for at, stock in enumerate(network.get_submodule(parent).children()):
        if at < len(parts) and isinstance(stock, nn.LayerNorm | nn.Flatten):  # ConvNeXt's.
            parts[at] = stock
    linears = [at for at, part in enumerate(parts) if isinstance(part, nn.Linear)]
    gaps = [
        gap
        for a, b in itertools.pairwise(linears)
        for gap in itertools.islice(_gaps(parts, a, b), 1)
    ]
    stand_ins = (ACTIVATIONS[activation if at in gaps else "none"]() for at in range(len(parts)))
    network.set_submodule(
        parent, nn.Sequential(*(p or s for p, s in zip(parts, stand_ins, strict=True)))
    )
    return bool(gaps)


def _gaps(parts: list[nn.Module | None], start: int, end: int) -> Iterator[int]:
    return (at for at in range(start, end) if parts[at] is None)


def _is_plain_head(network: nn.Module, name: str) -> bool:
    """Return whether the head can be replaced.

    Replacing a head that also pools, as timm's may, would lose that step.
    """
    module = dict(network.named_modules()).get(name)
    return isinstance(module, nn.Linear | nn.Sequential)


def _layer(weights: Weights, name: str) -> nn.Module | None:
    weight = weights.get(f"{name}.weight")
    if weight is not None and weight.ndim == 2:
        return nn.Linear(weight.shape[1], weight.shape[0], bias=f"{name}.bias" in weights)
    if weight is not None and weight.ndim == 1:
        return (nn.BatchNorm1d if f"{name}.running_mean" in weights else nn.LayerNorm)(len(weight))
    return None


def _depth_order(key: str) -> tuple[bool, list[int]]:
    """Return a key that sorts layers by depth.

    safetensors sorts by name, which would put layer 10 before layer 2.
    """
    return "pre_logits" not in key, [int(part) for part in key.split(".") if part.isdecimal()]
