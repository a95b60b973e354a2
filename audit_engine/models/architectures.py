"""Building the networks that a set of weights fits, and filling them strictly."""

import difflib
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import nn

from audit_engine.base.errors import InputError
from audit_engine.base.names import quoted
from audit_engine.models import catalogue, heads, small_cnn
from audit_engine.models.heads import Weights
from audit_engine.models.network import NOT_A_CLASSIFIER, Network
from audit_engine.schema.card import Activation, ModelCard

_Builder = tuple[Callable[[int], nn.Module], bool]
"""Takes the number of outputs. The flag marks torchvision's architectures, and the demo's."""

_MOST_RIVALS = 5
_INCEPTIONS, _TRANSFORMED = ("inception_v3", "googlenet"), " with transform_input"


def build_networks(weights: Weights, card: ModelCard | None) -> list[Network]:
    """Build each architecture that the weights fit exactly, or just the one that the card names."""
    if any(tensor.ndim == 5 for tensor in weights.values()):
        raise InputError("These weights belong to a model of 3D volumes.", NOT_A_CLASSIFIER)
    named = card.architecture.strip().lower() if card and card.architecture else None
    outputs = heads.output_count(weights) or (len(card.classes) if card else 2)
    if card and outputs != len(card.classes) and (outputs, len(card.classes)) != (1, 2):
        raise InputError(
            f"The weights have {outputs} outputs, but the model card names {len(card.classes)} "
            "classes.",
            "List every class that the model was trained on, in the model's own order.",
        )
    activations = (
        [card.head_activation] if card and card.head_activation else list(heads.ACTIVATIONS)
    )
    found: list[Network] = []
    misfits = []
    seen: set[str] = set()
    for name in _names(named, card, weights):
        for build, usual in _builders(name, card, weights):
            # Dozens of timm's can come up, so each is first built without its weights.
            with torch.device("cpu" if usual else "meta"):
                outline, _, _ = _refitted(build(outputs), weights, "none")
            if faults := _misfits(outline, weights):
                misfits.append(faults)
                continue
            if _structure(outline) not in seen and len(seen) < _MOST_RIVALS:
                seen.add(_structure(outline))
                found += _filled(
                    partial(build, outputs),
                    weights,
                    name,
                    activations,
                    usual=usual and (bool(named) or not name.startswith(_INCEPTIONS)),
                )
            break
    if card is None:
        found = [replace(network, size=_size_of_token_grid(weights)) for network in found]
    if found:
        return found
    if not named:
        raise InputError(
            "These weights fit no torchvision or timm architecture that CueCheck recognises.",
            "Name its architecture in the model card. If it is the author's own "
            "design, ask for an ONNX file, or a model.py that builds it.",
        )
    closest = min(misfits, key=len)
    others = f" They may be {quoted(fits)}." if (fits := catalogue.candidates(weights)) else ""
    raise InputError(
        f'The weights do not fit "{named}": '
        f"{closest[0]}" + (f", and {len(closest) - 1} more differences." if closest[1:] else "."),
        f"Check the architecture with the model's author.{others}",
    )


def _names(named: str | None, card: ModelCard | None, weights: Weights) -> Iterator[str]:
    """Yield the architectures to try.

    torchvision rescales an Inception's input if it started from pretrained weights.
    """
    for name in [named] if named else catalogue.candidates(weights):
        if name in _INCEPTIONS and not named:
            yield name + _TRANSFORMED
        yield name
        if name in _INCEPTIONS and named and card and not card.guessed:
            yield name + _TRANSFORMED


def _refitted(
    network: nn.Module, weights: Weights, activation: Activation
) -> tuple[nn.Module, int | None, bool]:
    """Return the network, its input channels, and whether `activation` had to be assumed."""
    return (
        network,
        heads.refit_stem(network, weights),
        heads.refit_head(network, weights, activation),
    )


def _filled(
    build: Callable[[], nn.Module],
    weights: Weights,
    name: str,
    activations: Sequence[Activation],
    *,
    usual: bool,
) -> Iterator[Network]:
    """Yield one network, or one for each activation where the head leaves that open."""
    for activation in activations:
        module, channels, is_open = _refitted(build(), weights, activation)
        module.load_state_dict(weights, strict=True)
        settled = not is_open or len(activations) == 1
        yield Network(
            module, name, activation if is_open else None, usual and settled, channels=channels
        )
        if not is_open:
            return


