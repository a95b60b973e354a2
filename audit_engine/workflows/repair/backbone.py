"""A model cut before its last layer, so that the cache and the fast backends serve its features."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch
from torch import nn

from audit_engine.base.arrays import Floats
from audit_engine.data.task import Task
from audit_engine.inference.keys import key_of
from audit_engine.models.classifier import Classifier
from audit_engine.models.predictor import Predictor
from audit_engine.schema.settings import LabelRules
from audit_engine.stats.scores import ScoreReader
from audit_engine.workflows.repair.last_layer import LastLayer
from audit_engine.workflows.repair.loop import detached_copy


def own_copy(model: Predictor) -> Classifier:
    """Copy the model, to run on the processor, wherever an audit has left the original."""
    classifier = model.classifier()
    return classifier.with_network(detached_copy(classifier.network).cpu())


def backbone_of(model: Predictor, layer: LastLayer) -> Predictor:
    """Return a predictor of the last layer's inputs.

    Its "classes" are a zero and then the features. `features_in` reads them back.
    """
    names = tuple(map(str, range(layer.width + 1)))
    card = model.classifier().card.changed(classes=names, output="logits", multi_label=False)

    def load() -> Classifier:
        return Classifier(layer.reader(own_copy(model)), card)

    return replace(
        model,
        card=card,
        task=Task.of(names, LabelRules()),
        reader=ScoreReader(),
        load=cache(load),
        content=model.content and key_of("features", model.content).hex(),
        allow_reduced=False,  # Features are no classes, so no error in them can be known safe.
    )


def features_in(log_scores: Floats) -> Floats:
    """Recover the features from a backbone's scores.

    Log-probabilities differ from their logits by one number, which the zero reveals.
    """
    return log_scores[..., 1:] - log_scores[..., :1]


def on_backbone(
    model: Predictor, original: Predictor, layer: LastLayer, backbone: Predictor
) -> Predictor:
    """Return the same model, run so that its audit shares every pass with the original's.

    That takes every other weight to be equal. A probability is rounded in ways that its last layer
    does not show, so such a model is run whole.
    """
    own, theirs = (each.classifier().network.state_dict() for each in (model, original))
    rest = own.keys() - {layer.weight, layer.bias}
    same = own.keys() == theirs.keys() and all(own[k].cpu().equal(theirs[k].cpu()) for k in rest)
    if not same or model.classifier().card.output != "logits":
        return model
    linear = nn.Linear(layer.width, len(own[layer.weight]), bias=layer.bias is not None)
    names = {"weight": layer.weight, "bias": layer.bias}
    linear.load_state_dict({part: own[name] for part, name in names.items() if name})
    last = model.classifier().with_network(nn.Sequential(nn.Flatten(), linear))

    def head(log_scores: Floats) -> Floats:
        features = torch.from_numpy(features_in(log_scores)).float()[..., None, None]
        with torch.no_grad():
            return np.asarray(last(features).double().log_softmax(dim=1).numpy())

    return replace(
        model,
        reader=backbone.reader,
        load=backbone.load,
        content=backbone.content,
        allow_reduced=False,
        head=head,
    )
