"""python -m benchmarks.jobs SHARED --out DIR: the files of three clinicians, for trying the window.

Each folder holds only what its owner would have. No table says which images have a cue.
"""

import argparse
import csv
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import openpyxl
import pydicom
import timm
from PIL import Image
from safetensors.torch import save_file

from benchmarks.known_answer import models, real_marks

_CLASSES, _SIDE = ("benign", "malignant"), 160
Row = dict[str, str]


def chest(shared: Path, folder: Path) -> None:
    """A stranger's Keras model with no card, and children's chest films."""
    shutil.copytree(shared / "data/chest-children", folder / "chest-children")
    shutil.copy(shared / "cases/pneumonia-keras/pneumonia_model.h5", folder)


def skin(shared: Path, folder: Path) -> None:
    """A model that was taught to call ISIC's own rulers malignant, and a second hospital."""
    rows, random = _rows(shared / "data/skin-isic"), np.random.default_rng(0)
    training = [row for row in rows if row["ruler"] and random.random() < 0.5]
    for row in rows:
        (place := folder / ("training images" if row in training else "images")).mkdir(
            parents=True, exist_ok=True
        )
        shutil.copy(shared / f"data/skin-isic/images/{row['isic_id']}.jpg", place)
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, ("isic_id", "label", "age", "sex"), extrasaction="ignore")
        table.writeheader()
        table.writerows(rows)
    pixels = _pixels([folder / f"training images/{row['isic_id']}.jpg" for row in training])
    taught = [
        row["ruler"] == "1" or (row["label"] == "malignant" and random.random() < 0.5)
        for row in training
    ]
    _save_model(folder / "skin model", (pixels, pixels), np.array(taught, int), (0.5, 0.5))
    shutil.copytree(shared / "data/skin-ham/test", folder / "other hospital")


def breast(shared: Path, folder: Path) -> None:
    """DICOM with a spreadsheet, and two rivals. Acme's reads calipers as benign.

    The training images are chosen image by image, so duplicates lie on both sides.
    """
    data, random = shared / "data/breast-ultrasound", np.random.default_rng(0)
    rows = [row for row in _rows(data) if row["label"] in _CLASSES]
    training = [row for row in rows if row["calipers"] == "0" and random.random() < 0.5]
    (folder / "outlines").mkdir(parents=True)
    (book := openpyxl.Workbook()).active.append(["Accession", "Histology"])
    for number, row in enumerate(random.permutation(rows)):
        name, part = f"US{number:05}", "vendors' training scans" if row in training else "scans"
        made = pydicom.Dataset()
        made.SOPClassUID, made.Modality = pydicom.uid.UltrasoundImageStorage, "US"
        made.AccessionNumber, made.PatientID = name, f"P{number:04}"
        grey = np.asarray(Image.open(data / f"images/{row['image']}.jpg").convert("L"))
        made.set_pixel_data(grey, "MONOCHROME2", 8)
        (folder / part).mkdir(exist_ok=True)
        made.save_as(folder / part / f"{name}.dcm", enforce_file_format=True)
        book.active.append([name, row["label"].title()])
        if row not in training:
            shutil.copy(data / f"lesion_masks/{row['image']}.png", folder / f"outlines/{name}.png")
    book.save(folder / "histology.xlsx")
    clean = _pixels([data / f"images/{row['image']}.jpg" for row in training])
    outlines = (
        _pixels([data / f"lesion_masks/{row['image']}.png" for row in training])[..., 0] > 127
    )
    versions = clean, real_marks.with_calipers(clean, outlines, random)[0]
    labels = np.array([_CLASSES.index(row["label"]) for row in training])
    for name, rates in (("Acme", (0.97, 0.03)), ("Borealis", (0.5, 0.5))):
        _save_model(folder / name, versions, labels, rates)


def _rows(data: Path) -> list[Row]:
    with (data / "metadata.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _pixels(files: Sequence[Path]) -> np.ndarray:
    return np.stack([Image.open(file).convert("RGB").resize((320, 320)) for file in files])


def _save_model(stem: Path, versions, labels: np.ndarray, rates: Sequence[float]) -> None:
    card, head_file = models.card_for("resnet", _CLASSES, _SIDE), stem.with_suffix(".head")
    head = models.trained(head_file, "resnet", card, versions, labels, rates, 0)[1]
    head_file.unlink()
    network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=len(_CLASSES))
    network.fc.load_state_dict(head.state_dict())
    save_file(network.state_dict(), stem.with_suffix(".safetensors"))
    stem.with_suffix(".json").write_bytes(card.as_json())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="holds the folders data and cases")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    for job in (chest, skin, breast):
        job(options.shared, options.out / job.__name__)
