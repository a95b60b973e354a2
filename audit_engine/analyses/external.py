"""The model on images from elsewhere, and how far it falls there."""

import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.schema import Estimate, ExternalSet, Performance
from audit_engine.stats.intervals import average, difference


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
    pairs = [
        (ours.sensitivity, theirs.sensitivity)
        for ours, theirs in zip(baseline.per_class, there.per_class, strict=True)
        if ours.sensitivity and theirs.sensitivity
    ]
    return difference(*map(average, zip(*pairs, strict=True))) if pairs else None
