"""python -m benchmarks.proposals: how well masks are proposed from ten painted and ten free."""

import argparse
import csv
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.metrics import roc_auc_score

from audit_engine.data.decoding import decode
from audit_engine.data.folders import list_case_files
from audit_engine.data.masks import decode_mask, fit_mask
from audit_engine.schema.sources import MaskSource
from audit_engine.workflows.suggest import propose_masks
from benchmarks.known_answer import cues

_GIVEN, _MOST = 10, 400


def planted(
    images: Path, style: str, root: Path, random: np.random.Generator
) -> tuple[Path, Path, Path]:
    """Folders of images with the cue on half, of loose masks, and of the cue's own pixels."""
    folders = (root / "images", root / "loose", root / "exact")
    for folder in folders:
        folder.mkdir()
    for at, name in enumerate(random.permutation(list_case_files(images).names)[:_MOST]):
        clean = decode(images / name)
        (cued,), (exact,) = cues.plant(style, clean[None], random)
        loose = cues.painted("loose", exact, random)
        arrays = (cued, loose, exact) if at % 2 else (clean, loose & False, exact & False)
        for folder, array in zip(folders, arrays, strict=True):
            Image.fromarray(array).save(folder / f"{at}.png")
    return folders


def read_masks(folder: Path) -> dict[str, np.ndarray]:
    return {file.stem: decode_mask(file.read_bytes()) for file in sorted(folder.rglob("*.png"))}


def proposed(images: Path, painted: Path, out: Path, seed: int) -> dict[str, float]:
    started = time.monotonic()
    propose_masks(images, MaskSource.at("cue", painted), out, seed)
    print(f"Took {time.monotonic() - started:.0f} s")
    with (out / "scores.csv").open(encoding="utf-8") as file:
        return {Path(row["image"]).stem: float(row["score"]) for row in csv.DictReader(file)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("--plant", choices=cues.STYLES, help="draw this cue on half of the images")
    parser.add_argument("--masks", type=Path, help="true masks; with --table, the painted ones")
    parser.add_argument("--table", nargs=2, metavar=("CSV", "COLUMN"), help="1 where the cue is")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)
    with tempfile.TemporaryDirectory() as folder:
        root, images, loose, exact = Path(folder), options.images, options.masks, options.masks
        if options.table:
            scores = proposed(images, loose, root / "out", options.seed)
            with Path(options.table[0]).open(encoding="utf-8") as file:
                truth = {next(iter(r.values())): r[options.table[1]] for r in csv.DictReader(file)}
            known = [(truth[name] == "1", score) for name, score in scores.items() if truth[name]]
            print(f"AUC {roc_auc_score(*zip(*known, strict=True)):.3f} on {len(known)} images")
            return
        if options.plant:
            images, loose, exact = planted(images, options.plant, root, random)
        true = read_masks(exact)
        (root / "given").mkdir()
        for kind in (True, False):
            for name in random.permutation([n for n in true if true[n].any() == kind])[:_GIVEN]:
                shutil.copy(next(loose.rglob(f"{name}.png")), root / "given")
        scores = proposed(images, root / "given", root / "out", options.seed)
        masks = {
            n: fit_mask(m, true[n].shape) for n, m in read_masks(root / "out" / "masks").items()
        }
    has = {name: true[name].any() for name in scores}
    figures = {
        "AUC": roc_auc_score(list(has.values()), list(scores.values())),
        "cue covered": np.mean([masks[n][true[n]].mean() for n in has if has[n]]),
        "image covered": np.mean([masks[n].mean() for n in has if has[n]]),
        "missed": np.mean([not masks[n].any() for n in has if has[n]]),
        "false finds": np.mean([masks[n].any() for n in has if not has[n]]),
    }
    print(
        ", ".join(f"{name} {value:.3f}" for name, value in figures.items()), f"on {len(has)} images"
    )


if __name__ == "__main__":
    main()
