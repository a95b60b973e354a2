"""Fitting saved weights to one stock architecture: its stem, its body, and a head of their own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import nn

from audit_engine.models import matching
from audit_engine.models.catalogue import HEADS
from audit_engine.models.heads import Head, Wiring, find_heads, pooling_for
from audit_engine.models.matching import Pairs, Weights
from audit_engine.models.network import Network

_POOLS = ("avgpool", "global_pool")
_MOST_STRAY_VALUES = 1024
"""More unexplained values than these are a part of the model that cannot be rebuilt."""


@dataclass(frozen=True)
class Fit:
    """One way in which the weights fill an architecture."""

    weights: Weights
    body: Pairs
    by_shape: bool
    head: Head | None = None
    """None where the stock network is whole."""
    place: str = ""
    """The part of the stock network that the head replaces."""
    pool: str = ""
    """The pooling that is replaced, where the head takes each feature twice."""
    other_heads: tuple[Head, ...] = ()

    @property
    def outputs(self) -> int | None:
        return self.head.last.gives if self.head else None

    @property
    def output_name(self) -> str | None:
        return self.head.last.name if self.head and self.other_heads else None

    @property
    def keeps_layer_names(self) -> bool:
        """Whether most layers are named as in the architecture, which then is likely their own."""
        same = [a.split(".")[-2:] == b.split(".")[-2:] for a, b in self.body.items()]
        return sum(same) > 0.8 * len(same)

    @property
    def unused(self) -> list[str]:
        used = {*self.body.values(), *(self.head.keys if self.head else ())}
        return [key for key in self.weights if key not in used]

    @property
    def strays(self) -> list[str]:
        """The unused weights that are not another head's, and so may have shaped the scores."""
        return [key for key in self.unused if all(key not in h.keys for h in self.other_heads)]

    def network(self, module: nn.Module, wiring: Wiring) -> Network:
        """Fill a new instance of the architecture."""
        channels = _refit_stem(module, self.weights)
        # `body` was paired with every tensor outside the head, so none can be missing.
        module.load_state_dict({k: self.weights[v] for k, v in self.body.items()}, strict=False)
        if self.head:
            head = self.head.module(wiring)
            is_whole = isinstance(module.get_submodule(self.place), nn.Sequential)
            module.set_submodule(
                self.place, nn.Sequential(nn.Flatten(), head) if is_whole else head
            )
            if self.pool:
                setattr(module, self.pool, pooling_for(self.head))
        layers = (key.removesuffix(".weight").removesuffix(".bias") for key in self.unused)
        return Network(
            module,
            head_activation=wiring[0],
            head_order=wiring[1],
            channels=channels,
            output="logits",
            output_name=self.output_name,
            unused=tuple(dict.fromkeys(layers)),
            doubtful=bool(self.strays),
            matched_by_shape=self.by_shape,
        )


def fits_of(
    outline: nn.Module, weights: Weights, pairing: Callable[[Weights, Weights], Pairs | None]
) -> list[Fit]:
    """Return a fit for each head in the weights, keeping as much of the stock network as can be."""
    _refit_stem(outline, weights)
    for place, width in (*_head_places(outline), ("", 0)):
        if not (body := pairing(_tensors(outline, place), weights)):
            continue
        whole = Fit(weights, body, pairing is matching.by_shape)
        fits = list(_with_heads(whole, outline, place, width)) if place else [whole]
        fits = [f for f in fits if sum(weights[k].numel() for k in f.strays) <= _MOST_STRAY_VALUES]
        if fits:
            return fits
    return []


def misfits(outline: nn.Module, weights: Weights) -> list[str]:
    """Say how the weights differ from an architecture that they do not fit."""
    _refit_stem(outline, weights)
    place = next(_head_places(outline), ("", 0))[0]
    wanted = _tensors(outline, place)
    prefix = next(iter(matching.prefixes(wanted, weights)), "")
    pairs = matching.by_shape(wanted, weights) or {key: prefix + key for key in wanted}
    faults = [
        f"{name} has shape {list(weights[name].shape)} where {list(wanted[key].shape)} is expected"
        if name in weights
        else f"{key} is missing"
        for key, name in pairs.items()
        if name not in weights or weights[name].shape != wanted[key].shape
    ]
    left = [f"{key} is left over" for key in weights.keys() - pairs.values()]
    return faults or sorted(left) or ["they have no last layer, as if they were only a backbone"]


def _with_heads(whole: Fit, outline: nn.Module, place: str, width: int) -> Iterator[Fit]:
    rest = {key: whole.weights[key] for key in whole.unused}
    heads, pool = find_heads(rest, width), ""
    if not heads and (pool := next((name for name in _POOLS if _pools(outline, name)), "")):
        heads = [head for head in find_heads(rest, 2 * width) if pooling_for(head)]
    for head in heads:
        others = tuple(other for other in heads if other is not head)
        yield replace(whole, head=head, place=place, pool=pool, other_heads=others)


def _pools(network: nn.Module, name: str) -> bool:
    return "AdaptiveAvgPool" in repr(getattr(network, name, "")) or hasattr(
        getattr(network, name, ""), "pool_type"
    )


def _head_places(network: nn.Module) -> Iterator[tuple[str, int]]:
    """Yield the parts that fine-tuning replaces, the smallest first, with their inputs."""
    linears = {name: m for name, m in network.named_modules() if isinstance(m, nn.Linear)}
    last = next(reversed(linears), "")
    if (top := last.partition(".")[0]) in HEADS:
        yield last, linears[last].in_features
        if isinstance(whole := network.get_submodule(top), nn.Sequential):
            yield top, next(m.in_features for m in whole.modules() if isinstance(m, nn.Linear))


def _tensors(network: nn.Module, without: str) -> Weights:
    return {
        key: tensor
        for key, tensor in network.state_dict().items()
        if not key.endswith("num_batches_tracked") and not key.startswith(f"{without}.")
    }


def _refit_stem(network: nn.Module, weights: Weights) -> int | None:
    """Give the first layer the saved one's channels and bias, and return its channels."""
    stem = next((layer for layer in network.modules() if isinstance(layer, nn.Conv2d)), None)
    if stem is None:
        return None
    for channels in (3, 1):
        shape = (stem.out_channels, channels, *stem.kernel_size)
        if key := next((key for key, tensor in weights.items() if tensor.shape == shape), None):
            stem.in_channels, stem.weight = channels, nn.Parameter(torch.empty(shape))
            if f"{key.removesuffix('weight')}bias" in weights:
                stem.bias = nn.Parameter(torch.empty(stem.out_channels))
            break
    return stem.in_channels
