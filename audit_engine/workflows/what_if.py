"""The model's opinion of one image, with and without what is painted on it."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from audit_engine.analyses.maps import MAPPERS
from audit_engine.analyses.maps.base import UnsupportedError
from audit_engine.analyses.pictures import heat_colours
from audit_engine.base.arrays import Pixels
from audit_engine.cues.inpainting import inpaint
from audit_engine.cues.refined_mask import RefinedMask
from audit_engine.data.cue import Region
from audit_engine.data.decoding import decode, resized, shape_within
from audit_engine.models.classifier import Classifier
from audit_engine.models.preprocess import view_box
from audit_engine.schema.marking import Opinion, Overlay, WhatIf
from audit_engine.schema.settings import MAP_NAMES
from audit_engine.stats.scores import ScoreReader

_SIDE, _PICTURE = 768, 520


def what_if(
    classifier: Classifier,
    reader: ScoreReader,
    image: Path,
    bits: int,
    mask: bytes | None,
    *,
    whole: bool,
    overlay: bool,
) -> WhatIf:
    """`whole` removes all of the paint, as suits a fixed region, and not just what stands out."""
    side = max(_SIDE, 2 * max(classifier.card.input.size))
    pixels = _shrunk(image, bits, side, image.stat().st_mtime_ns)
    versions = [pixels]
    if mask is not None:
        region = Region((mask,))
        refined = RefinedMask.whole(region) if whole else RefinedMask.cut(pixels, region)
        versions.append(inpaint(pixels, refined.hole(pixels.shape)))
    views = [classifier.view(version) for version in versions]
    log_scores = classifier.log_scores(views)
    answers, classes = reader.decisions(log_scores), classifier.task.classes
    watched = int(answers[0])
    before, *after = (
        Opinion(classes[answer], float(np.exp(scores[watched])))
        for answer, scores in zip(answers, log_scores, strict=True)
    )
    picture = resized(versions[-1], shape_within(pixels.shape, _PICTURE)) if after else None
    heat = _overlay(classifier, pixels, views[0], watched) if overlay else None
    return WhatIf(before, after[0] if after else None, picture, heat)


@lru_cache(maxsize=2)
def _shrunk(image: Path, bits: int, side: int, _modified: int) -> Pixels:
    pixels = decode(image, bits)
    return resized(pixels, shape_within(pixels.shape, side))


def _overlay(classifier: Classifier, pixels: Pixels, view: Pixels, target: int) -> Overlay | None:
    """By the quickest method that the model allows."""
    for method, mapper in MAPPERS.items():
        try:
            evidence = mapper(classifier).evidence(view, target)
        except UnsupportedError:
            continue
        box = view_box(pixels.shape, classifier.card.input)
        return Overlay(MAP_NAMES[method], heat_colours(evidence), box)
    return None
