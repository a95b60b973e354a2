"""Does the cue give the label away in this data? That says nothing of what the model does."""

import hashlib

import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.region_features import SHAPE_FEATURES, RegionFeatures
from audit_engine.base.arrays import Floats
from audit_engine.base.progress import Progress
from audit_engine.cues.edits import KeepOnly
from audit_engine.data.cue import Cue
from audit_engine.inference.keys import key_of
from audit_engine.inference.scorer import Request
from audit_engine.schema import CueOnly, Probe
from audit_engine.stats.intervals import ALPHA
from audit_engine.stats.limits import TELLING_AUC

MOST_IMAGES = 2000


def probe_cue(context: AuditContext, cue: Cue, key: str, progress: Progress) -> CueOnly:
    images = context.stratified_sample(
        np.flatnonzero(cue.reviewed), MOST_IMAGES, f"{cue.name}/probe"
    )
    images.sort()
    marked = cue.marked[images]
    if not marked.any():
        return CueOnly()
    describing, scoring = progress.split(("", 1), ("", 2))

    jobs = [(at, RegionFeatures(cue.regions[at], cue.fixed)) for at in images[marked]]
    described = np.array([np.frombuffer(each) for each in context.extract(jobs, describing)])

    def run(of_marked: Floats, purpose: str) -> Probe:
        """A cue-free image shows the probe nothing: all its features are zero."""
        features = np.zeros((len(images), len(of_marked[0])))
        features[marked] = of_marked
        given = (features, context.labels[images], context.patients[images])

        def fitted() -> bytes:
            from audit_engine.stats.probe import probe  # Slow to import.

            return probe(*given, context.classes, context.random(f"{cue.name}/{purpose}")).as_json()

        digests = [hashlib.sha256(each.tobytes()).digest() for each in given]
        key = key_of("probe", digests, context.classes, context.settings.seed, cue.name, purpose)
        return Probe.model_validate_json(context.cache.remember(key, fitted))

    pixels = run(described[:, SHAPE_FEATURES:], "pixels")
    presence = None if marked.all() else run(np.ones((len(described), 1)), "presence")
    shape = None if cue.fixed else run(described[:, :SHAPE_FEATURES], "shape")

    condition = f"{cue.name}/alone"
    alone = [Request(at, KeepOnly(cue.regions.get(at))) for at in images]
    rows = context.scorer.score({condition: alone}, scoring)[condition]
    tried = [form for form in (pixels, presence, shape) if form and form.auc]
    return CueOnly(
        **dict(pixels),
        images=len(images),
        gives_away_label=any(_tells(form, len(tried)) for form in tried) if tried else None,
        presence=presence,
        shape=shape,
        model=context.performance(f"{key}.alone", rows),
    )


def _tells(form: Probe, forms: int) -> bool:
    beats_shuffles = form.p_value is not None and form.p_value <= ALPHA / forms
    return beats_shuffles and (form.clearest_auc or 0) >= TELLING_AUC
