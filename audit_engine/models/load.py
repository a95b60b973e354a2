"""From a model and its card to a checked Classifier."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from audit_engine.base.errors import InputError
from audit_engine.base.names import quoted
from audit_engine.base.progress import Progress
from audit_engine.data.image_set import ImageSet
from audit_engine.models.card_search import propose
from audit_engine.models.classifier import Classifier, dimmed_noise_views
from audit_engine.models.loaders import open_networks
from audit_engine.models.network import Network
from audit_engine.models.outputs import probed_output
from audit_engine.schema.card import ModelCard
from audit_engine.schema.recipes import Proposal, describe
from audit_engine.schema.settings import LabelRules
from audit_engine.schema.sources import ModelSource

_CARDS_SHOWN = 6


def load_classifier(
    path: Path, card: ModelCard, *, trusted: bool, rules: LabelRules | None = None
) -> Classifier:
    """Load a model whose card leaves nothing open."""
    return classifier_of(open_networks(ModelSource(path, card, trusted)), card, rules)


def settled_classifier(
    networks: Sequence[Network],
    source: ModelSource,
    images: ImageSet,
    rules: LabelRules,
    progress: Progress,
) -> Classifier:
    """Settle what the card leaves open on a sample. A guess must be accepted by the user."""
    proposal = propose(networks, source.card, images, rules, progress)
    if not proposal.settled and not source.accept_guess:
        raise _question(proposal)
    return classifier_of(networks, proposal.card, rules)


def classifier_of(
    networks: Sequence[Network], card: ModelCard, rules: LabelRules | None
) -> Classifier:
    """Join the card with the network that it describes, and check that the two agree."""
    network = next((each for each in networks if each.described(card) == card), networks[0])
    card, spec = network.described(card), card.input
    if network.size not in (None, spec.size) or network.channels not in (None, spec.channels):
        height, width = network.size or spec.size
        raise InputError(
            f"The model takes images of {height} x {width} pixels with "
            f"{network.channels or spec.channels} channels, which is not what its card says.",
            "Correct the input size and channels in the model card.",
        )
    return checked(Classifier(network.reading(card.output_name).module, card, rules))


def checked(classifier: Classifier) -> Classifier:
    """Refuse a model whose scores would be misread. Each fault here is otherwise silent."""
    views = dimmed_noise_views(classifier.card.input)
    first, second = (classifier.log_scores([views[0], other])[0] for other in views[1:])
    if not np.allclose(first, second, rtol=1e-3, atol=1e-3):
        raise InputError(
            "The model gives different scores for the same image. It was probably saved in "
            "training mode.",
            "Ask the model's author to call model.eval() before saving it.",
        )
    if classifier.card.output == "logits" and _gives_probabilities(classifier):
        raise InputError(
            "The model card takes the outputs for raw scores, but they are already probabilities.",
            'Set its "output" to "probabilities", or if they really are raw, to "logits".',
        )
    return classifier


def _gives_probabilities(classifier: Classifier) -> bool:
    """Return whether the outputs are already probabilities.

    Where that is only likely, a card that says otherwise is believed.
    """
    output, is_sure = probed_output(classifier.network, classifier.card.input)
    return output != "logits" and (is_sure or "output" not in classifier.card.model_fields_set)


def _question(proposal: Proposal) -> InputError:
    lines = [
        f"  {scored.balanced_accuracy:6.1%}  AUC {scored.auc:.3f}  {describe(scored.card)}"
        + (f" ({remark})" if (remark := proposal.remark_on(scored)) else "")
        for scored in proposal.ranked[:_CARDS_SHOWN]
    ]
    heading = f"{proposal.doubt} Balanced accuracy on {proposal.ranked[0].images} of the images:"
    return InputError(
        "\n".join([heading, *lines]),
        f"To audit with the first, and the classes {quoted(proposal.card.classes)}, add "
        "--accept-guess (in Python, accept_guess=True). Or ask the model's author, and give the "
        "answer with --card.",
    )
