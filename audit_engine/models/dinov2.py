"""Running the first blocks of DINOv2-small, which describe each patch of an image."""

import math
from typing import TYPE_CHECKING

import cv2
import numpy as np

from audit_engine.base.arrays import Patches, Pixels
from audit_engine.models.patch_backbone import checked, weights_file

if TYPE_CHECKING:
    import torch

WIDTH = 384

_BLOCKS, _PATCH, _PATCHES = 6, 14, 784
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_IN_TIMM = {
    "norm1.weight": "norm1.weight",
    "norm1.bias": "norm1.bias",
    "attention.output.dense.weight": "attn.proj.weight",
    "attention.output.dense.bias": "attn.proj.bias",
    "layer_scale1.lambda1": "ls1.gamma",
    "norm2.weight": "norm2.weight",
    "norm2.bias": "norm2.bias",
    "mlp.fc1.weight": "mlp.fc1.weight",
    "mlp.fc1.bias": "mlp.fc1.bias",
    "mlp.fc2.weight": "mlp.fc2.weight",
    "mlp.fc2.bias": "mlp.fc2.bias",
    "layer_scale2.lambda1": "ls2.gamma",
}


class Backbone:
    """The installed weights, ready to run. Several threads may share it."""

    def __init__(self) -> None:
        from safetensors.torch import load
        from timm.models.vision_transformer import VisionTransformer

        self._network = VisionTransformer(
            img_size=518,
            patch_size=_PATCH,
            num_classes=0,
            embed_dim=WIDTH,
            depth=_BLOCKS,
            num_heads=6,
            init_values=1.0,
            final_norm=False,
            dynamic_img_size=True,
            weight_init="skip",
        ).eval()
        self._network.load_state_dict(_for_timm(load(checked(weights_file()))))

    def describe(self, pixels: Pixels) -> Patches:
        """Return rows x columns x WIDTH: about 784 patches, in the image's proportions."""
        import torch

        tall = math.sqrt(pixels.shape[0] / pixels.shape[1])
        rows, columns = (
            min(_PATCHES, max(1, round(math.sqrt(_PATCHES) * each))) for each in (tall, 1 / tall)
        )
        how = cv2.INTER_AREA if pixels.shape[0] > rows * _PATCH else cv2.INTER_CUBIC
        view = cv2.resize(pixels, (columns * _PATCH, rows * _PATCH), interpolation=how)
        batch = torch.from_numpy((view / np.float32(255) - _MEAN) / _DEVIATION)[None]
        with torch.inference_mode():
            tokens = self._network.forward_features(batch.permute(0, 3, 1, 2))[0, 1:]
        return np.asarray(tokens.reshape(rows, columns, WIDTH).numpy())


def _for_timm(weights: "dict[str, torch.Tensor]") -> "dict[str, torch.Tensor]":
    """Rename the first blocks' weights, which are published under Transformers' names."""
    import torch

    renamed = {
        "cls_token": weights["embeddings.cls_token"],
        "pos_embed": weights["embeddings.position_embeddings"],
    }
    for kind in ("weight", "bias"):
        projection = weights[f"embeddings.patch_embeddings.projection.{kind}"]
        renamed[f"patch_embed.proj.{kind}"] = projection
        for block in range(_BLOCKS):
            attention = f"encoder.layer.{block}.attention.attention"
            parts = [weights[f"{attention}.{part}.{kind}"] for part in ("query", "key", "value")]
            renamed[f"blocks.{block}.attn.qkv.{kind}"] = torch.cat(parts)
    for block in range(_BLOCKS):
        for theirs, ours in _IN_TIMM.items():
            renamed[f"blocks.{block}.{ours}"] = weights[f"encoder.layer.{block}.{theirs}"]
    return renamed
