"""Just Train Twice (Liu et al., 2021): what a short first training gets wrong then weighs more."""

from dataclasses import replace

import numpy as np

from audit_engine.base.arrays import Flags, Floats
from audit_engine.base.progress import Progress
from audit_engine.workflows.repair.loop import ORIGINAL, Method, train

FIRST_SHARE, MOST_WEIGHT = 0.1, 50.0


class JustTrainTwice(Method):
    def chances(self, progress: Progress) -> Floats:
        course = self.course
        short = replace(course.schedule, steps=max(1, round(FIRST_SHARE * course.schedule.steps)))
        first = train(Method(replace(course, schedule=short)), None, progress).network
        logits = course.logits(first, ORIGINAL, np.arange(len(course.labels)))
        return upweighted(logits.argmax(dim=1).cpu().numpy() != course.labels)


def upweighted(wrong: Flags) -> Floats:
    """Return chances by which the mistakes together weigh as much as the rest, within a limit for
    each.
    """
    weight = np.clip((~wrong).sum() / max(1, wrong.sum()), 1, MOST_WEIGHT)
    weights = np.where(wrong, weight, 1.0)
    return np.asarray(weights / weights.sum())
