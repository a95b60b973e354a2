"""Choosing the fastest path for this model and machine, by a short trial on real images."""

import ctypes
import gc
import platform
import time
from collections.abc import Callable, Sequence

import numpy as np
import torch

from audit_engine.base.arrays import Floats, Pixels
from audit_engine.base.threads import prefetched
from audit_engine.models.backends.builders import BUILDERS, has_bfloat16, is_traceable
from audit_engine.models.backends.choice import REDUCED, BackendChoice, DriftError
from audit_engine.models.backends.device import use_best_device
from audit_engine.models.backends.local import Runner, path_errors
from audit_engine.models.classifier import Classifier
from audit_engine.models.local import LocalModel
from audit_engine.models.network import Frozen
from audit_engine.stats.scores import ScoreReader

_LEAST_WORK = 1e10
"""Weights times input pixels. A smaller model takes less time than its edits do."""
_LEAST_SPEED_UP, _GOOD_ENOUGH = 1.15, 1.7
_SAFETY, _LEAST_ERROR, _MOST_FLOAT32_ERROR = 2.5, 1e-3, 0.02
_MOST_ERROR_OF_LEAD = 0.1
_FLOAT32_VIEWS = 8


def best_runner(
    model: LocalModel,
    views: Sequence[Pixels],
    reader: ScoreReader,
    *,
    reduced: bool,
    wanted: BackendChoice | None,
) -> Runner:
    """With no views there is no trial. A `wanted` path is taken whatever its speed, if it works."""
    classifier = model.classifier()
    trouble = use_best_device(classifier)
    best = Runner(classifier, BackendChoice(device=classifier.device.type, trouble=trouble), reader)
    if wanted and wanted.path in BUILDERS and best.plan.device == "cpu":
        found = unchecked_runner(
            classifier, best.plan.changed(path=wanted.path, error=wanted.error), reader
        )
        _release_memory()
        return found or best
    if wanted or not views or best.plan.device != "cpu" or not _can_gain(model, classifier):
        return best
    names = [name for name in BUILDERS if name != REDUCED or (reduced and has_bfloat16())]
    views = views if REDUCED in names else views[:: -(-len(views) // _FLOAT32_VIEWS)]
    exact, plain_time = _timed(best, classifier.log_scores, views, rounds=1)
    best_time = plain_time
    for name in names:
        runner = unchecked_runner(classifier, best.plan.changed(path=name), reader)
        seconds = _tried(runner, views, exact, plain_time, reader) if runner else np.inf
        if runner and seconds * _LEAST_SPEED_UP < best_time:
            best, best_time = runner, seconds
        del runner
        _release_memory()
        # Scoring again can cost reduced precision its lead, so it always meets one rival.
        if name != REDUCED and best_time * _GOOD_ENOUGH < plain_time:
            break
    return best


def runner_for(model: LocalModel, plan: BackendChoice, reader: ScoreReader) -> Runner:
    """The plan of an earlier trial."""
    runner = best_runner(model, [], reader, reduced=True, wanted=plan)
    if (runner.plan.path, runner.plan.device) != (plan.path, plan.device):
        raise DriftError("The model could not be run as it was before, so it ran the plain way.")
    return runner


def _release_memory() -> None:
    """A trial leaves hundreds of megabytes behind, which glibc keeps unless it is asked."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _can_gain(model: LocalModel, classifier: Classifier) -> bool:
    """Code of the user's own may not be safe to copy, trace or call from several threads."""
    height, width = model.card.input.size
    weights = sum(tensor.numel() for tensor in classifier.network.parameters())
    if weights * height * width < _LEAST_WORK or isinstance(classifier.network, Frozen):
        return False
    return model.identity is not None or is_traceable(classifier.network)


def unchecked_runner(
    classifier: Classifier, plan: BackendChoice, reader: ScoreReader
) -> Runner | None:
    blank = np.zeros((*classifier.card.input.size, 3), dtype=np.uint8)
    try:
        with torch.no_grad():
            run = BUILDERS[plan.path](classifier.network, classifier.as_batch([blank] * 2))
        fast = classifier.running(Frozen(lambda batch: run(batch)))
        fast.log_scores([blank])
    except Exception:  # The path does not suit this model. The report names the one that is used.
        return None
    return Runner(classifier, plan, reader, fast)


def _tried(
    runner: Runner, views: Sequence[Pixels], exact: Floats, plain_time: float, reader: ScoreReader
) -> float:
    """Settles the runner's error. Returns its seconds, the scoring again included, or infinity."""
    try:
        scores, seconds = _timed(runner, runner.unchecked, views, rounds=2)
    except DriftError:
        return np.inf
    error = float(path_errors(scores, exact).max())
    allowed = _MOST_ERROR_OF_LEAD * reader.leads(exact).mean()
    if runner.plan.path != REDUCED:
        allowed = min(allowed, _MOST_FLOAT32_ERROR)
    if error > max(_LEAST_ERROR, allowed):
        return np.inf
    runner.plan = runner.plan.changed(error=max(_LEAST_ERROR, _SAFETY * error))
    return seconds + plain_time * float(runner.doubtful(scores).mean())


def _timed(
    runner: Runner,
    score: Callable[[Sequence[Pixels]], Floats],
    views: Sequence[Pixels],
    *,
    rounds: int,
) -> tuple[Floats, float]:
    """The best round. A new path's first one also pays for warming up."""
    pace, times = runner.pace, []
    batches = [views[at : at + pace.batch] for at in range(0, len(views), pace.batch)]
    for _ in range(rounds):
        started = time.perf_counter()
        scores = list(prefetched(score, batches) if pace.threaded else map(score, batches))
        times.append(time.perf_counter() - started)
    return np.concatenate(scores), min(times)
