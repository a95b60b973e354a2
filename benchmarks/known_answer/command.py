"""python -m benchmarks.known_answer [--plan NAME] [--skin DIR] ... See docs/method.md."""

import argparse
import hashlib
import json
import multiprocessing
import os
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import platformdirs
import torch

from benchmarks.known_answer import real_marks, sources
from benchmarks.known_answer.audits import Record, run_cases, run_early, run_setup
from benchmarks.known_answer.plan import MARKS, PLANS, SEEDS, Setup
from benchmarks.known_answer.summary import case_table, summarise


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure how often the verdict is wrong.")
    parser.add_argument("--plan", choices=PLANS, default="measure")
    for kind in ("skin", "chest"):
        parser.add_argument(
            f"--{kind}", type=Path, help=f"real images in place of generated {kind}"
        )
    parser.add_argument("--outlined", type=Path, nargs=3, metavar=("IMAGES", "TABLE", "OUTLINES"))
    parser.add_argument("--marks", type=Path, help="real marks, in the folders ruler and ink")
    parser.add_argument("--ultrasound", type=Path, help="BUSI's images, outlines and table")
    parser.add_argument("--only", default="", help="run the setups whose name contains this")
    parser.add_argument("--jobs", type=int, default=min(4, os.cpu_count() or 1))
    parser.add_argument("--store", type=Path, default=platformdirs.user_cache_path("CueCheck"))
    options = parser.parse_args()
    third = "chest" if options.plan == "early" else "ultrasound"
    if options.plan in MARKS and not (options.skin and options.marks and getattr(options, third)):
        parser.error(f"the plan {options.plan} needs --skin, --marks and --{third}")

    started = time.monotonic()
    setups = [setup for setup in PLANS[options.plan] if options.only in setup.name]
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        records = [r for part in pool.map(partial(_run, options), setups) for r in part]
    file = _store(options) / "records.json"
    file.write_text(json.dumps(records))
    print(case_table(records) if options.plan == "cases" else summarise(records))
    print(f"\nTook {(time.monotonic() - started) / 60:.0f} minutes. Every audit is in {file}")


def load_source(options: argparse.Namespace, name: str) -> sources.Source:
    seed = SEEDS[options.plan]
    if name == "ultrasound":
        return sources.ultrasound(options.ultrasound, seed)
    if options.plan == "cases":
        return sources.as_split(options.skin)
    if name == "outlined" and options.outlined:
        return sources.from_folder(options.outlined[0], seed, *options.outlined[1:])
    if name in ("skin", "chest") and getattr(options, name):
        return sources.from_folder(getattr(options, name), seed, large=options.plan == "early")
    kind = "chest" if name == "chest" else "skin"
    return sources.generated(kind, seed, 3 if name == "three-class" else 2)


def _store(options: argparse.Namespace) -> Path:
    """Trained models are kept here between runs, apart for each choice of images."""
    chosen = (options.skin, options.chest, *(options.outlined or ()))
    images = repr([folder and str(folder.resolve()) for folder in chosen])
    digest = hashlib.sha256(images.encode()).hexdigest()[:8]
    return Path(options.store) / "known-answer" / f"{options.plan}-{digest}"


def _run(options: argparse.Namespace, setup: Setup) -> list[Record]:
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", module="sklearn.metrics")  # A draw can miss a rare class.
    started = time.monotonic()
    source = load_source(options, setup.source)
    if setup.style.startswith("real"):
        marks = real_marks.read_marks(options.marks, setup.style, MARKS[options.plan])
        source = replace(source, marks=tuple(marks))
    run = {"cases": run_cases, "early": run_early}.get(options.plan, run_setup)
    records = run(setup, source, _store(options), SEEDS[options.plan])
    print(f"{setup.name}: {time.monotonic() - started:.0f} s", file=sys.stderr, flush=True)
    return records
