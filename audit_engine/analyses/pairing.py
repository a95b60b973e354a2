"""Choosing which image lends itself to which, for shams and donors."""

import numpy as np

from audit_engine.analyses.study import Study
from audit_engine.base.arrays import Flags, Ints

FEWEST_LENDERS = 3
"""With fewer patients to lend a sham, their quirks could not be told from the cue's effect."""


def deal(study: Study, takers: Ints, pool: Ints, random: np.random.Generator) -> Ints:
    """One image of the pool for each taker: used evenly, and from another patient if possible."""
    if not len(takers):
        return takers
    deck = random.permutation(pool)
    places = np.arange(len(takers)) % len(deck)
    for at in np.flatnonzero(study.patients[deck[places]] == study.patients[takers]):
        strangers = np.flatnonzero(study.patients[deck] != study.patients[takers[at]])
        if len(strangers):
            places[at] = random.choice(strangers)
    return np.asarray(deck[places])


def same_class(study: Study, takers: Ints, offered: Flags, random: np.random.Generator) -> Ints:
    """A lender of each taker's own class. Where too few are offered, it is the taker itself."""
    lenders = takers.copy()
    for label in study.labels_of(takers):
        pool = np.flatnonzero(offered & (study.labels == label))
        if len(np.unique(study.patients[pool])) >= FEWEST_LENDERS:
            members = study.labels[takers] == label
            lenders[members] = deal(study, takers[members], pool, random)
    return lenders


def other_class(study: Study, takers: Ints, random: np.random.Generator) -> Ints:
    lenders = takers.copy()
    for label in study.labels_of(takers):
        members = study.labels[takers] == label
        pool = np.flatnonzero(study.labels != label)
        lenders[members] = deal(study, takers[members], pool, random)
    return lenders


def keeps_class(study: Study, random: np.random.Generator) -> Flags:
    """The images whose random donor is of their own class, in exactly the expected number."""
    keeps = np.zeros(len(study.labels), dtype=bool)
    for label in study.labels_of(study.everyone):
        members = np.flatnonzero(study.labels == label)
        keeps[random.permutation(members)[: round(len(members) ** 2 / len(keeps))]] = True
    return keeps
