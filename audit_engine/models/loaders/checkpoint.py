"""PyTorch pickles. A checkpoint is read without running its code; a whole module needs trust."""

import pickle
import re
import warnings
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from audit_engine.base.errors import InputError, last_line
from audit_engine.models.architectures import build_networks
from audit_engine.models.formats import SUPPORTED, damaged
from audit_engine.models.heads import Weights
from audit_engine.models.loaders.weights import unwrapped
from audit_engine.models.network import Network, importing_from
from audit_engine.schema.sources import ModelSource

_MOST_STAND_INS = 200


class _Inert:
    """Takes the place of any class or function, such as Namespace or Path, and does nothing."""

    def __new__(cls, *_arguments: object) -> Any:
        return super().__new__(cls)

    def __init__(self, *_arguments: object) -> None:
        pass

    def __setstate__(self, _state: object) -> None:
        pass


class _InertMapping(_Inert):
    """torch's safe reader fills in only true dictionaries."""

    def __new__(cls, *_arguments: object) -> Any:
        return OrderedDict()


def load(source: ModelSource) -> list[Network]:
    saved, left_out = _read_inertly(source.path)
    if weights := unwrapped(saved):
        return build_networks(weights, source.card)
    if left_out:
        source.require_trust("holds a whole Python object and not just weights")
        saved = _read_fully(source.path)
        parts = saved.values() if isinstance(saved, Mapping) else [saved]
        modules = [part for part in parts if isinstance(part, nn.Module)]
        if modules:
            module = max(modules, key=lambda part: sum(p.numel() for p in part.parameters()))
            module = module.module if isinstance(module, nn.DataParallel) else module
            return [Network(module, has_outside_code=True)]
        if weights := unwrapped(saved):
            networks = build_networks(weights, source.card)
            return [replace(network, has_outside_code=True) for network in networks]
    raise InputError(f"{source.path.name} holds no model weights.", SUPPORTED)


def read_weights(path: Path) -> Weights:
    return unwrapped(_read_inertly(path)[0])


def _read_inertly(path: Path) -> tuple[object, bool]:
    """Return what torch's safe reader makes of the file, and whether anything had to be
    left out.
    """
    names: list[str] = []
    while len(names) < _MOST_STAND_INS:
        stand_ins: list[Any] = [(_stand_in(name), name) for name in names]
        try:
            with (
                warnings.catch_warnings(action="ignore"),
                torch.serialization.safe_globals(stand_ins),
            ):
                return torch.load(path, map_location="cpu", weights_only=True), bool(names)
        except pickle.UnpicklingError as error:
            refused = re.search(r"Unsupported global: GLOBAL (\S+)", str(error))
            name = refused and ("builtins." if "." not in refused[1] else "") + refused[1]
            if not name or name in names:
                break
            names.append(name)
        except Exception as error:  # A damaged pickle can raise anything.
            if not names:
                raise damaged(path) from error
            break
    return None, True


def _stand_in(name: str) -> type:
    """Make an inert class for one name, since torch keeps one name for a class."""
    is_mapping = re.search("dict|munch|cfgnode", name.rpartition(".")[2].lower())
    return type("StandIn", (_InertMapping if is_mapping else _Inert,), {})


def _read_fully(path: Path) -> object:
    try:
        with warnings.catch_warnings(action="ignore"), importing_from(path.parent):
            return torch.load(path, map_location="cpu", weights_only=False)
    except (ModuleNotFoundError, AttributeError) as error:
        quoted = re.findall(r"'([\w.]+)'", str(error))
        missing = quoted[0] if quoted else last_line(error)
        raise InputError(
            f'{path.name} needs "{missing}", which is code that the file does not hold.',
            f"Send the author this: “Your model file needs {missing}. Could you send it as ONNX "
            "(torch.onnx.export), or as weights with a model.py whose load_model() returns it?”",
        ) from error
    except Exception as error:
        raise InputError(
            f"{path.name} could not be opened as a PyTorch model: {last_line(error)}", SUPPORTED
        ) from error
