"""Writing a retrained network so that it opens again, in the old model's own format if possible."""

import io
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import nn

from audit_engine.base.files import write_atomically
from audit_engine.models.classifier import Classifier, noise_views
from audit_engine.models.load import load_classifier
from audit_engine.models.network import main_output
from audit_engine.schema.card import ModelCard
from audit_engine.workflows.outputs import MODEL_STEM

Saver = Callable[[nn.Module, ModelCard], dict[str, bytes]]
"""Returns the files by name. Raises whatever its library does where it does not suit."""


def saver_for(classifier: Classifier) -> Saver | None:
    """Return the first saver whose files give the same scores, so that no training is wasted."""
    noise, card = noise_views(classifier.card.input), classifier.card
    expected = classifier.log_scores(noise)
    for saver in _savers(classifier):
        try:
            files = model_files(saver, classifier.network, card)
        except Exception:  # The next may suit. If none does, the caller says so.
            continue
        with unpacked(files) as path, suppress(Exception):
            saved = load_classifier(path, card, trusted=True, rules=classifier.task.rules)
            if np.allclose(saved.log_scores(noise), expected, atol=1e-3):
                return saver
    return None


def model_files(saver: Saver, network: nn.Module, card: ModelCard) -> dict[str, bytes]:
    """Return the network's files by name, and last its card, where an audit finds it unasked."""
    with warnings.catch_warnings(action="ignore"):
        files = saver(network, card)
    folder = f"{MODEL_STEM}/" if saver is _transformers else ""
    return {**files, f"{folder}{MODEL_STEM}.json": card.as_json()}


@contextmanager
def unpacked(files: Mapping[str, bytes]) -> Iterator[Path]:
    """Yield the model's file or folder in a temporary place, so that it can be opened."""
    # On Windows, weights that are still mapped into memory cannot be deleted.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, content in files.items():
            write_atomically(Path(folder, name), content)
        yield Path(folder, model_name(files))


def model_name(files: Mapping[str, bytes]) -> str:
    """Return the name of the model's file or folder."""
    return next(iter(files)).partition("/")[0]


def _savers(classifier: Classifier) -> list[Saver]:
    if isinstance(classifier.network, torch.jit.ScriptModule):
        return [_torchscript]
    if hasattr(classifier.network, "save_pretrained"):
        return [_transformers, _program]
    return [_weights, _program] if classifier.card.architecture else [_program]


def _weights(network: nn.Module, _card: ModelCard) -> dict[str, bytes]:
    weights = {name: each.contiguous().clone() for name, each in network.state_dict().items()}
    return {f"{MODEL_STEM}.safetensors": safetensors.torch.save(weights)}


def _torchscript(network: nn.Module, _card: ModelCard) -> dict[str, bytes]:
    torch.jit.save(network, file := io.BytesIO())
    return {f"{MODEL_STEM}.pt": file.getvalue()}


def _transformers(network: nn.Module, _card: ModelCard) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        getattr(network, "save_pretrained")(folder)  # noqa: B009 (mypy sees a tensor)
        return {f"{MODEL_STEM}/{file.name}": file.read_bytes() for file in Path(folder).iterdir()}


class _Scores(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        return main_output(self.network(batch))


def _program(network: nn.Module, card: ModelCard) -> dict[str, bytes]:
    """Export a design of the author's own, which then needs none of their code."""
    example = torch.zeros(2, card.input.channels, *card.input.size)
    batch = {0: torch.export.Dim.AUTO}
    program = torch.export.export(_Scores(network), (example,), dynamic_shapes=(batch,))
    torch.export.save(program, file := io.BytesIO())
    return {f"{MODEL_STEM}.pt2": file.getvalue()}
