"""The model's opinion of one image, with and without what is painted on it."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from audit_engine.analyses.maps import MAPPERS
from audit_engine.analyses.maps.base import UnsupportedError
from audit_engine.analyses.pictures import heat_colours
from audit_engine.base.arrays import Levels
from audit_engine.cues.inpainting import inpaint
from audit_engine.cues.refined_mask import RefinedMask
from audit_engine.data.cue import Region
from audit_engine.data.decoding import read_image
from audit_engine.data.image import Image, Reading
from audit_engine.data.task import disease_number
from audit_engine.models.classifier import Classifier
from audit_engine.models.predictor import Predictor
from audit_engine.models.preprocess import view_box
from audit_engine.schema.marking import Opinion, Overlay, WhatIf
from audit_engine.schema.settings import MAP_NAMES, Settings
from audit_engine.stats.scores import ScoreReader

_SIDE = 1024


def what_if(
    predictor: Predictor,
    settings: Settings,
    file: Path,
    reading: Reading,
    mask: bytes | None,
    *,
    whole: bool,
    overlay: bool,
) -> WhatIf:
    """Score one image with and without what is painted on it.

    `whole` removes all of the paint, as suits a fixed region, and not just what stands out.
    """
    classifier, classes = predictor.classifier(), predictor.task.classes
    side = max(_SIDE, 2 * max(classifier.card.input.size))
    image = _shrunk(file, reading, side, file.stat().st_mtime_ns)
    versions = [image]
    if mask is not None:
        region = Region((mask,))
        refined = RefinedMask.whole(region) if whole else RefinedMask.of(image.pixels, region)
        versions.append(image.edited(inpaint(image.levels, refined.hole(image.shape))))
    views = [predictor.view(version) for version in versions]
    log_scores = predictor.predict(views)
    reader = ScoreReader(disease_number(classes, settings.disease), settings.threshold)
    answers = reader.decisions(log_scores)
    watched = int(answers[0])
    before, *after = (
        Opinion(classes[answer], float(np.exp(scores[watched])))
        for answer, scores in zip(answers, log_scores, strict=True)
    )
    picture = versions[-1].pixels if after else None
    heat = _overlay(classifier, image, views[0], watched) if overlay else None
    return WhatIf(before, after[0] if after else None, picture, heat)


@lru_cache(maxsize=2)
def _shrunk(file: Path, reading: Reading, side: int, _modified: int) -> Image:
    return read_image(file, reading).within(side)


def _overlay(classifier: Classifier, image: Image, view: Levels, target: int) -> Overlay | None:
    """Draw an attribution map by the quickest method that the model allows."""
    for method, mapper in MAPPERS.items():
        try:
            evidence = mapper(classifier).evidence(view, target)
        except UnsupportedError:
            continue
        box = view_box(image.shape, classifier.card.input)
        return Overlay(MAP_NAMES[method], heat_colours(evidence), box)
    return None
