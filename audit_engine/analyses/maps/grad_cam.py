"""Grad-CAM on a layer that is chosen unasked, for convolutional networks and transformers."""

import math
from collections import Counter

import torch
from captum import attr
from torch import nn

from audit_engine.analyses.maps.base import Mapper, UnsupportedError
from audit_engine.models.classifier import Classifier

_BLOCK_NORMS = ("norm1", "ln_1", "layernorm_before")
"""The first norm of a transformer block, in timm, torchvision and transformers."""


class GradCam(Mapper):
    def __init__(self, classifier: Classifier) -> None:
        super().__init__(classifier)
        if isinstance(classifier.network, torch.jit.ScriptModule):
            raise UnsupportedError("torchscript")
        self._require_gradients()
        self._channels_last = hasattr(classifier.network, "named_layers")  # Keras.
        self._channels_last &= bool(getattr(classifier.network, "channels_last", False))
        self.layer, self._module = self._choose_layer()

    def _attribute(self, batch: torch.Tensor, target: int) -> torch.Tensor:
        batch.requires_grad_()
        if self._channels_last:
            coarse = self._from_tokens(batch, target)
        else:
            cam = attr.LayerGradCam(self._margins, self._module)
            coarse = cam.attribute(batch, target=target, relu_attributions=True)
        return nn.functional.interpolate(coarse, batch.shape[2:], mode="bilinear")

    def _from_tokens(self, batch: torch.Tensor, target: int) -> torch.Tensor:
        """Compute Grad-CAM with the channels last.

        Captum's Grad-CAM assumes channels first, and is silently wrong on tokens.
        """
        layer = self._module
        tokens = attr.LayerActivation(self._margins, layer).attribute(batch)
        method = attr.LayerGradientXActivation(self._margins, layer, multiply_by_inputs=False)
        gradients = method.attribute(batch, target=target)
        tokens, gradients = (_as_grid(part, batch.shape[2:]) for part in (tokens, gradients))
        weights = gradients.mean(dim=(1, 2), keepdim=True)
        return (weights * tokens).sum(dim=3).relu().unsqueeze(1)

    def _choose_layer(self) -> tuple[str, nn.Module]:
        """Return the last transformer block's first norm, or else the last feature map.

        A transformer's last output is no use, as only its class token reaches the answer.
        """
        outputs = self._layer_outputs()
        calls = Counter(name for name, _, _ in outputs)
        once = [entry for entry in outputs if calls[entry[0]] == 1]
        norms = [e for e in once if _is_block_norm(*e)]
        maps = [e for e in once if self._is_feature_map(e[2])]
        if not norms and not maps:
            raise UnsupportedError("no_feature_map")
        name, module, _ = (norms or maps)[-1]
        self._channels_last |= bool(norms)
        return name, module

    def _is_feature_map(self, shape: torch.Size) -> bool:
        """Return whether a layer's output keeps the image's layout.

        A map with its channels on the other side shows as a width unlike the height.
        """
        if len(shape) != 4:
            return False
        rows, columns = shape[1:3] if self._channels_last else shape[2:]
        height, width = self.classifier.card.input.size
        return min(rows, columns) > 1 and 0.5 <= (columns / rows) / (width / height) <= 2

    def _layer_outputs(self) -> list[tuple[str, nn.Module, torch.Size]]:
        """Return each layer's output shape, in the order that they finish."""
        network = self.classifier.network
        layers = getattr(network, "named_layers", network.named_modules)()
        names = {module: name for name, module in layers if name}
        outputs = []

        def record(module: nn.Module, _inputs: object, output: object) -> None:
            if isinstance(output, torch.Tensor):
                outputs.append((names[module], module, output.shape))

        hookable = (m for m in names if not isinstance(m, torch.jit.ScriptModule))
        hooks = [module.register_forward_hook(record) for module in hookable]
        try:
            with torch.no_grad():
                self.classifier(self._blank())
        finally:
            for hook in hooks:
                hook.remove()
        return outputs


def _is_block_norm(name: str, module: nn.Module, shape: torch.Size) -> bool:
    """Return whether a layer is a transformer block's first norm.

    DenseNet has a norm1 too. An exported program's layers have lost their types.
    """
    on_tokens = isinstance(module, nn.LayerNorm) or len(shape) == 3
    return on_tokens and name.rpartition(".")[2] in _BLOCK_NORMS


def _as_grid(tokens: torch.Tensor, size: torch.Size) -> torch.Tensor:
    """Reshape to 1 x rows x columns x features, without the class and register tokens in front."""
    if len(tokens) != 1:
        raise UnsupportedError("no_token_grid")
    if tokens.ndim == 4:
        return tokens
    rows = max(1, math.floor(math.sqrt(tokens.shape[1] * size[0] / size[1])))
    columns = max(1, round(rows * size[1] / size[0]))
    if not 0 <= tokens.shape[1] - rows * columns <= 8:
        raise UnsupportedError("no_token_grid")
    return tokens[:, -rows * columns :].reshape(1, rows, columns, -1)
