"""Matching the dataset's labels to the model's classes, by name and never by position."""

import re
from collections.abc import Sequence

import numpy as np

from audit_engine.arrays import Ints
from audit_engine.data.dataset import Dataset
from audit_engine.errors import InputError
from audit_engine.names import plain, quoted

_HEALTHY = re.compile(r"\b(normal|healthy|negative|neg|controls?|none|absent|well|0|false)\b")
_NEGATED = re.compile(r"^(no |non|not|un(inf|aff|rem)|without )")
_MILD = re.compile(r"\b(benign|na?ev(us|i)|nv|others?)\b")
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}


def class_numbers(dataset: Dataset, classes: Sequence[str]) -> Ints:
    """Each image's label as a position in `classes`."""
    position = {plain(name): at for at, name in enumerate(classes)}
    labels = dataset.class_counts()
    unknown = [label for label in labels if plain(label) not in position]
    if unknown:
        remedy = (
            "Choose the test folder itself, with the class folders directly inside it."
            if _SPLITS & {plain(label) for label in unknown}
            else "Give each class the same name in the model's description (its card) as in the "
            "folders or the label table, and leave out images of other classes."
        )
        raise InputError(
            f"The classes do not match. The images are labelled {quoted(labels)}, but the model "
            f"knows {quoted(classes)}, and not {quoted(unknown)}.",
            remedy,
        )
    numbers = {label: position[plain(label)] for label in labels}
    return np.array([numbers[case.label] for case in dataset.cases], dtype=np.int64)


def disease_number(classes: Sequence[str], chosen: str | None = None) -> int | None:
    """The positive one of two classes: the last, unless its name sounds the healthier."""
    names = [plain(name) for name in classes]
    if chosen is not None and plain(chosen) not in names:
        raise InputError(
            f'The model has no class "{chosen}".', f"Name one of {quoted(classes)} as the disease."
        )
    if len(classes) != 2:
        return None
    if chosen is not None:
        return names.index(plain(chosen))
    first, last = (_healthiness(name) for name in names)
    return 0 if last > first else 1


def _healthiness(name: str) -> int:
    return 2 if _HEALTHY.search(name) or _NEGATED.search(name) else int(bool(_MILD.search(name)))
