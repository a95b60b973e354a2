"""Invariant risk minimisation (IRMv1; Arjovsky et al., 2019): one classifier must suit every site.

It sees a shortcut only where the sites differ in it, and often loses to plain training.
"""

import numpy as np
import torch
from torch import nn

from audit_engine.base.arrays import Floats, Ints
from audit_engine.base.progress import Progress
from audit_engine.stats.balance import equal_chances
from audit_engine.workflows.repair.loop import ORIGINAL, Course, Method, UnsuitableError

PENALTY, WARM_UP = 10.0, 0.25


class InvariantRisk(Method):
    def __init__(self, course: Course) -> None:
        super().__init__(course)
        if course.sites is None:
            raise UnsuitableError("It needs a label table that names each training image's site.")
        self.sites = course.sites

    def chances(self, _progress: Progress) -> Floats:
        return equal_chances(self.sites)

    def loss(self, network: nn.Module, images: Ints, done: float) -> torch.Tensor:
        logits = network(self.course.inputs(ORIGINAL, images))
        losses, targets = self.losses(logits, images), self.course.targets(images, logits)
        # How each image's loss changes as its logits are scaled, at a scale of 1.
        slopes = (logits.softmax(dim=1) * logits).sum(dim=1) - logits.gather(1, targets[:, None])[
            :, 0
        ]
        sites = self.sites[images]
        members = [torch.from_numpy(sites == site).to(logits.device) for site in np.unique(sites)]
        risk = torch.stack([losses[each].mean() for each in members]).mean()
        penalty = torch.stack([slopes[each].mean() ** 2 for each in members]).mean()
        return risk + (PENALTY if done > WARM_UP else 1.0) * penalty
