"""Which torchvision and timm architectures a set of weights may belong to.

Building them all takes minutes, so their signatures are kept in catalogue.json. After an update of
either library, `python -m audit_engine.models.catalogue` writes it afresh.
"""

import hashlib
import json
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import torch

from audit_engine.models import small_cnn

_FILE = Path(__file__).with_name("catalogue.json")
HEADS = ("fc", "classifier", "head", "heads", "head_dist", "last_linear", "classif")
_NOT_THE_BODY = {*HEADS, "AuxLogits", "aux1", "aux2"}
_FEWEST_BLOCKS = 4


def body_layers(weights: Mapping[str, torch.Tensor]) -> list[str]:
    """Return the weights that are surely the body's: convolutions, and much repeated products."""
    layers = {
        key: tensor.shape
        for key, tensor in weights.items()
        if tensor.ndim > 1 and key.endswith("weight") and _NOT_THE_BODY.isdisjoint(key.split("."))
    }
    uses = Counter(layers.values())
    return [
        key
        for key, shape in layers.items()
        if len(shape) > 2 or (uses[shape] >= _FEWEST_BLOCKS and shape[0] != shape[1])
    ]


def signature(weights: Mapping[str, torch.Tensor]) -> str:
    """Digest the body's widths and kernels. Names, the head and the input do not count."""
    shapes = (weights[key].shape for key in body_layers(weights))
    widths = sorted((shape[0], *shape[2:]) for shape in shapes)
    return hashlib.sha256(repr(widths).encode()).hexdigest()[:10]


def candidates(weights: Mapping[str, torch.Tensor]) -> list[str]:
    """Return the architectures that the weights may fit, torchvision's first."""
    return _catalogue().get(signature(weights), "").split()


@cache
def _catalogue() -> dict[str, str]:
    return dict(json.loads(_FILE.read_bytes()))


def _write() -> None:
    import timm
    import torchvision

    def add(name: str, network: torch.nn.Module) -> None:
        names[signature(network.state_dict())][name] = None

    names: dict[str, dict[str, None]] = defaultdict(dict)
    add(small_cnn.ARCHITECTURE, small_cnn.small_cnn(2))
    for name in torchvision.models.list_models(module=torchvision.models):
        # RegNet computes its widths in tensors, and GoogLeNet its first weights in scipy.
        with torch.device("cpu" if name.startswith(("regnet", "googlenet")) else "meta"):
            add(name, torchvision.models.get_model(name))
    for name in sorted(timm.list_models(), key=lambda name: (len(name), name)):
        with torch.device("meta"):
            add(name, timm.create_model(name))
    listed = {key: " ".join(found) for key, found in names.items()}
    _FILE.write_text(json.dumps(listed, indent=0) + "\n", encoding="utf-8")


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        _write()
