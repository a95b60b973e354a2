"""Reading the sets beside the audited one, and sharing label tables and mask folders with it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from audit_engine.base.errors import InputError
from audit_engine.base.names import path_parts, plain, without_suffix
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.cue import Cue
from audit_engine.data.folders import load_images, load_unlabelled
from audit_engine.data.image_index import ImageIndex
from audit_engine.data.image_set import ALL_SPLITS, Case, ImageSet
from audit_engine.data.mask_files import load_cue
from audit_engine.data.mask_matching import EVERY_FILE, Share
from audit_engine.data.splits import TRAINING, split_of
from audit_engine.schema import SECOND_READER, TEST_SET, TRAINING_SET
from audit_engine.schema.settings import LabelRules
from audit_engine.schema.sources import ImageSource, MaskSource, folder_in_set


@contextmanager
def naming(set_name: str) -> Iterator[None]:
    """Say which set an error is about."""
    try:
        yield
    except InputError as error:
        if set_name == TEST_SET:
            raise
        which = "The training images" if set_name == TRAINING_SET else f"The set “{set_name}”"
        raise type(error)(f"{which} cannot be used. {error.cause}", error.remedy) from error


def load_beside(
    source: ImageSource,
    test_set: ImageSet,
    rules: LabelRules,
    classes: Sequence[str],
    progress: Progress = SILENT,
    *,
    must_label: bool = False,
) -> ImageSet:
    """Read an external set or the training images.

    Labels come from the set's own table, or else its folders or its rows in the test set's table.
    A training image with no label can still leak, so it is kept unless `must_label`.
    """
    with naming(source.name):
        if source.name == TRAINING_SET:
            images = _training(source, test_set, rules, classes, progress, must_label=must_label)
        else:
            images = _labelled(source, test_set, rules, classes, progress)
    if all(each.own_window.hounsfield_offset == 0 for each in (images, test_set)):
        images = replace(images, own_window=test_set.own_window)  # One scale, so one window.
    return replace(
        images, name=source.name, chosen_window=test_set.chosen_window, as_in_0_4=test_set.as_in_0_4
    )


def load_masks(
    source: MaskSource, images: ImageSet, sets: Sequence[ImageSet], progress: Progress = SILENT
) -> Cue:
    """Read a cue's masks for one of `sets`, which share its folder and may share file names.

    The test set comes first in `sets`. A project keeps a folder of masks for each set.
    """
    if not (source.exact_names and not source.fixed and source.path):
        return load_cue(source, images, progress, share_of(images, sets))
    if images.role != "audited":
        return _kept_beside(source, source.path, images.name, images, progress)
    cue = load_cue(source, images, progress, share_of(images, sets))
    second = _kept_beside(source, source.path, SECOND_READER, images, SILENT)
    return replace(cue, second=second, digests={**cue.digests, **second.digests})


def _kept_beside(
    source: MaskSource, folder: Path, name: str, images: ImageSet, progress: Progress
) -> Cue:
    """Read the masks that a project keeps for the set of this name, beside the cue's `folder`."""
    own = folder.with_name(folder_in_set(folder.name, name))
    cue = load_cue(replace(source, path=own if own.is_dir() else None), images, progress)
    return replace(cue, digests={f"../{own.name}/{f}": d for f, d in cue.digests.items()})


def share_of(images: ImageSet, sets: Sequence[ImageSet]) -> Share:
    """Work out which files of a shared mask folder are for `images`."""
    test_set, *others = sets
    if not others:
        return EVERY_FILE
    if images.role == "training":  # The audited folder's other parts may be these very images.
        test_set = replace(test_set, other_splits=())
    taken = {path_parts(name)[0] for name in test_set.every_name()}
    taken.add(test_set.folder.resolve().name.casefold())
    named = {s.name: {*path_parts(s.name), *path_parts(s.folder.resolve().name)} for s in others}
    uses = Counter(part for parts in named.values() for part in parts)
    distinct = frozenset(part for part, count in uses.items() if count == 1) - taken
    if images.role == "audited":
        return Share(other_folders=distinct)
    own = distinct & named[images.name]
    rivals = (each for each in (test_set, *others) if each.name != images.name)
    stems = {without_suffix(path_parts(name)[-1]) for each in rivals for name in each.every_name()}
    folders = own | set(TRAINING) if images.role == "training" else own
    return Share(folders, distinct - own, frozenset(stems), optional=True)


