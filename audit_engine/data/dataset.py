"""A labelled folder of images. It holds names, never pixels."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from audit_engine.arrays import Ints, Pixels, Position
from audit_engine.data.images import ImageError, decode, opened
from audit_engine.data.labels import Grouping, Labels, Row, read_labels
from audit_engine.data.scan import list_images
from audit_engine.errors import InputError
from audit_engine.names import plain, without_suffix
from audit_engine.progress import SILENT, Progress
from audit_engine.result import Skipped

_COMPANION_ENDINGS = ("_superpixels", "_segmentation")


@dataclass(frozen=True)
class Case:
    name: str
    """The image's path relative to the dataset's folder."""
    label: str
    patient: str


@dataclass(frozen=True)
class Dataset:
    folder: Path
    cases: tuple[Case, ...]
    skipped: tuple[Skipped, ...] = ()
    grouped_by: Grouping | None = None
    unmatched_rows: int = 0
    table: Path | None = None

    def __len__(self) -> int:
        return len(self.cases)

    def pixels(self, index: Position) -> Pixels:
        return decode(self.folder / self.cases[index].name)

    def class_counts(self) -> dict[str, int]:
        return dict(sorted(Counter(case.label for case in self.cases).items()))

    def patient_numbers(self) -> Ints:
        """A number per image. An image with no id counts as a patient of its own."""
        numbers: dict[str | int, int] = {}
        keys = (case.patient or index for index, case in enumerate(self.cases))
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.int64)

    def without(self, reasons: Mapping[int, str]) -> "Dataset":
        """Move the images at these positions to the skipped list."""
        dropped = [Skipped(image=self.cases[at].name, reason=why) for at, why in reasons.items()]
        kept = tuple(case for at, case in enumerate(self.cases) if at not in reasons)
        return _usable(replace(self, cases=kept, skipped=(*self.skipped, *dropped)))


def load_dataset(folder: Path, table: Path | None = None, progress: Progress = SILENT) -> Dataset:
    """Read class folders, or any folder with a label table. Only image headers are opened."""
    listing = list_images(folder)
    names = [n for n in listing.names if not without_suffix(n).endswith(_COMPANION_ENDINGS)]
    if not names:
        return _usable(Dataset(folder, (), tuple(listing.skipped)))
    labels = read_labels(table, folder, names) if table else _folder_labels(folder, names)
    unlabelled = "it has no row in the label table" if table else "it is not in a class folder"

    cases, skipped = [], list(listing.skipped)
    spellings: dict[str, str] = {}
    for done, name in enumerate(names):
        progress(done / len(names))
        row = labels.rows.get(name)
        if row is None:
            skipped.append(Skipped(image=name, reason=unlabelled))
        elif reason := _header_fault(folder / name) if row.label else "its label is blank":
            skipped.append(Skipped(image=name, reason=reason))
        else:
            label = spellings.setdefault(plain(row.label), row.label)
            cases.append(Case(name, label, row.patient))
    found = Dataset(
        folder, tuple(cases), tuple(skipped), labels.grouped_by, labels.unmatched_rows, table
    )
    return _usable(found)


def _folder_labels(folder: Path, names: list[str]) -> Labels:
    rows = {name: Row(name.partition("/")[0], "") for name in names if "/" in name}
    if not rows:
        raise InputError(
            f"The images in {folder} have no labels: they are not in class folders.",
            "Add a label table (--labels on the command line), or choose the folder that holds "
            "one subfolder per class.",
        )
    return Labels(rows, None, 0)


def _header_fault(path: Path) -> str:
    try:
        with opened(path):
            return ""
    except ImageError as error:
        return error.reason


def _usable(dataset: Dataset) -> Dataset:
    if dataset.cases:
        return dataset
    reasons = Counter(item.reason for item in dataset.skipped).most_common(3)
    detail = "".join(f" {count} skipped: {reason}." for reason, count in reasons)
    raise InputError(
        f"The folder {dataset.folder} holds no usable image.{detail}",
        "Choose a folder of PNG or JPEG images that have labels.",
    )
