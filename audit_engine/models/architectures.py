"""Building the network that a card names, and filling it with weights, strictly."""

import difflib
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import torch
from torch import nn

from audit_engine.card import ModelCard
from audit_engine.errors import InputError
from audit_engine.models import small_cnn
from audit_engine.names import quoted

Weights = Mapping[str, torch.Tensor]
Builder = Callable[[int], nn.Module]
"""Takes the number of outputs."""

NOT_A_CLASSIFIER = (
    "CueCheck audits classifiers of 2D images. Segmentation, detection and volume models are "
    "outside its scope."
)


def build_network(weights: Weights, card: ModelCard) -> nn.Module:
    """The first library's version of the architecture that the weights fit exactly."""
    if any(tensor.ndim == 5 for tensor in weights.values()):
        raise InputError("These weights belong to a model of 3D volumes.", NOT_A_CLASSIFIER)
    if not card.architecture:
        raise InputError(
            "This file holds bare weights, and the model card names no architecture.",
            'Give the torchvision or timm name, such as "resnet18", as the architecture.',
        )
    counts = [len(card.classes), 1] if len(card.classes) == 2 else [len(card.classes)]
    misfits = []
    for build in _builders(card.architecture.strip().lower(), card, weights):
        for outputs in counts:
            network = build(outputs)
            _restore_dropout_head(network, weights)
            faults = _misfits(network, weights)
            if not faults:
                network.load_state_dict(weights, strict=True)
                return network
            misfits.append(faults)
    closest = min(misfits, key=len)
    raise InputError(
        f'The weights do not fit "{card.architecture}" with {len(card.classes)} classes: '
        f"{closest[0]}" + (f", and {len(closest) - 1} more differences." if closest[1:] else "."),
        "Check the architecture and the list of classes with the model's author.",
    )


def _builders(name: str, card: ModelCard, weights: Weights) -> Iterator[Builder]:
    if name == small_cnn.ARCHITECTURE:
        yield small_cnn.small_cnn
        return
    import torchvision  # Each library takes a second to import, so wait until it is needed.

    classifiers = torchvision.models.list_models(module=torchvision.models)
    if name in classifiers:
        yield partial(_from_torchvision, name, card, weights)
    elif name in torchvision.models.list_models():
        raise InputError(f'"{name}" is not a classifier of images.', NOT_A_CLASSIFIER)
    import timm

    base = name.removeprefix("timm/").partition(".")[0]
    if timm.is_model(base):
        yield partial(_from_timm, base, card)
    elif name not in classifiers:
        if any(word in name for word in ("unet", "u-net", "deeplab", "segformer", "yolo")):
            raise InputError(f'"{name}" is not a classifier of images.', NOT_A_CLASSIFIER)
        near = difflib.get_close_matches(name, {*classifiers, *timm.list_models()})
        raise InputError(
            f'Neither torchvision nor timm has an architecture called "{name}".',
            f"Did you mean {quoted(near)}?" if near else "Ask the model's author for its name.",
        )


def _from_torchvision(name: str, card: ModelCard, weights: Weights, outputs: int) -> nn.Module:
    import torchvision

    options: dict[str, object] = {}
    if name in ("inception_v3", "googlenet"):
        auxiliary = any(key.lower().startswith("aux") for key in weights)
        options = {"aux_logits": auxiliary, "init_weights": False}
    elif name.startswith("vit_"):
        options = {"image_size": card.input.size[0]}
    try:
        network: nn.Module = torchvision.models.get_model(name, num_classes=outputs, **options)
    except AssertionError as error:
        raise InputError(f'"{name}" cannot be built: {error}', "Check the input size.") from error
    return network


def _from_timm(name: str, card: ModelCard, outputs: int) -> nn.Module:
    import timm

    build: Callable[..., nn.Module] = partial(
        timm.create_model, name, num_classes=outputs, in_chans=card.input.channels
    )
    with warnings.catch_warnings(action="ignore"):  # timm announces renamed architectures.
        try:
            return build(img_size=card.input.size)
        except TypeError:  # Only architectures with a fixed input size accept one.
            return build()


def _restore_dropout_head(network: nn.Module, weights: Weights) -> None:
    """Fine-tuning often turns `fc` into Sequential(Dropout, Linear), saved as `fc.1`."""
    for name, layer in network.named_children():
        saved = {key for key in weights if key.startswith(f"{name}.")}
        if isinstance(layer, nn.Linear) and saved == {f"{name}.1.weight", f"{name}.1.bias"}:
            setattr(network, name, nn.Sequential(nn.Identity(), layer))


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
