"""Choosing a predictor's backend, and remembering that between audits."""

import os
import platform
from collections.abc import Sequence
from contextlib import nullcontext

from audit_engine.base.arrays import Levels
from audit_engine.base.threads import cores
from audit_engine.data.image import ImageError
from audit_engine.data.image_set import ImageSet
from audit_engine.inference.cache import Cache
from audit_engine.inference.keys import key_of
from audit_engine.models.backends.choice import BackendChoice, DriftError
from audit_engine.models.predictor import Predictor

_AUTOTUNE_VIEWS = 24
_FEWEST_PASSES = 300
"""Autotuning takes about as long as a hundred passes, so it cannot pay for less work."""


def choose_backend(
    predictor: Predictor, sets: Sequence[ImageSet], passes: float, cache: Cache
) -> None:
    """Recall the backend that was chosen before, or else autotune if `passes` make that pay.

    The choice is kept even under --no-cache, so that figures repeat exactly.
    """
    if any(images.deep for images in sets):  # bfloat16 has only 8 bits of precision.
        predictor.allow_reduced = False
    worth_tuning = passes >= _FEWEST_PASSES
    keys = [_key(predictor, tuned=True), _key(predictor, tuned=worth_tuning)]
    with nullcontext(cache) if cache.persistent else Cache() as choices:
        known = choices.get(keys) if predictor.content else {}
        if saved := known.get(keys[0]) or known.get(keys[1]):
            predictor.choice = BackendChoice.model_validate_json(saved)
            return
        predictor.autotune(_sample_views(predictor, sets[0]) if worth_tuning else [])
        if predictor.content:
            choices.put(keys[1], predictor.choice.as_json())
            choices.save()


def fall_back(predictor: Predictor, error: DriftError, cache: Cache) -> None:
    """Give up a fast backend for the plain one, now and in later audits."""
    predictor.autotune([])
    if predictor.content:
        with nullcontext(cache) if cache.persistent else Cache() as choices:
            choices.put(_key(predictor, tuned=True), predictor.choice.as_json())
    predictor.choice = predictor.choice.changed(trouble=error.trouble)


def _key(predictor: Predictor, *, tuned: bool) -> bytes:
    machine = (platform.node(), platform.machine(), cores(), os.environ.get("CUDA_VISIBLE_DEVICES"))
    return key_of("backend", predictor.content, machine, predictor.allow_reduced, tuned)


def _sample_views(predictor: Predictor, images: ImageSet) -> list[Levels]:
    views = []
    for at in range(0, len(images), -(-len(images) // _AUTOTUNE_VIEWS)):
        try:
            views.append(predictor.view(images.read(at)))
        except ImageError:  # The audit lists it, with its reason.
            continue
    return views
