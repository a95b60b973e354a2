"""Building the networks that a set of weights fits, and filling them strictly."""

import difflib
import itertools
import math
import re
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, cast

import torch
from torch import nn

from audit_engine.base.errors import InputError
from audit_engine.base.names import quoted
from audit_engine.models import catalogue, matching, small_cnn
from audit_engine.models.fitting import Fit, fits_of, misfits
from audit_engine.models.matching import Weights
from audit_engine.models.network import ASK_FOR_ONNX, NOT_A_CLASSIFIER, Network
from audit_engine.schema.card import ModelCard

_Builder = tuple[Callable[[int], nn.Module], bool]
"""Takes the number of outputs. The flag marks torchvision's architectures, and the demo's."""

_MOST_RIVALS, _IMAGENET = 5, 1000
_INCEPTIONS, _TRANSFORMED = ("inception_v3", "googlenet"), " with transform_input"
_NO_RELU, _AVERAGED = " without its last relu", " with average pooling"
_MONAI = " as in monai"
"""Its ResNets have torchvision's names, but no stride in the stem, and a bias in each shortcut."""


def build_networks(weights: Weights, card: ModelCard | None) -> list[Network]:
    """Build each network that the weights fit, of the card's architecture if it names one.

    They are matched by name if any architecture allows that, and otherwise by shape.
    """
    if any(tensor.ndim == 5 for tensor in weights.values()):
        raise InputError("These weights belong to a model of 3D volumes.", NOT_A_CLASSIFIER)
    named = card.architecture.strip().lower() if card and card.architecture else None
    size = card.input.size if card else _size_of_token_grid(weights)
    outputs, outlines = _stock_outputs(weights) or (len(card.classes) if card else 2), []
    for pairing in (matching.by_name, matching.by_shape):
        found: dict[str, list[Network]] = {}
        for name in _names(named, card, weights):
            for build, usual in _builders(name, card, size):
                # Dozens of timm's can come up, so each is first built without its weights.
                with torch.device("cpu" if usual else "meta"):
                    outline = build(outputs)
                outlines += [outline] * bool(named)
                if not (fits := _for_card(fits_of(outline, weights, pairing), card)):
                    continue
                if len(found) < _MOST_RIVALS and _structure(outline) not in found:
                    usual &= bool(named) or not name.startswith(_INCEPTIONS)
                    usual &= bool(named) or fits[0].keeps_layer_names
                    made = _networks(fits, partial(build, outputs), card)
                    found[_structure(outline)] = [
                        replace(each, architecture=name, usual=usual and len(made) == 1)
                        for each in made
                    ]
                break
        if found:
            fixed = None if card else size
            return [replace(each, size=fixed) for made in found.values() for each in made]
    raise _no_fit(named, outlines, weights)


def _networks(
    fits: list[Fit], build: Callable[[], nn.Module], card: ModelCard | None
) -> list[Network]:
    given = (card.head_activation, card.head_order) if card else (None, None)
    return [
        fit.network(build(), wiring)
        for fit in fits
        for wiring in (fit.head.wirings(*given) if fit.head else [(None, None)])
    ]


def _for_card(fits: list[Fit], card: ModelCard | None) -> list[Fit]:
    """Keep the heads that the card could mean. With no card, ImageNet's own comes last."""
    if card is None:
        return [fit for fit in fits if fit.outputs != _IMAGENET] or fits
    fits = [fit for fit in fits if fit.output_name == card.output_name] or fits
    count = len(card.classes)
    kept = [fit for fit in fits if fit.outputs in (None, count) or (fit.outputs, count) == (1, 2)]
    if fits and not kept:
        raise InputError(
            f"The weights have {fits[-1].outputs} outputs, but the model card names {count} "
            "classes.",
            "List every class that the model was trained on, in the model's own order.",
        )
    return kept


def _no_fit(named: str | None, outlines: list[nn.Module], weights: Weights) -> InputError:
    candidates = catalogue.candidates(weights)
    if not named and not candidates:
        return InputError(
            "These weights fit no torchvision or timm architecture that CueCheck recognises.",
            f"If it is one of those, name it in the model's description. Otherwise: {ASK_FOR_ONNX}",
        )
    if not named:
        with torch.device("meta" if "regnet" not in candidates[0] else "cpu"):
            outlines = [build(2) for build, _ in _builders(candidates[0], None, None)]
    faults = min((misfits(outline, weights) for outline in outlines), key=len)
    detail = faults[0] + (f", and {len(faults) - 1} more differences." if faults[1:] else ".")
    if not named:
        cause = f'The weights are like those of "{candidates[0]}", but do not fit it: {detail}'
        return InputError(cause, ASK_FOR_ONNX)
    others = f" They may be {quoted(candidates)}." if set(candidates) - {named} else ""
    return InputError(
        f'The weights do not fit "{named}": {detail}',
        f"Check the architecture with the model's author.{others}",
    )


