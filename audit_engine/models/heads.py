"""Rebuilding the head that fine-tuning gave a stock network, from the weights beside its body."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

import torch
from torch import nn

from audit_engine.base.names import shared_start
from audit_engine.models.matching import Weights, natural
from audit_engine.schema.card import Activation, HeadOrder

ACTIVATIONS: dict[Activation, tuple[type[nn.Module], float]] = {
    "relu": (nn.ReLU, 0.0),
    "gelu": (nn.GELU, -0.17),
    "silu": (nn.SiLU, -0.279),
    "tanh": (nn.Tanh, -1.0),
    "none": (nn.Identity, -float("inf")),
}
"""Each with the least that it can give."""
Wiring = tuple[Activation | None, HeadOrder | None]
"""What weights cannot show. Either is None where the head leaves no room for it."""

_NORM_PARTS = {"weight", "bias", "running_mean", "running_var"}
_TELLING_WIDTH = 12
"""So many means of a batch norm are not all above zero by chance."""


@dataclass(frozen=True)
class Layer:
    """A linear layer, a batch norm or a layer norm."""

    name: str
    tensors: Weights

    @property
    def is_linear(self) -> bool:
        return self.tensors["weight"].ndim == 2

    @property
    def takes(self) -> int:
        return self.tensors["weight"].shape[-1]

    @property
    def gives(self) -> int:
        return len(self.tensors["weight"])

    def module(self) -> nn.Module:
        made: nn.Module
        if self.is_linear:
            made = nn.Linear(self.takes, self.gives, bias="bias" in self.tensors)
        else:
            made = (nn.BatchNorm1d if "running_mean" in self.tensors else nn.LayerNorm)(self.takes)
        made.load_state_dict(self.tensors)
        return made


@dataclass(frozen=True)
class Head:
    """Layers that lead from a body's features to scores, in order."""

    layers: tuple[Layer, ...]

    @property
    def last(self) -> Layer:
        return next(layer for layer in reversed(self.layers) if layer.is_linear)

    @property
    def keys(self) -> set[str]:
        return {f"{layer.name}.{part}" for layer in self.layers for part in layer.tensors}

    def wirings(self, activation: Activation | None, order: HeadOrder | None) -> list[Wiring]:
        """Return each way to fill the gaps between the layers that agrees with what is given."""
        gaps = list(self._gaps())
        if not gaps:
            return [(None, None)]
        norms = [self.layers[gap[0]] for gap in gaps if len(gap) > 1]
        found: list[Wiring] = []
        for each in [activation] if activation else ACTIVATIONS:
            if not norms or each == "none":
                found.append((each, None))
            else:
                found += [(each, one) for one in ([order] if order else _orders(norms, each))]
        return found

    def module(self, wiring: Wiring) -> nn.Module:
        activation, order = wiring
        parts = [layer.module() for layer in self.layers]
        for gap in reversed(list(self._gaps())):
            parts.insert(
                gap[-1 if order == "norm first" else 0], ACTIVATIONS[activation or "none"][0]()
            )
        return nn.Sequential(*parts) if parts[1:] else parts[0]

    def _gaps(self) -> Iterator[list[int]]:
        """Yield, for each two linear layers, the places between them where an activation fits."""
        linears = [at for at, layer in enumerate(self.layers) if layer.is_linear]
        for start, end in itertools.pairwise(linears):
            places = range(start + 1, end + 1)
            if gap := [at for at in places if not _are_adjacent(*self.layers[at - 1 : at + 1])]:
                yield gap


class BothPools(nn.Module):
    """Joins each feature's maximum and its mean, as the heads of fastai and timm can."""

    def __init__(self, *, maximum_first: bool) -> None:
        super().__init__()
        self.maximum_first = maximum_first

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        both = [features.amax(dim=(2, 3)), features.mean(dim=(2, 3))]
        return torch.cat(both if self.maximum_first else both[::-1], dim=1)


def find_heads(weights: Weights, width: int) -> list[Head]:
    """Return each chain of layers among the weights that starts from `width` features."""
    layers = list(_layers(weights))
    linears = [layer for layer in layers if layer.is_linear]
    ends = [a for a in linears if not any(b.takes == a.gives for b in linears if b is not a)]
    chains = (_chain([each for each in layers if _serves(each, end, ends)], end) for end in ends)
    return [Head(chain) for chain in chains if chain[0].takes == width]


def pooling_for(head: Head) -> BothPools | None:
    """Return the pooling for a head that takes every feature twice, if its batch norm shows it."""
    if (means := head.layers[0].tensors.get("running_mean")) is None:
        return None
    first, second = means.chunk(2)
    if (first >= second).all() == (first <= second).all():
        return None
    return BothPools(maximum_first=bool((first >= second).all()))


def _layers(weights: Weights) -> Iterator[Layer]:
    keys = sorted(weights, key=natural) if list(weights) == sorted(weights) else list(weights)
    for name in dict.fromkeys(key.rpartition(".")[0] for key in keys):
        tensors = {p: weights[f"{name}.{p}"] for p in _NORM_PARTS if f"{name}.{p}" in weights}
        dimensions = tensors["weight"].ndim if "weight" in tensors else 0
        if dimensions == 2 or (dimensions == 1 and "bias" in tensors):
            yield Layer(name, tensors)


def _serves(layer: Layer, end: Layer, ends: Sequence[Layer]) -> bool:
    """Return whether no other head's name is nearer to the layer's than that of `end`."""

    def nearness(other: Layer) -> int:
        return shared_start(each.name.split(".") for each in (layer, other))

    return nearness(end) == max(map(nearness, ends))


def _chain(layers: Sequence[Layer], end: Layer) -> tuple[Layer, ...]:
    """Order layers by their widths, and where those are equal, as they were saved."""
    place = {layer.name: at for at, layer in enumerate(layers)}
    chain, free = [end], [each for each in reversed(layers) if each.is_linear and each is not end]
    while before := next((each for each in free if each.gives == chain[0].takes), None):
        free = [each for each in free if each is not before]
        chain.insert(0, before)
    widths = [chain[0].takes, *(layer.gives for layer in chain)]
    slots: list[list[Layer]] = [[], *([layer] for layer in chain)]
    for norm in (layer for layer in layers if not layer.is_linear):
        if fits := [at for at, width in enumerate(widths) if width == norm.takes]:
            passed = sum(place[layer.name] < place[norm.name] for layer in chain)
            slots[min(fits, key=lambda at: abs(at - passed))].append(norm)
    return tuple(itertools.chain(*slots))


def _are_adjacent(first: Layer, second: Layer) -> bool:
    """Return whether two layers are numbered in a row in one Sequential."""
    parent, dot, number = first.name.rpartition(".")
    return number.isdecimal() and second.name == f"{parent}{dot}{int(number) + 1}"


def _orders(norms: Sequence[Layer], activation: Activation) -> Sequence[HeadOrder]:
    """Return the possible orders. A batch norm has recorded the means of what came before it."""
    recorded = [norm.tensors["running_mean"] for norm in norms if "running_mean" in norm.tensors]
    means = torch.cat(recorded) if recorded else torch.zeros(1)
    if means.min() < ACTIVATIONS[activation][1]:
        return ["norm first"]
    if activation == "relu" and (means > 0).sum() >= _TELLING_WIDTH:
        return ["activation first"]
    return get_args(HeadOrder)
