"""From a model file to a checked Classifier."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn

from audit_engine.card import ModelCard, find_card, read_card
from audit_engine.errors import InputError, TrustError
from audit_engine.models.classifier import Classifier
from audit_engine.models.formats import RUNS_CODE, FileFormat, detect_format
from audit_engine.models.torchscript import load_torchscript
from audit_engine.models.weights import load_checkpoint, load_safetensors
from audit_engine.provenance import Source, file_digest

_LOADERS: dict[FileFormat, Callable[[Path, ModelCard], nn.Module]] = {
    "safetensors": load_safetensors,
    "checkpoint": load_checkpoint,
    "torchscript": load_torchscript,
}


def load_classifier(path: Path, card: ModelCard | None, *, trusted: bool) -> Classifier:
    """Load the file. With no card given, look for one beside it."""
    file_format = detect_format(path)
    if file_format in RUNS_CODE and not trusted:
        raise TrustError(
            f"{path.name} is a TorchScript file, which can run code on this computer.",
            "If you trust its source, allow it with --trust-model (in Python, trust_model=True).",
        )
    if card is None:
        found = find_card(path)
        if found is None:
            raise InputError(
                f"{path.name} has no model card to give its classes and preprocessing.",
                f"Name one with --card, put {path.stem}.json beside the model, or describe the "
                "model in the window.",
            )
        card = read_card(found)
    network = _LOADERS[file_format](path, card)
    source = Source.at(path, {"": file_digest(path)})
    return checked(Classifier(network, card, file_format=file_format, source=source))


def checked(classifier: Classifier) -> Classifier:
    """Refuse a model whose scores would be misread. Each fault here is otherwise silent."""
    shape = (3, *classifier.card.input.size, 3)
    noise = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    views = [noise[0], noise[1] // 2, noise[2] // 8]
    first, second = (classifier.log_scores([views[0], other])[0] for other in views[1:])
    if not np.allclose(first, second, rtol=1e-3, atol=1e-3):
        raise InputError(
            "The model gives different scores for the same image. It was probably saved in "
            "training mode.",
            "Ask the model's author to call model.eval() before saving it.",
        )
    if classifier.card.output == "logits":
        with torch.no_grad():
            raw = classifier(classifier.as_batch(views))
        if raw.min() >= 0 and (raw.sum(dim=1) - 1).abs().max() < 1e-5:
            raise InputError(
                "The model card says that the outputs are raw scores, but they are already "
                "probabilities.",
                'Set the output to "probabilities".',
            )
    return classifier
