"""The training images that are held out, to choose between methods and to stop each one."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from audit_engine.base.arrays import Flags, Ints
from audit_engine.base.errors import InputError
from audit_engine.data.image_set import ImageSet
from audit_engine.workflows.repair.loop import Score

SHARE, _MOST_OF_A_CLASS = 0.2, 1000
_FEWEST_PATIENTS, _FEWEST_IN_GROUP = 10, 10


def check_classes(training: ImageSet) -> None:
    for at, name in enumerate(training.classes):
        if (count := len(np.unique(training.patients[training.labels == at]))) < _FEWEST_PATIENTS:
            raise InputError(
                f"A repair needs at least {_FEWEST_PATIENTS} training patients of each class, and "
                f'"{name}" has {count}.',
                "Add training images of that class. Several hundred of each are better.",
            )


def hold_out(training: ImageSet, seed: int) -> Flags:
    """Hold out whole patients, and a like share of each class."""
    random, labels, patients = np.random.default_rng([seed, 4]), training.labels, training.patients
    held = np.zeros(len(labels), dtype=bool)
    settled = held.copy()
    for label in np.argsort(np.bincount(labels), kind="stable"):  # The rarest chooses first.
        own = random.permutation(np.unique(patients[(labels == label) & ~settled]))
        taken = len(np.unique(patients[(labels == label) & held]))
        wanted = round(SHARE * len(np.unique(patients[labels == label])))
        held |= np.isin(patients, own[: max(0, min(wanted, _MOST_OF_A_CLASS) - taken)])
        settled |= np.isin(patients, own)
    return held


def validator(
    labels: Ints, shown: Flags, sites: Ints | None, logits: Callable[[nn.Module, int], torch.Tensor]
) -> Callable[[nn.Module], Score]:
    """Return the function that scores a network on the held-out images.

    `shown` is versions x images x cues, and `logits` scores one version of the images. A class that
    nearly always has the cue leaves too few images without it to score. The edited versions fill
    such groups.
    """
    classes = [np.broadcast_to(labels == at, shown.shape[:2]) for at in np.unique(labels)]
    sides = [side for cue in np.moveaxis(shown, 2, 0) for side in (cue, ~cue)]
    sides += [sites == site for site in np.unique(sites)] if sites is not None else []
    cells = (members & side for members in classes for side in sides)
    groups = [*classes, *(cell for cell in cells if cell.any(axis=0).sum() >= _FEWEST_IN_GROUP)]

    def validate(network: nn.Module) -> Score:
        answers = [logits(network, each).argmax(dim=1).cpu().numpy() for each in range(len(shown))]
        right = np.array(answers) == labels
        rates = [float(right[group].mean()) for group in groups]
        images = int(groups[np.argmin(rates)].any(axis=0).sum())
        return Score(min(rates), float(np.mean(rates[: len(classes)])), images)

    return validate
