"""Choosing which image lends itself to which, for shams and donors."""

from collections.abc import Iterator, Sequence

import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.base.arrays import Flags, Ints

FEWEST_CONTROLS = 3
"""With fewer patients to lend a sham, their quirks could not be told from the cue's effect."""


def by_tier(targets: Ints, tiers: Sequence[Flags]) -> Iterator[tuple[Flags, Flags]]:
    """Yield each of these growing groups of images, after flags on the targets that it adds."""
    waiting = np.ones(len(targets), dtype=bool)
    for tier in tiers:
        yield waiting & tier[targets], tier
        waiting &= ~tier[targets]


def assign_donors(
    context: AuditContext, targets: Ints, pool: Ints, random: np.random.Generator
) -> Ints:
    """Return one image of the pool for each target: used evenly, and preferring another patient."""
    if not len(targets):
        return targets
    shuffled = random.permutation(pool)
    places = np.arange(len(targets)) % len(shuffled)
    for at in np.flatnonzero(context.patients[shuffled[places]] == context.patients[targets]):
        strangers = np.flatnonzero(context.patients[shuffled] != context.patients[targets[at]])
        if len(strangers):
            places[at] = random.choice(strangers)
    return np.asarray(shuffled[places])


def same_class(
    context: AuditContext, targets: Ints, offered: Flags, random: np.random.Generator
) -> Ints:
    """Return a control of each target's own class, or the target itself if too few are offered."""
    controls = targets.copy()
    for label in context.labels_of(targets):
        pool = np.flatnonzero(offered & (context.labels == label))
        if len(np.unique(context.patients[pool])) >= FEWEST_CONTROLS:
            members = context.labels[targets] == label
            controls[members] = assign_donors(context, targets[members], pool, random)
    return controls


def controlled_sample(
    context: AuditContext, targets: Flags, offered: Flags, most: int, random: np.random.Generator
) -> tuple[Ints, Ints]:
    """Draw up to `most` targets, and return those that get a control of their class, with it."""
    drawn = random.permutation(np.flatnonzero(targets))[:most]
    controls = same_class(context, drawn, offered, random)
    return drawn[drawn != controls], controls[drawn != controls]


def other_class(
    context: AuditContext, targets: Ints, random: np.random.Generator, offered: Flags | bool = True
) -> Ints:
    controls = targets.copy()
    for label in context.labels_of(targets):
        members = context.labels[targets] == label
        pool = np.flatnonzero(offered & (context.labels != label))
        controls[members] = assign_donors(context, targets[members], pool, random)
    return controls


def keeps_class(context: AuditContext, random: np.random.Generator) -> Flags:
    """Flag the images whose random donor is of their own class, in exactly the expected number."""
    keeps = np.zeros(len(context.labels), dtype=bool)
    for label in context.labels_of(context.everyone):
        members = np.flatnonzero(context.labels == label)
        keeps[random.permutation(members)[: round(len(members) ** 2 / len(keeps))]] = True
    return keeps