def for_training(cases: Sequence[Case]) -> tuple[Case, ...]:
    """Leave out the cases of other parts, where some are filed as training data."""
    if not any(case.split in TRAINING for case in cases):
        return tuple(cases)
    return tuple(case for case in cases if case.split in ("", *TRAINING))


def training_part(test_set: ImageSet, rules: LabelRules, classes: Sequence[str]) -> ImageSet | None:
    """Return the part of the audited folder that is filed as training data, where another is
    audited.
    """
    if not test_set.has_training_part:
        return None
    source = ImageSource.at(TRAINING_SET, test_set.folder)
    training = load_beside(source, test_set, rules, classes)
    cases = tuple(case for case in training.cases if case.split in TRAINING)
    return replace(training, cases=cases) if cases else None


def _labelled(
    source: ImageSource,
    test_set: ImageSet,
    rules: LabelRules,
    classes: Sequence[str],
    progress: Progress,
) -> ImageSet:
    rules, (first, second) = rules.changed(split=ALL_SPLITS), progress.split(("", 1), ("", 1))
    load = partial(load_images, source.folder, classes=classes)
    if source.table:
        try:
            return load(source.table, first, rules=rules)
        except InputError:  # The columns that were chosen for the test set's table may not be here.
            unchosen = rules.changed(
                image_column=None, label_columns=(), patient_column=None, encoding=None
            )
            return load(source.table, second, rules=unchosen)
    if source.folder.resolve() == test_set.folder.resolve() or not test_set.table:
        return load(test_set.table, progress, rules=rules)
    try:
        rival = ImageIndex(test_set.folder, test_set.every_name())
        by_table = load(test_set.table, first, rules=rules, rival=rival)
    except InputError:  # The table is not for this set.
        return load(None, second, rules=rules)
    try:
        by_folders = load(None, second, rules=rules)
    except InputError:  # It has no class folders.
        return by_table
    return (
        by_table if _table_fits(by_table, by_folders, (*classes, *rules.class_map)) else by_folders
    )


def _table_fits(by_table: ImageSet, by_folders: ImageSet, classes: Sequence[str]) -> bool:
    """Return whether the test set's table is for this set too.

    Rows that contradict class folders are for other images of the same names.
    """
    folders = {case.name: plain(case.label) for case in by_folders.cases}
    if not set(folders.values()) <= set(map(plain, classes)):
        return True
    pairs = {(folders.get(case.name), plain(case.label)) for case in by_table.cases}
    return len(by_table) >= len(by_folders) and len(pairs) == len(dict(pairs)) == len(
        {b for _, b in pairs}
    )


def _training(
    source: ImageSource,
    test_set: ImageSet,
    rules: LabelRules,
    classes: Sequence[str],
    progress: Progress,
    *,
    must_label: bool,
) -> ImageSet:
    """Read every image, or of split folders the training part, with whatever labels it has."""
    listing, labelling = progress.split(("", 1), ("", 1))
    every = load_unlabelled(source.folder, listing)
    try:
        labelled = _labelled(source, test_set, rules, classes, labelling)
    except InputError:
        if source.table or must_label:
            raise
        labelled = every
    known = {case.name: case for case in labelled.cases}
    cases = [known.get(case.name, replace(case, split=split_of(case.name))) for case in every.cases]
    return replace(
        every,
        cases=for_training(cases),
        table=labelled.table,
        grouped_by=labelled.grouped_by,
        headings=labelled.headings,
    )
