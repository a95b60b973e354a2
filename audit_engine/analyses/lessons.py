"""Teaching the finder a cue from reviewed images, and checking it on others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from audit_engine.base.arrays import Pixels
from audit_engine.base.progress import Progress
from audit_engine.data.cue import Region
from audit_engine.inference.library import Library

if TYPE_CHECKING:
    from audit_engine.cues.detector import Detector


@dataclass(frozen=True)
class Example:
    library: Library
    image: int
    region: Region | None = None

    def pixels(self) -> Pixels:
        from audit_engine.cues.detector import working_copy  # Brings torch.

        return working_copy(self.library.pixels(self.image))


def taught_finder(
    shown: Iterable[Example], backgrounds: Iterable[Example], seed: int, progress: Progress
) -> "Detector":
    from audit_engine.cues.detector import Detector  # Brings torch.

    finder = Detector(seed)
    for at, example in enumerate(shown):
        pixels = example.pixels()
        finder.show(str(at), pixels, example.region.mask(pixels.shape) if example.region else None)
    for example in backgrounds:
        finder.add_background(example.pixels())
    finder.learn(progress)
    return finder


def shows_cue(finder: "Detector", example: Example) -> bool:
    return bool(finder.find(example.pixels()).mask.any())


def balanced_accuracy(finder: "Detector", kinds: Iterable[Sequence[Example]]) -> float:
    """Over the marked examples and the cue-free ones, as far as there are any."""
    rates = [
        np.mean([shows_cue(finder, example) == bool(example.region) for example in kind])
        for kind in kinds
        if kind
    ]
    return float(np.mean(rates))
