"""The user's own model.py, or any Python callable."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import nn

from audit_engine.base.errors import InputError, last_line
from audit_engine.models.classifier import raw_scores
from audit_engine.models.network import Frozen, Network, importing_from, trial_inputs
from audit_engine.schema.card import ModelCard
from audit_engine.schema.sources import ModelSource

_NAME = "cuecheck_user_model"
_READY = ("predict", "model")
_BUILDERS = ("get_model", "build_model", "create_model", "load", "build")


def load(source: ModelSource) -> list[Network]:
    """Run the file, and take the model that it offers."""
    source.require_trust("is a Python program")
    path = source.path.resolve()
    module = run_file(path)
    with _running(path, module):
        model, predict = _model_in(module)
    if not callable(model):
        raise InputError(
            f"{path.name} does not offer a model.",
            "Give it a function load_model() that returns the trained model, or predict(batch). If "
            "it only defines the classes of a saved model, choose that model's file instead.",
        )
    return [_overridden(as_network(model), predict, source.card) if predict else as_network(model)]


def run_file(path: Path) -> ModuleType:
    """Run a Python file without importing it, which would leave __pycache__ beside it."""
    module = sys.modules[_NAME] = ModuleType(_NAME)
    module.__file__ = str(path := path.resolve())
    with _running(path, module):
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


@contextmanager
def as_main(module: ModuleType) -> Iterator[None]:
    """Let a pickle that was saved from a notebook find its classes in this module."""
    main, sys.modules["__main__"] = sys.modules["__main__"], module
    try:
        yield
    finally:
        sys.modules["__main__"] = main


@contextmanager
def _running(path: Path, module: ModuleType) -> Iterator[None]:
    """Run the file's code from its own folder, so that it finds its weights beside it."""
    try:
        with importing_from(path.parent), chdir(path.parent), as_main(module):
            yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # It is the user's code, and can raise anything.
        raise InputError(
            f"{path.name} failed with {type(error).__name__}: {last_line(error)}",
            "Correct the file, or ask its author to.",
        ) from error


def _model_in(module: ModuleType) -> tuple[object, Callable[..., Any] | None]:
    """Find the model in a module, and any `predict` that stands beside its `load_model`.

    A builder comes last, since the file may load the weights only after calling it.
    """
    offered = {name: value for name, value in vars(module).items() if callable(value)}
    own = {name for name, value in offered.items() if getattr(value, "__module__", "") == _NAME}
    if "load_model" not in own and (ready := [offered[n] for n in _READY if n in offered]):
        return ready[0], None
    name = next((name for name in ("load_model", *_BUILDERS) if name in own), None)
    model = offered[name]() if name else None
    if name and isinstance(model, nn.Module):
        again = offered[name]().state_dict()
        if not all(torch.equal(value, again[key]) for key, value in model.state_dict().items()):
            raise InputError(
                f"{name}() gives other weights each time, so they are not the trained ones.",
                "Make it load the trained weights before it returns the model.",
            )
    predict = offered["predict"] if "predict" in own else None
    if predict and (takes := {*inspect.signature(predict).parameters} & {"model", "net"}):
        call, keyword = predict, takes.pop()
        image = next((p for p in inspect.signature(call).parameters if p != keyword), "")
        return model, lambda batch: call(**{keyword: model, image: batch})
    return model, predict


def _overridden(network: Network, predict: Callable[..., Any], card: ModelCard | None) -> Network:
    """Return `predict` if it takes a batch and changes the scores, and otherwise the network.

    The network itself also gives Grad-CAM, and can be retrained.
    """
    random = torch.Generator().manual_seed(0)
    for spec in [card.input] if card else trial_inputs(network):
        batch = torch.randn(2, spec.channels, *spec.size, generator=random)
        with torch.no_grad():
            try:
                own = raw_scores(network.module.eval(), batch)
            except InputError:
                continue
            try:
                theirs = raw_scores(Frozen(predict), batch).to(own.dtype)
            except InputError:  # It takes a file's name, say, or returns a class.
                return network
        if theirs.shape == own.shape and torch.allclose(theirs, own, atol=1e-5):
            return network
        squashed = own.softmax(1) if own.shape[1] > 1 else own.sigmoid()
        if theirs.shape == own.shape and torch.allclose(theirs, squashed, atol=1e-5):
            return replace(network, output="logits")
        break
    return as_network(predict)


def as_network(model: Callable[..., Any]) -> Network:
    return Network(model if isinstance(model, nn.Module) else Frozen(model), has_outside_code=True)
