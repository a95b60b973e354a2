"""How well one attribute alone predicts the label."""

from dataclasses import dataclass

import numpy as np

from audit_engine.base.arrays import Floats, Ints
from audit_engine.schema import Estimate
from audit_engine.stats.intervals import CROSS_VALIDATED_ALPHA
from audit_engine.stats.limits import FEWEST_FOR_RELIANCE
from audit_engine.stats.metrics import auc, mean_auc

LINKED_AUC, COINCIDING_AUC = 0.7, 0.95

_FOLDS, _TABLES = 5, 20_000
_MOST_CELLS = 20_000_000


@dataclass(frozen=True)
class Association:
    auc: Estimate
    clearest: int
    """The class that is best told from the rest."""
    clearest_auc: float
    linked: bool


def association(
    codes: Ints, labels: Ints, patients: Ints, alpha: float, random: np.random.Generator
) -> Association | None:
    """Measure the link, cross-validated by patient. None without two classes of five patients."""
    kept = [
        at
        for at in np.unique(labels)
        if len(np.unique(patients[labels == at])) >= FEWEST_FOR_RELIANCE
    ]
    if len(kept) < 2:
        return None
    rows = np.isin(labels, kept)
    codes, labels, patients = codes[rows], np.searchsorted(kept, labels[rows]), patients[rows]
    scores = _held_out_scores(codes, labels, patients, random)
    each = [auc([(scores[:, at], labels == at)], patients) for at in range(len(kept))]
    aucs = [a.value if a else 0.5 for a in each]
    overall = mean_auc(scores, labels, patients, CROSS_VALIDATED_ALPHA)
    if overall is None:
        return None
    linked = max(aucs) >= LINKED_AUC and link_p_value(codes, labels, patients, random) <= alpha
    return Association(overall, int(kept[np.argmax(aucs)]), max(aucs), linked)


def dependence(codes: Ints, labels: Ints) -> float:
    """Return chi-squared in standard deviations above chance. It is quick, and only for ranking."""
    counts = cross_table(codes, labels, (int(codes.max()) + 1, int(labels.max()) + 1))
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    freedom = max(1, (counts.shape[0] - 1) * (counts.shape[1] - 1))
    return float((((counts - expected) ** 2 / expected).sum() - freedom) / np.sqrt(2 * freedom))


def cross_table(codes: Ints, labels: Ints, shape: tuple[int, int]) -> Ints:
    return np.bincount(codes * shape[1] + labels, minlength=shape[0] * shape[1]).reshape(shape)


def _held_out_scores(
    codes: Ints, labels: Ints, patients: Ints, random: np.random.Generator
) -> Floats:
    """Return how much commoner each image's value is in a class, among the other folds' images."""
    shape = (int(codes.max()) + 1, int(labels.max()) + 1)
    _, firsts, owner = np.unique(patients, return_index=True, return_inverse=True)
    order = np.lexsort((random.random(len(firsts)), labels[firsts]))
    folds = (np.argsort(order) % _FOLDS)[owner]
    scores = np.zeros((len(labels), shape[1]))
    for fold in range(_FOLDS):
        counts = cross_table(codes[folds != fold], labels[folds != fold], shape)
        shares = counts / counts.sum(axis=0).clip(1) + 1 / len(labels)
        scores[folds == fold] = (shares / shares.sum(axis=1, keepdims=True))[codes[folds == fold]]
    return scores


def link_p_value(codes: Ints, labels: Ints, patients: Ints, random: np.random.Generator) -> float:
    """Test Pearson's statistic on one image per patient, against random tables with the same
    totals.

    The chi-squared curve would raise false alarms wherever a class or a value is rare.
    """
    from scipy import stats  # Slow to import.

    order = random.permutation(len(labels))
    one = order[np.unique(patients[order], return_index=True)[1]]
    table = stats.contingency.crosstab(codes[one], labels[one]).count
    if min(table.shape) < 2:
        return 1.0
    expected = stats.contingency.expected_freq(table)
    tables = stats.random_table(table.sum(axis=1), table.sum(axis=0))
    observed, beaten = ((table - expected) ** 2 / expected).sum(), 0
    batch = max(1, min(_TABLES, _MOST_CELLS // table.size))
    for _ in range(rounds := -(-_TABLES // batch)):
        drawn = tables.rvs(batch, random_state=random)
        beaten += int(
            (((drawn - expected) ** 2 / expected).sum(axis=(1, 2)) >= observed - 1e-9).sum()
        )
    return (beaten + 1) / (rounds * batch + 1)
