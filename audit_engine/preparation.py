"""From what the user names to a checked model and a dataset, with nothing left open."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import nn

from audit_engine.card import ModelCard, find_card, read_card
from audit_engine.card_search import propose
from audit_engine.data.dataset import Dataset, load_dataset
from audit_engine.errors import InputError
from audit_engine.models.classifier import Classifier
from audit_engine.models.formats import whole_model
from audit_engine.models.load import classifier_of
from audit_engine.models.loaders import open_networks
from audit_engine.models.loaders.python_file import as_network
from audit_engine.models.network import ModelFile
from audit_engine.names import quoted
from audit_engine.progress import Progress
from audit_engine.recipes import Proposal, describe
from audit_engine.settings import LabelRules

_TRIALS_SHOWN = 6


def prepare(
    model: Path | Callable[..., Any],
    card: ModelCard | None,
    data: Path,
    table: Path | None,
    rules: LabelRules,
    *,
    trusted: bool,
    accept_guess: bool = False,
    progress: Progress,
) -> tuple[Classifier, Dataset]:
    opening, reading, trying = progress.split(
        ("Loading the model", 1), ("Reading the images", 1), ("Trying ways to run the model", 1)
    )
    opening(0)
    path = whole_model(model) if isinstance(model, Path) else None
    if path:
        beside = find_card(path) if card is None else None
        card = read_card(beside) if beside else card
        networks = open_networks(ModelFile(path, card, trusted))
    elif isinstance(model, nn.Module):  # A copy, since the audit changes its mode and device.
        networks = [as_network(copy.deepcopy(model).cpu())]
    elif callable(model):
        networks = [as_network(model)]
    classes = card.classes if card else networks[0].classes or ()
    dataset = load_dataset(data, table, reading, rules=rules, classes=classes)
    proposal = propose(networks, card, dataset, rules, trying)
    if not proposal.settled and not accept_guess:
        raise _question(proposal, has_card=card is not None)
    chosen = (proposal.card.architecture, proposal.card.head_activation)
    fits = (each for each in networks if (each.architecture, each.head_activation) == chosen)
    return classifier_of(next(fits, networks[0]), proposal.card, path, rules), dataset


def _question(proposal: Proposal, *, has_card: bool) -> InputError:
    opening = (
        "The weights fit several networks, which predict differently."
        if has_card
        else "The model has no model card to give its classes and preprocessing."
    )
    lines = [
        f"  {trial.balanced_accuracy:6.1%}  AUC {trial.auc:.3f}  {describe(trial.card)}"
        for trial in proposal.trials[:_TRIALS_SHOWN]
    ]
    heading = f"{opening} Balanced accuracy on {proposal.trials[0].images} of the images:"
    return InputError(
        "\n".join([heading, *lines]),
        f"To audit with the first, and the classes {quoted(proposal.card.classes)}, add "
        "--accept-guess (in Python, accept_guess=True). Or give the true answer with --card.",
    )
