"""Following an audit's course, so that the user can stop it and keep what is known.

The audit is then run again up to the same place, from the cache. A repeat does just the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from audit_engine.base.progress import Progress, Watcher
from audit_engine.schema import CueSoFar, Stage, Stop


class StoppedError(Exception):
    """The user wants the result as it stands."""


@dataclass
class Course:
    """How far an audit has come."""

    watcher: Watcher | None = None
    has_baseline: bool = False
    looks: dict[str, int] = field(default_factory=dict)
    finished_cues: set[str] = field(default_factory=set)
    finished: set[Stage] = field(default_factory=set)

    def following(self, progress: Progress) -> Progress:
        """Return the same progress, which raises StoppedError once its watcher wants to stop."""
        if progress.watcher is None:
            return progress
        self.watcher, callback = progress.watcher, progress.callback

        def report(text: str, done: float) -> None:
            if callback:
                callback(text, done)
            if self.wants_to_stop():
                raise StoppedError

        return replace(progress, callback=report, watcher=self)

    def wants_to_stop(self) -> bool:
        return bool(self.watcher and self.watcher.wants_to_stop())

    def show(self, so_far: CueSoFar) -> None:
        """Pass on a look, unless the first answers have been further already."""
        if so_far.final:
            self.finished_cues.add(so_far.name)
        if self.watcher and (so_far.final or so_far.looks >= self.looks.get(so_far.name, 0)):
            self.looks[so_far.name] = so_far.looks
            self.watcher.show(so_far)

    def stop(self, cues: Sequence[str], stages: Sequence[Stage], *, can_sample: bool) -> Stop:
        """Return the place reached, among these cues and stages. Each cue gets a first look."""
        cues = () if "cues" in self.finished else [c for c in cues if c not in self.finished_cues]
        return Stop(
            looks={name: self.looks.get(name, 1) for name in cues},
            left_out=tuple(each for each in stages if each not in {"cues", *self.finished}),
            on_sample=can_sample and not self.has_baseline,
        )
