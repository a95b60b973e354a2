"""The user's own model.py, or any Python callable."""

import sys
from collections.abc import Callable
from contextlib import chdir
from types import ModuleType
from typing import Any

import torch
from torch import nn

from audit_engine.base.errors import InputError, last_line
from audit_engine.models.network import Frozen, Network, importing_from
from audit_engine.schema.sources import ModelSource

_NAME = "cuecheck_user_model"
_READY = ("predict", "model")
_BUILDERS = ("get_model", "build_model", "create_model", "load", "build")


def load(source: ModelSource) -> list[Network]:
    """Run the file, and take the model that it offers.

    While it loads, the working folder is its own, so that it finds its weights beside it.
    """
    source.require_trust("is a Python program")
    path = source.path.resolve()
    module = sys.modules[_NAME] = ModuleType(_NAME)
    module.__file__ = str(path)
    try:
        with importing_from(path.parent), chdir(path.parent):
            # Not imported, which would leave __pycache__ in the user's folder.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
            model = _model_in(module)
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # It is the user's code, and can raise anything.
        raise InputError(
            f"{path.name} failed with {type(error).__name__}: {last_line(error)}",
            "Correct the file, or ask its author to.",
        ) from error
    if not callable(model):
        raise InputError(
            f"{path.name} does not offer a model.",
            "Give it a function load_model() that returns the trained model, or predict(batch).",
        )
    return [as_network(model)]


def _model_in(module: ModuleType) -> object:
    """Find the model in a module.

    A builder comes last, since the file may load the weights only after calling it.
    """
    offered = {name: value for name, value in vars(module).items() if callable(value)}
    own = {name for name, value in offered.items() if getattr(value, "__module__", "") == _NAME}
    if "load_model" not in own and (ready := [offered[n] for n in _READY if n in offered]):
        return ready[0]
    name = next((name for name in ("load_model", *_BUILDERS) if name in own), None)
    model = offered[name]() if name else None
    if name and isinstance(model, nn.Module):
        again = offered[name]().state_dict()
        if not all(torch.equal(value, again[key]) for key, value in model.state_dict().items()):
            raise InputError(
                f"{name}() gives other weights each time, so they are not the trained ones.",
                "Make it load the trained weights before it returns the model.",
            )
    return model


def as_network(model: Callable[..., Any]) -> Network:
    return Network(model if isinstance(model, nn.Module) else Frozen(model), has_outside_code=True)
