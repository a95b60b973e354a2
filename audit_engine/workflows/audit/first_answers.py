"""The cues' first answers, from a sample, before all the untouched images are scored.

The audit proper asks for the same edits again, and finds them in the cache.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from audit_engine.analyses import ablation, presence
from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.looks import Schedule, first_of
from audit_engine.base.progress import Progress
from audit_engine.data.image_set import ImageSet
from audit_engine.inference.cache import Cache
from audit_engine.models.predictor import Predictor
from audit_engine.report.overall import answer_from_sample
from audit_engine.schema.settings import Settings

MOST_MASKS = 4000
"""Of each cue, read for the first answers. The rest of a huge archive's can wait."""
_FEWEST_IMAGES = 100
"""Drawn from the whole set, since the reviewed ones alone may all be of one class."""


def give_first_answers(
    predictor: Predictor,
    images: ImageSet,
    settings: Settings,
    schedules: Mapping[str, Schedule],
    cache: Cache,
    progress: Progress,
    *,
    most_looks: int | None = None,
) -> None:
    """Take each cue one look further in turn, until it is settled or needs the whole set."""
    settings = settings.changed(steps=("ablation",), cross_checks=())
    waiting, look = [cue.name for cue in images.cues if cue.regions], 0
    while waiting and look != most_looks:
        look += 1
        now, progress = progress.split(("", 1), ("", 1))
        for name, part in zip([*waiting], now.split(*(("", 1) for _ in waiting)), strict=True):
            schedule = replace(schedules[name], limit=look)
            if schedule.sequential and look > len(schedule.interim):
                waiting.remove(name)
                continue
            scoring, editing = part.split(("Scoring a sample", 1), (f"Editing “{name}”", 2))
            sample = sample_for(images, {name: schedule}, fair=False)
            context = AuditContext(predictor, sample, settings, scoring, cache=cache)
            context.schedules = {name: schedule}
            cue = next(cue for cue in context.images.cues if cue.name == name)
            described = presence.describe(context, cue, "first")
            found = ablation.ablate(context, cue, described, "first", editing)
            if found.sampling is None or found.sampling.ended != "stopped":
                waiting.remove(name)
                if found.tests and not progress.watcher:  # A watcher has been shown it.
                    progress.announce(answer_from_sample(found))


def sample_for(images: ImageSet, schedules: Mapping[str, Schedule], *, fair: bool) -> ImageSet:
    """Return the images that these cues need to reach their limits. See `Schedule.needed`."""
    needs = {
        cue.name: schedules[cue.name].needed(cue, images, fair=fair)
        for cue in images.cues
        if cue.name in schedules and cue.regions
    }
    every = np.ones(len(images), dtype=bool)
    kept = np.logical_or.reduce([*needs.values(), first_of(every, images, _FEWEST_IMAGES)])
    cues = tuple(c if c.fixed else c.only(needs.get(c.name, every)) for c in images.cues)
    return replace(images, cues=cues).take(np.flatnonzero(kept))
