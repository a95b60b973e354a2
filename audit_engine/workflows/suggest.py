"""Proposing masks for the images that have not been reviewed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from audit_engine.base.errors import InputError
from audit_engine.base.names import without_suffix
from audit_engine.base.progress import SILENT, Progress
from audit_engine.base.saving import new_result
from audit_engine.data.folders import load_unlabelled
from audit_engine.data.mask_files import load_cue
from audit_engine.inference.detector import Detection, Detector, Sample, shuffled_samples
from audit_engine.schema import Skipped
from audit_engine.schema.predictions import as_text, spreadsheet
from audit_engine.schema.sources import MaskSource
from audit_engine.workflows import outputs

_MOST_OF_A_KIND, _BACKGROUNDS = 100, 100


@dataclass(frozen=True)
class Suggested:
    images: int
    found: int
    skipped: Sequence[Skipped]


def fit_and_detect(
    detector: Detector,
    reviewed: Sequence[Sample],
    unreviewed: Sequence[Sample],
    progress: Progress,
    *,
    seed: int | None,
) -> dict[str, Detection]:
    """Learn from the latest of `reviewed`, which come last, and return proposals by image name.

    `seed` draws the backgrounds. It is None for a detector that has them from an earlier call.
    """
    fitting, searching = progress.split(("", 1000), ("Looking for the cue", len(unreviewed)))
    marked = [each for each in reviewed if each.region][-_MOST_OF_A_KIND:]
    free = [each for each in reviewed if not each.region][-_MOST_OF_A_KIND:]
    drawn = (
        [] if seed is None else np.random.default_rng(seed).permutation(len(unreviewed)).tolist()
    )
    detector.fit([*marked, *free], [unreviewed[at] for at in drawn[:_BACKGROUNDS]], fitting)
    found = detector.detect(unreviewed, searching)
    return {sample.name: detection for sample, detection in found.items()}


def propose_masks(
    data: Path, source: MaskSource, out: Path, seed: int, progress: Progress = SILENT
) -> Suggested:
    """Write scores.csv, best first, and masks/. The images need no labels."""
    if source.fixed or source.path is None:
        raise InputError(
            "One mask is a fixed region, which needs no proposals.", "Name a folder of masks."
        )
    if any((out / outputs.MASK_FOLDER).glob("*")):
        raise InputError(
            f"{out / outputs.MASK_FOLDER} already holds masks.", "Choose a new output folder."
        )
    with new_result(out, outputs.PROPOSALS, inputs=[data, source.path]) as draft:
        images = load_unlabelled(data)
        cue, detector = load_cue(source, images), Detector(seed)
        confirmed = cue.reviewed & ~cue.with_origin("proposed")
        reviewed = shuffled_samples(images, cue, confirmed, np.random.default_rng(seed))
        rest = [Sample(images, at) for at in np.flatnonzero(~confirmed)]
        found = fit_and_detect(detector, reviewed, rest, progress, seed=seed)
        stems = Counter(without_suffix(case.name).casefold() for case in images.cases)
        for name, detection in found.items():
            stem = without_suffix(name)
            file = name if stems[stem.casefold()] > 1 else stem
            draft.write(f"{outputs.MASK_FOLDER}/{file}.png", detection.png)
        ranked = sorted(found, key=lambda name: -found[name].score)
        rows = [(as_text(name), f"{found[name].score:.8f}") for name in ranked]
        draft.write(outputs.SCORES_FILE, spreadsheet([("image", "score"), *rows], for_excel=False))
    positives = sum(detection.score > 0.5 for detection in found.values())
    return Suggested(len(found), positives, [*images.skipped, *detector.unreadable.values()])