def _structure(network: nn.Module) -> str:
    """Return a text that is equal for architectures that differ only in name."""
    return f"{network!r} {[getattr(network, n, '') for n in ('global_pool', 'transform_input')]}"


def _builders(name: str, card: ModelCard | None, weights: Weights) -> Iterator[_Builder]:
    if name == small_cnn.ARCHITECTURE:
        yield small_cnn.small_cnn, True
        return
    import torchvision  # Each library takes a second to import, so wait until it is needed.

    size = card.input.size if card else _size_of_token_grid(weights)
    classifiers = torchvision.models.list_models(module=torchvision.models)
    if name.removesuffix(_TRANSFORMED) in classifiers:
        yield partial(_from_torchvision, name, size), True
    elif name in torchvision.models.list_models():
        raise InputError(f'"{name}" is not a classifier of images.', NOT_A_CLASSIFIER)
    import timm

    base = name.removeprefix("timm/").partition(".")[0]
    if timm.is_model(base):
        yield partial(_from_timm, base, size), False
    elif name.removesuffix(_TRANSFORMED) not in classifiers and card and card.architecture:
        if any(word in name for word in ("unet", "u-net", "deeplab", "segformer", "yolo")):
            raise InputError(f'"{name}" is not a classifier of images.', NOT_A_CLASSIFIER)
        near = difflib.get_close_matches(name, {*classifiers, *timm.list_models()})
        raise InputError(
            f'Neither torchvision nor timm has an architecture called "{name}".',
            f"Did you mean {quoted(near)}?" if near else "Ask the model's author for its name.",
        )


def _size_of_token_grid(weights: Weights) -> tuple[int, int] | None:
    """Return a vision transformer's input size, from its position embedding.

    A vision transformer has one position for each patch, and a few for its extra tokens.
    """
    pairs = (("pos_embed", "patch_embed.proj"), ("encoder.pos_embedding", "conv_proj"))
    for positions, patches in pairs:
        if positions in weights and f"{patches}.weight" in weights and weights[positions].ndim == 3:
            side = math.isqrt(weights[positions].shape[1]) * weights[f"{patches}.weight"].shape[-1]
            return side, side
    return None


def _from_torchvision(name: str, size: tuple[int, int] | None, outputs: int) -> nn.Module:
    import torchvision

    options: dict[str, object] = {}
    if name.startswith(_INCEPTIONS):
        options = {
            "aux_logits": False,
            "init_weights": False,
            "transform_input": name.endswith(_TRANSFORMED),
        }
        name = name.removesuffix(_TRANSFORMED)
    elif name.startswith("vit_") and size:
        options = {"image_size": size[0]}
    try:
        network: nn.Module = torchvision.models.get_model(name, num_classes=outputs, **options)
    except AssertionError as error:
        raise InputError(f'"{name}" cannot be built: {error}', "Check the input size.") from error
    return network


def _from_timm(name: str, size: tuple[int, int] | None, outputs: int) -> nn.Module:
    import timm

    build: Callable[..., nn.Module] = partial(timm.create_model, name, num_classes=outputs)
    with warnings.catch_warnings(action="ignore"):  # timm announces renamed architectures.
        try:
            return build(img_size=size) if size else build()
        except TypeError:  # Only architectures with a fixed input size accept one.
            return build()


def _misfits(network: nn.Module, weights: Weights) -> list[str]:
    expected = network.state_dict()
    faults = [
        f"{key} has shape {list(weights[key].shape)} where {list(tensor.shape)} is expected"
        for key, tensor in expected.items()
        if key in weights and weights[key].shape != tensor.shape
    ]
    # torch supplies this counter itself when an old file lacks it.
    needed = (key for key in expected if not key.endswith("num_batches_tracked"))
    faults += [f"{key} is missing" for key in needed if key not in weights]
    return faults + [f"{key} is left over" for key in weights if key not in expected]
