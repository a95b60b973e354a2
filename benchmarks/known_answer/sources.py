"""The images that cues are planted on: generated, or read from a folder."""

import csv
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from audit_engine.data.folders import load_images
from audit_engine.data.image import resized
from audit_engine.data.mask_files import load_cue
from audit_engine.data.task import disease_number
from audit_engine.demo.skin import clouds, draw_lesion
from audit_engine.schema.settings import LabelRules
from audit_engine.schema.sources import MaskSource

TRAIN, TEST = 900, 640
_HEIGHT = 150


@dataclass(frozen=True)
class Images:
    pixels: np.ndarray
    labels: np.ndarray
    patients: np.ndarray
    outlines: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> "Images":
        outlines = None if self.outlines is None else self.outlines[rows]
        return Images(self.pixels[rows], self.labels[rows], self.patients[rows], outlines)


@dataclass(frozen=True)
class Source:
    classes: tuple[str, ...]
    """The class that cues favour comes last."""
    train: Images
    test: Images
    marks: tuple[np.ndarray, ...] = ()
    """Real marks to plant, for a style that needs them."""

    def rare(self, share: float = 0.1) -> "Source":
        def thinned(images: Images) -> Images:
            ill, well = (np.flatnonzero(images.labels == at) for at in (1, 0))
            return images[np.r_[well, ill[: round(len(well) * share / (1 - share))]]]

        return replace(self, train=thinned(self.train), test=thinned(self.test))


def generated(kind: str, seed: int, classes: int = 2) -> Source:
    random = np.random.default_rng([seed, zlib.crc32(kind.encode()), classes])
    labels = random.permutation(np.arange(TRAIN + TEST) % classes)
    severity = np.linspace(0.3, 0.7, classes) if classes == 2 else np.linspace(0.1, 0.9, classes)
    draw = _skin if kind == "skin" else _chest
    drawn = [draw(random, float(np.clip(random.normal(severity[at], 0.2), 0, 1))) for at in labels]
    pixels, outlines = (np.stack(part) for part in zip(*drawn, strict=True))
    images = Images(pixels, labels, np.arange(len(labels)), outlines)
    names = ("healthy", "borderline", "diseased") if classes == 3 else ("healthy", "diseased")
    return Source(names, images[np.arange(TRAIN)], images[np.arange(TRAIN, len(labels))])


def from_folder(
    folder: Path,
    seed: int,
    table: Path | None = None,
    outlines: Path | None = None,
    *,
    large: bool = False,
) -> Source:
    """Class folders, or any layout with a table. `metadata.csv` in the folder is found unasked.

    A `large` test set is one on which audits stop early. Its images are smaller, to save time.
    """
    if table is None and (folder / "metadata.csv").is_file():
        table = folder / "metadata.csv"
    dataset = load_images(folder, table)
    classes = list(dataset.class_counts())
    if disease_number(classes) == 0:
        classes.reverse()
    labels = np.array([classes.index(case.label) for case in dataset.cases])
    patients = dataset.patients
    regions = load_cue(MaskSource.at("outline", outlines), dataset).regions if outlines else None
    usable = np.array(sorted(regions)) if regions else np.arange(len(dataset))

    random = np.random.default_rng(seed)
    shuffled = random.permutation(usable)
    in_test = (random.random(patients.max() + 1) < (0.7 if large else 0.45))[patients[shuffled]]
    height, width = dataset.pixels(0).shape[:2]
    side, most_tested = (96, 1600) if large else (_HEIGHT, TEST)
    shape = (side, round(side * width / height))

    def read(rows: np.ndarray, most: int) -> Images:
        each = (rows[labels[rows] == at][: most // len(classes)] for at in range(len(classes)))
        rows = random.permutation(np.concatenate(list(each)))
        pixels = np.stack([resized(dataset.pixels(at), shape) for at in rows])
        masks = np.stack([regions[at].mask(shape) for at in rows]) if regions else None
        return Images(pixels, labels[rows], patients[rows], masks)

    return Source(
        tuple(classes), read(shuffled[~in_test], TRAIN), read(shuffled[in_test], most_tested)
    )


def as_split(folder: Path) -> Source:
    """A folder's own train and test parts, whole. The disease is the first class by name."""

    def read(split: str) -> tuple[list[str], Images]:
        found = load_images(folder, folder / "metadata.csv", rules=LabelRules(split=split))
        classes = sorted(found.class_counts(), reverse=True)
        pixels = np.stack([found.pixels(at) for at in range(len(found))])
        labels = np.array([classes.index(case.label) for case in found.cases])
        return classes, Images(pixels, labels, found.patients)

    (classes, train), (_, test) = read("train"), read("test")
    return Source(tuple(classes), train, test)


def ultrasound(folder: Path, seed: int) -> Source:
    """BUSI's lesions that have no calipers of their own. Copies of an image stay on one side.

    The folder has `images`, `lesion_masks`, and `metadata.csv` with the columns image, label,
    group_id and calipers.
    """
    classes, size = ("benign", "malignant"), (192, 160)
    with (folder / "metadata.csv").open(newline="") as file:
        rows = [r for r in csv.DictReader(file) if r["label"] in classes and r["calipers"] == "0"]

    def read(part: str, mode: str) -> np.ndarray:
        files = {file.stem: file for file in (folder / part).iterdir()}
        return np.stack([Image.open(files[r["image"]]).convert(mode).resize(size) for r in rows])

    groups = np.unique([row["group_id"] for row in rows], return_inverse=True)[1]
    labels = np.array([classes.index(row["label"]) for row in rows])
    images = Images(read("images", "RGB"), labels, groups, read("lesion_masks", "L") > 127)
    in_test = (np.random.default_rng(seed).random(groups.max() + 1) < 0.45)[groups]
    return Source(classes, images[~in_test], images[in_test])


def _skin(random: np.random.Generator, severity: float) -> tuple[np.ndarray, np.ndarray]:
    lesion = draw_lesion(random, severity, (_HEIGHT, 200))
    return lesion.pixels, lesion.outline


def _chest(random: np.random.Generator, severity: float) -> tuple[np.ndarray, np.ndarray]:
    """A torso, two lungs crossed by ribs, and patchy opacity that grows with the severity."""
    shape = (_HEIGHT, _HEIGHT)
    y, x = (np.mgrid[:_HEIGHT, :_HEIGHT] / _HEIGHT - 0.5 + random.normal(0, 0.02, (2, 1, 1))) * 2
    torso = np.abs(x) < random.uniform(0.72, 0.85) * np.clip((y + 1.15) / 0.5, 0, 1) ** 0.5
    lungs = np.hypot((np.abs(x) - 0.36) / 0.26, (y + 0.02) / random.uniform(0.52, 0.64)) < 1
    ribs = np.sin((y - 0.5 * x**2) * random.uniform(24, 30)).clip(0)
    opacity = (
        clouds(random, shape, 8) + 0.4 * clouds(random, shape, 30) - 1.4 + 2 * severity
    ).clip(0)
    grey = (
        25 + torso * (140 + 10 * clouds(random, shape, 5)) + lungs * (22 * ribs + 45 * opacity - 95)
    )
    grey = cv2.GaussianBlur(grey * random.uniform(0.85, 1.15), (0, 0), 1.6)
    grey = (grey + random.normal(0, 2.5, shape)).clip(0, 255).astype(np.uint8)
    return np.stack([grey] * 3, axis=2), lungs
