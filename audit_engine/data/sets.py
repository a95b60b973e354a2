"""The sets beside the audited one: external sets, and the model's training images."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from audit_engine.data.dataset import ALL_SPLITS, Dataset, load_dataset, unlabelled
from audit_engine.data.image_index import ImageIndex
from audit_engine.data.splits import TRAINING, split_of
from audit_engine.errors import InputError
from audit_engine.progress import SILENT, Progress
from audit_engine.result import TRAINING_SET
from audit_engine.settings import LabelRules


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
    home: Dataset,
    rules: LabelRules,
    classes: Sequence[str],
    progress: Progress = SILENT,
) -> Dataset:
    """Labelled by its own table, or else by its folders or its rows in the home set's table."""
    with naming(source.name):
        return _labelled(source, home, rules, classes, progress)


def load_training(
    source: SetSource,
    home: Dataset,
    rules: LabelRules,
    classes: Sequence[str],
    progress: Progress = SILENT,
) -> Dataset:
    """Every image, since one with no label can leak too. Of split folders, the training part."""
    listing, labelling = progress.split(("", 1), ("", 1))
    with naming(TRAINING_SET):
        every = unlabelled(source.folder, listing)
        try:
            labelled = _labelled(source, home, rules, classes, labelling)
        except InputError:
            if source.table:
                raise
            labelled = every
    known = {case.name: case for case in labelled.cases}
    cases = [known.get(case.name, replace(case, split=split_of(case.name))) for case in every.cases]
    in_training = [case for case in cases if case.split in TRAINING]
    kept = [case for case in cases if case.split in ("", *TRAINING)] if in_training else cases
    return replace(every, cases=tuple(kept), table=labelled.table, grouped_by=labelled.grouped_by)


def training_part(home: Dataset, rules: LabelRules, classes: Sequence[str]) -> Dataset | None:
    """The part of the home folder that is filed as training data, where another is audited."""
    part = next((name for name in TRAINING if name in home.splits), None)
    if part is None or home.training_images:
        return None
    with naming(TRAINING_SET):
        return load_dataset(
            home.folder, home.table, rules=rules.changed(split=part), classes=classes
        )


def _labelled(
    source: SetSource, home: Dataset, rules: LabelRules, classes: Sequence[str], progress: Progress
) -> Dataset:
    """Of the ways that work, the one that labels most images."""
    rules = rules.changed(split=ALL_SPLITS)
    unchosen = rules.changed(image_column=None, label_columns=(), patient_column=None)
    ways: list[tuple[Path | None, LabelRules, ImageIndex | None]]
    if source.table:
        ways = [(source.table, each, None) for each in (rules, unchosen)]
    else:
        ways = [(None, rules, None)]
        if home.table:
            ways.insert(0, (home.table, rules, ImageIndex(home.folder, home.every_name())))
    found, errors = [], []
    for (table, chosen, rival), part in zip(
        ways, progress.split(*(("", 1) for _ in ways)), strict=True
    ):
        try:
            found.append(
                load_dataset(source.folder, table, part, rules=chosen, classes=classes, rival=rival)
            )
        except InputError as error:
            errors.append(error)
        if found and (source.table or not found[0].skipped):
            break
    if not found:
        raise errors[-1]
    return max(found, key=len)
