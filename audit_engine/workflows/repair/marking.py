"""Completing a cue's masks on the training images, with proposals where nobody has painted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from audit_engine.base.progress import Progress
from audit_engine.data.cue import Cue
from audit_engine.data.image_set import ImageSet
from audit_engine.inference.cache import Cache
from audit_engine.inference.detector import BACKGROUNDS, Detector, shuffled_samples
from audit_engine.inference.sample import Sample
from audit_engine.schema import Observation, TrainingCue
from audit_engine.stats.limits import FEWEST_PAINTED, LEAST_DETECTOR_ACCURACY
from audit_engine.workflows.repair.training_images import keep_only

_MOST_OF_A_KIND, _FEWEST_TO_HOLD_OUT = 90, 15
_FEWEST_REVIEWED = 100


def complete_masks(
    training: ImageSet, test_set: ImageSet | None, seed: int, cache: Cache, progress: Progress
) -> tuple[ImageSet, tuple[TrainingCue, ...], list[Observation]]:
    """Review every cue on every image, or else leave it out and say why.

    `test_set` gives examples of what a cue looks like, and nothing else. Returns the images, how
    each cue came to be marked, and the findings.
    """
    cues, records, notes = [], [], []
    parts = progress.split(*((f"Looking for “{c.name}” in the images", 1) for c in training.cues))
    for cue, part in zip(training.cues, parts, strict=True):
        given = int(cue.confirmed.sum())
        serves_in_part = cue.reviewed.sum() >= _FEWEST_REVIEWED and cue.free.any()
        accuracy = None
        if not cue.fixed and not cue.reviewed.all():
            sources = [(training, cue)]
            if test_set:
                sources += [(test_set, each) for each in test_set.cues if each.name == cue.name]
            cue, accuracy = _with_proposals(sources, seed, cache, part)
        all_reviewed = bool(cue.reviewed.all())
        record = TrainingCue(
            name=cue.name,
            fixed=cue.fixed,
            used=bool(cue.regions and (all_reviewed or serves_in_part)),
            given=given,
            proposed=int(cue.reviewed.sum()) - given,
            marked=len(cue.regions),
            finder_accuracy=accuracy,
        )
        records.append(record)
        if record.used:
            cues.append(cue)
        if not record.used or not all_reviewed:
            notes.append(
                Observation("cue_not_marked", cue.name, cue=record, all_reviewed=all_reviewed)
            )
    reviewed = np.logical_and.reduce([np.ones(len(training), bool), *(c.reviewed for c in cues)])
    training = replace(training, cues=tuple(cues))
    training = keep_only(training, reviewed, "it has not been reviewed for every cue")
    left = {cue.name for cue in training.cues}
    return training, tuple(each.changed(used=each.name in left) for each in records), notes


def _with_proposals(
    sources: Sequence[tuple[ImageSet, Cue]], seed: int, cache: Cache, progress: Progress
) -> tuple[Cue, float | None]:
    """Return the first source's cue with proposals if they are reliable, and their accuracy.

    A third of the examples are held out to measure that, where there are enough. A detector that
    could not be checked is used, and the report says so.
    """
    (training, cue), random = sources[0], np.random.default_rng(seed)
    marked, free = (
        [
            sample
            for images, each in sources
            for sample in shuffled_samples(
                images,
                each,
                (each.marked if kind else each.free) & each.confirmed,
                random,
            )
        ][:_MOST_OF_A_KIND]
        for kind in (True, False)
    )
    if len(marked) < FEWEST_PAINTED:
        return cue, None
    held_marked, held_free = (
        k[::3] if len(k) >= _FEWEST_TO_HOLD_OUT else [] for k in (marked, free)
    )
    held_out, rest = [*held_marked, *held_free], np.flatnonzero(~cue.reviewed)
    detector = Detector.best(training, seed, cache)
    fitting, searching = progress.split(
        ("", detector.cost_of_fit(len(marked + free))), ("", len(rest))
    )
    backgrounds = [Sample(training, at) for at in random.permutation(rest)[:BACKGROUNDS]]
    detector.fit([each for each in (*marked, *free) if each not in held_out], backgrounds, fitting)
    accuracy = detector.balanced_accuracy(held_out) if held_marked else None
    if accuracy is not None and accuracy < LEAST_DETECTOR_ACCURACY:
        return cue, accuracy
    found = detector.detect([Sample(training, at) for at in rest], searching)
    regions = dict(cue.regions)
    for sample, detection in found.items():
        if region := detection.region:
            regions[int(sample.index)] = region
    # With no cue-free image to check on, it could be firing on anything.
    return replace(
        cue, reviewed=np.ones_like(cue.reviewed), regions=regions
    ), accuracy if held_free else None
