"""A labelled folder of images. It holds names, never pixels."""

import itertools
import random
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from audit_engine.base.arrays import Ints, Pixels, Position
from audit_engine.base.errors import InputError
from audit_engine.base.names import plain, quoted, without_suffix
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.columns import Grouping
from audit_engine.data.decoding import decode, depth_of, read_header
from audit_engine.data.image import ImageError
from audit_engine.data.image_index import ImageIndex
from audit_engine.data.labels import patient_id, read_labels
from audit_engine.data.layout import folder_labels, patient_folder
from audit_engine.data.scan import Listing, list_images
from audit_engine.data.splits import HELD_OUT, TRAINING, split_of
from audit_engine.schema import Skipped
from audit_engine.schema.settings import LabelRules

ALL_SPLITS = "all"

_COMPANION_ENDINGS = ("_superpixels", "_segmentation")
_DEPTH_SAMPLE = 24


@dataclass(frozen=True)
class Case:
    name: str
    """The image's path relative to the dataset's folder."""
    label: str
    patient: str
    attributes: Mapping[str, str] = field(default_factory=dict)
    """The table's other columns, and a DICOM's tags."""
    file_facts: Mapping[str, str] = field(default_factory=dict)
    split: str = ""
    shape: tuple[int, int] = (0, 0)

    @property
    def area(self) -> int:
        return self.shape[0] * self.shape[1]


@dataclass(frozen=True)
class ImageSet:
    folder: Path
    cases: tuple[Case, ...]
    skipped: tuple[Skipped, ...] = ()
    grouped_by: Grouping | None = None
    unmatched_rows: int = 0
    table: Path | None = None
    bits: int = 0
    """The depth that its deep images share."""
    splits: Mapping[str, int] = field(default_factory=dict)
    """How many images each of train, test and so on has, whether it is taken or not."""
    split: str = ALL_SPLITS
    other_splits: tuple[str, ...] = ()
    """The images of the parts that are not taken."""
    headings: Mapping[str, str] = field(default_factory=dict)
    """Attributes' names as the table spells them."""

    def __len__(self) -> int:
        return len(self.cases)

    def pixels(self, index: Position) -> Pixels:
        return decode(self.folder / self.cases[index].name, self.bits)

    def every_name(self) -> list[str]:
        """Its own images first, then those of its folder that it leaves out."""
        taken, skipped = (c.name for c in self.cases), (item.image for item in self.skipped)
        return [*taken, *skipped, *self.other_splits]

    def class_counts(self) -> dict[str, int]:
        return dict(sorted(Counter(case.label for case in self.cases).items()))

    @property
    def training_images(self) -> int:
        """How many of its images are filed as training data."""
        taken = self.split in (ALL_SPLITS, *TRAINING)
        return sum(self.splits.get(name, 0) for name in TRAINING) * taken

    @property
    def has_training_part(self) -> bool:
        """Whether its folder also holds training images, which are not among its own."""
        return not self.training_images and any(name in self.splits for name in TRAINING)

    def attribute_names(self) -> list[str]:
        return sorted({name for case in self.cases for name in case.attributes})

    def patient_numbers(self) -> Ints:
        """A number per image. An image with no id counts as a patient of its own."""
        numbers: dict[str | int, int] = {}
        keys = (case.patient or index for index, case in enumerate(self.cases))
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.int64)

    def without(self, reasons: Mapping[int, str]) -> "ImageSet":
        """Move the images at these positions to the skipped list."""
        dropped = [Skipped(image=self.cases[at].name, reason=why) for at, why in reasons.items()]
        kept = tuple(case for at, case in enumerate(self.cases) if at not in reasons)
        return _usable(replace(self, cases=kept, skipped=(*self.skipped, *dropped)))


def in_review_order(dataset: ImageSet) -> ImageSet:
    """Shuffled, with the classes in turn, so that whoever stops early has seen a fair sample."""
    by_class: dict[str, list[Case]] = defaultdict(list)
    for case in random.Random(0).sample(sorted(dataset.cases, key=lambda c: c.name), len(dataset)):
        by_class[case.label].append(case)
    rounds = itertools.zip_longest(*(by_class[label] for label in sorted(by_class)))
    return replace(dataset, cases=tuple(case for turn in rounds for case in turn if case))


def list_dataset(folder: Path) -> Listing:
    listing = list_images(folder)
    names = [n for n in listing.names if not without_suffix(n).endswith(_COMPANION_ENDINGS)]
    stems, folders = set(map(without_suffix, names)), {name.rpartition("/")[0] for name in names}

    def is_mask(name: str) -> bool:
        stem, folder = without_suffix(name), name.rpartition("/")[0]
        bare, beside = re.sub(r"_mask(_\d+)?$", "", stem), re.sub(r"\bmasks$", "images", folder)
        return (bare != stem and bare in stems) or (beside != folder and beside in folders)

    masks = [
        Skipped(image=name, reason="it is the mask of another image")
        for name in names
        if is_mask(name)
    ]
    return Listing([name for name in names if not is_mask(name)], listing.skipped + masks)


