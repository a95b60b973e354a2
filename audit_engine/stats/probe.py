"""Can a small classifier tell the label from these features? Checked against shuffled labels."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import stats
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.preprocessing import StandardScaler

from audit_engine.base.arrays import Floats, Ints
from audit_engine.schema import Probe
from audit_engine.stats.intervals import CROSS_VALIDATED_ALPHA
from audit_engine.stats.metrics import mean_auc

FOLDS = 5
SHUFFLES = 199


def probe(
    features: Floats,
    labels: Ints,
    patients: Ints,
    classes: Sequence[str],
    random: np.random.Generator,
) -> Probe:
    """Fit kernel ridge regression, cross-validated by patient.

    It has a closed form, so the true labels and every shuffle are fitted in one solve. Classes with
    fewer patients than folds are left out; with under two left, the Probe is empty.
    """
    kept = [at for at in np.unique(labels) if len(np.unique(patients[labels == at])) >= FOLDS]
    if len(kept) < 2:
        return Probe()
    rows = np.isin(labels, kept)
    features, patients, labels = features[rows], patients[rows], np.searchsorted(kept, labels[rows])

    targets = np.eye(len(kept))[np.column_stack([labels, _shuffles(labels, patients, random)])]
    scores = _held_out_scores(features, targets, labels, patients, int(random.integers(2**31)))

    positives = targets.sum(axis=0)
    rank_sums = (stats.rankdata(scores, axis=0) * targets).sum(axis=0)
    wins = rank_sums - positives * (positives + 1) / 2
    pairs = positives * (len(labels) - positives)
    aucs = np.where(pairs > 0, wins / np.maximum(pairs, 1), 0.5)
    means, best = aucs.mean(axis=1), aucs.max(axis=1)
    return Probe(
        auc=mean_auc(scores[:, 0], labels, patients, CROSS_VALIDATED_ALPHA),
        shuffled_auc=means[1:].mean(),
        shuffled_high=np.quantile(means[1:], 0.95),
        # Each shuffle picks its best class too, which corrects for looking at them all.
        p_value=(best >= best[0] - 1e-12).mean(),
        clearest_class=classes[kept[aucs[0].argmax()]] if len(kept) > 2 else None,
        clearest_auc=best[0],
    )


def transferred_scores(features: Floats, targets: Floats, others: Floats) -> Floats:
    """Return what a probe that is fitted to `features` makes of `others`."""
    scaler = StandardScaler().fit(features)
    known, new = (scaler.transform(each).clip(-5, 5) for each in (features, others))
    model = KernelRidge(alpha=0.5, kernel="rbf", gamma=0.5 / features.shape[1])
    # Centring stops a fold's own class balance from counting against it.
    return np.asarray(model.fit(known, targets - targets.mean(axis=0)).predict(new))


def _held_out_scores(
    features: Floats, targets: Floats, labels: Ints, patients: Ints, seed: int
) -> Floats:
    flat = targets.reshape(len(targets), -1)
    scores = np.zeros_like(flat)
    with warnings.catch_warnings(action="ignore"):  # About uneven folds, which do no harm.
        splitter = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed)
        folds = list(splitter.split(features, labels, patients))
    for train, test in folds:
        if not len(test):
            continue
        scores[test] = transferred_scores(features[train], flat[train], features[test])
    return scores.round(9).reshape(targets.shape)


def _shuffles(labels: Ints, patients: Ints, random: np.random.Generator) -> Ints:
    """Give each patient another patient's labels, repeated or cut to fit. Images x shuffles."""
    order = np.argsort(patients, kind="stable")
    _, starts, sizes = np.unique(patients[order], return_index=True, return_counts=True)
    owner = np.repeat(np.arange(len(sizes)), sizes)
    place = np.arange(len(labels)) - starts[owner]
    shuffles = np.empty((len(labels), SHUFFLES), dtype=np.int64)
    for at in range(SHUFFLES):
        control = random.permutation(len(sizes))[owner]
        shuffles[order, at] = labels[order[starts[control] + place % sizes[control]]]
    return shuffles
