"""Training by each method, and keeping the one whose worst group does best on held-out images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import nn

from audit_engine.base.arrays import Flags
from audit_engine.base.errors import InputError
from audit_engine.base.progress import Progress
from audit_engine.data.image_set import ImageSet
from audit_engine.schema import Attempt
from audit_engine.schema.settings import MethodName
from audit_engine.stats.balance import joint_codes
from audit_engine.stats.intervals import wilson
from audit_engine.workflows.repair.held_out import validator
from audit_engine.workflows.repair.loop import Course, Score, Trained, UnsuitableError, train
from audit_engine.workflows.repair.methods import METHODS
from audit_engine.workflows.repair.plan import Factor
from audit_engine.workflows.repair.regimes import Regime
from audit_engine.workflows.repair.versions import Versions


@dataclass(frozen=True)
class Selection:
    method: MethodName
    network: nn.Module
    attempts: tuple[Attempt, ...]


def select_method(
    names: Sequence[MethodName],
    forced: MethodName | None,
    training: ImageSet,
    factors: Sequence[Factor],
    versions: Versions,
    held: Flags,
    regime: Regime,
    seed: int,
    progress: Progress,
) -> Selection:
    """Train by each method, and return the best.

    Of equal scores, the method that is named first wins.
    """
    cues = [f.codes for f in factors if f.table.kind == "cue" and np.ptp(f.codes)]
    sites = [f for f in factors if f.table.kind == "site"]
    linked = [f.codes for f in sites if f.table.linked][:1]
    whole = Course(
        regime.fresh, regime.inputs, 1 + len(versions.edits), training.labels, None, None,
        regime.schedules[0], seed,
    )  # fmt: skip
    fit, out = np.flatnonzero(~held), np.flatnonzero(held)
    grouping = [codes[fit] for codes in (*cues, *linked)]
    course = replace(
        whole,
        inputs=lambda version, images: regime.inputs(version, fit[images]),
        labels=training.labels[fit],
        groups=joint_codes(len(fit), training.labels[fit], *grouping) if grouping else None,
        sites=sites[0].codes[fit] if sites else None,
    )
    natural = np.array([cue.marked for cue in training.cues], dtype=bool).T
    natural = natural.reshape(1, len(held), len(training.cues))
    validate = validator(
        training.labels[out],
        np.concatenate([natural, versions.shown])[:, out],
        linked[0][out] if linked else None,
        lambda network, version: whole.logits(network, version, out),
    )
    attempts: list[Attempt] = []
    best: tuple[MethodName, Trained] | None = None
    bar = Score(-1, -1)
    parts = progress.split(
        *((f"Trying way {n} of {len(names)} to retrain it", 1) for n in range(1, len(names) + 1))
    )
    for name, part in zip(names, parts, strict=True):
        stretches = part.split(*(("", 1) for _ in regime.schedules))
        try:
            runs = [
                train(METHODS[name](replace(course, schedule=schedule)), validate, stretch)
                for schedule, stretch in zip(regime.schedules, stretches, strict=True)
            ]
        except UnsuitableError as error:
            if name == forced:
                raise InputError(f'The method "{name}" cannot be used.', str(error)) from error
            attempts.append(Attempt(method=name, unsuitable=str(error)))
            continue
        run = max(runs, key=lambda each: each.score)
        attempts.append(_attempt(name, run))
        if forced in (None, name) and run.score > bar:
            best, bar = (name, run), score_to_beat(name, run.score, site_linked=bool(linked))
    assert best, "Plain training suits any images."
    return Selection(best[0], regime.finished(best[1].network), tuple(attempts))


def score_to_beat(name: MethodName, score: Score, *, site_linked: bool) -> Score:
    """Return what a later method must score to be chosen instead.

    `augment` gives way only to a lead beyond chance. The other methods are scored at the best of
    many stopping points, on a few images, so their narrow wins are mostly luck. Against a site,
    which no edit removes, it has no such claim.
    """
    if name != "augment" or site_linked:
        return score
    return Score(wilson(score.worst_group, score.images).high, 1)


def _attempt(name: MethodName, run: Trained) -> Attempt:
    return Attempt(
        method=name,
        steps=run.steps,
        worst_group=run.score.worst_group,
        balanced_accuracy=run.score.balanced_accuracy,
    )
