"""Writing a retrained network so that it opens again, in the old model's own format if possible."""

import shutil
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import nn

from audit_engine.base.errors import InputError, last_line
from audit_engine.base.files import write_atomically
from audit_engine.models.classifier import Classifier, noise_views
from audit_engine.models.load import load_classifier
from audit_engine.models.network import main_output
from audit_engine.schema.card import ModelCard

STEM = "repaired-model"
SAVED_NAMES = tuple(STEM + suffix for suffix in ("", ".safetensors", ".pt", ".pt2", ".json"))

Saver = Callable[[nn.Module, ModelCard, Path], Path]
"""Takes a folder to write in. Raises whatever its library does where it does not suit."""


def saver_for(classifier: Classifier) -> Saver | None:
    """The first that gives back the same scores. Found now, so that no training is wasted."""
    noise = noise_views(classifier)
    expected = classifier.log_scores(noise)
    for saver in _savers(classifier):
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            try:
                path = saver(classifier.network, classifier.card, Path(folder))
                saved = load_classifier(
                    path, classifier.card, trusted=True, rules=classifier.task.rules
                )
                if np.allclose(saved.log_scores(noise), expected, atol=1e-3):
                    return saver
            except Exception:  # The next may suit. If none does, the caller says so.
                continue
    return None


def save(saver: Saver, network: nn.Module, card: ModelCard, out: Path) -> Path:
    """The card goes where an audit finds it unasked."""
    try:
        for earlier in (out / name for name in SAVED_NAMES):
            shutil.rmtree(earlier) if earlier.is_dir() else earlier.unlink(missing_ok=True)
        with warnings.catch_warnings(action="ignore"):
            path = saver(network, card, out)
    except (OSError, RuntimeError, safetensors.SafetensorError) as error:
        raise InputError(
            f"The repaired model could not be saved in {out}: {last_line(error)}",
            "Check that the disk has room and that you may write to that folder.",
        ) from error
    write_atomically((path if path.is_dir() else out) / f"{STEM}.json", card.as_json())
    return path


def _savers(classifier: Classifier) -> list[Saver]:
    if isinstance(classifier.network, torch.jit.ScriptModule):
        return [_torchscript]
    if hasattr(classifier.network, "save_pretrained"):
        return [_transformers, _program]
    return [_weights, _program] if classifier.card.architecture else [_program]


def _weights(network: nn.Module, _card: ModelCard, folder: Path) -> Path:
    weights = {name: each.contiguous().clone() for name, each in network.state_dict().items()}
    safetensors.torch.save_file(weights, path := folder / f"{STEM}.safetensors")
    return path


def _torchscript(network: nn.Module, _card: ModelCard, folder: Path) -> Path:
    torch.jit.save(network, path := folder / f"{STEM}.pt")
    return path


def _transformers(network: nn.Module, _card: ModelCard, folder: Path) -> Path:
    getattr(network, "save_pretrained")(path := folder / STEM)  # noqa: B009 (mypy sees a tensor)
    return path


class _Scores(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        return main_output(self.network(batch))


def _program(network: nn.Module, card: ModelCard, folder: Path) -> Path:
    """For a design of the author's own. Unlike its weights, this needs none of their code."""
    example = torch.zeros(2, card.input.channels, *card.input.size)
    batch = {0: torch.export.Dim.AUTO}
    program = torch.export.export(_Scores(network), (example,), dynamic_shapes=(batch,))
    torch.export.save(program, path := folder / f"{STEM}.pt2")
    return path
