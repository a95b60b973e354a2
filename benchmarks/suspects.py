"""python -m benchmarks.suspects DATA: where a real cue ranks, for a model trained to read it."""

import argparse
import csv
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from audit_engine import Settings
from audit_engine.analyses.suspects import find_suspects
from audit_engine.cues import text
from audit_engine.cues.inpainting import inpaint
from audit_engine.data.decoding import decode
from audit_engine.data.folders import load_images
from audit_engine.data.masks import decode_mask, fit_mask
from audit_engine.inference.patch_features import PatchFeatures
from audit_engine.models import patch_backbone
from audit_engine.models.load import classifier_of
from audit_engine.models.loaders import open_networks
from audit_engine.models.predictor import Predictor
from audit_engine.schema.sources import ModelSource
from benchmarks.known_answer import models, real_marks

_TRAINING, _AUDITED, _SIDE, _RATES = 400, 240, 224, (0.1, 0.9)


def _drawn(folder: Path, count: int, random: np.random.Generator):
    classes = sorted(
        (each for each in folder.iterdir() if each.is_dir()), reverse="skin" in str(folder)
    )
    files = [random.permutation(sorted(each.iterdir()))[: count // 2] for each in classes]
    labels = np.concatenate([np.full(len(each), at) for at, each in enumerate(files)])
    return np.stack([decode(file) for each in files for file in each]), labels


def _marker(pixels: np.ndarray) -> np.ndarray:
    lines = (line for line in text.read_lines(pixels) if line.says == "R")
    return text.mask_of(lines, pixels.shape)


def markers(data: Path, _half: str, random: np.random.Generator):
    """The model learns from films whose R was painted out of one class. The test films keep it."""
    cued, labels = _drawn(data / "chest-children/train", _TRAINING, random)
    masks = np.stack([_marker(each) for each in cued])
    kept = masks.any(axis=(1, 2))
    clean = np.stack([inpaint(*each) for each in zip(cued[kept], masks[kept], strict=True)])
    audited, truth = _drawn(data / "chest-children/test", _AUDITED, random)
    return (clean, cued[kept], labels[kept]), (audited, truth, [_marker(e) for e in audited])


def _multiplied(style: str) -> Callable:
    def build(data: Path, half: str, random: np.random.Generator):
        marks = real_marks.read_marks(data / "real-marks", style, half)
        clean, labels = _drawn(data / "skin-ham/train", _TRAINING, random)
        training = clean, real_marks.multiplied(clean, marks, style, random)[0], labels
        clean, truth = _drawn(data / "skin-ham/test", _AUDITED, random)
        cued, masks = real_marks.multiplied(clean, marks, style, random)
        has_it = (random.random(len(truth)) < np.take((0.15, 0.85), truth))[:, None, None]
        return training, (np.where(has_it[..., None], cued, clean), truth, masks & has_it)

    return build


def rulers_as_taken(data: Path, _half: str, random: np.random.Generator):
    """ISIC's own rulers, of which only the presence is known. The model learns to tell that."""
    with (data / "skin-isic/metadata.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["ruler"]]
    rows = [rows[at] for at in random.permutation(len(rows))]
    pixels = [decode(next((data / "skin-isic/images").glob(f"{r['isic_id']}.*"))) for r in rows]
    has_it, split = np.array([row["ruler"] == "1" for row in rows]), len(rows) - _AUDITED
    labels = [int(row["label"] == "malignant") for row in rows[split:]]
    training = pixels[:split], pixels[:split], has_it[:split].astype(int)
    return training, (pixels[split:], labels, has_it[split:])


CASES = {
    "markers": markers,
    "ruler": _multiplied("real ruler"),
    "ink": _multiplied("real ink"),
    "isic": rulers_as_taken,
}


def is_the_cue(masks: dict[str, bytes], truth) -> bool:
    """Whether most of a suspect's examples lie on the cue, or are of images that have it."""
    hits = []
    for name, png in masks.items():
        if name and (true := truth[int(Path(name).stem)]).ndim:
            mask = fit_mask(decode_mask(png), true.shape)
            hits.append((mask & true).sum() > 0.25 * min(mask.sum(), max(1, true.sum())))
        elif name:
            hits.append(true)
    return bool(hits) and np.mean(hits) >= 0.75


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds chest-children, skin-ham and the rest")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--marks", choices=real_marks.HALVES, default="odd")
    parser.add_argument("--seed", type=int, default=2, help="0 and 1 were tuned on")
    options = parser.parse_args()
    if not patch_backbone.is_installed():
        patch_backbone.install(None)
    for name in options.cases:
        random = np.random.default_rng(options.seed)
        (*versions, labels), (pixels, truth, masks) = CASES[name](
            options.data, options.marks, random
        )
        with tempfile.TemporaryDirectory() as folder:
            root, card = Path(folder), models.card_for("resnet", ("well", "ill"), _SIDE)
            model = models.trained(root / "head.pt", "resnet", card, versions, labels, _RATES, 0)
            for at, (image, label) in enumerate(zip(pixels, truth, strict=True)):
                (root / "images" / card.classes[label]).mkdir(parents=True, exist_ok=True)
                Image.fromarray(image).save(root / "images" / card.classes[label] / f"{at}.png")
            predictor, started = (
                Predictor.of(
                    classifier_of(open_networks(ModelSource(model, card, False)), card, None)
                ),
                time.monotonic(),
            )
            found = find_suspects(
                predictor, load_images(root / "images"), Settings(), PatchFeatures()
            )
        ranks = [at + 1 for at, each in enumerate(found.ranked) if is_the_cue(each.masks, masks)]
        print(
            f"{name}: ranks {ranks} of {len(found.ranked)}, in {time.monotonic() - started:.0f} s"
        )


if __name__ == "__main__":
    main()
