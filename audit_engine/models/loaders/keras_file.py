"""Keras .h5 and .keras files, run on Keras's torch backend so that they give gradients."""

import json
import os
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import torch
from torch import nn

from audit_engine.base.errors import InputError, first_line
from audit_engine.models.formats import damaged
from audit_engine.models.network import Frozen, Network, image_layout
from audit_engine.schema.sources import ModelSource

os.environ.update(KERAS_BACKEND="torch", KERAS_TORCH_DEVICE="cpu")  # Both are read on import.

import keras

_CODE = ("Lambda", "__lambda__", "TorchModuleWrapper", "TFSMLayer", "JaxLayer", "FlaxLayer")
_KERNEL = ("kernel_initializer", "kernel_regularizer", "kernel_constraint")
_RETIRED = {
    "DepthwiseConv2D": ("groups", *_KERNEL),
    "SeparableConv2D": ("groups", *_KERNEL),
    "Conv2DTranspose": ("groups",),
    "InputLayer": ("ragged",),
}
"""Arguments that Keras 2 saved but never used, and that Keras 3 rejects."""


class _KerasModel(Frozen):
    """A final sigmoid or softmax is redone in float64, where a sure answer keeps its gradient."""

    def __init__(self, model: Any, *, channels_last: bool) -> None:
        super().__init__(lambda batch: model(batch, training=False), channels_last=channels_last)
        self.model = model
        last = list(_layers(model))[-1]
        self._squash = getattr(getattr(last, "activation", None), "__name__", "")
        if self._squash in ("sigmoid", "softmax") and len(model.outputs) == 1:
            last.activation = keras.activations.linear
        else:
            self._squash = ""

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        output = super().forward(images).double()
        if self._squash == "softmax":
            return output.softmax(dim=-1)
        return output.sigmoid() if self._squash else output

    def named_layers(self) -> Iterator[tuple[str, nn.Module]]:
        return ((layer.name, layer) for layer in _layers(self.model))


def load(source: ModelSource) -> list[Network]:
    if keras.backend.backend() != "torch":
        raise InputError(
            "Keras is already running on another backend.",
            "Set KERAS_BACKEND=torch, and start again.",
        )
    is_zip = zipfile.is_zipfile(source.path) and not h5py.is_hdf5(source.path)
    config = _config(source.path, is_zip=is_zip)
    if code := next(filter(None, map(_code_in, _parts(config))), None):
        source.require_trust(f"holds a program ({code})")
    with tempfile.TemporaryDirectory() as folder:  # Keras goes by the suffix.
        copy = shutil.copyfile(source.path, Path(folder) / ("m.keras" if is_zip else "m.h5"))
        if not is_zip:
            with h5py.File(copy, "r+") as saved:
                saved.attrs["model_config"] = json.dumps(_modernised(config))
        try:
            with warnings.catch_warnings(action="ignore"):
                model = keras.saving.load_model(copy, compile=False, safe_mode=not source.trusted)
            (shape,) = (tuple(each.shape) for each in model.inputs)
        except Exception as error:  # Each layer raises errors of its own.
            raise InputError(
                f"The Keras model {source.path.name} could not be loaded: {first_line(error)}",
                "Ask its author to export it as ONNX.",
            ) from error
    last, channels, size = image_layout(shape)
    module = _KerasModel(model, channels_last=last)
    return [Network(module, size=size, channels=channels, has_outside_code=bool(code))]


def _config(path: Path, *, is_zip: bool) -> Any:
    try:
        if is_zip:
            with zipfile.ZipFile(path) as archive:
                return json.loads(archive.read("config.json"))
        with h5py.File(path, "r") as saved:
            if "model_config" in saved.attrs:
                return json.loads(saved.attrs["model_config"])
    except (OSError, ValueError, RuntimeError, KeyError, zipfile.BadZipFile) as error:
        raise damaged(path) from error
    raise InputError(
        f"{path.name} holds Keras weights, without the model that they belong to.",
        "Ask its author to save it with model.save(file).",
    )


def _parts(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
    for child in (
        node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    ):
        yield from _parts(child)


def _code_in(part: dict[str, Any]) -> str | None:
    kind, module = part.get("class_name"), str(part.get("module") or "keras")
    if kind in _CODE:
        return f"a {kind} layer"
    return None if module.partition(".")[0] in ("keras", "builtins", "tf_keras") else module


def _modernised(config: Any) -> Any:
    """Rewrite a Keras 2 config for Keras 3. Keras 3 also forbids the slashes in old layer names.

    Weights load by order, not by name.
    """
    for part in _parts(config):
        for argument in _RETIRED.get(str(part.get("class_name")), ()):
            part["config"].pop(argument, None)
    text = json.dumps(config)
    for name in {str(part.get("name")) for part in _parts(config)}:
        text = (
            text.replace(json.dumps(name), json.dumps(name.replace("/", "_")))
            if "/" in name
            else text
        )
    return json.loads(text)


def _layers(model: Any) -> Iterator[Any]:
    for layer in model.layers:
        yield from _layers(layer) if isinstance(layer, keras.Model) else [layer]
