"""A timm model as the hub stores it: config.json beside the weights."""

from typing import Any

import numpy as np
import timm
import timm.data

from audit_engine.base.errors import InputError, last_line
from audit_engine.models.formats import read_config
from audit_engine.models.loaders import checkpoint
from audit_engine.models.loaders.configs import class_names, cropping
from audit_engine.models.loaders.weights import read_safetensors
from audit_engine.models.matching import Weights
from audit_engine.models.network import Network
from audit_engine.schema.card import InputSpec
from audit_engine.schema.sources import ModelSource

_FITS: dict[str, Any] = {"center": "crop", "squash": "stretch crop", "border": "pad"}


def load(source: ModelSource) -> list[Network]:
    config: dict[str, Any] = read_config(source.path)
    safe, pickled = source.path / "model.safetensors", source.path / "pytorch_model.bin"
    if not safe.exists() and not pickled.exists():
        raise InputError(f"{source.path} has no {safe.name}.", "Copy or download it again.")
    weights = read_safetensors(safe) if safe.exists() else checkpoint.read_weights(pickled)
    try:
        usual = config.get("pretrained_cfg", config)
        stated, *size = usual["input_size"]
        channels: Any = 1 if _is_grey(weights) else stated
        outputs = config.get("num_classes", usual.get("num_classes"))
        name = str(config["architecture"])
        if not timm.is_model(name):  # create_model would take a hub address, and go online.
            raise ValueError(f'timm has no architecture "{name}"')
        given = config.get("model_args", {}).items()
        options = {k: v for k, v in given if not k.startswith(("pretrained", "checkpoint"))}
        options |= {"num_classes": outputs, "in_chans": channels}
        if usual.get("fixed_input_size"):
            options.setdefault("img_size", size)
        module = timm.create_model(name, **options)
        module.load_state_dict(weights, strict=True)
        mean, std = (
            usual[part] if len(usual[part]) == channels else np.mean(usual[part])
            for part in ("mean", "std")
        )
        spec = InputSpec(
            size=size,
            channels=channels,
            resize=_FITS[usual.get("crop_mode", "center")],
            interpolation=usual.get("interpolation", "bilinear"),
            crop_fraction=cropping(size[0], min(1, usual.get("crop_pct", 0.875))),
            mean=mean,
            std=std,
            padding="mean" if usual.get("crop_mode") == "border" else "black",
        )
        names = config.get("label_names") or usual.get("label_names") or _imagenet_names(outputs)
        names = _listed(names, outputs) if isinstance(names, dict) else names
    except (KeyError, TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise InputError(
            f"The timm model in {source.path} does not fit its config.json: {last_line(error)}",
            "Copy or download it again.",
        ) from error
    return [
        Network(module, name, classes=class_names(names), channels=channels, preprocessing=spec)
    ]


def _is_grey(weights: Weights) -> bool:
    """Return whether the stem takes one channel. A config may keep its parent's `input_size`."""
    taken = {each.shape[1] for each in weights.values() if each.ndim == 4}
    return 1 in taken and 3 not in taken


def _listed(names: dict[str, str], outputs: int) -> list[str]:
    """List names that are given by position, which timm allows to have gaps."""
    return [names.get(str(at), "") for at in range(outputs)]


def _imagenet_names(outputs: int) -> list[str]:
    """Return ImageNet's class names, which timm leaves out of its config."""
    subset = timm.data.infer_imagenet_subset({"num_classes": outputs})
    return list(timm.data.ImageNetInfo(subset).label_descriptions()) if subset else []
