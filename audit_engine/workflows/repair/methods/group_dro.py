"""Group DRO (Sagawa et al., 2020): the groups that do worst come to weigh most."""

import numpy as np
import torch
from torch import nn

from audit_engine.base.arrays import Ints
from audit_engine.workflows.repair.loop import ORIGINAL, Course
from audit_engine.workflows.repair.methods.balance import Balance

STEP = 0.05


class GroupDRO(Balance):
    regularisation = 10.0
    """A network that fits every training image has no worst group left to learn from."""

    def __init__(self, course: Course) -> None:
        super().__init__(course)
        self._log_weights = torch.zeros(int(self.groups.max()) + 1)

    def loss(self, network: nn.Module, images: Ints, _done: float) -> torch.Tensor:
        losses = self.losses(network(self.course.inputs(ORIGINAL, images)), images).cpu()
        members = torch.from_numpy(self.groups[images] == np.c_[: len(self._log_weights)]).float()
        by_group = members @ losses / members.sum(dim=1).clamp_min(1)
        self._log_weights += STEP * by_group.detach()
        return self._log_weights.softmax(dim=0) @ by_group
