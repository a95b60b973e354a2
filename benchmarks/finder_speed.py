"""python -m benchmarks.finder_speed IMAGES MASKS: features, a new cue's proposals, a correction."""

import argparse
import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from audit_engine.base.progress import SILENT
from audit_engine.data.cue import Region
from audit_engine.data.folders import load_unlabelled
from audit_engine.data.mask_files import load_cue
from audit_engine.inference.sample import Sample
from audit_engine.models import patch_backbone
from audit_engine.project.review_pages import PAGE
from audit_engine.schema.sources import MaskSource
from audit_engine.worker import marking, messages

_IMAGES, _PAGES = 600, 8


def timed(work, *arguments):
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started


def measure(folder: Path, painted: Path) -> None:
    """Do the worker's jobs as the window asks for them. Every proposal on a page is accepted."""
    images = load_unlabelled(folder)
    cue = load_cue(MaskSource.at("cue", painted), images)
    rest = np.flatnonzero(~cue.reviewed)[:_IMAGES]
    used = images.take([*np.flatnonzero(cue.reviewed), *rest])
    _, seconds = timed(marking.prepare, messages.PrepareFeatures(used, True), SILENT)
    print(f"Features: {len(used) / seconds:.1f} images a second, loading included")

    reviewed = [Sample(images, at, cue.regions.get(at)) for at in np.flatnonzero(cue.reviewed)]
    unseen = {images.cases[at].name: Sample(images, at) for at in rest}
    job = messages.Propose("cue", tuple(reviewed), tuple(unseen.values()), None, True)
    found, seconds = timed(marking.propose, job, SILENT)
    print(f"Proposals on {len(unseen)} images: {seconds:.1f} s")

    corrections, outlines = [], []
    for _ in range(_PAGES):
        page = sorted(unseen, key=lambda name, s=found.scores: abs(s[name] - 0.5))[:PAGE]
        shown = tuple(unseen.pop(name) for name in page)
        guesses, seconds = timed(marking.guesses, messages.Guess("cue", shown))
        outlines.append(seconds)
        called = frozenset(name for name, score in found.scores.items() if score > 0.5)
        reviewed += [
            replace(each, region=Region((guesses[each.name],)) if each.name in called else None)
            for each in shown
        ]
        job = messages.Propose("cue", tuple(reviewed), tuple(unseen.values()), called, True)
        found, seconds = timed(marking.propose, job, SILENT)
        corrections.append(seconds)
    for name, values in (("A correction", corrections), ("A page's outlines", outlines)):
        print(f"{name}: median {np.median(values):.2f} s, worst {max(values):.2f} s of {_PAGES}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("masks", type=Path, help="a few painted ones, and a few empty")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:  # The cache starts empty.
        os.environ["CUECHECK_HOME"] = home
        patch_backbone.install(None)
        measure(options.images, options.masks)


if __name__ == "__main__":
    main()
