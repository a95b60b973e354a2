"""A set of images with its role, labels and masks. It holds names, and decodes on demand."""

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np

from audit_engine.base.arrays import Flags, Floats, Ints, Pixels, Position
from audit_engine.base.errors import InputError
from audit_engine.base.files import file_digest
from audit_engine.base.progress import SILENT, Progress
from audit_engine.base.threads import cores
from audit_engine.data.columns import Grouping
from audit_engine.data.cue import Cue
from audit_engine.data.decoding import read_image
from audit_engine.data.image import Image, Reading
from audit_engine.data.splits import TRAINING
from audit_engine.data.windows import SetWindow
from audit_engine.schema import TEST_SET, TRAINING_SET, Skipped
from audit_engine.schema.card import ModelCard, WindowChoice

Role = Literal["audited", "external", "training"]
ALL_SPLITS = "all"
IS_A_MASK = "it is the mask of another image"
_KEPT_BYTES = 100_000_000
_PIXELS_AT_ONCE = 30_000_000


@dataclass(frozen=True)
class Case:
    """What is labelled and scored: today, one image.

    Only `ImageSet.read` turns a case into pixels, so a case could become a series there.
    """

    name: str
    """The image's path relative to its set's folder."""
    label: str = ""
    patient: str = ""
    attributes: Mapping[str, str] = field(default_factory=dict)
    """The table's other columns, and a DICOM's tags."""
    file_facts: Mapping[str, str] = field(default_factory=dict)
    split: str = ""
    shape: tuple[int, int] = (0, 0)
    deep: bool = False
    digest: str = ""
    """The file's SHA-256, once `ImageSet.with_checksums` has been called."""
    stamp: tuple[int, int] | None = None
    """The file's size and time of change then."""
    issuer: str = ""
    """Who gave out the patient's id. One id from two issuers is two patients."""
    label_as_read: str = ""
    """Its own label, if the user has corrected that."""
    turn: float = 0.0
    """Its place in the seeded order in which a large set is sampled, from 0 to 1."""

    @property
    def area(self) -> int:
        return self.shape[0] * self.shape[1]


class _Decoded:
    """The first images to be read. Evicting would not help, as every pass is in order."""

    def __init__(self) -> None:
        self.images: dict[str, Image] = {}
        self._room = _KEPT_BYTES

    def offer(self, digest: str, image: Image) -> None:
        size = image.values.nbytes + (image.levels.nbytes if image.deep else 0)
        if size <= min(self._room, _KEPT_BYTES / 10):
            self._room -= size
            image.values.flags.writeable = False
            self.images[digest] = image


