"""Proposing masks for the images that have not been reviewed."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from audit_engine.analyses.burnt_in_text import proposal, read_text
from audit_engine.base.errors import InputError
from audit_engine.base.names import without_suffix
from audit_engine.base.progress import SILENT, Progress
from audit_engine.base.saving import Draft, new_result
from audit_engine.data.folders import load_unlabelled
from audit_engine.data.image_set import ImageSet
from audit_engine.data.mask_files import load_cue
from audit_engine.inference.cache import Cache
from audit_engine.inference.detector import BACKGROUNDS, Detection, Detector, shuffled_samples
from audit_engine.inference.sample import Sample
from audit_engine.schema import Skipped
from audit_engine.schema.marking import Proposals
from audit_engine.schema.predictions import as_text, spreadsheet
from audit_engine.schema.sources import MaskSource
from audit_engine.stats.limits import MOST_EXAMPLES
from audit_engine.workflows import outputs


@dataclass(frozen=True)
class Suggested:
    images: int
    found: int
    skipped: Sequence[Skipped]


def fit_and_detect(
    detector: Detector, reviewed: Sequence[Sample], unreviewed: Sequence[Sample], progress: Progress
) -> dict[str, Detection]:
    """Learn from `reviewed`, and return proposals by image name. `unreviewed` is shuffled."""
    fitting, searching = progress.split(
        ("", detector.cost_of_fit(len(reviewed))), ("Looking for the cue", len(unreviewed))
    )
    detector.fit(reviewed, unreviewed[:BACKGROUNDS], fitting)
    found = detector.detect(unreviewed, searching)
    return {sample.name: detection for sample, detection in found.items()}


def propose(
    detector: Detector, reviewed: Sequence[Sample], unreviewed: Sequence[Sample], progress: Progress
) -> Proposals:
    """Return a proposal for each unreviewed image."""
    found = fit_and_detect(detector, reviewed, unreviewed, progress)
    return Proposals(
        {name: each.png for name, each in found.items()},
        {name: each.score for name, each in found.items()},
        frozenset(each.name for each in unreviewed if each.name not in found),
    )


def correct(
    detector: Detector,
    reviewed: Sequence[Sample],
    proposed: Sequence[Sample],
    called_found: Set[str],
    progress: Progress,
) -> Proposals:
    """Learn again, and score the proposals afresh. Only those that change sides get a new mask."""
    fitting, scoring, outlining = progress.split(("", 3), ("Looking for the cue", 6), ("", 1))
    detector.fit(reviewed, sorted(proposed, key=lambda each: each.key)[:BACKGROUNDS], fitting)
    scores = detector.scores(proposed, scoring)
    changed = [
        each for each, score in scores.items() if (score > 0.5) != (each.name in called_found)
    ]
    return Proposals(
        {each.name: found.png for each, found in detector.detect(changed, outlining).items()},
        {each.name: score for each, score in scores.items()},
        frozenset(each.name for each in proposed if each not in scores),
    )


def propose_masks(
    data: Path, source: MaskSource, out: Path, seed: int, progress: Progress = SILENT
) -> Suggested:
    """Write scores.csv, best first, and masks/. The images need no labels."""
    if source.fixed or source.path is None:
        raise InputError(
            "One mask is a fixed region, which needs no proposals.", "Name a folder of masks."
        )
    _require_no_masks(out)
    with new_result(out, outputs.PROPOSALS, inputs=[data, source.path]) as draft:
        images, random = load_unlabelled(data), np.random.default_rng(seed)
        cue, detector = load_cue(source, images), Detector.best(images, seed)
        reviewed = [
            sample
            for kind in (cue.marked, cue.free)
            for sample in shuffled_samples(images, cue, kind & cue.confirmed, random)[
                :MOST_EXAMPLES
            ]
        ]
        rest = [Sample(images, at) for at in random.permutation(np.flatnonzero(~cue.confirmed))]
        found = fit_and_detect(detector, reviewed, rest, progress)
        return _written(draft, images, found, [*images.skipped, *detector.unreadable.values()])


def propose_text_masks(data: Path, out: Path, progress: Progress = SILENT) -> Suggested:
    """Write the same for burnt-in text, which needs no examples. What it says is not written."""
    _require_no_masks(out)
    with new_result(out, outputs.PROPOSALS, inputs=[data]) as draft, Cache() as cache:
        images, lines = read_text(load_unlabelled(data), cache, progress)
        found = {
            case.name: proposal(each, case.shape)
            for case, each in zip(images.cases, lines, strict=True)
        }
        return _written(draft, images, found, images.skipped)


def _require_no_masks(out: Path) -> None:
    if any((out / outputs.MASK_FOLDER).glob("*")):
        raise InputError(
            f"{out / outputs.MASK_FOLDER} already holds masks.", "Choose a new output folder."
        )


def _written(
    draft: Draft, images: ImageSet, found: Mapping[str, Detection], skipped: Sequence[Skipped]
) -> Suggested:
    stems = Counter(without_suffix(case.name).casefold() for case in images.cases)
    for name, detection in found.items():
        stem = without_suffix(name)
        file = name if stems[stem.casefold()] > 1 else stem
        draft.write(f"{outputs.MASK_FOLDER}/{file}.png", detection.png)
    ranked = sorted(found, key=lambda name: (-found[name].score, name))
    rows = [(as_text(name), f"{found[name].score:.8f}") for name in ranked]
    draft.write(outputs.SCORES_FILE, spreadsheet([("image", "score"), *rows], for_excel=False))
    return Suggested(len(found), sum(each.score > 0.5 for each in found.values()), skipped)