def _stock_outputs(weights: Weights) -> int | None:
    """Return the width of the last layer that has a head's usual name."""
    layers = [k for k, w in weights.items() if w.ndim > 1 and {*k.split(".")} & {*catalogue.HEADS}]
    return len(weights[max(layers, key=matching.natural)]) if layers else None


def _names(named: str | None, card: ModelCard | None, weights: Weights) -> Iterator[str]:
    """Yield the architectures to try.

    torchvision rescales an Inception's input if it started from pretrained weights. The
    EfficientNets of MONAI and efficientnet_pytorch pad as TensorFlow's do. Whoever pools a
    DenseNet's features themselves may leave out its last activation.
    """
    names = [named] if named else catalogue.candidates(weights)
    if any(key.endswith("_conv_stem.weight") for key in weights):
        names = [
            f"tf_{n}".replace("-", "_") for n in names if re.match(r"efficientnet.b\d$", n)
        ] or names
    if any(key.endswith("layer2.0.downsample.0.bias") for key in weights):
        names = [name + _MONAI for name in names if re.fullmatch(r"resnet\d+", name)] or names
    is_rebuilt = not any(re.search(r"(classifier|class_layers)\.", key) for key in weights)
    for name in names:
        if name in _INCEPTIONS and not named:
            yield name + _TRANSFORMED
        yield name
        if name in _INCEPTIONS and named and card and not card.guessed:
            yield name + _TRANSFORMED
        if re.fullmatch(r"densenet\d+", name) and is_rebuilt and not (card and card.guessed):
            yield name + _NO_RELU
        if re.match(r"(vit|deit)(?!.*distil)\w+$", name) and any(
            "fc_norm." in key for key in weights
        ):
            yield name + _AVERAGED


def _structure(network: nn.Module) -> str:
    """Return a text that is equal for architectures that differ only in name."""
    return f"{network!r} {[getattr(network, n, '') for n in ('global_pool', 'transform_input')]}"


def _builders(
    name: str, card: ModelCard | None, size: tuple[int, int] | None
) -> Iterator[_Builder]:
    if name == small_cnn.ARCHITECTURE:
        yield small_cnn.small_cnn, True
        return
    import torchvision  # Each library takes a second to import, so wait until it is needed.

    classifiers = torchvision.models.list_models(module=torchvision.models)
    stock = name.removesuffix(_TRANSFORMED).removesuffix(_MONAI).removesuffix(_NO_RELU)
    if stock in classifiers:
        yield partial(_from_torchvision, name, size), True
    elif name in torchvision.models.list_models():
        raise InputError(f'"{name}" is not a classifier of images.', NOT_A_CLASSIFIER)
    import timm

    base = name.removeprefix("timm/").removesuffix(_AVERAGED).partition(".")[0]
    if timm.is_model(base):
        options = {"global_pool": "avg"} if name.endswith(_AVERAGED) else {}
        yield partial(_from_timm, base, size, options), False
    elif stock not in classifiers and card and card.architecture:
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
    for (positions, patches), (key, tensor) in itertools.product(pairs, weights.items()):
        kernel = weights.get(f"{key.removesuffix(positions)}{patches}.weight")
        if key.endswith(positions) and kernel is not None and tensor.ndim == 3:
            side = math.isqrt(tensor.shape[1]) * kernel.shape[-1]
            return side, side
    return None


def _from_torchvision(name: str, size: tuple[int, int] | None, outputs: int) -> nn.Module:
    import torchvision

    if name.endswith(_NO_RELU):
        parts = dict(_from_torchvision(name.removesuffix(_NO_RELU), size, outputs).named_children())
        between = {"pool": nn.AdaptiveAvgPool2d(1), "flat": nn.Flatten()}
        return nn.Sequential(OrderedDict(features=parts.pop("features"), **between, **parts))
    if name.endswith(_MONAI):
        resnet: Any = _from_torchvision(name.removesuffix(_MONAI), size, outputs)
        resnet.conv1.stride = (1, 1)
        for shortcut in (m[0] for key, m in resnet.named_modules() if key.endswith("downsample")):
            shortcut.bias = nn.Parameter(torch.zeros(shortcut.out_channels))
        return cast(nn.Module, resnet)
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


def _from_timm(
    name: str, size: tuple[int, int] | None, options: dict[str, str], outputs: int
) -> nn.Module:
    import timm

    build: Callable[..., nn.Module] = partial(
        timm.create_model, name, num_classes=outputs, **options
    )
    with warnings.catch_warnings(action="ignore"):  # timm announces renamed architectures.
        try:
            return build(img_size=size) if size else build()
        except AssertionError:  # It cannot be built with these options, and so will not fit.
            return timm.create_model(name, num_classes=outputs)  # type: ignore[no-any-return]
        except TypeError:  # Only architectures with a fixed input size accept one.
            return build()
