"""python -m benchmarks.proposals DATA: how well real cues are found from a few examples."""

import argparse
import csv
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.metrics import roc_auc_score

from audit_engine.data.decoding import decode
from audit_engine.data.folders import list_case_files
from audit_engine.data.masks import decode_mask, fit_mask
from audit_engine.models import patch_backbone
from audit_engine.schema.sources import MaskSource
from audit_engine.workflows.suggest import propose_masks, propose_text_masks
from benchmarks.known_answer import cues, real_marks

_GIVEN, _PLANTED = 10, 400


def read_masks(folder: Path) -> dict[str, np.ndarray]:
    return {file.stem: decode_mask(file.read_bytes()) for file in sorted(folder.rglob("*.png"))}


def read_column(table: Path, column: str) -> dict[str, bool]:
    with table.open(encoding="utf-8") as file:
        return {next(iter(r.values())): r[column] == "1" for r in csv.DictReader(file) if r[column]}


def scored(out: Path, truth: dict[str, bool]) -> dict[str, float]:
    with (out / "scores.csv").open(encoding="utf-8") as file:
        scores = {Path(row["image"]).stem: float(row["score"]) for row in csv.DictReader(file)}
    has, score = np.array([(truth[n], s) for n, s in scores.items() if n in truth]).T
    found, has = score > 0.5, has > 0
    figures = {"AUC": roc_auc_score(has, score), "missed": 1 - found[has].mean()}
    return {**figures, "false finds": found[~has].mean(), "images": len(has)}


def rulers(data: Path, root: Path, half: str, draws: int):
    """ISIC's own rulers. Only ten are painted, so a draw changes the ten free and the seed."""
    painted, truth = (
        data / "skin-isic/ruler_masks",
        read_column(data / "skin-isic/metadata.csv", "ruler"),
    )
    given = read_masks(painted)
    rest = sorted(truth.keys() - given.keys())
    judged = {name: truth[name] for name in rest[real_marks.HALVES[half]]}
    for draw in range(draws):
        folder = shutil.copytree(painted, root / f"given{draw}")
        if draw:
            free = np.random.default_rng(draw).permutation([n for n in rest if not truth[n]])
            for old, new in zip((n for n in given if not given[n].any()), free, strict=False):
                (folder / f"{old}.png").rename(folder / f"{new}.png")
        out = root / f"out{draw}"
        propose_masks(data / "skin-isic/images", MaskSource.at("ruler", folder), out, draw)
        yield scored(out, judged)


def ink(data: Path, root: Path, half: str, draws: int):
    """Real ink, multiplied into half of some HAM10000 images."""
    random, source = (
        np.random.default_rng(0),
        data / "skin-ham" / ("train" if half == "even" else "test"),
    )
    marks = real_marks.read_marks(data / "real-marks", "real ink", half)

    def planted():
        for name in random.permutation(list_case_files(source).names)[:_PLANTED]:
            clean = decode(source / name)
            (cued,), (mask,) = real_marks.multiplied(clean[None], marks, "real ink", random)
            yield clean, cued, mask, np.ones_like(mask)

    return _from_loose_masks(planted(), root, draws, random, "image")


def calipers(data: Path, root: Path, _half: str, draws: int):
    """Calipers, drawn on half of the BUSI lesions that have none."""
    random, folder = np.random.default_rng(0), data / "breast-ultrasound"
    has_own, lesions = (
        read_column(folder / "metadata.csv", "calipers"),
        read_masks(folder / "lesion_masks"),
    )

    def planted():
        for file in sorted((folder / "images").iterdir()):
            if not has_own[file.stem] and file.stem in lesions and lesions[file.stem].any():
                clean = decode(file)
                lesion = fit_mask(lesions[file.stem], clean.shape)
                (cued,), (mask,) = real_marks.with_calipers(clean[None], lesion[None], random)
                yield clean, cued, mask, lesion

    return _from_loose_masks(planted(), root, draws, random, "lesion")


def _from_loose_masks(planted, root: Path, draws: int, random, place: str):
    """Give every other image its mark, and measure how much of it and of `place` is outlined."""
    exact, loose, places = {}, {}, {}
    (root / "images").mkdir()
    for at, (clean, cued, mask, where) in enumerate(planted):
        places[f"{at}"] = where
        exact[f"{at}"], loose[f"{at}"] = (
            m & bool(at % 2) for m in (mask, cues.painted("loose", mask, random))
        )
        Image.fromarray(cued if at % 2 else clean).save(root / f"images/{at}.png")
    truth = {name: bool(mask.any()) for name, mask in exact.items()}
    for draw in range(draws):
        (folder := root / f"given{draw}").mkdir()
        for kind in (True, False):
            for name in random.permutation([n for n in truth if truth[n] == kind])[:_GIVEN]:
                Image.fromarray(loose[name]).save(folder / f"{name}.png")
        out = root / f"out{draw}"
        propose_masks(root / "images", MaskSource.at("mark", folder), out, draw)
        masks = {
            n: fit_mask(m, exact[n].shape) for n, m in read_masks(out / "masks").items() if truth[n]
        }
        yield scored(out, truth) | {
            "mark covered": np.mean([mask[exact[name]].mean() for name, mask in masks.items()]),
            f"{place} covered": np.mean(
                [mask[places[name]].mean() for name, mask in masks.items()]
            ),
        }


def text(data: Path, root: Path, half: str, _draws: int):
    """BUSI's burnt-in text, which needs no examples."""
    truth = read_column(data / "breast-ultrasound/metadata.csv", "text")
    propose_text_masks(data / "breast-ultrasound/images", root / "out")
    yield scored(root / "out", {name: truth[name] for name in list(truth)[real_marks.HALVES[half]]})


CASES = {"rulers": rulers, "ink": ink, "calipers": calipers, "text": text}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds skin-isic, skin-ham and the rest")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument(
        "--halves", nargs="+", choices=real_marks.HALVES, default=["odd"], help="even was tuned on"
    )
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--basic", action="store_true", help="without the backbone")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["CUECHECK_HOME"] = home
        if not options.basic:
            patch_backbone.install(None)
        for name, half in ((name, half) for name in options.cases for half in options.halves):
            root = Path(tempfile.mkdtemp(dir=home))
            draws = list(CASES[name](options.data, root, half, options.draws))
            means = (f"{key} {np.mean([each[key] for each in draws]):.3f}" for key in draws[0])
            least = min(each["AUC"] for each in draws)
            print(f"{name}, {half}: {', '.join(means)}; least AUC {least:.3f}", flush=True)


if __name__ == "__main__":
    main()
