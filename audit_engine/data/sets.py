"""The sets beside the audited one: external sets, and the model's training images."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from audit_engine.base.errors import InputError
from audit_engine.base.names import plain
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.image_index import ImageIndex
from audit_engine.data.image_set import ALL_SPLITS, Case, ImageSet, load_dataset, unlabelled
from audit_engine.data.splits import TRAINING, split_of
from audit_engine.schema import TRAINING_SET
from audit_engine.schema.settings import LabelRules


@dataclass(frozen=True)
class SetSource:
    name: str
    folder: Path
    table: Path | None = None


@contextmanager
def naming(set_name: str) -> Iterator[None]:
    """Say which set an error is about."""
    try:
        yield
    except InputError as error:
        which = "The training images" if set_name == TRAINING_SET else f"The set “{set_name}”"
        raise InputError(f"{which} cannot be used. {error.cause}", error.remedy) from error


def load_external(
    source: SetSource,
    home: ImageSet,
    rules: LabelRules,
    classes: Sequence[str],
    progress: Progress = SILENT,
) -> ImageSet:
    """Labelled by its own table, or else by its folders or its rows in the home set's table."""
    with naming(source.name):
        return _labelled(source, home, rules, classes, progress)


def load_training(
    source: SetSource,
    home: ImageSet,
    rules: LabelRules,
    classes: Sequence[str],
    progress: Progress = SILENT,
    *,
    must_label: bool = False,
) -> ImageSet:
    """Every image, since one with no label can leak too. Of split folders, the training part."""
    listing, labelling = progress.split(("", 1), ("", 1))
    with naming(TRAINING_SET):
        every = unlabelled(source.folder, listing)
        try:
            labelled = _labelled(source, home, rules, classes, labelling)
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


def for_training(cases: Sequence[Case]) -> tuple[Case, ...]:
    """Where some are filed as training data, those filed as another part are left out."""
    if not any(case.split in TRAINING for case in cases):
        return tuple(cases)
    return tuple(case for case in cases if case.split in ("", *TRAINING))


def training_part(home: ImageSet, rules: LabelRules, classes: Sequence[str]) -> ImageSet | None:
    """The part of the home folder that is filed as training data, where another is audited."""
    if not home.has_training_part:
        return None
    source = SetSource(TRAINING_SET, home.folder)
    training = load_training(source, home, rules, classes)
    cases = tuple(case for case in training.cases if case.split in TRAINING)
    return replace(training, cases=cases) if cases else None


def _labelled(
    source: SetSource, home: ImageSet, rules: LabelRules, classes: Sequence[str], progress: Progress
) -> ImageSet:
    rules, (first, second) = rules.changed(split=ALL_SPLITS), progress.split(("", 1), ("", 1))
    load = partial(load_dataset, source.folder, classes=classes)
    if source.table:
        try:
            return load(source.table, first, rules=rules)
        except InputError:  # The columns that were chosen for the home set's table may not be here.
            unchosen = rules.changed(image_column=None, label_columns=(), patient_column=None)
            return load(source.table, second, rules=unchosen)
    if source.folder.resolve() == home.folder.resolve() or not home.table:
        return load(home.table, progress, rules=rules)
    try:
        rival = ImageIndex(home.folder, home.every_name())
        by_table = load(home.table, first, rules=rules, rival=rival)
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
    """Rows that contradict class folders are for other images of the same names."""
    folders = {case.name: plain(case.label) for case in by_folders.cases}
    if not set(folders.values()) <= set(map(plain, classes)):
        return True
    pairs = {(folders.get(case.name), plain(case.label)) for case in by_table.cases}
    return len(by_table) >= len(by_folders) and len(pairs) == len(dict(pairs)) == len(
        {b for _, b in pairs}
    )
