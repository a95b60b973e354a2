"""Reading a spec's sets of images, each labelled by the model's task and with its masks."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from audit_engine.base.errors import InputError
from audit_engine.base.progress import Progress
from audit_engine.data.folders import load_images
from audit_engine.data.image_set import ImageSet
from audit_engine.data.sets import load_beside, load_masks, naming, share_of, training_part
from audit_engine.data.task import Task
from audit_engine.schema import EXCLUDED
from audit_engine.spec import AuditSpec
from audit_engine.stats.limits import FEWEST_FOR_EQUIVALENCE
from audit_engine.stats.sampling import seeded_turns
from audit_engine.version import is_before_0_5


def read_test_set(spec: AuditSpec, classes: Sequence[str], progress: Progress) -> ImageSet:
    """Read the audited images with their own labels. `classes` are the model's, if known."""
    source, rules = spec.images, spec.settings.labels
    images = load_images(source.folder, source.table, progress, rules=rules, classes=classes)
    images = images.with_corrections(spec.settings.corrected_labels)
    if spec.repeats and is_before_0_5(spec.repeats.version):  # Read as the saved audit did.
        return replace(images, as_in_0_4=True)
    return images


def read_image_sets(
    spec: AuditSpec,
    as_read: ImageSet,
    task: Task,
    progress: Progress,
    *,
    most_masks: int | None = None,
) -> list[ImageSet]:
    """Return the audited set, the external sets, and last any training images to check for leaks.

    Whatever cannot work is refused here, before any slow step starts. With `most_masks`, only what
    the first answers need is read.
    """
    listing, masking = progress.split(("Reading the other images", 1), ("Reading the masks", 1))
    *parts, last = listing.split(*(("", 1) for _ in range(len(spec.external) + 1)))
    excluded = set(spec.settings.excluded)
    left_out = {at: EXCLUDED for at, case in enumerate(as_read.cases) if case.name in excluded}
    test_set, external = task.labelled(as_read.without(left_out)), []
    for source, part in zip(spec.external, parts, strict=True):
        images = load_beside(source, as_read, task.rules, task.own, part)
        with naming(source.name):
            external.append(task.labelled(images))
    training = [] if most_masks else _training_images(spec, as_read, task, last)

    beside = (each for each in (*external, *training) if each.folder != test_set.folder)
    served = sum(len(each) for each in beside if each.table == test_set.table)
    test_set = replace(test_set, unmatched_rows=max(0, test_set.unmatched_rows - served))
    scored = (_with_turns(test_set, spec.settings.seed), *external)
    scored = tuple(replace(images, most_masks=most_masks) for images in scored)
    return [*_with_masks(spec, scored, masking), *training]


def sampled(sets: Sequence[ImageSet], size: int, seed: int) -> list[ImageSet]:
    """Return a quick look's sets. Training images are left out: a sample would miss most leaks."""
    return [_sample(images, size, seed) for images in sets if images.role != "training"]


def _with_turns(images: ImageSet, seed: int) -> ImageSet:
    """Give each image its turn. Classes go by name, so that the model's order changes no draw."""
    labels = np.unique([case.label for case in images.cases], return_inverse=True)[1]
    turns = seeded_turns(labels, images.patients, np.random.default_rng(seed)).tolist()
    cases = (replace(case, turn=turn) for case, turn in zip(images.cases, turns, strict=True))
    return replace(images, cases=tuple(cases))


def _with_masks(spec: AuditSpec, sets: Sequence[ImageSet], progress: Progress) -> list[ImageSet]:
    test_set, *external = sets
    *parts, last = progress.split(*(("", 1) for _ in range(len(spec.cues) + 1)))
    external = [
        replace(images, cues=tuple(load_masks(source, images, sets) for source in spec.cues))
        for images in external
    ]
    cues, share = [], share_of(test_set, sets)
    for at, (source, part) in enumerate(zip(spec.cues, parts, strict=True)):
        cue = load_masks(source, test_set, sets, part)
        # A mask that belongs to an external image is not unmatched.
        elsewhere = {file for each in external for file in each.cues[at].digests} - set(cue.digests)
        unmatched = cue.unmatched_masks - (
            0 if source.exact_names else len(share.of(sorted(elsewhere)))
        )
        cues.append(replace(cue, unmatched_masks=max(0, unmatched)))
    anatomy = load_masks(spec.anatomy, test_set, sets, last) if spec.anatomy else None
    return [replace(test_set, cues=tuple(cues), anatomy=anatomy), *external]


def _training_images(
    spec: AuditSpec, as_read: ImageSet, task: Task, progress: Progress
) -> list[ImageSet]:
    """Read them if the data is to be checked. A label that is not understood is dropped."""
    if "data" not in spec.settings.steps:
        return []
    images: ImageSet | None
    if spec.training:
        images = load_beside(spec.training, as_read, task.rules, task.own, progress)
    elif (images := training_part(as_read, task.rules, task.own)) is None:
        return []
    outcome: dict[str, str] = {}
    for label, case in {case.label: case for case in images.cases if case.label}.items():
        with suppress(InputError):
            outcome[label] = task.outcomes(replace(images, cases=(case,)))[label]
    cases = tuple(replace(case, label=outcome.get(case.label, "")) for case in images.cases)
    return [replace(images, cases=cases)]


def _sample(whole: ImageSet, size: int, seed: int) -> ImageSet:
    """Take each class in its own proportion, and add rare classes and reviewed images."""
    cases = whole.cases
    order = np.random.default_rng(seed).permutation(len(cases))
    labels, kept = np.array([case.label for case in cases]), np.zeros(len(cases), dtype=bool)
    names = np.unique(labels)
    for name in names:
        members = order[labels[order] == name]
        share = max(
            round(size * len(members) / len(cases)),
            min(FEWEST_FOR_EQUIVALENCE, size // len(names)),
            1,
        )
        kept[members[:share]] = True
    for flags in (flags for cue in whole.cues for flags in (cue.marked, cue.free)):
        spare = order[(flags & ~kept)[order]]
        kept[spare[: max(0, FEWEST_FOR_EQUIVALENCE - (flags & kept).sum())]] = True
    return whole.take(np.flatnonzero(kept))
