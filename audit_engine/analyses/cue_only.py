"""Does the cue give the label away in this data? That says nothing of what the model does."""

from collections.abc import Sequence

import numpy as np

from audit_engine.analyses.region_features import pixel_features, shape_features
from audit_engine.analyses.study import Study
from audit_engine.arrays import Floats
from audit_engine.cues.cue import Cue
from audit_engine.cues.edits import KeepOnly
from audit_engine.inference.scorer import Request, prefetched
from audit_engine.progress import Progress
from audit_engine.result import CueOnly, Probe
from audit_engine.stats.intervals import ALPHA
from audit_engine.stats.probe import probe

MOST_IMAGES = 2000
TELLING_AUC = 0.6
"""A probe gives the label away when it beats shuffled labels and reaches this AUC."""


def probe_cue(study: Study, cue: Cue, key: str, progress: Progress) -> CueOnly:
    images = study.stratified_sample(np.flatnonzero(cue.reviewed), MOST_IMAGES, f"{cue.name}/probe")
    images.sort()
    marked = cue.marked[images]
    if not marked.any():
        return CueOnly()
    describing, scoring = progress.split(("", 1), ("", 2))

    def describe(image: int) -> tuple[Floats, Floats]:
        pixels = study.dataset.pixels(image)
        mask = cue.regions[image].mask(pixels.shape)
        return pixel_features(pixels, mask, fixed=cue.fixed), shape_features(mask)

    described = []
    for features in prefetched(describe, images[marked]):
        described.append(features)
        describing(len(described) / marked.sum())

    def run(of_marked: Sequence[Floats], purpose: str) -> Probe:
        """A cue-free image shows the probe nothing: all its features are zero."""
        features = np.zeros((len(images), len(of_marked[0])))
        features[marked] = of_marked
        random = study.random(f"{cue.name}/{purpose}")
        return probe(features, study.labels[images], study.patients[images], study.classes, random)

    pixels = run([features for features, _ in described], "pixels")
    presence = None if marked.all() else run([np.ones(1)] * len(described), "presence")
    shape = None if cue.fixed else run([features for _, features in described], "shape")

    condition = f"{cue.name}/alone"
    alone = [Request(at, KeepOnly(cue.regions.get(at))) for at in images]
    rows = study.scorer.score({condition: alone}, scoring)[condition]
    tried = [form for form in (pixels, presence, shape) if form and form.auc]
    return CueOnly(
        **dict(pixels),
        images=len(images),
        gives_away_label=any(_tells(form, len(tried)) for form in tried) if tried else None,
        presence=presence,
        shape=shape,
        model=study.performance(f"{key}.alone", rows),
    )


def _tells(form: Probe, forms: int) -> bool:
    beats_shuffles = form.p_value is not None and form.p_value <= ALPHA / forms
    return beats_shuffles and (form.clearest_auc or 0) >= TELLING_AUC
