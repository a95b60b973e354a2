"""Keras .h5 and .keras files, run on Keras's torch backend so that they give gradients."""

import json
import os
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import torch
from torch import nn

from audit_engine.base.errors import InputError, first_line
from audit_engine.models.formats import damaged
from audit_engine.models.network import Frozen, Network, image_layout, main_output
from audit_engine.schema.card import Output
from audit_engine.schema.sources import ModelSource

os.environ.update(KERAS_BACKEND="torch", KERAS_TORCH_DEVICE="cpu")  # Both are read on import.

import keras

from audit_engine.models.loaders.keras_config import Arithmetic, modernised, parts_of

_CODE = ("Lambda", "__lambda__", "TorchModuleWrapper", "TFSMLayer", "JaxLayer", "FlaxLayer")


class _KerasModel(Frozen):
    """A final sigmoid or softmax is redone in float64, where a sure answer keeps its gradient."""

    def __init__(self, model: Any, *, channels_last: bool) -> None:
        super().__init__(self._outputs, channels_last=channels_last, processor_only=True)
        self.model = model
        last = list(_layers(model))[-1]
        self._squash = getattr(getattr(last, "activation", None), "__name__", "")
        if self._squash in ("sigmoid", "softmax") and len(model.outputs) == 1:
            last.activation = keras.activations.linear
        else:
            self._squash = ""

    @property
    def output(self) -> Output | None:
        if self._squash == "sigmoid" and self.model.outputs[0].shape[-1] > 1:
            return "sigmoids"
        return "probabilities" if self._squash else None

    def _outputs(self, batch: torch.Tensor) -> object:
        # A copy, since preprocessing inside a model can work in place.
        output = self.model(batch.clone(), training=False)
        if self._squash:
            logits = main_output(output).double()
            return logits.softmax(dim=-1) if self._squash == "softmax" else logits.sigmoid()
        names = getattr(self.model, "output_names", ())
        is_named = isinstance(output, list) and len(output) == len(names)
        return dict(zip(names, output, strict=True)) if is_named else output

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
    with _refusing(source.path):
        config = modernised(config, from_h5=not is_zip)
    if code := next(filter(None, map(_code_in, parts_of(config))), None):
        source.require_trust(f"holds a program ({code})")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, _refusing(source.path):
        copy = _with_config(source.path, Path(folder), json.dumps(config), is_zip=is_zip)
        with warnings.catch_warnings(action="ignore"):
            model = keras.saving.load_model(
                copy, {"Arithmetic": Arithmetic}, compile=False, safe_mode=not source.trusted
            )
        shapes = [tuple(each.shape) for each in model.inputs]
    if len(shapes) != 1:
        raise InputError(
            f"The model takes {len(shapes)} inputs.", "CueCheck audits models of one image alone."
        )
    last, channels, size = image_layout(shapes[0])
    module = _KerasModel(model, channels_last=last)
    network = Network(module, size=size, channels=channels, has_outside_code=bool(code))
    return [replace(network, output=module.output)]


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each layer raises errors of its own.
        raise InputError(
            f"The Keras model {path.name} could not be loaded: {first_line(error)}",
            "Ask its author to export it as ONNX.",
        ) from error


def _with_config(path: Path, folder: Path, config: str, *, is_zip: bool) -> Path:
    """Copy the model with another config, under the suffix that Keras goes by."""
    if not is_zip:
        with h5py.File(shutil.copyfile(path, folder / "m.h5"), "r+") as saved:
            saved.attrs["model_config"] = config
        return folder / "m.h5"
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(folder / "m.keras", "w") as new:
        for name in old.namelist():
            new.writestr(name, config if name == "config.json" else old.read(name))
    return folder / "m.keras"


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


def _code_in(part: dict[str, Any]) -> str | None:
    kind, module = part.get("class_name"), str(part.get("module") or "keras")
    if kind in _CODE:
        return f"a {kind} layer"
    return None if module.partition(".")[0] in ("keras", "builtins", "tf_keras") else module


def _layers(model: Any) -> Iterator[Any]:
    for layer in model.layers:
        yield from _layers(layer) if isinstance(layer, keras.Model) else [layer]
