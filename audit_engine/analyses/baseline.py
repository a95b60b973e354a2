"""The model on the untouched images: its calibration, and signs that it is set up wrongly."""

import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.schema import Finding, Performance, ReliabilityBin
from audit_engine.stats import metrics

_CONSTANT_RANGE = 0.02


def calibration(context: AuditContext) -> tuple[ReliabilityBin, ...]:
    """The disease's score against how often it is there; with many classes, the top score's."""
    watched = context.answers if context.reader.disease is None else context.reader.disease
    scores = np.exp(context.untouched[context.everyone, watched])
    return metrics.reliability(scores, context.labels == watched, context.patients)


def is_near_constant(context: AuditContext) -> bool:
    """One answer for images of every class, with scores that hardly differ."""
    spread = np.ptp(context.reader.standard(context.untouched), axis=0).max()
    one_answer = len(np.unique(context.answers)) == 1
    return bool(one_answer and spread < _CONSTANT_RANGE and len(context.labels) > 1)


def setup_findings(context: AuditContext, baseline: Performance) -> list[Finding]:
    """Results that more often mean a wrong model card than a bad model."""

    def finding(code: str, text: str) -> list[Finding]:
        return [Finding(code=code, subject="model", text=text)]

    present = len(np.unique(context.labels))
    if present < 2:
        return finding(
            "one_class_only",
            "Every image has the same label, so most measures of accuracy cannot be given. "
            "Add images of the other classes.",
        )
    if len(np.unique(context.answers)) == 1:
        return finding(
            "constant_model",
            f'The model answers "{context.classes[context.answers[0]]}" for every image. Check its '
            "preprocessing and its threshold before relying on anything else here.",
        )
    if baseline.auc and baseline.auc.high < 0.5:
        return finding(
            "classes_swapped",
            "The model is wrong more often than chance. Its classes may be listed in the wrong "
            "order.",
        )
    if baseline.auc and baseline.auc.low <= 0.5:
        return finding(
            "at_chance",
            "On these images the model is not clearly better than guessing. Check its "
            "preprocessing, and that these are the kind of images it was made for.",
        )
    if baseline.balanced_accuracy and baseline.balanced_accuracy.low <= 1 / present:
        return finding(
            "answers_at_chance",
            "The model's scores do tell the classes apart, but its answers are not clearly better "
            "than guessing. Check its threshold and its preprocessing.",
        )
    return []
