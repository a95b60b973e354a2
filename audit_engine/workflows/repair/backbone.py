"""A model cut before its last layer, so that the cache and the fast paths serve its features."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch
from torch import nn

from audit_engine.base.arrays import Floats
from audit_engine.data.task import Task
from audit_engine.inference.keys import key_of
from audit_engine.models.classifier import Classifier
from audit_engine.models.local import LocalModel
from audit_engine.schema.settings import LabelRules
from audit_engine.workflows.repair.last_layer import LastLayer
from audit_engine.workflows.repair.loop import detached_copy


def own_copy(model: LocalModel) -> Classifier:
    """On the processor, wherever an audit has left the original."""
    classifier = model.classifier()
    return classifier.running(detached_copy(classifier.network).cpu())


def backbone_of(model: LocalModel, layer: LastLayer) -> LocalModel:
    """Its "classes" are a zero and then the features. `features_in` reads them back."""
    names = tuple(map(str, range(layer.width + 1)))
    card = model.card.changed(classes=names, output="logits", multi_label=False)

    def load() -> Classifier:
        return Classifier(layer.reader(own_copy(model)), card, file_format="module")

    return replace(
        model,
        card=card,
        task=Task.of(names, LabelRules()),
        identity=model.identity and key_of("features", model.identity).hex(),
        classifier=cache(load),
    )


def features_in(log_scores: Floats) -> Floats:
    """Log-probabilities differ from their logits by one number, which the zero reveals."""
    return log_scores[..., 1:] - log_scores[..., :1]


def on_backbone(
    model: LocalModel, original: LocalModel, layer: LastLayer, backbone: LocalModel
) -> LocalModel:
    """The same model, run so that its audit shares every pass with the original's.

    That takes every other weight to be equal. A probability is rounded in ways that its last layer
    does not show, so such a model is run whole.
    """
    own, theirs = (each.classifier().network.state_dict() for each in (model, original))
    rest = own.keys() - {layer.weight, layer.bias}
    same = own.keys() == theirs.keys() and all(own[k].cpu().equal(theirs[k].cpu()) for k in rest)
    if not same or model.card.output != "logits":
        return model
    linear = nn.Linear(layer.width, len(own[layer.weight]), bias=layer.bias is not None)
    names = {"weight": layer.weight, "bias": layer.bias}
    linear.load_state_dict({part: own[name] for part, name in names.items() if name})
    last = model.classifier().running(nn.Sequential(nn.Flatten(), linear))

    def head(log_scores: Floats) -> Floats:
        features = torch.from_numpy(features_in(log_scores)).float()[..., None, None]
        with torch.no_grad():
            return np.asarray(last(features).double().log_softmax(dim=1).numpy())

    return replace(model, backbone=backbone, head=head)
