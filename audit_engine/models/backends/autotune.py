"""Choosing the fastest safe backend for this model and machine, by timing each on real images."""

import ctypes
import gc
import platform
import time
from collections.abc import Callable, Sequence

import numpy as np
import torch

from audit_engine.base.arrays import Floats, Levels
from audit_engine.base.progress import Progress
from audit_engine.base.threads import cores, prefetched
from audit_engine.models.backends.builders import (
    BUILD_SECONDS,
    BUILDERS,
    LAST_RESORT,
    is_heavy,
    is_traceable,
    is_worth_trying,
    on_one_core,
)
from audit_engine.models.backends.choice import REDUCED, Backend, BackendChoice, DriftError
from audit_engine.models.backends.device import use_best_device
from audit_engine.models.backends.local import FastBackend, PlainBackend, log_odds_errors
from audit_engine.models.classifier import Classifier
from audit_engine.models.network import Frozen
from audit_engine.stats.scores import ScoreReader

_LEAST_SPEED_UP, _GOOD_ENOUGH = 1.03, 1.7
_LIKELY_SAVING = 0.3
"""The share of the plain backend's time that a faster one usually saves."""
_SAFETY, _LEAST_ERROR, _MOST_FLOAT32_ERROR = 2.5, 1e-3, 0.02
_MOST_ERROR_OF_LEAD = 0.1
_FLOAT32_VIEWS = 8
_ROUNDS = 3
"""A thread's first batch also pays for its memory, and any batch may be disturbed."""


def autotune(
    classifier: Classifier,
    views: Sequence[Levels],
    reader: ScoreReader,
    progress: Progress,
    *,
    passes: float,
    allow_reduced: bool,
    self_contained: bool,
) -> PlainBackend | FastBackend:
    """Return the fastest backend that gives the untouched model's answers on `views`.

    With no views, that is the plain one on the best device. A backend is tried only if what it is
    likely to save on `passes` pays for its trial. A model that is not `self_contained` runs the
    user's own code, which may not be safe to copy or to call from several threads.
    """
    plain = PlainBackend(classifier, use_best_device(classifier))
    if not views or plain.choice.device != "cpu" or not _can_gain(classifier, self_contained):
        return plain
    names = [
        name for name in BUILDERS if is_worth_trying(name) and (allow_reduced or name != REDUCED)
    ]
    few = slice(None, None, -(-len(views) // _FLOAT32_VIEWS))
    views, few = (views, few) if REDUCED in names else (views[few], slice(None))
    exact, plain_time = _timed(plain, plain.predict, views)
    best: PlainBackend | FastBackend = plain
    best_time = plain_time
    for name in names:
        tried = slice(None) if name == REDUCED else few
        trial = BUILD_SECONDS.get(name, 1) + _ROUNDS * len(views[tried]) * best_time
        saving = passes * best_time * (_LIKELY_SAVING if best is plain else _LIKELY_SAVING / 3)
        if trial > saving or (name == LAST_RESORT and best is not plain):
            continue
        progress(0)
        backend = fast_backend(classifier, plain.choice.changed(name=name), reader)
        progress(0)
        if backend is None:
            continue
        seconds = _calibrate(backend, views[tried], exact[tried], plain_time, reader)
        if seconds * _LEAST_SPEED_UP < best_time:
            best, best_time = backend, seconds
        del backend
        # Scoring again can cost reduced precision its lead, so it always meets one rival.
        if name != REDUCED and best_time * _GOOD_ENOUGH < plain_time:
            break
    _release_memory()
    return best


def rebuild(
    classifier: Classifier, wanted: BackendChoice, reader: ScoreReader
) -> PlainBackend | FastBackend:
    """Return the backend of an earlier choice, or the plain one if that no longer works."""
    plain = PlainBackend(classifier, use_best_device(classifier))
    if wanted.name not in BUILDERS or plain.choice.device != "cpu":
        return plain
    fast = fast_backend(
        classifier, plain.choice.changed(name=wanted.name, error=wanted.error), reader
    )
    _release_memory()
    return fast or plain


def _release_memory() -> None:
    """Return the hundreds of megabytes that autotuning leaves, which glibc keeps unless asked."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _can_gain(classifier: Classifier, self_contained: bool) -> bool:
    network = classifier.network
    return is_heavy(network, classifier.card.input.size) and (
        self_contained or is_traceable(network)
    )


def fast_backend(
    classifier: Classifier, choice: BackendChoice, reader: ScoreReader
) -> FastBackend | None:
    blank = np.zeros((*classifier.card.input.size, 3), dtype=np.uint8)
    try:
        with torch.no_grad():
            run = BUILDERS[choice.name](classifier.network, classifier.as_batch([blank] * 2))
        fast = classifier.with_network(Frozen(on_one_core(run)))
        fast.log_scores([blank])
    except (
        Exception
    ):  # This backend does not suit this model. The report names the one that is used.
        return None
    return FastBackend(classifier, fast, choice, reader)


def _calibrate(
    backend: FastBackend,
    views: Sequence[Levels],
    exact: Floats,
    plain_time: float,
    reader: ScoreReader,
) -> float:
    """Set the backend's allowed error. Return a view's seconds with rescoring, or infinity."""
    try:
        scores, seconds = _timed(backend, backend.predict_unchecked, views)
    except DriftError:
        return np.inf
    error = float(log_odds_errors(scores, exact).max())
    allowed = _MOST_ERROR_OF_LEAD * reader.leads(exact).mean()
    if backend.choice.name != REDUCED:
        allowed = min(allowed, _MOST_FLOAT32_ERROR)
    if error > max(_LEAST_ERROR, allowed):
        return np.inf
    backend.choice = backend.choice.changed(error=max(_LEAST_ERROR, _SAFETY * error))
    return seconds + plain_time * float(backend.doubtful(scores).mean())


def _timed(
    backend: Backend, score: Callable[[Sequence[Levels]], Floats], views: Sequence[Levels]
) -> tuple[Floats, float]:
    """Return the scores, and the seconds that a view takes with every core at work."""
    size, threads = backend.batch_size, cores() if backend.thread_safe else 1
    batches = [views[at : at + size] for at in range(0, len(views), size)]
    batches += [batches[0]] * (-len(batches) % threads)
    score(views[:1])  # The first call also sets things up.
    times = []
    for _ in range(_ROUNDS if backend.thread_safe else 1):
        started = time.perf_counter()
        scores = list(prefetched(score, batches) if backend.thread_safe else map(score, batches))
        times.append(time.perf_counter() - started)
    return np.concatenate(scores)[: len(views)], min(times) / sum(map(len, batches))
