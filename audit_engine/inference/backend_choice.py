"""Choosing a predictor's backend, and remembering that between audits."""

import os
import platform
from collections.abc import Sequence
from contextlib import nullcontext

from audit_engine.base.arrays import Levels
from audit_engine.base.progress import SILENT, Progress
from audit_engine.base.threads import cores
from audit_engine.data.image import ImageError
from audit_engine.data.image_set import ImageSet
from audit_engine.inference.cache import Cache
from audit_engine.inference.keys import key_of
from audit_engine.models.backends.choice import PLAIN, REDUCED, BackendChoice, DriftError
from audit_engine.models.predictor import Predictor
from audit_engine.schema.record import Record

_AUTOTUNE_VIEWS = 24
_FEWEST_PASSES = 300
"""For less work, even timing the plain backend would not pay."""
_OUTGROWN = 4
"""The plain backend is challenged again for this many times the work, which pays for more."""


class _Remembered(Record):
    choice: BackendChoice
    passes: float | None
    """The work that it was chosen for. None if it holds for any."""


def choose_backend(
    predictor: Predictor,
    sets: Sequence[ImageSet],
    passes: float,
    cache: Cache,
    progress: Progress = SILENT,
) -> None:
    """Recall the backend that was chosen before, or else autotune if `passes` make that pay.

    The choice is kept even under --no-cache, so that figures repeat exactly.
    """
    if any(images.deep for images in sets):  # bfloat16 has only 8 bits of precision.
        predictor.allow_reduced = False
    if predictor.choice.trouble:  # It has just been given up.
        return
    passes = passes if passes >= _FEWEST_PASSES else 0
    if predictor.content is None:
        ruled_out = predictor.choice.name == REDUCED and not predictor.allow_reduced
        if ruled_out or not predictor.has_backend:
            _autotune(predictor, sets[0], passes, progress)
        return
    with nullcontext(cache) if cache.persistent else Cache() as choices:
        if saved := choices.get([key := _key(predictor)]).get(key):
            known = _Remembered.model_validate_json(saved)
            if known.passes is None or passes <= _OUTGROWN * known.passes:
                predictor.recall(known.choice)
                return
        _autotune(predictor, sets[0], passes, progress)
        is_final = predictor.choice.name != PLAIN
        known = _Remembered(choice=predictor.choice, passes=None if is_final else passes)
        choices.put(key, known.as_json())
        choices.save()


def fall_back(predictor: Predictor, error: DriftError, cache: Cache) -> None:
    """Give up a fast backend for the plain one, now and in later audits."""
    predictor.autotune([])
    predictor.choice = predictor.choice.changed(trouble=error.trouble)
    if predictor.content:
        plain = _Remembered(choice=predictor.choice.changed(trouble=None), passes=None)
        with nullcontext(cache) if cache.persistent else Cache() as choices:
            choices.put(_key(predictor), plain.as_json())


def _autotune(predictor: Predictor, images: ImageSet, passes: float, progress: Progress) -> None:
    (tuning,) = progress.split(("Finding the fastest way to run the model", 1))
    tuning(0)
    predictor.autotune(_sample_views(predictor, images) if passes else [], passes, tuning)


def _key(predictor: Predictor) -> bytes:
    machine = (platform.node(), platform.machine(), cores(), os.environ.get("CUDA_VISIBLE_DEVICES"))
    return key_of("backend", predictor.content, machine, predictor.allow_reduced)


def _sample_views(predictor: Predictor, images: ImageSet) -> list[Levels]:
    views = []
    for at in range(0, len(images), -(-len(images) // _AUTOTUNE_VIEWS)):
        try:
            views.append(predictor.view(images.read(at)))
        except ImageError:  # The audit lists it, with its reason.
            continue
    return views
