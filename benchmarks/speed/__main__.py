"""python -m benchmarks.speed [--only race,early,growth,set-up,painting,repeat,large,window]

Every time is of a whole process from an empty cache. `painting` and `window` need a display.
Nothing else should be running.
"""

import argparse
import json
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs

from audit_engine import AuditResult
from audit_engine.schema.predictions import ORIGINAL, read_predictions
from benchmarks.speed import material
from benchmarks.speed.processes import Usage, audit, run

PLAIN_SCRIPT = Path(__file__).with_name("plain.py")


@dataclass(frozen=True)
class Bench:
    root: Path
    scratch: Path
    models: list[str]
    side: int
    runs: int
    slow_runs: int

    def median(self, measure: Callable[[Path], Usage], runs: int | None = None) -> Usage:
        """Measure with a new home each time, and return the middle run."""
        homes = (Path(tempfile.mkdtemp(dir=self.scratch)) for _ in range(runs or self.runs))
        found = sorted(map(measure, homes), key=lambda usage: usage.seconds)
        print("  runs:", ", ".join(f"{usage.seconds:.1f}" for usage in found), flush=True)
        return found[len(found) // 2]

    def plain(self, model: Path, folder: Path, passes: int) -> Usage:
        return self.median(
            lambda home: run(PLAIN_SCRIPT, model, folder, passes, home / "exact.json", home=home),
            self.slow_runs,
        )


def passes(out: Path) -> int:
    rows = read_predictions(out)
    return sum(not (row.reused or row.condition.endswith("_corrected")) for row in rows)


def race(bench: Bench) -> None:
    """The same passes, on a set so small that every image is edited."""
    folder = material.images(bench.root, 700)
    for name in bench.models:
        model = material.model(bench.root, name, bench.side)
        ours = bench.median(lambda home, model=model: audit(model, folder, home))
        plain = bench.plain(model, folder, count := passes(out := ours.home / "out"))
        exact = json.loads((plain.home / "exact.json").read_text())
        rows = (r for r in read_predictions(out) if r.condition == ORIGINAL and r.image in exact)
        pairs = np.array([(row.scores[1], exact[row.image]) for row in rows])
        print(
            f"{name}, {count:,} passes, {AuditResult.load(out).model.path}: {ours.seconds:.0f} s "
            f"against {plain.seconds:.0f} s ({plain.seconds / ours.seconds:.2f}×), "
            f"{ours.megabytes:,.0f} MB. Worst score {np.abs(np.diff(pairs)).max():.0e}, "
            f"{np.diff(pairs >= 0.5).sum()} answers changed",
            flush=True,
        )


def early(bench: Bench) -> None:
    """Stopping once the answer is known, against editing every image."""
    model = material.model(bench.root, "ResNet-18", bench.side)
    folder = material.images(bench.root, 3000)
    ours = bench.median(lambda home: audit(model, folder, home))
    every = bench.median(lambda home: audit(model, folder, home, "--all-images"), bench.slow_runs)
    for name, usage in (("Stopping early", ours), ("--all-images", every)):
        cue = AuditResult.load(usage.home / "out").cues[0]
        print(
            f"{name}: {usage.seconds:.0f} s, answer after {usage.answered:.0f} s, "
            f"{passes(usage.home / 'out'):,} passes, {cue.answer}, "
            f"{cue.without_cue.balanced_accuracy.value:.1%} without the cue",
            flush=True,
        )
    plain = bench.plain(model, folder, passes(every.home / "out"))
    print(
        f"Plain script: {plain.seconds:.0f} s. {plain.seconds / ours.seconds:.2f}× that, and "
        f"{every.seconds / ours.seconds:.2f}× --all-images",
        flush=True,
    )


def growth(bench: Bench) -> None:
    """The first answer, and at a small input that saves hours, the whole audit's memory."""
    model, small = (material.model(bench.root, "ResNet-18", side) for side in (bench.side, 64))
    for count in (3000, 30_000):
        folder = material.images(bench.root, count)
        first = bench.median(lambda home, f=folder: audit(model, f, home, until_answer=True))
        whole = bench.median(lambda home, f=folder: audit(small, f, home), bench.slow_runs)
        print(
            f"{count:,} images: first answer after {first.seconds:.1f} s, with "
            f"{first.megabytes:,.0f} MB. Whole audit at 64 px: {whole.seconds:.0f} s, "
            f"{whole.megabytes:,.0f} MB",
            flush=True,
        )


def set_up(bench: Bench) -> None:
    """Weights with no card, as far as the question which way to run them."""
    bare = shutil.copy(material.model(bench.root, "ResNet-18"), bench.scratch)
    folder = material.images(bench.root, 600)
    usage = bench.median(lambda home: audit(bare, folder, home, asks=True))
    print(f"Set-up with no card: {usage.seconds:.1f} s", flush=True)


def repeat(bench: Bench) -> None:
    model = material.model(bench.root, "ResNet-18", bench.side)
    folder, home = material.images(bench.root, 3000), bench.scratch / "repeat"
    first, again = (audit(model, folder, home).seconds for _ in range(2))
    print(f"3,000 images: {first:.0f} s, and again in {again:.1f} s", flush=True)


def large(bench: Bench) -> None:
    model, folder = (
        material.model(bench.root, "ResNet-50"),
        material.images(bench.root, 24, (4000, 6000)),
    )
    used = audit(model, folder, bench.scratch / "large", "--only", "ablation,probe,data,report")
    print(f"24 photographs of 24 megapixels: {used.seconds:.0f} s, {used.megabytes:,.0f} MB")


def painting(bench: Bench) -> None:
    from benchmarks.speed.window import after_painting

    model, folder = (
        material.model(bench.root, "ResNet-18", bench.side),
        material.images(bench.root, 600),
    )
    for _ in range(bench.runs):
        after_painting(model, folder, Path(tempfile.mkdtemp(dir=bench.scratch)))


def window(bench: Bench) -> None:
    from benchmarks.speed.window import measure

    model = material.model(bench.root, "ResNet-18", bench.side)
    measure(model, material.images(bench.root, 3000), bench.scratch)


PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (race, early, growth, set_up, painting, repeat, large, window)
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Time audits against what they replace.")
    parser.add_argument("--only", default=",".join(PARTS))
    parser.add_argument("--models", default=",".join(material.ARCHITECTURES))
    parser.add_argument("--side", type=int, default=224, help="the ResNets' input size")
    parser.add_argument("--runs", type=int, default=3, help="the median of so many is taken")
    parser.add_argument("--slow-runs", type=int, help="the same for the longest. Default: --runs")
    parser.add_argument(
        "--store", type=Path, default=platformdirs.user_cache_path("CueCheck") / "speed"
    )
    options = parser.parse_args()
    options.store.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        runs = (options.runs, options.slow_runs or options.runs)
        bench = Bench(options.store, Path(scratch), options.models.split(","), options.side, *runs)
        for part in options.only.split(","):
            PARTS[part](bench)


if __name__ == "__main__":
    main()
