"""Augmenting the cue away: every image is seen with it and without it, whatever its label."""

import torch
from torch import nn

from audit_engine.base.arrays import Floats, Ints
from audit_engine.base.progress import Progress
from audit_engine.stats.balance import equal_chances
from audit_engine.workflows.repair.loop import ORIGINAL, Course, Method, UnsuitableError

STEADINESS = 4.0


class Augment(Method):
    """The label is learned from the edited versions alone, since the original still gives it away.

    The original serves only in a penalty on any difference between versions, which carries the
    invariance from the pasted cue to the real one.
    """

    stops_early = False
    """Its images offer no shortcut to drift back to, so an early peak would only be chance."""

    def __init__(self, course: Course) -> None:
        super().__init__(course)
        if course.versions == 1:
            raise UnsuitableError("It needs a cue that is marked on the training images.")

    def chances(self, _progress: Progress) -> Floats:
        return equal_chances(self.course.labels)

    def loss(self, network: nn.Module, images: Ints, _done: float) -> torch.Tensor:
        versions = range(self.course.versions)
        logits = torch.stack([network(self.course.inputs(each, images)) for each in versions])
        edited = [self.losses(logits[each], images) for each in versions if each != ORIGINAL]
        return torch.cat(edited).mean() + STEADINESS * unsteadiness(logits)


def unsteadiness(logits: torch.Tensor) -> torch.Tensor:
    """Return the mean squared distance of versions x images x classes from each image's mean."""
    centred = logits - logits.mean(dim=2, keepdim=True)
    return (centred - centred.mean(dim=0)).square().sum(dim=2).mean()
