"""The user's own model.py, or any Python callable."""

import sys
from collections.abc import Callable
from contextlib import chdir
from types import ModuleType
from typing import Any

from torch import nn

from audit_engine.errors import InputError, last_line
from audit_engine.models.network import Frozen, ModelFile, Network, importing_from

_NAME = "cuecheck_user_model"
_BUILDERS = ("load_model", "get_model", "build_model", "create_model", "load", "build")
_MODELS = ("model", "predict")


def load(file: ModelFile) -> list[Network]:
    """While it loads, the working folder is its own, so that it finds its weights beside it."""
    file.require_trust("is a Python program")
    path = file.path.resolve()
    module = sys.modules[_NAME] = ModuleType(_NAME)
    module.__file__ = str(path)
    try:
        with importing_from(path.parent), chdir(path.parent):
            # Not imported, which would leave __pycache__ in the user's folder.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
            own = {name: value for name, value in vars(module).items() if callable(value)}
            imported = {
                name for name, value in own.items() if getattr(value, "__module__", "") != _NAME
            }
            build = next((own[name] for name in _BUILDERS if name in own.keys() - imported), None)
            model = build() if build else next((own[name] for name in _MODELS if name in own), None)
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


def as_network(model: Callable[..., Any]) -> Network:
    return Network(model if isinstance(model, nn.Module) else Frozen(model))
