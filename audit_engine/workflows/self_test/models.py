"""Checking each model format: a network that is saved in it must open and give the same outputs."""

import json
import warnings
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import safetensors.torch
import timm
import torch
from torch import nn

from audit_engine.models.backends.builders import onnx_runtime
from audit_engine.models.loaders import open_networks
from audit_engine.models.network import main_output
from audit_engine.models.small_cnn import small_cnn
from audit_engine.schema.sources import ModelSource
from audit_engine.workflows.self_test import expect

_SIDE = 32
_BATCH = torch.rand(2, 3, _SIDE, _SIDE, generator=torch.Generator().manual_seed(0))
_PROGRAM = """
import torch

def load_model():
    return torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())
"""


def weights(folder: Path) -> None:
    network = _resnet()
    torch.save({"state_dict": network.state_dict()}, folder / "model.pth")
    safetensors.torch.save_file(network.state_dict(), folder / "model.safetensors")
    for file in folder.iterdir():
        _compare(file, network)


def programs(folder: Path) -> None:
    network = small_cnn(2).eval()
    with warnings.catch_warnings(action="ignore"):
        with (folder / "script.pt").open("wb") as file:
            torch.jit.save(torch.jit.trace(network, _BATCH), file)
        with (folder / "program.pt2").open("wb") as file:
            torch.export.save(torch.export.export(network, (_BATCH,)), file)
    for saved in folder.iterdir():
        _compare(saved, network)
    (folder / "model.py").write_text(_PROGRAM, encoding="utf-8")
    _compare(folder / "model.py", lambda batch: batch.mean((2, 3)))


def timm_folder(folder: Path) -> None:
    network = _resnet()
    safetensors.torch.save_file(network.state_dict(), folder / "model.safetensors")
    usual = {"input_size": [3, _SIDE, _SIDE], "mean": [0] * 3, "std": [1] * 3}
    config = {"architecture": "resnet18", "num_classes": 2, "pretrained_cfg": usual}
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    _compare(folder, network)


def onnx(folder: Path) -> None:
    network = small_cnn(2).eval()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (_BATCH,), folder / "model.onnx", dynamo=False)
    _compare(folder / "model.onnx", network)
    is_same = _agree(onnx_runtime(network, _BATCH), network)
    expect(is_same, "ONNX Runtime, as a fast backend, gives other outputs than PyTorch.")


def keras_files(folder: Path) -> None:
    keras = import_module("audit_engine.models.loaders.keras_file").keras  # On torch's backend.
    layers = [keras.layers.Conv2D(4, 3), keras.layers.GlobalMaxPooling2D(), keras.layers.Dense(2)]
    network = keras.Sequential([keras.Input((_SIDE, _SIDE, 3)), *layers])
    import_module("absl.logging").set_verbosity("error")  # Keras warns that .h5 is old.
    for name in ("model.keras", "model.h5"):
        with warnings.catch_warnings(action="ignore"):
            network.save(folder / name)
        _compare(folder / name, lambda batch: network(batch.permute(0, 2, 3, 1)))


def transformers_folder(folder: Path) -> None:
    import transformers

    transformers.logging.disable_progress_bar()
    sizes = {"hidden_size": 16, "intermediate_size": 16, "image_size": _SIDE}
    config = transformers.ViTConfig(num_hidden_layers=1, num_attention_heads=1, **sizes)
    network = transformers.ViTForImageClassification(config).eval()
    network.save_pretrained(folder)
    processor = {"image_processor_type": "ViTImageProcessor", "size": _SIDE}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor), encoding="utf-8")
    _compare(folder, network)


def _resnet() -> nn.Module:
    network: nn.Module = timm.create_model("resnet18", num_classes=2, zero_init_last=False)
    return network.eval()


def _compare(path: Path, original: Callable[[torch.Tensor], Any]) -> None:
    opened = open_networks(ModelSource(path, None, trusted=True))[0].module.eval()
    expect(_agree(opened, original), f"{path.name} gives other outputs than it was saved with.")


def _agree(*networks: Callable[[torch.Tensor], Any]) -> bool:
    with torch.no_grad():
        first, second = (main_output(network(_BATCH)).float() for network in networks)
    return torch.allclose(first, second, rtol=1e-3, atol=1e-5)
