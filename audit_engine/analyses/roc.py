"""The ROC curves of an audit, from its predictions, so that older audits can have them too."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from audit_engine.schema import AuditResult, Point
from audit_engine.schema.predictions import Prediction
from audit_engine.schema.queries import watched_class
from audit_engine.stats import metrics


def with_curves(result: AuditResult, predictions: Iterable[Prediction]) -> AuditResult:
    """Return the result with a curve for all the images, and one with and without each cue."""
    wanted = set(_wanted(result))
    keys, rows = {key for key, _ in wanted}, defaultdict(list)
    for row in predictions:
        for key in keys.intersection(row.counts_in):
            rows[key].append(row)
    curves: dict[str, dict[str, tuple[Point, ...]]] = {}
    for key, name in sorted(wanted):
        positive = np.array([row.label == name for row in rows[key]])
        if positive.any() and not positive.all():
            scores, at = np.array([row.scores for row in rows[key]]), result.classes.index(name)
            # Odds tell apart the scores that have been rounded to 1.
            odds = scores[:, at] / np.delete(scores, at, axis=1).sum(axis=1).clip(1e-300)
            curves.setdefault(key, {})[name] = metrics.roc(odds, positive)
    return result.changed(roc=curves)


def _wanted(result: AuditResult) -> Iterator[tuple[str, str]]:
    if result.disease:
        yield result.baseline.key, result.disease
    for cue in result.cues:
        if cue.as_given and cue.without_cue:
            name = result.disease or result.classes[watched_class(cue.as_given, cue.without_cue)]
            yield from ((side.key, name) for side in (cue.as_given, cue.without_cue))
