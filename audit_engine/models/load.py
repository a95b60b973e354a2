"""From a model and its card to a checked Classifier."""

from pathlib import Path

import numpy as np
import torch

from audit_engine.base.arrays import Pixels
from audit_engine.base.errors import InputError
from audit_engine.models.classifier import Classifier, noise_views, raw_scores
from audit_engine.models.formats import detect_format
from audit_engine.models.loaders import open_networks
from audit_engine.models.network import ModelFile, Network
from audit_engine.schema.card import ModelCard
from audit_engine.schema.settings import LabelRules


def load_classifier(
    path: Path, card: ModelCard, *, trusted: bool, rules: LabelRules | None = None
) -> Classifier:
    """For a card that leaves nothing open. `preparation.prepare` settles one that does."""
    return classifier_of(open_networks(ModelFile(path, card, trusted))[0], card, path, rules)


def classifier_of(
    network: Network, card: ModelCard, path: Path | None, rules: LabelRules | None
) -> Classifier:
    """`path` is None for a model in memory."""
    spec = card.input
    if network.size not in (None, spec.size) or network.channels not in (None, spec.channels):
        height, width = network.size or spec.size
        raise InputError(
            f"The model takes images of {height} x {width} pixels with "
            f"{network.channels or spec.channels} channels, which is not what its card says.",
            "Correct the input size and channels in the model card.",
        )
    card = card.changed(multi_label=card.multi_label or network.multi_label)
    file_format = detect_format(path) if path else "module"
    return checked(Classifier(network.module, card, file_format=file_format, rules=rules))


def checked(classifier: Classifier) -> Classifier:
    """Refuse a model whose scores would be misread. Each fault here is otherwise silent."""
    noise = noise_views(classifier)
    views = [noise[0], noise[1] // 2, noise[2] // 8]
    first, second = (classifier.log_scores([views[0], other])[0] for other in views[1:])
    if not np.allclose(first, second, rtol=1e-3, atol=1e-3):
        raise InputError(
            "The model gives different scores for the same image. It was probably saved in "
            "training mode.",
            "Ask the model's author to call model.eval() before saving it.",
        )
    if classifier.card.output == "logits" and _gives_probabilities(classifier, views):
        raise InputError(
            "The model card takes the outputs for raw scores, but they are already probabilities.",
            'Set its "output" to "probabilities", or if they really are raw, to "logits".',
        )
    return classifier


def _gives_probabilities(classifier: Classifier, views: list[Pixels]) -> bool:
    """A softmax is certain. A sigmoid is only likely, so a card that says otherwise is believed."""
    batch = classifier.as_batch(views)
    with torch.no_grad():
        raw = raw_scores(classifier.network, batch)
        if raw.min() < 0 or raw.max() > 1:
            return False
        if raw.shape[1] > 1 and (raw.sum(dim=1) - 1).abs().max() < 1e-5:
            return True
        if "output" in classifier.card.model_fields_set:
            return False
        wild = torch.cat([raw_scores(classifier.network, batch * gain) for gain in (20, -20)])
    return bool(wild.min() >= 0 and wild.max() <= 1)
