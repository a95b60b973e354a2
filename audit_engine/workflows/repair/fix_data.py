"""Fixing the training data, which needs no model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from audit_engine.auditing.inputs import Extras
from audit_engine.auditing.output import REPORT_FILE, prepare_folder
from audit_engine.base.files import write_atomically
from audit_engine.base.progress import Progress
from audit_engine.data.cue import MaskSource, load_cue
from audit_engine.data.image_set import ALL_SPLITS, ImageSet, load_dataset
from audit_engine.data.sets import SetSource, for_training
from audit_engine.data.splits import HELD_OUT
from audit_engine.data.task import Task, task_from_labels
from audit_engine.inference.cache import Cache
from audit_engine.inference.library import Library
from audit_engine.schema import DATA_FIX_FILE, TEST_SET, DataFix
from audit_engine.schema.settings import CopyKind, Settings
from audit_engine.workflows.repair.exports import check_folder, export
from audit_engine.workflows.repair.marking import Painted, completed
from audit_engine.workflows.repair.overlap import kept_apart
from audit_engine.workflows.repair.reading import read_training, readable, with_masks
from audit_engine.workflows.repair.request import RepairRequest
from audit_engine.workflows.repair.training_set import TrainingSet

_READING = "Reading the training images"


def fix_folder(
    source: SetSource,
    request: RepairRequest,
    copy: CopyKind | None,
    settings: Settings,
    out: Path | None,
    progress: Progress,
) -> DataFix:
    """Of a folder with several parts, it takes the training part unless another is named."""
    listing, reading, fixing = progress.split((_READING, 1), (_READING, 2), ("", 10))
    _prepare(out, copy, [source], request.masks)
    rules = settings.labels
    dataset = load_dataset(
        source.folder, source.table, listing, rules=rules.changed(split=rules.split or ALL_SPLITS)
    )
    kept = dataset.cases if rules.split else for_training(dataset.cases)
    names = {case.name for case in kept}
    others = tuple(case.name for case in dataset.cases if case.name not in names)
    dataset = replace(dataset, cases=kept, other_splits=(*dataset.other_splits, *others))
    task = task_from_labels(dataset, rules)
    with Cache(lasting=settings.cache) as store:
        training = readable(task.labelled(dataset), task, request, store, reading)
        if left := len(dataset.other_splits):
            text = (
                f"Images filed under another part, such as the test set, were left out: {left:,}."
            )
            training = training.noting("other_parts", "images", text)
        if held := sum(case.split in HELD_OUT for case in training.dataset.cases):
            text = f"Images filed as test or validation data were taken as training data: {held:,}."
            training = training.noting("held_out_images", "images", text)
        return _fix(with_masks(training, request.masks), (), copy, settings, out, fixing)


def fix_beside(
    home: ImageSet,
    task: Task,
    extras: Extras,
    source: SetSource,
    request: RepairRequest,
    copy: CopyKind | None,
    settings: Settings,
    out: Path | None,
    progress: Progress,
) -> DataFix:
    """For the training images of an audit, whose own masks show what each cue looks like."""
    reading, comparing, fixing = progress.split((_READING, 2), (_READING, 1), ("", 10))
    _prepare(
        out,
        copy,
        [source, SetSource(TEST_SET, home.folder, home.table), *extras.external],
        [*extras.cues, *request.masks],
    )
    with Cache(lasting=settings.cache) as store:
        training = read_training(source, home, task, request, store, reading)
        library = Library(home, store)
        training = kept_apart(training, {TEST_SET: library}, leave_out=True, progress=comparing)
        training = with_masks(training, request.masks, extras.cues, {TEST_SET: library.dataset})
        painted = [(library, load_cue(cue, library.dataset)) for cue in extras.cues]
        return _fix(training, painted, copy, settings, out, fixing, synthetic=extras.synthetic)


def write_data_fix(fix: DataFix, out: Path, settings: Settings) -> None:
    write_atomically(out / DATA_FIX_FILE, fix.as_json())
    if "report" in settings.steps:
        from audit_engine.report.pdf import render_data_fix  # Slow to import.

        write_atomically(out / REPORT_FILE, render_data_fix(fix, settings.report))


def _prepare(
    out: Path | None, copy: CopyKind | None, sets: Sequence[SetSource], masks: Sequence[MaskSource]
) -> None:
    if out:
        folders = [*(each.folder for each in sets), *(each.path for each in masks if each.path)]
        prepare_folder(out, inputs=folders)
        check_folder(out, copy, [each.table for each in sets])


def _fix(
    training: TrainingSet,
    painted: Sequence[Painted],
    copy: CopyKind | None,
    settings: Settings,
    out: Path | None,
    progress: Progress,
    *,
    synthetic: bool = False,
) -> DataFix:
    marking, copying = progress.split(("", 1), ("Saving the copy", 1 if copy else 0))
    training = completed(training, painted, settings.seed, marking)
    fix = export(training, out, copy, settings.seed, copying).changed(synthetic=synthetic)
    if out:
        write_data_fix(fix, out, settings)
    return fix
