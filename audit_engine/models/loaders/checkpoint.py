"""PyTorch pickles. A checkpoint is read without running its code; a whole module needs trust."""

import pickle
import re
import warnings
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
from torch import nn

from audit_engine.base.errors import InputError, last_line
from audit_engine.models.formats import SUPPORTED, damaged
from audit_engine.models.loaders.configs import class_names
from audit_engine.models.loaders.python_file import as_main, run_file
from audit_engine.models.loaders.weights import Ensemble, chosen_sets, models_in, networks_of
from audit_engine.models.matching import Weights
from audit_engine.models.network import Network, importing_from
from audit_engine.schema.card import ModelCard, in_output_order
from audit_engine.schema.sources import ModelSource

_MOST_STAND_INS = 200
_CLASS_KEYS = ("class_to_idx", "idx_to_class", "classes", "class_names", "label2id", "id2label")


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


class _PlainUnpickler(pickle.Unpickler):
    """Builds tensors and dictionaries, and a stand-in for anything else.

    It serves the pickle protocols from 4, which torch's safe reader does not know.
    """

    def find_class(self, module: str, name: str) -> Any:
        # New functions each time, so that the pickle can reach and change nothing of torch's.
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *arguments: torch._utils._rebuild_tensor(*arguments[:4])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_rest: tensor
        return _stand_in(name)


def load(source: ModelSource) -> list[Network]:
    saved, left_out = _read_inertly(source.path)
    if models := models_in(saved):
        networks, classes = networks_of(models, source.card), _class_names(saved)
        return [replace(network, classes=classes) for network in networks]
    if left_out:
        source.require_trust("holds a whole Python object and not just weights")
        saved = _read_fully(source.path)
        if modules := _modules_in(saved):
            return _whole_networks(modules, source.card)
        if models := models_in(saved):
            networks = networks_of(models, source.card)
            return [replace(network, has_outside_code=True) for network in networks]
    raise InputError(f"{source.path.name} holds no model weights.", SUPPORTED)


def read_weights(path: Path) -> Weights:
    return next(iter(models_in(_read_inertly(path)[0]).values()), {})


def _class_names(saved: object) -> tuple[str, ...] | None:
    """Return the classes that a checkpoint lists beside its weights."""
    for names in (saved[key] for key in _CLASS_KEYS if isinstance(saved, Mapping) and key in saved):
        with suppress(ValueError):  # They are not numbered from 0, and so give no order.
            listed = in_output_order(names) if isinstance(names, dict) else names
            if isinstance(listed, list | tuple) and listed[1:] and {*map(type, listed)} == {str}:
                return class_names(listed)
    return None


def _modules_in(saved: object) -> dict[str, nn.Module]:
    """Return the whole models by name. A loss or a lone layer is much smaller than they are."""
    if isinstance(saved, Mapping | list | tuple):
        parts = saved.items() if isinstance(saved, Mapping) else enumerate(saved)
        found = {str(name): part for name, part in parts if isinstance(part, nn.Module)}
    else:
        found = {"main": saved} if isinstance(saved, nn.Module) else {}
    sizes = {name: sum(p.numel() for p in part.parameters()) for name, part in found.items()}
    return {
        name: part.module if isinstance(part, nn.DataParallel) else part
        for name, part in found.items()
        if sizes[name] >= max(sizes.values()) / 100
    }


def _whole_networks(modules: Mapping[str, nn.Module], card: ModelCard | None) -> list[Network]:
    if len(modules) == 1:
        return [Network(next(iter(modules.values())), has_outside_code=True)]
    networks = []
    for names in chosen_sets(list(modules), card):
        members = [modules[name] for name in names]
        kind = card.output if card else "logits"
        multi_label = bool(card and card.multi_label)
        module = (
            Ensemble(members, multi_label=multi_label, of_logits=kind == "logits")
            if members[1:]
            else members[0]
        )
        rest = tuple(name for name in modules if name not in names)
        networks.append(
            Network(module, has_outside_code=True, weights=names, sets=(*modules,), unused=rest)
        )
    return networks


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
            if "Unsupported operand" in str(error) and zipfile.is_zipfile(path):
                return _read_plainly(path), True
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


def _read_plainly(path: Path) -> object:
    reader = SimpleNamespace(__name__="pickle", Unpickler=_PlainUnpickler)
    try:
        return torch.load(path, map_location="cpu", pickle_module=reader, weights_only=False)
    except Exception:  # It needs its real classes, which the caller asks trust for.
        return None


def _stand_in(name: str) -> type:
    """Make an inert class for one name, since torch keeps one name for a class."""
    is_mapping = re.search("dict|munch|cfgnode", name.rpartition(".")[2].lower())
    return type("StandIn", (_InertMapping if is_mapping else _Inert,), {})


def _read_fully(path: Path) -> object:
    """Unpickle the file. Classes saved from a notebook are sought in a model.py beside it."""

    def definition(name: str) -> object:
        for file in (path.with_suffix(".py"), path.with_name("model.py")):
            if file.is_file() and f"class {name}".encode() in file.read_bytes():
                return getattr(run_once(file), name)
        raise AttributeError(f"'{name}'")

    notebook, run_once = ModuleType("__main__"), cache(run_file)
    notebook.__getattr__ = definition  # type: ignore[method-assign]
    try:
        with warnings.catch_warnings(action="ignore"), importing_from(path.parent):
            try:
                return torch.load(path, map_location="cpu", weights_only=False)
            except AttributeError:
                with as_main(notebook):
                    return torch.load(path, map_location="cpu", weights_only=False)
    except InputError:
        raise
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
