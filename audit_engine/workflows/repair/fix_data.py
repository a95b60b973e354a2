"""Fixing the training data, which needs no model: a collection plan, weights and edited copies."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from audit_engine.base.errors import InputError
from audit_engine.base.progress import Progress
from audit_engine.base.saving import Draft
from audit_engine.data.folders import load_images
from audit_engine.data.image_set import ALL_SPLITS, ImageSet
from audit_engine.data.mask_files import load_cue
from audit_engine.data.sets import for_training
from audit_engine.data.splits import HELD_OUT
from audit_engine.data.task import Task, task_from_labels
from audit_engine.inference.cache import Cache
from audit_engine.schema import TRAINING_SET, DataFix, Observation
from audit_engine.spec import AuditSpec
from audit_engine.workflows import outputs
from audit_engine.workflows.audit.image_sets import read_test_set
from audit_engine.workflows.repair.exports import export_data_fix
from audit_engine.workflows.repair.marking import complete_masks
from audit_engine.workflows.repair.options import RepairOptions
from audit_engine.workflows.repair.overlap import kept_apart
from audit_engine.workflows.repair.training_images import (
    decodable,
    read_training_images,
    with_training_masks,
)

_READING = "Reading the training images"


def fix_folder(
    spec: AuditSpec, options: RepairOptions, out: Path | None, progress: Progress
) -> DataFix:
    """Fix `spec.images`. Of several parts, take the training part unless another is named."""
    listing, reading, fixing = progress.split((_READING, 1), (_READING, 2), ("", 10))
    source, rules = spec.images, spec.settings.labels
    with _saving(out, spec, options) as draft, Cache(persistent=spec.settings.cache) as cache:
        every_part = rules.changed(split=rules.split or ALL_SPLITS)
        images = load_images(source.folder, source.table, listing, rules=every_part)
        kept = images.cases if rules.split else for_training(images.cases)
        names = {case.name for case in kept}
        others = (*images.other_splits, *(c.name for c in images.cases if c.name not in names))
        images = replace(images, name=TRAINING_SET, cases=kept, other_splits=others)
        training = decodable(task_from_labels(images, rules).labelled(images), cache, reading)
        notes = []
        if others:
            notes.append(Observation("other_parts", "images", count=len(others)))
        if held_out := sum(case.split in HELD_OUT for case in training.cases):
            notes.append(Observation("held_out_images", "images", count=held_out))
        training = with_training_masks(training, spec, ())
        return _fix(training, None, notes, spec, options, draft, cache, fixing)


def fix_training_images(
    spec: AuditSpec, options: RepairOptions, out: Path | None, progress: Progress
) -> DataFix:
    """Fix `spec.training`. The audited images' masks show what each cue looks like."""
    listing, reading, comparing, fixing = progress.split(
        ("Reading the images", 1), (_READING, 2), (_READING, 1), ("", 10)
    )
    card, rules = spec.model.card, spec.settings.labels
    with _saving(out, spec, options) as draft, Cache(persistent=spec.settings.cache) as cache:
        as_read = read_test_set(spec, card.classes if card else (), listing)
        task = Task.of_card(card, rules) if card else task_from_labels(as_read, rules)
        training = read_training_images(spec, as_read, task, cache, reading)
        test_set = decodable(as_read, cache, comparing)
        test_set = replace(test_set, cues=tuple(load_cue(each, test_set) for each in spec.cues))
        training, notes = kept_apart(training, [test_set], cache, leave_out=True)
        training = with_training_masks(training, spec, [test_set])
        return _fix(training, test_set, notes, spec, options, draft, cache, fixing)


def _saving(
    out: Path | None, spec: AuditSpec, options: RepairOptions
) -> AbstractContextManager[Draft | None]:
    if options.copy and out is None:
        raise InputError("A copy of the images needs a folder to go in.", "Give `out`.")
    copy = (outputs.IMAGE_FOLDER, outputs.COPY_TABLE) if options.copy else ()
    return outputs.saving_if_asked(out, outputs.DATA_FIX, spec, also=copy)


def _fix(
    training: ImageSet,
    test_set: ImageSet | None,
    notes: Sequence[Observation],
    spec: AuditSpec,
    options: RepairOptions,
    draft: Draft | None,
    cache: Cache,
    progress: Progress,
) -> DataFix:
    marking, copying = progress.split(("", 1), ("Saving the copy", 1 if options.copy else 0))
    training, cues, more = complete_masks(training, test_set, spec.settings.seed, cache, marking)
    return export_data_fix(training, cues, [*notes, *more], spec, options, draft, cache, copying)
