"""Completing a cue's masks on the training images, with proposals where nobody has painted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from audit_engine.analyses.lessons import Example, balanced_accuracy, taught_finder
from audit_engine.base.progress import Progress
from audit_engine.base.threads import prefetched
from audit_engine.data.cue import Cue, Region, Regions
from audit_engine.data.masks import encode_mask
from audit_engine.inference.keys import key_of
from audit_engine.inference.library import Library
from audit_engine.report.numbers import named
from audit_engine.schema import TrainingCue
from audit_engine.stats.limits import FEWEST_PAINTED, LEAST_DETECTOR_ACCURACY
from audit_engine.workflows.repair.training_set import TrainingSet

if TYPE_CHECKING:
    from audit_engine.cues.detector import Detector

_MOST_SHOWN, _MOST_CHECKED, _FEWEST_CHECKED, _BACKGROUNDS = 60, 30, 5, 100
_FEWEST_REVIEWED = 100

Painted = tuple[Library, Cue]
"""A set of images, and the cue as it is marked on them."""


def completed(
    training: TrainingSet, elsewhere: Sequence[Painted], seed: int, progress: Progress
) -> TrainingSet:
    """Every cue reviewed on every image, or left out with a finding that says why.

    `elsewhere` lends examples of what a cue looks like, and nothing else.
    """
    cues, records = [], []
    for cue, part in zip(
        training.cues,
        progress.split(*((f"Looking for {named(c.name)} in the images", 1) for c in training.cues)),
        strict=True,
    ):
        given = int((cue.reviewed & ~cue.of_kind("proposed")).sum())
        record = TrainingCue(name=cue.name, fixed=cue.fixed, used=True, given=given)
        in_part = cue.reviewed.sum() >= _FEWEST_REVIEWED and cue.free.any()
        if not cue.fixed and not cue.reviewed.all():
            sources = [(training.library, cue), *(e for e in elsewhere if e[1].name == cue.name)]
            cue, accuracy = _with_proposals(sources, seed, part)
            record = record.changed(finder_accuracy=accuracy)
        record = record.changed(proposed=int(cue.reviewed.sum()) - given)
        used = bool(cue.regions) and (cue.reviewed.all() or in_part)
        records.append(record.changed(used=bool(used), marked=len(cue.regions)))
        cues += [cue] * bool(used)
        if not used or not cue.reviewed.all():
            training = training.noting("cue_not_marked", cue.name, _shortfall(records[-1], cue))
    training = replace(training, cues=cues)
    reviewed = np.logical_and.reduce([training.labels >= 0, *(cue.reviewed for cue in cues)])
    training = training.only(reviewed, "it has not been reviewed for every cue")
    left = {cue.name for cue in training.cues}
    return replace(training, marking=tuple(r.changed(used=r.name in left) for r in records))


def _shortfall(record: TrainingCue, cue: Cue) -> str:
    name = named(cue.name)
    if cue.reviewed.all():
        return f"{name} is on none of the training images, so it was left as it is."
    why = "It is painted on too few images to be found in the others"
    if record.finder_accuracy is not None:
        why = f"CueCheck finds it unreliably ({record.finder_accuracy:.0%} of images right)"
    if record.used:
        return f"Only the training images with a mask for {name} were used. {why}."
    return f"{name} could not be marked on the training images. {why}. Give them their own masks."


def _with_proposals(
    sources: Sequence[Painted], seed: int, progress: Progress
) -> tuple[Cue, float | None]:
    """The first source's cue, as it was if the finder proves unreliable, and how reliable it is."""
    (library, cue), random = sources[0], np.random.default_rng(seed)
    rest = np.flatnonzero(~cue.reviewed)
    kinds = [
        [
            Example(images, int(at), each.regions.get(at))
            for images, each in sources
            for at in random.permutation(
                np.flatnonzero(getattr(each, kind) & ~each.of_kind("proposed"))
            )
        ][: _MOST_SHOWN + _MOST_CHECKED]
        for kind in ("marked", "free")
    ]
    if len(kinds[0]) < FEWEST_PAINTED:
        return cue, None
    taught = [e.library.key(e.image, e.region) for kind in kinds for e in kind]
    lesson = key_of("proposals", taught, [library.key(at) for at in rest], seed)
    keys = [key_of(lesson, at) for at in range(len(rest))]
    found = library.store.get([lesson, *keys])
    if lesson not in found or (len(found) <= len(keys) and _is_reliable(found[lesson])):
        learning, looking = progress.split(("", 2000), ("", len(rest)))
        backgrounds = [Example(library, int(at)) for at in random.permutation(rest)[:_BACKGROUNDS]]
        finder, accuracy = _checked_finder(kinds, backgrounds, seed, learning)
        found = {lesson: np.float64(accuracy).tobytes()}
        if _is_reliable(found[lesson]):
            images = prefetched(Example.pixels, (Example(library, int(at)) for at in rest))
            for key, pixels in zip(keys, images, strict=True):
                looking((len(found) - 1) / len(rest))
                mask = finder.find(pixels).mask
                found[key] = encode_mask(mask) if mask.any() else b""
        for key, value in found.items():
            library.store.put(key, value)
    if _is_reliable(found[lesson]):
        new: Regions = {
            int(at): Region((found[k],)) for at, k in zip(rest, keys, strict=True) if found[k]
        }
        cue = replace(cue, reviewed=np.ones_like(cue.reviewed), regions={**cue.regions, **new})
    accuracy = float(np.frombuffer(found[lesson])[0])
    return cue, None if np.isnan(accuracy) else accuracy


def _is_reliable(accuracy: bytes) -> bool:
    """One that could not be checked has the benefit of the doubt, and the report says so."""
    return not np.frombuffer(accuracy)[0] < LEAST_DETECTOR_ACCURACY


def _checked_finder(
    kinds: Sequence[Sequence[Example]],
    backgrounds: Sequence[Example],
    seed: int,
    progress: Progress,
) -> tuple["Detector", float]:
    """A third of the examples are kept back to check it on, where there are enough."""
    kept_back = [kind[::3] if len(kind) >= 3 * _FEWEST_CHECKED else () for kind in kinds]
    shown = [e for kind, back in zip(kinds, kept_back, strict=True) for e in kind if e not in back]
    finder = taught_finder(shown, backgrounds, seed, progress)
    if not kept_back[0]:
        return finder, np.nan
    accuracy = balanced_accuracy(finder, kept_back)
    one_sided = not kept_back[1] and accuracy >= LEAST_DETECTOR_ACCURACY  # It may fire on anything.
    return finder, np.nan if one_sided else accuracy
