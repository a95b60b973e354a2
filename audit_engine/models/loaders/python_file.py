"""The user's own model.py, or any Python callable."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import nn

from audit_engine.base.errors import InputError, last_line
from audit_engine.models.classifier import raw_scores
from audit_engine.models.network import Frozen, Network, importing_from, trial_inputs
from audit_engine.models.outputs import is_same_score, probed_output
from audit_engine.schema.card import LOAD_MODEL, PREDICT, ModelCard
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
    return (
        _with_predict(as_network(model), predict, source.card) if predict else [as_network(model)]
    )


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
    model = loaded = offered[name]() if name else None
    if name and isinstance(model, nn.Module):
        again = offered[name]().state_dict()
        if not all(torch.equal(value, again[key]) for key, value in model.state_dict().items()):
            raise InputError(
                f"{name}() gives other weights each time, so they are not the trained ones.",
                "Make it load the trained weights before it returns the model.",
            )
        setattr(module, name, lambda *_, **__: loaded)  # For a `predict` that loads at each call.
    model = model[0] if isinstance(model, tuple) and model else model  # With its classes, say.
    predict = offered["predict"] if "predict" in own else None
    if predict is None or model is None:  # `load_model` may only have set a global.
        return model or predict, None
    needed = [
        p.name for p in inspect.signature(predict).parameters.values() if p.default is p.empty
    ]
    if len(needed) != 2:
        return model, predict
    return model, lambda batch: predict(
        *(model, batch)[:: -1 if needed[1] in ("model", "net") else 1]
    )


def _with_predict(
    network: Network, predict: Callable[..., Any], card: ModelCard | None
) -> list[Network]:
    """Return what is to run: the network, `predict` in its place, or both to choose from.

    The network is kept where `predict` adds nothing, since it also gives Grad-CAM.
    """
    own = replace(network, output_name=LOAD_MODEL, usual=True)
    theirs = replace(as_network(predict), output_name=PREDICT)
    if card and card.output_name in (LOAD_MODEL, PREDICT):
        return [own if card.output_name == LOAD_MODEL else theirs]
    random = torch.Generator().manual_seed(0)
    for spec in [card.input] if card else trial_inputs(network):
        batch = torch.randn(3, spec.channels, *spec.size, generator=random)
        if (plain := _scores(network.module.eval(), batch)[0]) is None:
            continue
        scores, given = _scores(theirs.module, batch)
        own = replace(own, output=probed_output(network.module, spec)[0])
        if scores is None or torch.equal(scores, scores.round()):
            return [own]  # It takes files, or gives classes.
        if is_same_score(plain, scores):
            is_raw = plain.shape == scores.shape and torch.allclose(plain, scores, atol=1e-5)
            return [network if is_raw else replace(network, output=own.output)]
        pixels = [float(part) for each in (batch, given) for part in torch.std_mean(each)]
        keeps_pixels = np.allclose(pixels[:2], pixels[2:], atol=0.05)
        return [theirs] if keeps_pixels else [own, theirs]
    return [theirs]


def _scores(module: nn.Module, batch: torch.Tensor) -> tuple[torch.Tensor | None, torch.Tensor]:
    """Return the module's scores unless it fails, and what the first layer within it was given."""
    given = []

    def note(layer: nn.Module, inputs: tuple[Any, ...]) -> None:
        if layer is not module and inputs and isinstance(inputs[0], torch.Tensor):
            given.append(inputs[0].float())

    with torch.no_grad(), nn.modules.module.register_module_forward_pre_hook(note):
        try:
            scores = raw_scores(module, batch.clone()).double()
        except InputError:
            scores = None
    return scores, next(iter(given), batch)


def as_network(model: Callable[..., Any]) -> Network:
    return Network(model if isinstance(model, nn.Module) else Frozen(model), has_outside_code=True)
