"""Doing the window's jobs that help with marking. This runs in the worker process only."""

from functools import cache

from audit_engine.analyses.burnt_in_text import find_text
from audit_engine.base.progress import Progress
from audit_engine.data.masks import encode_mask
from audit_engine.inference.cache import Cache
from audit_engine.inference.detector import Detector
from audit_engine.inference.patch_features import PatchFeatures
from audit_engine.inference.sample import Sample
from audit_engine.models import patch_backbone
from audit_engine.schema.marking import FoundText, Proposals
from audit_engine.worker import messages
from audit_engine.workflows import suggest

_detectors: dict[str, Detector] = {}
"""The latest, by its cue."""


def features(persistent: bool) -> PatchFeatures | None:
    """Return the backbone's features, or None if it is not installed."""
    return _features(persistent) if patch_backbone.is_installed() else None


@cache
def _features(persistent: bool) -> PatchFeatures:
    return PatchFeatures(persistent=persistent)


def install(job: messages.InstallBackbone) -> bool:
    patch_backbone.install(job.source)
    return True


def prepare(job: messages.PrepareFeatures, progress: Progress) -> bool:
    if known := features(job.cache):
        known.prepare([Sample(job.images, at) for at in range(len(job.images))], progress)
    return True


def propose(job: messages.Propose, progress: Progress) -> Proposals:
    known, detector = features(job.cache), _detectors.get(job.cue)
    corrects = job.called_found is not None
    if corrects and not detector and not known:
        return Proposals({}, {})  # Training the network again would take minutes.
    if not detector or detector.pretrained != bool(known) or not (known or corrects):
        detector = Detector(known)
    if job.called_found is None:
        found = suggest.propose(detector, job.reviewed, job.unreviewed, progress)
    else:
        found = suggest.correct(detector, job.reviewed, job.unreviewed, job.called_found, progress)
    _detectors.clear()
    _detectors[job.cue] = detector
    return found


def guesses(job: messages.Guess) -> dict[str, bytes]:
    detector = _detectors.get(job.cue)
    found = detector.guesses(job.images) if detector and detector.pretrained else {}
    return {sample.name: encode_mask(mask) for sample, mask in found.items()}


def text(job: messages.FindText, progress: Progress) -> FoundText:
    if not job.cache:
        return find_text(job.images, _temporary_cache(), progress)
    with Cache() as kept:
        return find_text(job.images, kept, progress)


@cache
def _temporary_cache() -> Cache:
    """Return one that lasts as long as the worker, so that a paused job can go on."""
    return Cache(persistent=False)
