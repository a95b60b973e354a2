"""Bare weights: finding the models in a checkpoint, and choosing among them or averaging them."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import safetensors.torch
import torch
from torch import nn

from audit_engine.base.errors import InputError
from audit_engine.base.names import quoted, shared_start
from audit_engine.models.architectures import build_networks
from audit_engine.models.formats import damaged
from audit_engine.models.matching import Weights
from audit_engine.models.network import Network, main_output
from audit_engine.schema.card import ModelCard
from audit_engine.schema.recipes import is_moving_average
from audit_engine.schema.sources import ModelSource

MAX_MODELS = 20
_DEEPEST = 6
_TRAINING_ONLY = re.compile(
    r"[^.]*(loss|criterion|metric)[^.]*\.|(.*\.)?(n_averaged|(class|pos)_weights?|num_updates|"
    r"decay|steps?|initted|num_batches_tracked|total_ops|total_params)$|(.*\.)?(AuxLogits|aux[12])\."
)
_OLD_DENSENET = re.compile(r"(denselayer\d+\.(?:norm|conv))\.([12]\.)")
_SNAPSHOT = re.compile(r"epoch|step|iter|stage|phase|task|(best|last)(?!.*fold)", re.IGNORECASE)


class Ensemble(nn.Module):
    """Averages its members' probabilities. It gives logits if they do."""

    def __init__(
        self, members: Sequence[nn.Module], *, multi_label: bool, of_logits: bool = True
    ) -> None:
        super().__init__()
        self.members, self.multi_label = nn.ModuleList(members), multi_label
        self.of_logits = of_logits

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        logits = torch.stack([main_output(member(batch)) for member in self.members])
        if not self.of_logits:
            return logits.mean(0)
        if self.multi_label or logits.shape[2] == 1:
            yes, no = (nn.functional.logsigmoid(each).logsumexp(0) for each in (logits, -logits))
            return yes - no
        return logits.log_softmax(2).logsumexp(0)


def load(source: ModelSource) -> list[Network]:
    return networks_of(models_in(read_safetensors(source.path)), source.card)


def read_safetensors(path: Path) -> Weights:
    """Read the tensors, sorted by name, since the format does not keep their order."""
    try:
        return dict(sorted(safetensors.torch.load_file(path).items()))
    except safetensors.SafetensorError as error:
        raise damaged(path) from error


def models_in(saved: object) -> dict[str, Weights]:
    """Return each distinct set of weights in what was saved, named by where it lies."""
    found: dict[str, Weights] = {}
    for path, tensors in _state_dicts(_plainly_named(saved), ()):
        for prefix, copy in _copies(tensors).items():
            weights = _completed(copy, next(iter(found.values()), {}))
            if weights and not any(_are_equal(weights, other) for other in found.values()):
                found[".".join(filter(None, (*path, prefix))) or "main"] = weights
            if len(found) > MAX_MODELS:
                raise InputError(
                    f"The file holds more than {MAX_MODELS} models.",
                    "Ask its author for the one that is in use, in a file of its own.",
                )
    return found


def networks_of(models: Mapping[str, Weights], card: ModelCard | None) -> list[Network]:
    """Build the networks that the card asks for, or else the likely ones."""
    if len(models) < 2:
        return build_networks(next(iter(models.values()), {}), card)
    choices, networks, errors = chosen_sets(list(models), card), [], []
    for names in choices:
        try:
            built = [build_networks(models[name], card) for name in names]
        except InputError as error:  # It may be a part of the training, such as a discriminator.
            errors.append(error)
            continue
        rest = tuple(name for name in models if name not in names)
        networks += [
            replace(each, weights=names, sets=tuple(models), unused=(*rest, *each.unused))
            for each in _averaged(built, multi_label=bool(card and card.multi_label))
        ]
    if not networks:
        raise errors[0]
    is_open = len(choices) - len(errors) > 1
    return [replace(each, usual=False) for each in networks] if is_open else networks


def chosen_sets(names: Sequence[str], card: ModelCard | None) -> list[tuple[str, ...]]:
    """Return the sets of weights that may be meant. Those in one tuple are averaged.

    A moving average is what its author would run, and folds are averaged. Between any others, the
    user must choose.
    """
    if card and (unknown := [name for name in card.weights if name not in names]):
        raise InputError(
            f"The file holds no weights called {quoted(unknown)}.",
            f"Choose among {quoted(names, most=MAX_MODELS)}, in the model's description.",
        )
    if card and card.weights:
        return [card.weights]
    names = [name for name in names if is_moving_average(name)] or names
    numbered = len({re.sub(r"\d+", "", name) for name in names}) == 1
    stems = " ".join(part for name in names for part in name.split(".") if re.search(r"\d", part))
    return [tuple(names)] if numbered and not _SNAPSHOT.search(stems) else [(n,) for n in names]


