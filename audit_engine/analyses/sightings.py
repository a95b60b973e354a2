"""Looking for a painted cue in a set that nobody has marked."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from audit_engine.analyses.study import Study
from audit_engine.base.arrays import Flags, Ints
from audit_engine.base.progress import SILENT, Progress
from audit_engine.cues.cue import Cue
from audit_engine.inference.keys import key_of
from audit_engine.stats.limits import FEWEST_TO_CONVICT, LEAST_FINDER_ACCURACY

if TYPE_CHECKING:
    from audit_engine.cues.finder import Finder

_MOST_SHOWN, _MOST_SEARCHED = 30, 200


class Sightings:
    """Learns the cue from half of its images, and is trusted only if it finds the other half."""

    def __init__(self, home: Study, cue: Cue, learning: Progress) -> None:
        self._home, self._cue, self._learning = home, cue, learning

    def in_set(self, study: Study, progress: Progress) -> tuple[Ints, Flags]:
        """A sample of its images, and which show the cue. Empty if it is not trusted."""
        home, cue = self._home, self._cue
        images = study.stratified_sample(study.everyone, _MOST_SEARCHED, f"{cue.name}/search")

        def search() -> bytes:
            return _search(self._finder, study, images, progress).tobytes() if self._finder else b""

        taught = [home.library.key(at, cue.regions.get(at)) for at in np.flatnonzero(cue.reviewed)]
        searched = [study.library.key(at) for at in images]
        key = key_of("sightings", taught, searched, cue.name, home.settings.seed)
        found = np.frombuffer(home.library.store.remember(key, search), dtype=bool)
        return images[: len(found)], found

    @cached_property
    def _finder(self) -> "Finder | None":
        from audit_engine.cues.finder import Finder, working_copy  # Brings torch.

        home, cue = self._home, self._cue
        random = home.random(f"{cue.name}/finder")
        kinds = [random.permutation(np.flatnonzero(flags)) for flags in (cue.marked, cue.free)]
        if min(map(len, kinds)) < 2 * FEWEST_TO_CONVICT:
            return None
        finder = Finder(home.settings.seed)
        for at in np.concatenate([images[::2][:_MOST_SHOWN] for images in kinds]):
            pixels = working_copy(home.dataset.pixels(at))
            finder.show(
                str(at), pixels, cue.regions[at].mask(pixels.shape) if cue.marked[at] else None
            )
        finder.learn(self._learning)
        marked, free = (_search(finder, home, images[1::2][:_MOST_SHOWN]) for images in kinds)
        return finder if (marked.mean() + 1 - free.mean()) / 2 >= LEAST_FINDER_ACCURACY else None


def _search(finder: "Finder", study: Study, images: Ints, progress: Progress = SILENT) -> Flags:
    from audit_engine.cues.finder import working_copy

    found: list[bool] = []
    for at in images:
        progress(len(found) / len(images))
        found.append(finder.find(working_copy(study.library.pixels(at))).score > 0.5)
    return np.array(found, dtype=bool)