def load_dataset(
    folder: Path,
    table: Path | None = None,
    progress: Progress = SILENT,
    *,
    rules: LabelRules = LabelRules(),  # noqa: B008 (it is frozen)
    classes: Sequence[str] = (),
    rival: ImageIndex | None = None,
) -> ImageSet:
    """Read class folders, or any folder with a label table. `classes` are the model's, if known."""
    listing = list_dataset(folder)
    names, skipped = listing.names, listing.skipped
    if not names:
        return _usable(ImageSet(folder, (), tuple(skipped)))
    if table:
        labels = read_labels(table, folder, names, rules, classes, rival)
    else:
        labels = folder_labels(folder, names, (*classes, *rules.class_map))
    no_label = "it has no row in the label table" if table else "it is not in a class folder"
    splits = {n: (n in labels.rows and labels.rows[n].split) or split_of(n) for n in names}
    counts = dict(sorted(Counter(filter(None, splits.values())).items()))
    split = _chosen_split(
        counts, rules.split, by_default=table is None and all(splits[n] for n in labels.rows)
    )

    cases, deep = [], []
    spellings: dict[str, str] = {}
    for done, name in enumerate(names):
        progress(done / len(names))
        if split not in (ALL_SPLITS, splits[name]) and splits[name]:
            continue
        row = labels.rows.get(name)
        if row is None or not row.label:
            skipped.append(Skipped(image=name, reason="its label is blank" if row else no_label))
            continue
        if split not in (ALL_SPLITS, splits[name]):
            skipped.append(Skipped(image=name, reason="it is in none of the parts"))
            continue
        try:
            header = read_header(folder / name)
        except ImageError as error:
            skipped.append(Skipped(image=name, reason=error.reason))
            continue
        # A table is the surest source of ids, and a folder's name the least sure.
        ids = (
            row.patient * bool(table),
            patient_id(header.patient),
            row.patient,
            patient_folder(name),
        )
        patient = next(filter(None, ids), "") * (rules.patient_column != "")
        label = spellings.setdefault(plain(row.label), row.label)
        attributes = header.attributes | row.attributes
        cases.append(
            Case(
                name,
                label,
                patient,
                attributes,
                _shared(header.file_facts),
                splits[name],
                header.shape,
            )
        )
        deep += [folder / name] * header.deep
    grouped_by = (labels.grouped_by or "patient") if any(case.patient for case in cases) else None
    found = ImageSet(folder, tuple(cases), tuple(skipped), grouped_by, labels.unmatched_rows, table)
    others = tuple(
        name for name in names if splits[name] not in ("", split) and split != ALL_SPLITS
    )
    return _usable(
        replace(
            found,
            bits=shared_depth(deep),
            splits=counts,
            split=split,
            other_splits=others,
            headings=labels.headings,
        )
    )


def unlabelled(folder: Path, progress: Progress = SILENT) -> ImageSet:
    """Every image of a folder, with an empty label."""
    listing = list_dataset(folder)
    cases, deep = [], []
    for done, name in enumerate(listing.names):
        progress(done / len(listing.names))
        try:
            header = read_header(folder / name)
        except ImageError as error:
            listing.skipped.append(Skipped(image=name, reason=error.reason))
            continue
        cases.append(
            Case(name, "", patient_id(header.patient) or patient_folder(name), shape=header.shape)
        )
        deep += [folder / name] * header.deep
    return _usable(ImageSet(folder, tuple(cases), tuple(listing.skipped), bits=shared_depth(deep)))


def _shared(facts: Mapping[str, str]) -> Mapping[str, str]:
    """Most files of an archive are alike, and need only one copy of their facts."""
    return _one_copy(tuple(facts.items()))


@lru_cache(maxsize=1000)
def _one_copy(facts: tuple[tuple[str, str], ...]) -> Mapping[str, str]:
    return dict(facts)


def _chosen_split(counts: Mapping[str, int], wanted: str | None, *, by_default: bool) -> str:
    """Split folders above the classes mean that only the held-out one is fit to audit."""
    if wanted is None:
        held_out = (name for name in HELD_OUT if name in counts and by_default and len(counts) > 1)
        return next(held_out, ALL_SPLITS)
    if plain(wanted) not in (ALL_SPLITS, *counts):
        raise InputError(
            f'The images have no part called "{wanted}".',
            f"Choose {quoted([*counts, ALL_SPLITS])}.",
        )
    return plain(wanted)


def shared_depth(files: Sequence[Path]) -> int:
    """One dark image must not be taken for a shallower one, and brightened."""
    bit_counts = []
    for file in files[:: 1 + len(files) // _DEPTH_SAMPLE]:
        try:
            bit_counts.append(depth_of(file))
        except ImageError:  # It is listed with its reason when the audit comes to decode it.
            continue
    return max(bit_counts, default=0)


def _usable(dataset: ImageSet) -> ImageSet:
    if dataset.cases:
        return dataset
    reasons = Counter(item.reason for item in dataset.skipped).most_common(3)
    detail = "".join(f" {count} skipped: {reason}." for reason, count in reasons)
    raise InputError(
        f"The folder {dataset.folder} holds no usable image.{detail}",
        "Choose a folder of PNG, JPEG, TIFF or DICOM images that have labels.",
    )
