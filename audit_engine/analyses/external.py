"""The model on images from elsewhere, and how far it falls there."""

from collections.abc import Sequence

import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.schema import Estimate, ExternalSet, Performance
from audit_engine.stats.intervals import difference
from audit_engine.stats.limits import SCORE_MARGIN

_OTHER_CLASS_MARGIN = 0.10


def compare_with_test_set(
    name: str, there: AuditContext, key: str, baseline: Performance
) -> ExternalSet:
    figures = there.performance(key, np.arange(len(there.images)))
    balanced = figures.balanced_accuracy and baseline.balanced_accuracy
    return ExternalSet(
        **dict(figures),
        name=name,
        gap=shared_gap(baseline, figures) if balanced else None,
        skipped=there.images.skipped,
    )


def shared_gap(baseline: Performance, there: Performance) -> Estimate | None:
    """Return the fall in balanced accuracy, over the classes that both sets have."""
    shared = [
        bool(ours.sensitivity and theirs.sensitivity)
        for ours, theirs in zip(baseline.per_class, there.per_class, strict=True)
    ]
    return difference(_among(baseline, shared), _among(there, shared)) if any(shared) else None


def class_that_falls(baseline: Performance, there: Performance, disease: str | None) -> str | None:
    """Return the class that is most clearly missed more often there, if any is.

    Balanced accuracy hides a model that finds fewer of the ill and clears more of the well. The
    other classes may be many, so they get a wider margin than the disease.
    """
    excess = {
        ours.name: difference(ours.sensitivity, theirs.sensitivity).low
        - (SCORE_MARGIN if ours.name == disease else _OTHER_CLASS_MARGIN)
        for ours, theirs in zip(baseline.per_class, there.per_class, strict=True)
        if ours.sensitivity and theirs.sensitivity
    }
    return max((name for name in excess if excess[name] > 0), key=excess.__getitem__, default=None)


def _among(figures: Performance, shared: Sequence[bool]) -> Estimate:
    """Return the balanced accuracy over these classes.

    Where that leaves some out, the bounds are averaged, which holds even if classes share patients.
    """
    rates = [each.sensitivity for each in figures.per_class]
    kept = [rate for rate, wanted in zip(rates, shared, strict=True) if rate and wanted]
    if figures.balanced_accuracy and len(kept) == len(rates) - rates.count(None):
        return figures.balanced_accuracy
    value, low, high = np.mean([(rate.value, rate.low, rate.high) for rate in kept], axis=0)
    return Estimate(value=value, low=low, high=high)
