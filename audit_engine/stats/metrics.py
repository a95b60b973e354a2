"""Accuracy, its relatives, AUC and calibration, each with its interval."""

from collections.abc import Sequence

import numpy as np

from audit_engine.base.arrays import Flags, Floats, Ints
from audit_engine.schema import ClassRates, Estimate, Performance, Point, ReliabilityBin
from audit_engine.stats.intervals import (
    ALPHA,
    Part,
    by_class,
    margins,
    mean_of_parts,
    patient_count,
    proportion,
    within,
)
from audit_engine.stats.scores import ScoreReader, log_odds


def performance(
    key: str,
    log_scores: Floats,
    labels: Ints,
    patients: Ints,
    *,
    classes: Sequence[str],
    reader: ScoreReader,
    prevalence: float | None = None,
) -> Performance:
    """Compute every measure of accuracy from log-probabilities, images x classes.

    With more than two classes, sensitivity, specificity and AUC are means over the classes.
    """
    answers = reader.decisions(log_scores)
    odds = log_odds(log_scores)
    per_class = tuple(
        ClassRates(
            name=name,
            images=int((labels == at).sum()),
            sensitivity=proportion(answers[labels == at] == at, patients[labels == at]),
            specificity=proportion(answers[labels != at] != at, patients[labels != at]),
            auc=auc([(odds[:, at], labels == at)], patients),
        )
        for at, name in enumerate(classes)
    )
    balanced = _mean_rate(by_class(answers == labels, labels, patients))
    if reader.disease is None:
        others = [(answers[labels != at] != at, patients[labels != at]) for at in np.unique(labels)]
        sensitivity, specificity = balanced, _mean_rate(others)
    else:
        sensitivity = per_class[reader.disease].sensitivity
        specificity = per_class[reader.disease].specificity
    ppv = npv = None
    if prevalence and reader.disease is not None and sensitivity and specificity:
        ppv = predictive_value(sensitivity, specificity, prevalence)
        npv = predictive_value(specificity, sensitivity, 1 - prevalence)
    confusion = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(confusion, (labels, answers), 1)
    return Performance(
        key=key,
        images=len(labels),
        patients=patient_count(patients),
        accuracy=proportion(answers == labels, patients),
        balanced_accuracy=balanced,
        sensitivity=sensitivity,
        specificity=specificity,
        auc=mean_auc(odds, labels, patients),
        brier=brier(log_scores, labels, patients),
        ppv=ppv,
        npv=npv,
        per_class=per_class,
        confusion=tuple(map(tuple, confusion.tolist())),
    )


def mean_auc(scores: Floats, labels: Ints, patients: Ints, alpha: float = ALPHA) -> Estimate | None:
    """Return the AUC of each class against the rest, averaged over the classes that occur."""
    return auc([(scores[:, at], labels == at) for at in np.unique(labels)], patients, alpha)


def auc(
    problems: Sequence[tuple[Floats, Flags]], patients: Ints, alpha: float = ALPHA
) -> Estimate | None:
    """Return the mean AUC of (scores, is positive) problems.

    To first order, an AUC's error is the sum of the errors in the mean placement of the positives
    and that of the negatives (DeLong), so those are the parts of its interval.
    """
    if not problems or any(positive.all() or not positive.any() for _, positive in problems):
        return None
    value, parts = 0.0, list[Part]()
    for scores, positive in problems:
        wins = _share_below(scores[positive], scores[~positive])
        losses = _share_below(-scores[~positive], -scores[positive])
        value += float(wins.mean()) / len(problems)
        parts += [(wins, patients[positive]), (losses, patients[~positive])]
    below, above = margins(parts, alpha)
    return within(min(1.0, value), below / len(problems), above / len(problems))


def brier(log_scores: Floats, labels: Ints, patients: Ints) -> Estimate | None:
    """Return half the summed squared error, which for two classes is the usual Brier score."""
    if not len(labels):
        return None
    errors = np.exp(log_scores) - np.eye(log_scores.shape[1])[labels]
    return mean_of_parts([((errors**2).sum(axis=1) / 2, patients)])


def reliability(scores: Floats, hits: Flags, patients: Ints) -> tuple[ReliabilityBin, ...]:
    """Return how often the model is right at each level of its own score, in ten equal bins."""
    level = np.minimum((scores * 10).astype(int), 9)
    return tuple(
        ReliabilityBin(images=inside.sum(), score=scores[inside].mean(), observed=observed)
        for inside in (level == at for at in range(10))
        if (observed := proportion(hits[inside], patients[inside]))
    )


def kappa(first: Flags, second: Flags, patients: Ints) -> Estimate | None:
    """Return Cohen's kappa for two readers' answers, or None if neither ever varies.

    The interval is that of their agreement, rescaled. So perfect agreement has width too.
    """
    by_chance = float(first.mean() * second.mean() + (1 - first.mean()) * (1 - second.mean()))
    agreed = proportion(first == second, patients)
    if agreed is None or by_chance == 1:
        return None
    value, low, high = (
        max(-1.0, (rate - by_chance) / (1 - by_chance))
        for rate in (agreed.value, agreed.low, agreed.high)
    )
    return Estimate(value=value, low=low, high=high)


def roc(scores: Floats, positive: Flags) -> tuple[Point, ...]:
    """Return the rates of false and true positives at each threshold, to within half a point."""
    thresholds = np.unique(scores)[::-1]
    false, true = (
        np.r_[0, 1 - np.searchsorted(np.sort(side), thresholds) / len(side)]
        for side in (scores[~positive], scores[positive])
    )
    steps = np.floor((false + true) * 200)
    kept = np.r_[True, np.diff(steps) > 0] | np.r_[np.diff(steps) > 1, True]
    return tuple(zip(false[kept].round(3).tolist(), true[kept].round(3).tolist(), strict=True))


def predictive_value(hit_rate: Estimate, other_rate: Estimate, share: float) -> Estimate | None:
    """Return the chance that an answer is right, where its class is `share` of all patients.

    Bounds pair both rates' bounds, so the interval errs on the wide side.
    """

    def at(hit: float, other: float) -> float | None:
        answered = share * hit + (1 - share) * (1 - other)
        return share * hit / answered if answered > 0 else None

    value = at(hit_rate.value, other_rate.value)
    if value is None:
        return None
    low, high = at(hit_rate.low, other_rate.low), at(hit_rate.high, other_rate.high)
    return Estimate(value=value, low=low or 0.0, high=1.0 if high is None else high)


def _share_below(values: Floats, others: Floats) -> Floats:
    """Return the share of `others` that each value beats. A tie counts as half."""
    ordered = np.sort(others)
    ranks = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return np.asarray(ranks / (2 * len(others)), dtype=np.float64)


def _mean_rate(classes: Sequence[Part]) -> Estimate | None:
    return mean_of_parts(classes) if len(classes) > 1 else None
