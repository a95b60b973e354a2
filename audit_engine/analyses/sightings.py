"""Looking for a painted cue in a set that nobody has marked."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.lessons import Example, balanced_accuracy, shows_cue, taught_finder
from audit_engine.base.arrays import Flags, Ints
from audit_engine.base.progress import Progress
from audit_engine.data.cue import Cue
from audit_engine.inference.keys import key_of
from audit_engine.stats.limits import FEWEST_FOR_RELIANCE, LEAST_DETECTOR_ACCURACY

if TYPE_CHECKING:
    from audit_engine.cues.detector import Detector

_MOST_SHOWN, _MOST_SEARCHED = 30, 200


class Sightings:
    """Learns the cue from half of its images, and is trusted only if it finds the other half."""

    def __init__(self, home: AuditContext, cue: Cue, learning: Progress) -> None:
        self._home, self._cue, self._learning = home, cue, learning

    def in_set(self, context: AuditContext, progress: Progress) -> tuple[Ints, Flags]:
        """A sample of its images, and which show the cue. Empty if it is not trusted."""
        home, cue = self._home, self._cue
        images = context.stratified_sample(context.everyone, _MOST_SEARCHED, f"{cue.name}/search")

        def search() -> bytes:
            return (
                _search(self._finder, context, images, progress).tobytes() if self._finder else b""
            )

        taught = [home.library.key(at, cue.regions.get(at)) for at in np.flatnonzero(cue.reviewed)]
        searched = [context.library.key(at) for at in images]
        key = key_of("sightings", taught, searched, cue.name, home.settings.seed)
        found = np.frombuffer(home.library.store.remember(key, search), dtype=bool)
        return images[: len(found)], found

    @cached_property
    def _finder(self) -> "Detector | None":
        home, cue = self._home, self._cue
        random = home.random(f"{cue.name}/finder")
        kinds = [
            [
                Example(home.library, int(at), cue.regions.get(at))
                for at in random.permutation(np.flatnonzero(flags))[: 2 * _MOST_SHOWN]
            ]
            for flags in (cue.marked, cue.free)
        ]
        if min(map(len, kinds)) < 2 * FEWEST_FOR_RELIANCE:
            return None
        shown = (example for kind in kinds for example in kind[::2])
        finder = taught_finder(shown, (), home.settings.seed, self._learning)
        accuracy = balanced_accuracy(finder, (kind[1::2] for kind in kinds))
        return finder if accuracy >= LEAST_DETECTOR_ACCURACY else None


def _search(finder: "Detector", context: AuditContext, images: Ints, progress: Progress) -> Flags:
    found: list[bool] = []
    for at in images:
        progress(len(found) / len(images))
        found.append(shows_cue(finder, Example(context.library, int(at))))
    return np.array(found, dtype=bool)
