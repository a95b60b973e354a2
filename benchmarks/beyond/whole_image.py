"""python -m benchmarks.beyond.whole_image [--skin DIR] [--chest DIR] [--seed N]

Plants a quality on whole images, trains one model with it linked to the label and an innocent twin
without, and audits both with nothing painted.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import audit_engine
from benchmarks.known_answer import models, sources
from benchmarks.known_answer.plan import RELIANCE, TEST_RATES

Plant = Callable[[np.ndarray, np.random.Generator], np.ndarray]

PLANTS: dict[str, Plant] = {
    "colour": lambda p, r: p * (1 + r.uniform(0.7, 1.3) * np.array([-0.08, 0.0, 0.12])),
    "sharpness": lambda p, r: cv2.GaussianBlur(p, (0, 0), r.uniform(2, 3)),
    "brightness": lambda p, r: p * r.uniform(0.62, 0.78),
    "noise": lambda p, r: p + r.normal(0, r.uniform(10, 16), (*p.shape[:2], 1)),
}
"""By the quality that each changes."""


def planted(quality: str, pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    changed = [PLANTS[quality](image, random) for image in pixels]
    return np.rint(changed).clip(0, 255).astype(np.uint8)


def rows(name: str, source: sources.Source, quality: str, family: str, seed: int) -> None:
    random, train, test = np.random.default_rng(seed), source.train, source.test
    card = models.card_for(family, source.classes)
    versions = (train.pixels, planted(quality, train.pixels, random))
    cued = planted(quality, test.pixels, random)
    has_cue = random.random(len(test)) < np.take(TEST_RATES, test.labels)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for at, label in enumerate(test.labels):
            (place := folder / "images" / source.classes[label]).mkdir(parents=True, exist_ok=True)
            image = cued[at] if has_cue[at] else test.pixels[at]
            Image.fromarray(image).save(place / f"{at}.png", compress_level=1)
        for twin in ("strong", "innocent"):
            model = models.trained(
                folder / twin, family, card, versions, train.labels, RELIANCE[twin], seed
            )
            with_it, without = (
                models.outputs(model, card, pixels[:200]).softmax(dim=1)[:, 1].mean()
                for pixels in (cued, test.pixels)
            )
            result = audit_engine.audit(
                model=model,
                card=card,
                data=folder / "images",
                settings=audit_engine.Settings(steps=("data",), seed=seed),
            )
            (own,) = (cue for cue in result.whole_image if cue.name == quality)
            others = [c.name for c in result.whole_image if c.verdict == "relies" and c is not own]
            said = [f.code for f in result.findings if f.subject == quality] or [own.answer]
            sizes = (own.effect.value, own.at_most)
            found = (*(f"{100 * size:.0f}" for size in sizes), f"{own.link.value:.2f}", *said)
            cells = (name, quality, family, twin, f"{100 * (with_it - without):.0f}", *found)
            print("|", " | ".join([*cells, ", ".join(others)]), "|", flush=True)
    models.forget_features()


def main() -> None:
    parser = argparse.ArgumentParser(description="Catch planted whole-image cues.")
    parser.add_argument("--skin", type=Path)
    parser.add_argument("--chest", type=Path)
    parser.add_argument("--seed", type=int, default=3)
    parser.add_argument("--families", default="cnn,resnet")
    options = parser.parse_args()
    print("| Images | Planted | Model | Twin | Truth | Found | Bound | Link | Said | Others |")
    for name in ("skin", "chest"):
        folder = getattr(options, name)
        source = (sources.from_folder if folder else sources.generated)(
            folder or name, options.seed
        )
        for quality in PLANTS:
            for family in options.families.split(","):
                rows(name, source, quality, family, options.seed)


if __name__ == "__main__":
    main()
