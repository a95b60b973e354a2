"""One ResNet-18, saved in every form that CueCheck reads."""

import argparse
import collections
import json
import os
import pathlib
import warnings

import numpy as np
import safetensors.torch
import torch
import torchvision
from torch import nn

from tests.scenes import SIDE, save_program, save_script

EXAMPLE = torch.rand(2, 3, SIDE, SIDE)


def resnet():
    torch.manual_seed(0)
    network = torchvision.models.resnet18(num_classes=2)
    for _ in range(20):  # Gives batch norm real statistics, and the scores a spread.
        network(torch.rand(2, 3, SIDE, SIDE) * torch.rand(2, 3, 1, 1))
    return network.eval()


def import_keras():
    os.environ["KERAS_BACKEND"] = "torch"
    import keras

    return keras


def as_keras(network):
    layers = import_keras().layers

    def unit(x, conv, norm):
        x = layers.ZeroPadding2D(conv.padding)(x)
        made = layers.Conv2D(conv.out_channels, conv.kernel_size, conv.stride, use_bias=False)
        scale = layers.BatchNormalization(epsilon=norm.eps)
        x = scale(made(x))
        made.set_weights([conv.weight.detach().permute(2, 3, 1, 0).numpy()])
        parts = (norm.weight, norm.bias, norm.running_mean, norm.running_var)
        scale.set_weights([part.detach().numpy() for part in parts])
        return x

    image = layers.Input((SIDE, SIDE, 3))
    x = layers.ReLU()(unit(image, network.conv1, network.bn1))
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
    for block in (*network.layer1, *network.layer2, *network.layer3, *network.layer4):
        y = unit(layers.ReLU()(unit(x, block.conv1, block.bn1)), block.conv2, block.bn2)
        x = layers.ReLU()(layers.Add()([y, unit(x, *block.downsample) if block.downsample else x]))
    head = layers.Dense(2)
    model = import_keras().Model(image, head(layers.GlobalAveragePooling2D()(x)))
    head.set_weights([network.fc.weight.detach().numpy().T, network.fc.bias.detach().numpy()])
    return model


def save_transformers(network, folder):
    import transformers

    config = transformers.ResNetConfig(
        layer_type="basic",
        depths=[2] * 4,
        hidden_sizes=[64, 128, 256, 512],
        id2label={0: "well", 1: "ill"},
    )
    model = transformers.ResNetForImageClassification(config)
    for shortcut in (True, False):
        theirs = [v for k, v in model.state_dict().items() if ("shortcut" in k) == shortcut]
        ours = [v for k, v in network.state_dict().items() if ("downsample" in k) == shortcut]
        for target, source in zip(theirs, ours, strict=True):
            target.copy_(source)
    model.save_pretrained(folder)
    processor = {"size": {"height": SIDE, "width": SIDE}, "do_normalize": False}
    transformers.ViTImageProcessor(**processor).save_pretrained(folder)


def save_timm(network, folder):
    folder.mkdir()
    safetensors.torch.save_file(network.state_dict(), folder / "model.safetensors")
    usual = {"input_size": [3, SIDE, SIDE], "crop_pct": 1, "mean": [0] * 3, "std": [1] * 3}
    config = {"architecture": "resnet18", "num_classes": 2, "label_names": ["well", "ill"]}
    (folder / "config.json").write_text(json.dumps(config | {"pretrained_cfg": usual}))


def save_python(network, path):
    torch.save(network.state_dict(), path.with_name("beside.pth"))
    path.write_text(
        "import torch, torchvision\n"
        "def load_model():\n"
        "    model = torchvision.models.resnet18(num_classes=2)\n"
        "    model.load_state_dict(torch.load('beside.pth'))\n"
        "    return model\n"
    )


class ChannelsLast(nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, batch):
        return self.network(batch.permute(0, 3, 1, 2))


def save_onnx(network, path, example=EXAMPLE[:1], **options):
    torch.onnx.export(network.eval(), (example,), path, verbose=False, optimize=False, **options)


def renamed(network, start, old="", new=""):
    return {start + key.replace(old, new): value for key, value in network.state_dict().items()}


def training_checkpoint(network):
    return {
        "epoch": np.int64(3),
        "best": np.float32(0.9),
        "history": collections.defaultdict(list, loss=[np.array([1.0])]),
        "args": argparse.Namespace(out=pathlib.Path("runs")),
        "criterion": nn.CrossEntropyLoss(weight=torch.ones(2)),
        "optimizer": torch.optim.Adam(network.parameters()).state_dict(),
        "state_dict": renamed(network, "model._orig_mod.") | {"loss_fn.weight": torch.ones(2)},
    }


SAFE = {
    "bare.pth": lambda net, path: torch.save(net.state_dict(), path),
    "old.pth": lambda net, path: torch.save(
        {"args": argparse.Namespace(), "model": renamed(net, "module.")},
        path,
        _use_new_zipfile_serialization=False,
    ),
    "training.ckpt": lambda net, path: torch.save(training_checkpoint(net), path),
    "wrapped.pt": lambda net, path: torch.save(
        {"best": renamed(net, "backbone.", "fc.", "fc.1.")}, path
    ),
    "m.safetensors": lambda net, path: safetensors.torch.save_file(net.state_dict(), path),
    "m.onnx": save_onnx,
    "last.onnx": lambda net, path: save_onnx(ChannelsLast(net), path, torch.rand(3, SIDE, SIDE, 3)),
    "m.keras": lambda net, path: as_keras(net).save(path),
    "m.h5": lambda net, path: as_keras(net).save(path),
    "transformers": save_transformers,
    "timm": save_timm,
}
CODE = {
    "whole.pt": torch.save,
    "script.pt": lambda net, path: save_script(path, net),
    "m.pt2": lambda net, path: save_program(path, net),
    "model.py": save_python,
}


def saved(network, folder, form):
    with warnings.catch_warnings(action="ignore"):
        (SAFE | CODE)[form](network, folder / form)
    return folder / form
