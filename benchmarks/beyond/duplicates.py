"""python -m benchmarks.beyond.duplicates [DIR...] [--sheets DIR] [--groups IMAGES TABLE]

Plants an altered copy of some images of each folder, and counts those found. Other matches are
saved as contact sheets, to be judged by eye. `--groups` scores a set whose table gives duplicates
one `group_id`. Then it times 100,000 thumbnails.
"""

import argparse
import csv
import io
import itertools
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from audit_engine.analyses.leakage import find_copies, thumbnail
from audit_engine.data.folders import load_unlabelled
from audit_engine.stats.copies import SIDE, near_copies

PLANTED = 300
FILTERS = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS)


def copy_of(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """From 0.4 to 1.5 times the size, a third of them squared, at a JPEG quality of 30 to 95."""
    height, width = np.array(pixels.shape[:2]) * np.exp(random.uniform(np.log(0.4), np.log(1.5)))
    size = (round(height if random.random() < 1 / 3 else width), round(height))
    resized, file = Image.fromarray(pixels).resize(size, FILTERS[random.integers(3)]), io.BytesIO()
    resized.save(file, "JPEG", quality=int(random.integers(30, 96)))
    return np.asarray(Image.open(file))


def reworked(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Up to 12% cut from each side, a line of text written on, and then as `copy_of`."""
    height, width = pixels.shape[:2]
    cuts = random.uniform(0, 0.12, 4) * [width, height, -width, -height]
    image = Image.fromarray(pixels).crop(tuple((cuts + np.array([0, 0, width, height])).round()))
    place = tuple(random.uniform(0.05, [0.5, 0.85]) * image.size)
    ImageDraw.Draw(image).text(place, "LT UOQ 2.4 cm", "white", font_size=image.height / 16)
    return copy_of(np.asarray(image), random)


def score_groups(folder: Path, table: Path) -> None:
    dataset = load_unlabelled(folder).with_checksums()
    with table.open(newline="") as file:
        known = {row["image"]: row["group_id"] for row in csv.DictReader(file)}
    groups = [known[Path(case.name).stem] for case in dataset.cases]
    every = itertools.combinations(range(len(dataset)), 2)
    true = {(one, other) for one, other in every if groups[one] == groups[other]}
    small = [thumbnail(dataset.pixels(at)).tobytes() for at in range(len(dataset))]
    kinds = (kind[dataset.name] for kind in find_copies([(dataset, small)]))
    found = {pair for kind in kinds for pair in itertools.combinations(kind, 2)}
    print(f"{len(found & true)} of {len(true)} known pairs, and {len(found - true)} false ones")


def measure(folder: Path, sheets: Path | None, seed: int) -> None:
    dataset, random = load_unlabelled(folder), np.random.default_rng(seed)
    chosen = random.permutation(len(dataset))[:PLANTED].tolist()
    small = [thumbnail(dataset.pixels(at)) for at in range(len(dataset))]
    makers = itertools.cycle((copy_of, reworked))
    small += [thumbnail(next(makers)(dataset.pixels(at), random)) for at in chosen]
    pairs = set(near_copies(np.stack(small)))
    planted = [(at, len(dataset) + number) for number, at in enumerate(chosen)]
    source = [*range(len(dataset)), *chosen]
    others = sorted({tuple(sorted(source[at] for at in pair)) for pair in pairs - {*planted}})
    found = " | ".join(f"{np.mean([p in pairs for p in planted[k::2]]):.1%}" for k in (0, 1))
    print(f"| {folder.name} | {len(dataset):,} | {found} | {len(others)} |", flush=True)
    if sheets and others:
        sheet = Image.new("RGB", (4 * 330, 165 * -(-len(others) // 4)), "white")
        for number, pair in enumerate(others):
            for side, at in enumerate(pair):
                place = (number % 4 * 330 + side * 160, number // 4 * 165)
                sheet.paste(Image.fromarray(dataset.pixels(at)).resize((160, 160)), place)
        sheets.mkdir(parents=True, exist_ok=True)
        sheet.save(sheets / f"{folder.name}.png")


def time_many(count: int) -> None:
    """Thumbnails that share most of their coarse pattern, as chest X-rays do."""
    random = np.random.default_rng(0)

    def clouds(number: int, width: float) -> np.ndarray:
        noise = random.standard_normal((number, SIDE, SIDE), dtype=np.float32)
        return ndimage.gaussian_filter(noise, (0, width, width)) * width

    common = 128 + 140 * clouds(1, 6)
    parts = (common + 60 * clouds(1000, 5) + 12 * clouds(1000, 1) for _ in range(count // 1000))
    small = np.concatenate([part.clip(0, 255).astype(np.uint8) for part in parts])
    small[-100:] = small[:100]
    started = time.perf_counter()
    found = len(list(near_copies(small)))
    print(f"{count:,} thumbnails: {time.perf_counter() - started:.0f} s, {found} of 100 pairs")


def main() -> None:
    parser = argparse.ArgumentParser(description="Find planted near duplicates.")
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--sheets", type=Path, help="where to save the other matches")
    parser.add_argument("--seed", type=int, default=3)
    parser.add_argument("--groups", type=Path, nargs=2, metavar=("IMAGES", "TABLE"))
    options = parser.parse_args()
    if options.groups:
        score_groups(*options.groups)
    print("| Set | Images | Resized | Cropped and written on | Other matches |")
    for folder in options.folders:
        measure(folder, options.sheets, options.seed)
    for count in (10_000, 100_000):
        time_many(count)


if __name__ == "__main__":
    main()
