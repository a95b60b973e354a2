"""The model on the untouched images: its calibration, and signs that it is set up wrongly."""

import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.schema import Observation, Performance, ReliabilityBin
from audit_engine.stats import metrics

_CONSTANT_RANGE = 0.02


def calibration(context: AuditContext) -> tuple[ReliabilityBin, ...]:
    """Return the disease's score against how often it is there; with many classes, the
    top score's.
    """
    watched = context.answers if context.reader.disease is None else context.reader.disease
    scores = np.exp(context.untouched[context.everyone, watched])
    return metrics.reliability(scores, context.labels == watched, context.patients)


def is_near_constant(context: AuditContext) -> bool:
    """Return whether there is one answer for images of every class, with scores that
    hardly differ.
    """
    spread = np.ptp(context.reader.standard(context.untouched), axis=0).max()
    one_answer = len(np.unique(context.answers)) == 1
    return bool(one_answer and spread < _CONSTANT_RANGE and len(context.labels) > 1)


def setup_fault(context: AuditContext, baseline: Performance) -> Observation | None:
    """Return any result that more often means a wrong model card than a bad model."""
    present = len(np.unique(context.labels))
    if present < 2:
        return Observation("one_class_only", "model")
    if len(np.unique(context.answers)) == 1:
        return Observation("constant_model", "model", answer=context.classes[context.answers[0]])
    if baseline.auc and baseline.auc.high < 0.5:
        return Observation("classes_swapped", "model")
    if baseline.auc and baseline.auc.low <= 0.5:
        return Observation("at_chance", "model")
    if baseline.balanced_accuracy and baseline.balanced_accuracy.low <= 1 / present:
        return Observation("answers_at_chance", "model")
    return None
