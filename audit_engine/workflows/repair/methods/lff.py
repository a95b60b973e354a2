"""Learning from Failure (Nam et al., 2020): a second network is led to take the easy way, and the
images that it fails on weigh most.
"""

from collections.abc import Iterable

import torch
from torch import nn

from audit_engine.base.arrays import Ints
from audit_engine.workflows.repair.loop import ORIGINAL, Course, Method

EAGERNESS = 0.7
"""The q of the generalised cross-entropy, which favours images that are already right."""


class LearningFromFailure(Method):
    def __init__(self, course: Course) -> None:
        super().__init__(course)
        self.biased = course.fresh()

    def helpers(self) -> Iterable[nn.Parameter]:
        return self.biased.parameters()

    def loss(self, network: nn.Module, images: Ints, _done: float) -> torch.Tensor:
        inputs = self.course.inputs(ORIGINAL, images)
        easy, own = (self.losses(each(inputs), images) for each in (self.biased, network))
        generalised = (1 - torch.exp(-EAGERNESS * easy)) / EAGERNESS
        difficulty = (easy / (easy + own + 1e-8)).detach()
        return (generalised + difficulty * own).mean()
