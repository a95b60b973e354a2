"""Pairing saved tensors with an architecture's, under whatever names they were saved."""

import itertools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

import torch

from audit_engine.base.names import shared_start
from audit_engine.models.catalogue import body_layers

Weights = Mapping[str, torch.Tensor]
Pairs = dict[str, str]
"""The saved name of each of the architecture's tensors."""


def by_name(wanted: Weights, saved: Weights) -> Pairs | None:
    """Pair tensors of one name and shape, allowing for a wrapper's prefix."""
    for prefix in prefixes(wanted, saved):
        pairs = {key: prefix + key for key in wanted}
        if all(name in saved and saved[name].shape == wanted[k].shape for k, name in pairs.items()):
            return pairs
    return None


def by_shape(wanted: Weights, saved: Weights) -> Pairs | None:
    """Pair tensors of one kind and shape, in the order in which they occur.

    None if some are missing, or if the file has lost their order and their names do not give it.
    """
    names, ranks = list(saved), _first_places(wanted)
    lost_order = names == sorted(names)
    if lost_order:
        names.sort(key=lambda name: [_rank(part, ranks) for part in name.split(".")])
    body = [key.split(".") for key in body_layers(saved)] or [[]]
    depth = shared_start(body)
    names.sort(key=lambda name: name.split(".")[:depth] != body[0][:depth])  # The head comes last.
    offered, pairs = _by_kind(names, saved), Pairs()
    for kind, keys in _by_kind(wanted, wanted).items():
        found = offered.get(kind, [])[: len(keys)]
        if len(found) < len(keys) or (lost_order and not _is_ordered(found, ranks)):
            return None
        pairs |= dict(zip(keys, found, strict=True))
    return pairs


def prefixes(wanted: Weights, saved: Weights) -> list[str]:
    """Return the prefixes under which the architecture's first tensor was saved."""
    first = next(iter(wanted))
    return [name.removesuffix(first) for name in saved if f".{name}".endswith(f".{first}")]


def natural(name: str) -> list[object]:
    """Return a key that sorts layer 2 before layer 10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _by_kind(names: Iterable[str], weights: Weights) -> dict[Hashable, list[str]]:
    """Group tensors that could take each other's place."""
    groups: dict[Hashable, list[str]] = defaultdict(list)
    for name in names:
        layer = name.removesuffix(part := name.rpartition(".")[2])
        main = weights.get(f"{layer}weight", weights[name])
        groups[part, weights[name].shape, main.shape, f"{layer}running_mean" in weights].append(
            name
        )
    return groups


def _first_places(wanted: Weights) -> dict[str, int]:
    parts = dict.fromkeys(part for key in wanted for part in key.split("."))
    return {part: at for at, part in enumerate(parts)}


def _rank(part: str, ranks: Mapping[str, int]) -> tuple[int, list[object]]:
    if part.isdecimal():
        return 0, [int(part)]
    return (1, [ranks[part]]) if part in ranks else (2, natural(part))


def _is_ordered(names: Sequence[str], ranks: Mapping[str, int]) -> bool:
    """Return whether numbers, or the architecture's own words, put each name before the next."""
    for pair in itertools.pairwise(names):
        parts = zip(*(name.split(".") for name in pair), strict=False)
        a, b = next((a, b) for a, b in parts if a != b)
        if re.sub(r"\d+", "", a) != re.sub(r"\d+", "", b) and not {a, b} <= ranks.keys():
            return False
    return True
