"""Loading a model, and settling on a sample whatever its card leaves open. This needs torch."""

import copy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from torch import nn

from audit_engine.base.errors import InputError
from audit_engine.base.names import quoted
from audit_engine.base.progress import Progress
from audit_engine.data.image_set import ImageSet
from audit_engine.models.card_search import propose
from audit_engine.models.classifier import Classifier
from audit_engine.models.load import classifier_of
from audit_engine.models.loaders import open_networks
from audit_engine.models.loaders.python_file import as_network
from audit_engine.models.network import ModelFile, Network
from audit_engine.schema.card import ModelCard
from audit_engine.schema.recipes import Proposal, describe
from audit_engine.schema.settings import LabelRules

_CARDS_SHOWN = 6


def networks_of(model: ModelFile | Callable[..., Any]) -> list[Network]:
    if isinstance(model, ModelFile):
        return open_networks(model)
    # A copy, since the audit changes its mode and device.
    return [as_network(copy.deepcopy(model).cpu() if isinstance(model, nn.Module) else model)]


def settled_classifier(
    networks: Sequence[Network],
    card: ModelCard | None,
    path: Path | None,
    dataset: ImageSet,
    rules: LabelRules,
    *,
    accept_guess: bool,
    progress: Progress,
) -> Classifier:
    proposal = propose(networks, card, dataset, rules, progress)
    if not proposal.settled and not accept_guess:
        raise _question(proposal, has_card=card is not None)
    chosen = (proposal.card.architecture, proposal.card.head_activation)
    fits = (each for each in networks if (each.architecture, each.head_activation) == chosen)
    return classifier_of(next(fits, networks[0]), proposal.card, path, rules)


def _question(proposal: Proposal, *, has_card: bool) -> InputError:
    opening = (
        "The weights fit several networks, which predict differently."
        if has_card
        else "The model has no model card to give its classes and preprocessing."
    )
    lines = [
        f"  {scored.balanced_accuracy:6.1%}  AUC {scored.auc:.3f}  {describe(scored.card)}"
        for scored in proposal.ranked[:_CARDS_SHOWN]
    ]
    heading = f"{opening} Balanced accuracy on {proposal.ranked[0].images} of the images:"
    return InputError(
        "\n".join([heading, *lines]),
        f"To audit with the first, and the classes {quoted(proposal.card.classes)}, add "
        "--accept-guess (in Python, accept_guess=True). Or give the true answer with --card.",
    )
