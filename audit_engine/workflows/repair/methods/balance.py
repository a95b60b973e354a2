"""Balancing by group: each class is drawn as often with the cue as without it, and at each site."""

from audit_engine.base.arrays import Floats
from audit_engine.base.progress import Progress
from audit_engine.stats.balance import equal_chances
from audit_engine.workflows.repair.loop import Course, Method, UnsuitableError


class Balance(Method):
    def __init__(self, course: Course) -> None:
        super().__init__(course)
        if course.groups is None:
            raise UnsuitableError("It needs a cue or a site that only some training images have.")
        self.groups = course.groups

    def chances(self, _progress: Progress) -> Floats:
        return equal_chances(self.groups)
