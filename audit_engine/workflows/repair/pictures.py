"""A few training images, so that a person can see what was marked and what the model was shown."""

import numpy as np

from audit_engine.analyses.pictures import PICTURE_FOLDER, as_jpeg, blurred, displayed
from audit_engine.base.arrays import Pixels
from audit_engine.base.saving import Draft
from audit_engine.cues.text import mask_of, possible_names
from audit_engine.data.image_set import ImageSet
from audit_engine.workflows.repair.versions import Versions

_PICTURES = 4


def write_pictures(
    training: ImageSet, versions: Versions, draft: Draft
) -> tuple[tuple[str, ...], ...]:
    marked = [cue.marked for cue in training.cues]
    if not marked:
        return ()
    order = np.random.default_rng(0).permutation(len(training.labels))
    kinds = (order[np.any(marked, axis=0)[order] == kind] for kind in (True, False))
    rows: list[tuple[str, ...]] = []
    for at in np.concatenate([images[: _PICTURES // 2] for images in kinds]):
        image = training.read(at)
        masks = [c.regions[at].mask(image.shape) for c in training.cues if at in c.regions]
        edited = (each[at].apply(image, training).pixels for each in versions.edits[:2])
        names = [f"{PICTURE_FOLDER}/training{len(rows) + 1}-{side}.jpg" for side in "abc"]
        shown = (displayed(image.pixels, *masks), *map(displayed, edited))
        for name, picture in zip(names, shown, strict=True):
            draft.write(name, as_jpeg(_without_names(training, picture)))
        rows.append(tuple(names))
    return tuple(rows)


def _without_names(training: ImageSet, picture: Pixels) -> Pixels:
    """Blur any words but standard terms, if burnt-in text is among the cues."""
    if not any(cue.is_text for cue in training.cues):
        return picture
    return blurred(picture, mask_of(possible_names(picture, 1.5), picture.shape))
