"""A few training images, so that a person can see what was marked and what the model was shown."""

from pathlib import Path

import numpy as np

from audit_engine.analyses.pictures import PICTURE_FOLDER, as_jpeg, displayed
from audit_engine.base.files import write_atomically
from audit_engine.workflows.repair.training_set import TrainingSet
from audit_engine.workflows.repair.versions import Versions

_PICTURES = 4


def save_pictures(
    training: TrainingSet, versions: Versions, out: Path
) -> tuple[tuple[str, ...], ...]:
    library, marked = training.library, [cue.marked for cue in training.cues]
    if not marked:
        return ()
    order = np.random.default_rng(0).permutation(len(training.labels))
    kinds = (order[np.any(marked, axis=0)[order] == kind] for kind in (True, False))
    rows: list[tuple[str, ...]] = []
    for at in np.concatenate([images[: _PICTURES // 2] for images in kinds]):
        pixels = library.pixels(at)
        masks = [c.regions[at].mask(pixels.shape) for c in training.cues if at in c.regions]
        edited = (each[at].apply(pixels, library) for each in versions.edits[:2])
        names = [f"{PICTURE_FOLDER}/training{len(rows) + 1}-{side}.jpg" for side in "abc"]
        shown = (displayed(pixels, *masks), *map(displayed, edited))
        for name, picture in zip(names, shown, strict=True):
            write_atomically(out / name, as_jpeg(picture))
        rows.append(tuple(names))
    return tuple(rows)
