"""Finding a network's last layer, reading what goes into it, and giving it new weights."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.jit._fuser import optimized_execution
from torch.utils._python_dispatch import TorchDispatchMode

from audit_engine.base.errors import InputError
from audit_engine.models.classifier import Classifier, noise_views, raw_scores

_PRODUCTS = ("addmm", "mm", "linear", "matmul")


class _Watch(TorchDispatchMode):
    """Notes each product with a weight. Unlike a hook, it also sees inside TorchScript."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._names = {weight.data_ptr(): name for name, weight in network.named_parameters()}
        self.products: list[tuple[torch.Tensor, str, str | None]] = []
        """The input, and the names of the weight and of any bias."""

    def __torch_dispatch__(
        self, operation: Any, _types: Any, arguments: Sequence[Any] = (), options: Any = None
    ) -> Any:
        kind = operation.overloadpacket.__name__
        if kind in _PRODUCTS:
            given: list[Any] = (
                [*arguments[1:3], arguments[0]] if kind == "addmm" else [*arguments, None]
            )
            weight, bias = (
                None if t is None else self._names.get(t.data_ptr()) for t in given[1:3]
            )
            if weight:
                self.products.append((given[0], weight, bias))
        return operation(*arguments, **(options or {}))

    def inputs_of(self, weight: str, images: int) -> torch.Tensor:
        """Return what was multiplied by this weight.

        A model with a fixed batch is run several times, the last with padding.
        """
        parts = [given for given, name, _ in self.products if name == weight]
        return (
            parts[0] if len(parts) == 1 and len(parts[0]) == images else torch.cat(parts)[:images]
        )


@dataclass(frozen=True)
class LastLayer:
    weight: str
    bias: str | None
    width: int

    @classmethod
    def of(cls, classifier: Classifier) -> "LastLayer | None":
        """Find the last layer.

        None unless one linear layer gives the scores, as replacing it proves. So the classifier
        must be a copy.
        """
        network, batch = classifier.network, classifier.as_batch(noise_views(classifier.card.input))
        with torch.no_grad(), optimized_execution(False), _Watch(network) as watch:
            outputs = raw_scores(network, batch).shape[1]
        if not watch.products:
            return None
        _, weight, bias = watch.products[-1]
        features = watch.inputs_of(weight, len(batch))
        layer = cls(weight, bias, features.shape[-1])
        shapes = (features.shape, dict(network.named_parameters())[weight].shape)
        if shapes != ((len(batch), layer.width), (outputs, layer.width)):
            return None
        return layer if layer._answers_alone(classifier, batch, features) else None

    def fill(self, classifier: Classifier, weight: torch.Tensor, bias: torch.Tensor) -> None:
        """Set the layer's weights from a row for each class.

        Other findings' rows stay as they are.
        """
        task, own = classifier.task, dict(classifier.network.named_parameters())
        for name, new in ((self.weight, weight), (self.bias, bias)):
            if name is None:
                continue
            old, new = own[name].data, new.to(own[name].device)
            if task.output is not None or len(old) == 1:
                difference = new[1] - new[0]
                old[task.output or 0] = -difference if task.groups[:1] == ([1],) else difference
            elif task.groups:
                for row, group in zip(new, task.groups, strict=True):
                    old[group] = row - float(np.log(len(group))) * (name == self.bias)
            else:
                old.copy_(new)

    def reader(self, classifier: Classifier) -> nn.Module:
        """Return a network that gives a zero and then this layer's input.

        It uses up the classifier. Where it can, the layer is made to pass its input on, which every
        fast path understands.
        """
        network, batch = classifier.network, classifier.as_batch(noise_views(classifier.card.input))
        watched, own = _Features(network, self), dict(network.named_parameters())
        passing = {self.weight: torch.eye(self.width + 1)[:, 1:].contiguous()}
        passing |= {self.bias: torch.zeros(self.width + 1)} if self.bias else {}
        with torch.no_grad():
            wanted, kept = watched(batch), {name: own[name].data for name in passing}
            for name, values in passing.items():
                own[name].data = values
            with contextlib.suppress(InputError, RuntimeError):  # Its code fixes the output's size.
                found = raw_scores(network, batch)
                if torch.allclose(found - found[:, :1], wanted, atol=1e-4):
                    return network
            for name, values in kept.items():
                own[name].data = values
        return watched

    def _answers_alone(
        self, classifier: Classifier, batch: torch.Tensor, features: torch.Tensor
    ) -> bool:
        random, classes = torch.Generator().manual_seed(0), len(classifier.task.classes)
        weight = torch.randn(classes, self.width, generator=random) / (
            features.norm().item() + 1e-6
        )
        bias = torch.randn(classes, generator=random) * (self.bias is not None)
        self.fill(classifier, weight, bias)
        with torch.no_grad():
            found = classifier(batch).log_softmax(dim=1).cpu()
        return torch.allclose(
            found, (features.cpu() @ weight.T + bias).log_softmax(dim=1), atol=1e-3
        )


class _Features(nn.Module):
    """The last layer's input, after a zero."""

    def __init__(self, network: nn.Module, layer: LastLayer) -> None:
        super().__init__()
        self.network, self._weight = network, layer.weight

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        with optimized_execution(False), _Watch(self.network) as watch:
            self.network(batch)
        return nn.functional.pad(watch.inputs_of(self._weight, len(batch)), (1, 0))
