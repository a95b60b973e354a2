"""python -m benchmarks.repair --skin DIR --chest DIR

Each folder has `train/`, `test/` and `metadata.csv`. A ResNet-18 learns a planted cue, each method
repairs it, and the result is scored on the true images, with no edit of CueCheck's.
"""

import argparse
import json
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import platformdirs

import audit_engine
from audit_engine.models.load import load_classifier
from audit_engine.schema.card import read_card
from audit_engine.schema.settings import METHOD_NAMES
from benchmarks.repair.material import fine_tuned, plant

STYLES = {"skin": "ruler", "chest": "text"}
DEFAULT = "default"


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure every repair method.")
    for kind in STYLES:
        parser.add_argument(f"--{kind}", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--side", type=int, default=96)
    parser.add_argument("--methods", nargs="+", default=[DEFAULT, *METHOD_NAMES])
    parser.add_argument("--fine-tune", action="store_true", help="retrain every layer")
    parser.add_argument("--propose", action="store_true", help="give no training masks")
    parser.add_argument("--cold", action="store_true", help="whole audits, from an empty cache")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--store", type=Path, default=platformdirs.user_cache_path("CueCheck"))
    options = parser.parse_args()
    trials = [(kind, seed) for kind in STYLES if getattr(options, kind) for seed in options.seeds]
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        records = [each for part in pool.map(partial(_trial, options), trials) for each in part]
    print(_table(records))


def _trial(options: argparse.Namespace, trial: tuple[str, int]) -> list[dict]:
    kind, seed = trial
    folder = options.store / "repair" / f"{kind}-{seed}-{options.side}"
    planted, records = plant(getattr(options, kind), STYLES[kind], seed, options.side, folder), []

    def note(name: str, model: Path, **more: object) -> None:
        classifier = load_classifier(model, read_card(model.with_suffix(".json")), trusted=False)
        found = planted.truth(classifier)
        records.append({"set": kind, "seed": seed, "name": name, **found, **more})
        print(json.dumps(records[-1]), file=sys.stderr, flush=True)

    model = fine_tuned(planted, twin=False, seed=seed)
    note("before", model)
    note("twin", fine_tuned(planted, twin=True, seed=seed))
    for method in options.methods:
        home = f"home-{time.time_ns()}" if options.cold else "home"
        os.environ["CUECHECK_HOME"], started = str(folder / home), time.monotonic()
        # The truth comes from the planted images, so the audits need only give a verdict.
        steps = {} if options.cold else {"steps": ("ablation",) * (method == DEFAULT)}
        repair = audit_engine.repair_model(
            model=model,
            data=folder / "test",
            labels=folder / "test.csv",
            cues={"cue": folder / "test-masks"},
            train=folder / "train",
            train_labels=folder / "train.csv",
            train_cues={} if options.propose else {"cue": folder / "train-masks"},
            method=None if method == DEFAULT else method,
            fine_tune=options.fine_tune,
            out=folder / method,
            settings=audit_engine.Settings(seed=seed, **steps),
        )
        seconds = round(time.monotonic() - started)
        path = folder / method / repair.model
        note(method, path, chose=repair.method, outcome=repair.outcome, seconds=seconds)
    return records


def _table(records: list[dict]) -> str:
    """The mean over the seeds, and their range."""

    def cell(values: list[float]) -> str:
        mean, low, high = (100 * v for v in (sum(values) / len(values), min(values), max(values)))
        return f"{mean:.1f} ({low:.0f}–{high:.0f})"

    kinds, measures = dict.fromkeys(r["set"] for r in records), ("given", "reversed", "worst")
    rows = [["", *(f"{kind}: {measure}" for kind in kinds for measure in measures)]]
    rows.append(["---"] * len(rows[0]))
    for name in dict.fromkeys(record["name"] for record in records):
        own = [[r for r in records if (r["set"], r["name"]) == (kind, name)] for kind in kinds]
        rows.append([name, *(cell([r[m] for r in each]) for each in own for m in measures)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
