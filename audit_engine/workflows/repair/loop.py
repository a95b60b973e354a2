"""The one training loop. A method says which images to draw, and what loss to make of them."""

import copy
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from audit_engine.base.arrays import Floats, Ints
from audit_engine.base.errors import InputError
from audit_engine.base.progress import SILENT, Progress

_CHECKS, _WARM_UP = 10, 0.05
ORIGINAL = 0
"""The version of an image that is not edited."""


class UnsuitableError(Exception):
    """The training images lack what a method needs. Its text says what."""


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    rate: float
    decay: float
    optimiser: type[torch.optim.Adam | torch.optim.AdamW]


@dataclass(frozen=True)
class Course:
    """All that there is to learn from. Images are numbered from 0, and none is held out."""

    fresh: Callable[[], nn.Module]
    """A new network, from inputs to a logit for each class."""
    inputs: Callable[[int, Ints], torch.Tensor]
    """Of one version of some images."""
    versions: int
    """Counting the original. In the others, the cues say nothing of the label."""
    labels: Ints
    groups: Ints | None
    """Class by cue and by site, where those are known."""
    sites: Ints | None
    schedule: Schedule
    seed: int

    def logits(self, network: nn.Module, version: int, images: Ints) -> torch.Tensor:
        """Return the logits for any number of images, and without gradients."""
        parts = np.array_split(images, -(-len(images) // self.schedule.batch))
        with torch.no_grad():
            return torch.cat([network(self.inputs(version, part)) for part in parts])

    def targets(self, images: Ints, like: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(self.labels[images]).to(like.device)


class Method:
    """Plain training, which every other method changes a part of."""

    regularisation: ClassVar[float] = 1.0
    """Multiplies the schedule's weight decay."""
    stops_early: ClassVar[bool] = True

    def __init__(self, course: Course) -> None:
        """Raises UnsuitableError."""
        self.course = course

    def chances(self, _progress: Progress) -> Floats | None:
        """Return how often to draw each image. None draws all alike."""
        return None

    def helpers(self) -> Iterable[nn.Parameter]:
        """Return anything to train besides the network."""
        return ()

    def loss(self, network: nn.Module, images: Ints, _done: float) -> torch.Tensor:
        """Return one batch's loss. `_done` is the share of the training that is over."""
        return self.losses(network(self.course.inputs(ORIGINAL, images)), images).mean()

    def losses(self, logits: torch.Tensor, images: Ints) -> torch.Tensor:
        targets = self.course.targets(images, logits)
        return nn.functional.cross_entropy(logits, targets, reduction="none")


@dataclass(frozen=True, order=True)
class Score:
    """On held-out images. The worst group decides, and the mean breaks a tie."""

    worst_group: float
    balanced_accuracy: float
    images: int = field(default=1, compare=False)
    """How many the worst group has."""


@dataclass(frozen=True)
class Trained:
    network: nn.Module
    steps: int
    score: Score


def train(
    method: Method, validate: Callable[[nn.Module], Score] | None, progress: Progress = SILENT
) -> Trained:
    """Train a network. With `validate`, keep it as it was at its best, which stops early in effect.

    It stays in evaluation mode. Batch statistics would follow the method's uneven draws.
    """
    course, schedule = method.course, method.course.schedule
    preparing, training = progress.split(("", 0.1), ("", 1))
    random, chances = np.random.default_rng([course.seed, 3]), method.chances(preparing)
    network = course.fresh()
    weights = [*network.parameters(), *method.helpers()]
    decay = schedule.decay * method.regularisation
    optimiser = schedule.optimiser(
        [
            {"params": [each for each in weights if each.ndim > 1], "weight_decay": decay},
            {"params": [each for each in weights if each.ndim <= 1], "weight_decay": 0.0},
        ]
    )
    draws = random.choice(len(course.labels), (schedule.steps, schedule.batch), p=chances)
    checks = {round(schedule.steps * (at + 1) / _CHECKS) for at in range(_CHECKS)}
    checks = checks if method.stops_early else {schedule.steps}
    best = Trained(network, schedule.steps, Score(0, 0))
    for step, images in enumerate(draws, 1):
        done = step / (schedule.steps + 1)
        training(done)
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate * min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)
        optimiser.zero_grad()
        loss = method.loss(network, images, done)
        if not loss.isfinite():
            raise InputError("The training did not converge.", "Try another method, or seed.")
        torch.autograd.backward(loss)
        optimiser.step()
        if validate and step in checks:
            score = validate(network)
            if score >= best.score:
                best = Trained(detached_copy(network), step, score)
    return best


def detached_copy(network: nn.Module) -> nn.Module:
    """Copy a network.

    With gradients on, a copy of TorchScript would pass its gradients on to the original.
    """
    with torch.no_grad():
        return copy.deepcopy(network)
