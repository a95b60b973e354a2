"""Running one attribution method on some images, and again on a model that has learned nothing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from audit_engine.analyses.maps import MAPPERS
from audit_engine.analyses.maps.base import UnsupportedError
from audit_engine.base.arrays import Floats, Levels
from audit_engine.base.errors import InputError, MapError, last_line
from audit_engine.base.progress import Progress
from audit_engine.models.classifier import Classifier
from audit_engine.schema.settings import MapMethod


def explain(
    classifier: Classifier,
    method: MapMethod,
    cases: Sequence[tuple[Levels, int]],
    scrambled: int,
    seed: int,
    progress: Progress,
) -> dict[str, np.ndarray]:
    """Return `maps`, `layer`, and `scrambled` for the first few maps that are not empty; or
    `unavailable`.

    `cases` are views, each with the class to explain. Raises MapError.
    """
    maps, others, total = list[Floats](), list[Floats](), len(cases) + scrambled
    try:
        mapper = MAPPERS[method](classifier)
        for case in cases:
            progress(len(maps) / total)
            maps.append(mapper.evidence(*case))
        filled = [case for case, evidence in zip(cases, maps, strict=True) if evidence.any()]
        with _scrambled(classifier, seed) as has_weights:
            for case in filled[:scrambled] if has_weights else ():
                progress((len(maps) + len(others)) / total)
                others.append(mapper.evidence(*case))
    except UnsupportedError as error:
        return {"unavailable": np.array(str(error))}
    except (RuntimeError, AssertionError, InputError) as error:
        raise MapError(last_line(error)) from error
    return {
        "maps": np.array(maps, dtype=np.float32),
        "scrambled": np.array(others, dtype=np.float32),
        "layer": np.array(mapper.layer or ""),
    }


@contextmanager
def _scrambled(classifier: Classifier, seed: int) -> Iterator[bool]:
    """Shuffle each weight tensor for a while, so that the model has learned nothing.

    In place, since not every format can be copied. Yields whether it has weights within reach.
    """
    weights = [weight for weight in classifier.parameters() if weight.ndim > 1]
    originals = [weight.data for weight in weights]
    generator = torch.Generator().manual_seed(seed)
    try:
        for weight in weights:
            order = torch.randperm(weight.numel(), generator=generator).to(weight.device)
            weight.data = weight.data.flatten()[order].reshape(weight.shape)
        yield bool(weights)
    finally:
        for weight, original in zip(weights, originals, strict=True):
            weight.data = original