def _averaged(built: Sequence[list[Network]], *, multi_label: bool) -> list[Network]:
    """Join the members. Where they could be several networks, all are taken to be the same one."""
    if len(built) == 1:
        return built[0]
    kinds = [{(n.architecture, n.head_activation, n.head_order): n for n in each} for each in built]
    shared = [[own[kind] for own in kinds] for kind in kinds[0] if all(kind in k for k in kinds)]
    if not shared:
        raise InputError(
            "The file holds models of different architectures.",
            "Ask its author for a model.py that joins them, or for an ONNX file.",
        )
    return [
        replace(group[0], module=Ensemble([n.module for n in group], multi_label=multi_label))
        for group in shared
    ]


def _plainly_named(saved: object) -> object:
    """Rename the two sets where MMEngine or Lightning has saved the average as `state_dict`."""
    if not isinstance(saved, Mapping):
        return saved
    swapped = saved.get("ema_state_dict")
    is_swapped = isinstance(swapped, Mapping) and "steps" in swapped
    raw = swapped if is_swapped else saved.get("current_model_state")
    return saved if raw is None else {"ema": saved.get("state_dict"), "raw": raw}


def _state_dicts(
    saved: object, path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], dict[str, torch.Tensor]]]:
    """Yield every dictionary of weights. An optimiser's state has no tensor called "weight"."""
    if len(path) > _DEEPEST or not isinstance(saved, Mapping | list | tuple):
        return
    items = list(saved.items() if isinstance(saved, Mapping) else enumerate(saved))
    own = {
        _OLD_DENSENET.sub(r"\1\2", str(key).replace("_orig_mod.", "")): value
        for key, value in items
        if isinstance(value, torch.Tensor) and not _TRAINING_ONLY.match(str(key))
    }
    is_average = path[-1:] == ("shadow_params",) and own  # torch_ema's bare list.
    if is_average or any(key.endswith("weight") and each.ndim > 1 for key, each in own.items()):
        yield path, own
        return
    inner = [found for key, value in items for found in _state_dicts(value, (*path, str(key)))]
    bodies = [found for found in inner if any(each.ndim > 2 for each in found[1].values())]
    if len(bodies) == 1 < len(inner):  # A body and its head were saved apart.
        yield path, {f"{at[-1]}.{key}": t for at, part in inner for key, t in part.items()}
    else:
        yield from inner


def _copies(weights: Weights) -> dict[str, Weights]:
    """Split weights that hold one network several times over, by each copy's prefix."""
    uses = Counter(tensor.shape for tensor in weights.values() if tensor.ndim > 1)
    rarest = min(uses, key=uses.__getitem__)
    keys = [key.split(".") for key, tensor in weights.items() if tensor.shape == rarest]
    tail = shared_start(parts[::-1] for parts in keys)
    starts = [".".join([*parts[: len(parts) - tail], ""]) for parts in keys]
    copies: dict[str, dict[str, torch.Tensor]] = {start: {} for start in starts}
    for key, tensor in weights.items():
        start = max((each for each in starts if key.startswith(each)), key=len, default=None)
        if start is None:
            return {"": weights}
        copies[start][key.removeprefix(start)] = tensor
    if len({frozenset(copy) for copy in copies.values()}) > 1:
        return {"": weights}
    return {start.removesuffix("."): copy for start, copy in copies.items()}


def _completed(weights: Weights, whole: Weights) -> Weights:
    """Give a moving average of the parameters alone the first model's names and statistics."""
    learned = [key for key in whole if "running_" not in key]
    if [whole[key].shape for key in learned] == [each.shape for each in weights.values()]:
        is_unnamed = all(key.isdecimal() for key in weights)
        if is_unnamed or len(learned) < len(whole):
            return {**whole, **dict(zip(learned, weights.values(), strict=True))}
    if all(key.isdecimal() for key in weights):
        return {}
    return weights


def _are_equal(one: Weights, other: Weights) -> bool:
    pairs = zip(one.values(), other.values(), strict=False)
    return len(one) == len(other) and all(torch.equal(a, b) for a, b in pairs)