@dataclass(frozen=True)
class ImageSet:
    """The audited images, an external set or the training images.

    Cases, labels, patients and masks are all indexed by position, and `take` keeps them aligned.
    """

    folder: Path
    cases: tuple[Case, ...]
    name: str = TEST_SET
    classes: tuple[str, ...] = ()
    """The task's classes, once `Task.labelled` has turned the labels into them."""
    cues: tuple[Cue, ...] = ()
    anatomy: Cue | None = None
    skipped: tuple[Skipped, ...] = ()
    grouped_by: Grouping | None = None
    unmatched_rows: int = 0
    table: Path | None = None
    bits: int = 0
    """The depth that its deep PNG and TIFF images share."""
    own_window: SetWindow = SetWindow()  # noqa: RUF009 (it is frozen)
    chosen_window: WindowChoice | None = None
    """The model card's, which outranks the set's own."""
    as_in_0_4: bool = False
    """Images are rounded and edited as version 0.4.0 did, to reproduce its audits and exports."""
    splits: Mapping[str, int] = field(default_factory=dict)
    """How many images each of train, test and so on has, whether it is taken or not."""
    split: str = ALL_SPLITS
    other_splits: tuple[str, ...] = ()
    """The images of the parts that are not taken."""
    headings: Mapping[str, str] = field(default_factory=dict)
    """Attributes' names as the table spells them."""
    like_ids: tuple[str, ...] = ()
    """The columns that only their values suggest as patient ids. A lone one is taken as such."""
    keyed_by: str | None = None
    """The kind of id by which the table names the images, if not by their files."""
    guessed_encoding: str | None = None
    """The table's, if it is not Unicode and the user has not chosen it."""
    most_masks: int | None = None
    """Read only so many of each cue's masks, in turn. That is enough for a first answer."""
    _decoded: _Decoded = field(default_factory=_Decoded, compare=False, repr=False)

    def __len__(self) -> int:
        return len(self.cases)

    @property
    def role(self) -> Role:
        if self.name == TEST_SET:
            return "audited"
        return "training" if self.name == TRAINING_SET else "external"

    @cached_property
    def labels(self) -> Ints:
        """Each image's place in `classes`."""
        position = {name: at for at, name in enumerate(self.classes)}
        return np.array([position[case.label] for case in self.cases], dtype=np.int64)

    @cached_property
    def patients(self) -> Ints:
        """A number per image. An image with no id counts as a patient of its own."""
        numbers: dict[object, int] = {}
        # An id with no issuer is taken to be the first issuer's, which errs on the safe side.
        usual = {case.patient: case.issuer for case in reversed(self.cases) if case.issuer}
        keys = (
            (case.patient, case.issuer or usual.get(case.patient, "")) if case.patient else index
            for index, case in enumerate(self.cases)
        )
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.int64)

    @cached_property
    def turns(self) -> Floats:
        return np.array([case.turn for case in self.cases])

    @cached_property
    def in_turn(self) -> Ints:
        """Every position, in the order in which the images are sampled."""
        return np.argsort(self.turns, kind="stable")

    @cached_property
    def digests(self) -> list[str]:
        return [case.digest for case in self.cases]

    @cached_property
    def deep(self) -> bool:
        """Whether any image is read at more than 8 bits."""
        return not self.as_in_0_4 and any(case.deep for case in self.cases)

    @property
    def reading(self) -> Reading:
        window = self.chosen_window or self.own_window.choice
        return Reading(self.bits, window, self.chosen_window is not None, self.as_in_0_4)

    @cached_property
    def threads(self) -> int:
        """How many threads may decode at once: fewer for large images, which take more memory."""
        return max(1, min(cores(), _PIXELS_AT_ONCE // max(1, *(case.area for case in self.cases))))

    def every_name(self) -> list[str]:
        """Return its own images first, then those of its folder that it leaves out."""
        taken, skipped = (
            (c.name for c in self.cases),
            (s.image for s in self.skipped if s.reason != IS_A_MASK),
        )
        return [*taken, *skipped, *self.other_splits]

    def class_counts(self) -> dict[str, int]:
        return dict(sorted(Counter(case.label for case in self.cases).items()))

    @property
    def training_images(self) -> int:
        """How many of its images are filed as training data."""
        taken = self.split in (ALL_SPLITS, *TRAINING)
        return sum(self.splits.get(name, 0) for name in TRAINING) if taken else 0

    @property
    def has_training_part(self) -> bool:
        """Whether its folder also holds training images, which are not among its own."""
        return not self.training_images and any(name in self.splits for name in TRAINING)

    def attribute_names(self) -> list[str]:
        return sorted({name for case in self.cases for name in case.attributes})

    def read(self, index: Position) -> Image:
        """Decode one image. Raises ImageError, or InputError if it is not the file it was."""
        case = self.cases[index]
        if image := self._decoded.images.get(case.digest):
            return image
        image = read_image(self.folder / case.name, self.reading)
        if self.as_in_0_4:
            image = Image(image.pixels)
        if case.digest:
            if self._stamp(case) != case.stamp:
                raise self.changed_error("it was replaced")
            self._decoded.offer(case.digest, image)
        return image

    def pixels(self, index: Position) -> Pixels:
        """Decode one image to 8-bit RGB."""
        return self.read(index).pixels

    def for_card(self, card: ModelCard | None) -> Self:
        """Return the set as it is decoded for this card's model."""
        window = card.input.window if card else None
        if window == self.chosen_window:
            return self
        return replace(self, chosen_window=window, _decoded=_Decoded())

    def shares_patient_with(self, others: Iterable[Case]) -> Flags:
        """Flag its images of the others' patients. Only issuers that are both known can differ."""
        issuers = defaultdict(set)
        for case in (case for case in others if case.patient):
            issuers[case.patient].add(case.issuer)
        theirs = ((case.issuer, issuers.get(case.patient, set())) for case in self.cases)
        return np.array([bool(t and (not own or t & {own, ""})) for own, t in theirs], dtype=bool)

    def with_checksums(self, progress: Progress = SILENT) -> Self:
        """Return the set with each file's digest, by which the cache and inputs.json know it."""
        cases = []
        for at, case in enumerate(self.cases):
            progress(at / len(self))
            stamp = self._stamp(case)
            cases.append(replace(case, stamp=stamp, digest=file_digest(self.folder / case.name)))
        return replace(self, cases=tuple(cases), _decoded=_Decoded())

    def take(self, indices: Sequence[int] | Ints) -> Self:
        """Return the images at these positions, in this order, with their masks."""
        return replace(
            self,
            cases=tuple(self.cases[at] for at in indices),
            cues=tuple(cue.take(indices) for cue in self.cues),
            anatomy=self.anatomy and self.anatomy.take(indices),
        )

    def without(self, reasons: Mapping[int, str]) -> Self:
        """Move the images at these positions to `skipped`. Raises InputError if none is left."""
        if not reasons:
            return self
        dropped = [Skipped(image=self.cases[at].name, reason=why) for at, why in reasons.items()]
        kept = self.take([at for at in range(len(self)) if at not in reasons])
        return replace(kept, skipped=(*self.skipped, *dropped)).checked()

    def with_corrections(self, labels: Mapping[str, str]) -> Self:
        """Return the set with these labels, by image name, in place of any earlier corrections."""

        def corrected(case: Case) -> Case:
            own = case.label_as_read or case.label
            label = labels.get(case.name, own)
            return replace(case, label=label, label_as_read="" if label == own else own)

        cases = (corrected(c) if c.label_as_read or c.name in labels else c for c in self.cases)
        return replace(self, cases=tuple(cases))

    def in_review_order(self) -> Self:
        """Shuffle, with the classes in turn, so that whoever stops early has seen a fair sample."""
        by_name = sorted(range(len(self)), key=lambda at: self.cases[at].name)
        by_class: dict[str, list[int]] = defaultdict(list)
        for at in random.Random(0).sample(by_name, len(self)):
            by_class[self.cases[at].label].append(at)
        rounds = itertools.zip_longest(*(by_class[label] for label in sorted(by_class)))
        return self.take([at for turn in rounds for at in turn if at is not None])

    def checked(self) -> Self:
        """Return the set, or raise InputError if it has no image."""
        if self.cases:
            return self
        reasons = Counter(item.reason for item in self.skipped).most_common(3)
        detail = "".join(f" {count} skipped: {reason}." for reason, count in reasons)
        raise InputError(
            f"The folder {self.folder} holds no usable image.{detail}",
            "Choose a folder of PNG, JPEG, TIFF or DICOM images that have labels.",
        )

    def changed_error(self, reason: str) -> InputError:
        """Return the error for an image that could be read earlier, and now cannot."""
        return InputError(
            f"An image in {self.folder} changed during the audit: {reason}.",
            "Check that the drive is connected, then run the audit again.",
        )

    def _stamp(self, case: Case) -> tuple[int, int]:
        try:
            status = (self.folder / case.name).stat()
        except OSError as error:
            raise self.changed_error("it has gone") from error
        return status.st_size, status.st_mtime_ns
