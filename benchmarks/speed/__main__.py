"""python -m benchmarks.speed [--only race,repeat,growth,large,window]

`window` needs a display. Nothing else should be running.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import platformdirs

from audit_engine import AuditResult
from audit_engine.base.threads import prefetched
from audit_engine.models.backends.autotune import fast_backend
from audit_engine.models.backends.builders import BUILDERS, has_bfloat16
from audit_engine.models.backends.choice import REDUCED, BackendChoice
from audit_engine.models.load import load_classifier
from audit_engine.schema.card import read_card
from audit_engine.schema.predictions import ORIGINAL, read_predictions
from audit_engine.stats.scores import ScoreReader
from benchmarks.speed import material
from benchmarks.speed.processes import audit, run

RIVALS = Path(__file__).with_name("rivals.py")
PARTS = ("race", "repeat", "growth", "large", "window")


def bare_rate(model: Path) -> float:
    """The most images a second by any backend, with nothing to load, decode or edit."""
    classifier = load_classifier(model, read_card(model.with_suffix(".json")), trusted=False)
    views, rates = [np.zeros((224, 224, 3), dtype=np.uint8)] * 4, []
    for name in (each for each in BUILDERS if each != REDUCED or has_bfloat16()):
        if backend := fast_backend(classifier, BackendChoice(name=name), ScoreReader()):
            list(prefetched(backend.predict_unchecked, [views] * 4))
            started = time.perf_counter()
            list(prefetched(backend.predict_unchecked, [views] * 24))
            rates.append(96 / (time.perf_counter() - started))
    return max(rates)


def race(root: Path, scratch: Path, models: list[str]) -> None:
    print("| Model | Passes | Backend | CueCheck, s | Plain, s | Captum, s ", end="")
    print("| Of the bare rate: running, whole | Peak MB | Worst score | Classes changed |")
    folder = material.images(root, 700)
    for name in models:
        model, home = material.model(root, name), scratch / f"race-{models.index(name)}"
        ours = audit(model, folder, home)
        rows = [r for r in read_predictions(home / "out") if not r.condition.endswith("_corrected")]
        plain, captum = (
            run(RIVALS, kind, model, folder, len(rows), home / "exact.json")
            for kind in ("plain", "captum")
        )
        exact = json.loads((home / "exact.json").read_text())
        pairs = np.array(
            [
                (r.scores[1], exact[r.image])
                for r in rows
                if r.condition == ORIGINAL and r.image in exact
            ]
        )
        bare = bare_rate(model)
        cells = (
            *(
                name,
                f"{len(rows):,}",
                AuditResult.load(home / "out").model.path,
                f"{ours.seconds:.0f}",
            ),
            *(
                f"{each.seconds:.0f} ({each.seconds / ours.seconds:.2f}×)"
                for each in (plain, captum)
            ),
            ", ".join(f"{len(rows) / s / bare:.0%}" for s in (ours.running, ours.seconds)),
            f"{ours.megabytes:,.0f}",
            f"{np.abs(np.diff(pairs)).max():.0e}",
            np.diff(pairs >= 0.5).sum(),
        )
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def repeat(root: Path, scratch: Path) -> None:
    model, folder = material.model(root, "ResNet-18"), material.images(root, 2000)
    first, again = (audit(model, folder, scratch / "repeat").seconds for _ in range(2))
    print(
        f"2,000 images: {first:.0f} s, and again in {again:.1f} s ({again / first:.1%})", flush=True
    )


def growth(root: Path, scratch: Path, side: int) -> None:
    model = material.model(root, "ResNet-50", side)
    few, many = (
        audit(model, material.images(root, count, (96, 128)), scratch / f"growth-{count}")
        for count in (2000, 20_000)
    )
    for count, each in ((2000, few), (20_000, many)):
        print(f"{count:,} images at {side} px: {each.seconds:.0f} s, {each.megabytes:,.0f} MB")
    print(
        f"Time {many.seconds / few.seconds:.1f}×, memory {many.megabytes / few.megabytes:.2f}×",
        flush=True,
    )


def large(root: Path, scratch: Path) -> None:
    folder = material.images(root, 24, (4000, 6000))
    used = audit(
        material.model(root, "ResNet-50"),
        folder,
        scratch / "large",
        "--only",
        "ablation,probe,data,report",
    )
    print(
        f"24 photographs of 24 megapixels: {used.seconds:.0f} s, {used.megabytes:,.0f} MB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Time audits against what they replace.")
    parser.add_argument("--only", default=",".join(PARTS))
    parser.add_argument("--models", default=",".join(material.ARCHITECTURES))
    parser.add_argument("--growth-side", type=int, default=224, help="a smaller input saves hours")
    parser.add_argument(
        "--store", type=Path, default=platformdirs.user_cache_path("CueCheck") / "speed"
    )
    options = parser.parse_args()
    root = options.store
    root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        for part in options.only.split(","):
            if part == "window":
                from benchmarks.speed.window import measure

                measure(material.model(root, "ResNet-18"), material.images(root, 2000), scratch)
            else:
                extra = {"race": [options.models.split(",")], "growth": [options.growth_side]}
                {"race": race, "repeat": repeat, "growth": growth, "large": large}[part](
                    root, scratch, *extra.get(part, [])
                )


if __name__ == "__main__":
    main()
