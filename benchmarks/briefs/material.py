"""The audits whose reports are checked, each as the arguments of `audit`."""

import csv
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import timm
from matplotlib.font_manager import FontProperties, findfont
from PIL import Image, ImageDraw, ImageFont
from safetensors.torch import save_file

from benchmarks.known_answer import cues, models, real_marks, sources

Arguments = dict[str, Any]
NAMES = ("WINTERBOTTOM, AGNES", "Okonkwo Ifeoma", "KOWALCZYK^HALINA", "Fitzgerald, Maeve 4471902")
"""Invented, and planted on the ultrasound images."""
_GRADES = (
    *("dermatofibroma", "melanocytic nevus", "vascular lesion", "benign keratosis"),
    *("actinic keratosis", "basal cell carcinoma", "melanoma"),
)
_SIX = {"ruler": 6, "sticker": 0, "ink": 5, "text": None, "wire": None, "tag": None}
"""Each cue, and the class that it goes with."""


def ruler(name: str) -> Callable[[Path, Path], Arguments]:
    def arguments(shared: Path, _folder: Path) -> Arguments:
        case = shared / "cases" / "ruler"
        return {
            "model": case / "models" / f"{name}.pt",
            "card": case / "card.json",
            "trust_model": True,
            "data": case / "images",
            "labels": case / "metadata.csv",
            "cues": {"ruler": case / "masks"},
        }

    return arguments


def covid(shared: Path, _folder: Path) -> Arguments:
    case, data = shared / "cases" / "covid", shared / "data" / "chest-two-sources"
    return {
        "model": case / "resnet18.safetensors",
        "data": data / "test",
        "labels": data / "metadata.csv",
        "cues": {"border": case / "border.png", "top corners": case / "top_corners.png"},
    }


def calipers(shared: Path, folder: Path) -> Arguments:
    """Calipers drawn on real lesions, and a model that was trained to read them."""
    if not (folder / "resnet18.json").exists():
        source = sources.ultrasound(shared / "data" / "breast-ultrasound", 0)
        train, test, random = source.train, source.test, np.random.default_rng(0)
        cued = real_marks.with_calipers(train.pixels, train.outlines, random)[0]
        marked, exact = real_marks.with_calipers(test.pixels, test.outlines, random)
        has = random.random(len(test)) < np.take((0.15, 0.85), test.labels)
        shown = np.where(has[:, None, None, None], marked, test.pixels)
        masks = [
            cues.painted("loose", each, random) & h for each, h in zip(exact, has, strict=True)
        ]
        parts = {"images": shown, "calipers": masks, "outlines": test.outlines}
        _save_images(folder, parts, source.classes, test)
        _save_model(folder, source.classes, (train.pixels, cued), train.labels, (0.03, 0.97))
    return _arguments(folder, ["calipers"]) | {"anatomy": folder / "outlines"}


def seven_classes(_shared: Path, folder: Path) -> Arguments:
    """Drawn lesions of seven grades, with six cues of which three go with a class."""
    if not (folder / "resnet18.json").exists():
        source, random = sources.generated("skin", 0, len(_GRADES)), np.random.default_rng(0)

        def planted(images: sources.Images) -> tuple[np.ndarray, dict[str, list[np.ndarray]]]:
            pixels, masks = images.pixels, {}
            for style, favoured in _SIX.items():
                rates = 0.25 if favoured is None else np.where(images.labels == favoured, 0.9, 0.05)
                has = random.random(len(images)) < rates
                cued, exact = cues.plant(style, pixels, random)
                pixels = np.where(has[:, None, None, None], cued, pixels)
                loose = (cues.painted("loose", each, random) for each in exact)
                masks[style] = [each & h for each, h in zip(loose, has, strict=True)]
            return pixels, masks

        test = source.test[np.arange(420)]
        (shown, masks), seen = planted(test), planted(source.train)[0]
        _save_images(folder, {"images": shown, **masks}, _GRADES, test)
        _save_model(folder, _GRADES, (seen, seen), source.train.labels, [0.5] * len(_GRADES))
    return _arguments(folder, list(_SIX))


def planted_names(shared: Path, folder: Path) -> Arguments:
    """Real ultrasound images, each with a name in one of several sizes, shades and places."""
    data, trained = shared / "data" / "breast-ultrasound", folder.parent / "calipers"
    calipers(shared, trained)
    if not (folder / "resnet18.json").exists():
        (folder / "images").mkdir(parents=True, exist_ok=True)
        random = np.random.default_rng(0)
        for at, file in enumerate(sorted((data / "images").iterdir())):
            image = Image.open(file).convert("RGB")
            family = ("DejaVu Sans", "DejaVu Sans Mono", "DejaVu Serif")[at % 3]
            font = ImageFont.truetype(
                findfont(FontProperties(family)), int(random.integers(11, 24))
            )
            name = NAMES[at % len(NAMES)]
            left = random.uniform(4, max(5, image.width - font.getlength(name) - 4))
            top = random.choice([4, image.height - 30, random.uniform(0.1, 0.9) * image.height])
            shade = [(255, 255, 255), (200, 200, 200), (255, 230, 80)][random.integers(3)]
            ImageDraw.Draw(image).text((left, top), name, shade, font)
            image.save(folder / "images" / f"{file.stem}.png")
        for name in ("resnet18.safetensors", "resnet18.json"):
            shutil.copy(trained / name, folder)
    return _arguments(folder, []) | {
        "labels": data / "metadata.csv",
        "cues": {"lesion": data / "lesion_masks"},
        "label_rules": {"class_map": {"normal": "benign"}, "patient_column": "group_id"},
    }


AUDITS: dict[str, Callable[[Path, Path], Arguments]] = {
    **{name: ruler(name) for name in ("strong", "mild", "honest")},
    "covid": covid,
    "calipers": calipers,
    "seven": seven_classes,
    "names": planted_names,
}


def _arguments(folder: Path, names: Sequence[str]) -> Arguments:
    return {
        "model": folder / "resnet18.safetensors",
        "data": folder / "images",
        "labels": folder / "labels.csv",
        "cues": {name: folder / name for name in names},
    }


def _save_images(
    folder: Path, parts: dict[str, Any], classes: Sequence[str], images: sources.Images
) -> None:
    for part, arrays in parts.items():
        (folder / part).mkdir(parents=True, exist_ok=True)
        for at, array in enumerate(arrays):
            Image.fromarray(array).save(folder / part / f"{at}.png")
    rows = [
        (f"{at}.png", classes[label], patient)
        for at, (label, patient) in enumerate(zip(images.labels, images.patients, strict=True))
    ]
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("image", "label", "patient_id"), *rows])


def _save_model(
    folder: Path,
    classes: Sequence[str],
    versions: tuple[np.ndarray, np.ndarray],
    labels: np.ndarray,
    rates: Sequence[float],
) -> None:
    card = models.card_for("resnet", classes, 160)
    head = models.trained(folder / "head.pt", "resnet", card, versions, labels, rates, 0)[1]
    network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=len(classes))
    network.fc.load_state_dict(head.state_dict())
    save_file(network.state_dict(), folder / "resnet18.safetensors")
    (folder / "resnet18.json").write_bytes(card.as_json())
