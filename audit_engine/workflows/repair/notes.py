"""What the reader of a repair should know."""

from collections.abc import Iterator

from audit_engine.data.task import Task
from audit_engine.report.numbers import named
from audit_engine.report.repair_sentences import retest_name
from audit_engine.schema import AuditResult, Finding, Repair
from audit_engine.stats.limits import GROSS_MARGIN

_OF_THE_AUDIT = ("label_confounded", "external_shares_cue", "external_gap", "device_fallback")


def repair_findings(
    repair: Repair, old: AuditResult, new: AuditResult, task: Task
) -> tuple[Finding, ...]:
    passed_on = (finding for finding in new.findings if finding.code in _OF_THE_AUDIT)
    return (
        *passed_on,
        *_about_the_cues(repair, old, new),
        *repair.data.findings,
        *_limits(repair, task, new.settings.threshold),
    )


def _about_the_cues(repair: Repair, old: AuditResult, new: AuditResult) -> Iterator[Finding]:
    retested = {cue.name for cue in new.cues if cue.tests}
    for was, now in zip(old.cues, new.cues, strict=True):
        if was.includes_anatomy or now.includes_anatomy:
            text = f"{named(now.name)} includes anatomy, so it was left as it is."
            if not was.includes_anatomy:
                text = (
                    f"The new model uses {named(now.name)}. That is right if the region shows the "
                    "disease, and a new shortcut if not."
                )
            yield Finding(code="uses_anatomy", subject=now.name, text=text)
    for test in repair.retests:
        before, after = test.old.reliance or 0, test.new.reliance or 0
        if after - before >= GROSS_MARGIN and test.new.verdict != "relies":
            yield Finding(
                code="reliance_grew",
                subject=test.name,
                text=f"Changing {retest_name(test)} moves the new model more than the old: by "
                f"{100 * after:.0f} points against {100 * before:.0f}. That may be a sign of the "
                "disease, or the next shortcut.",
            )
    for marked in repair.data.cues:
        if marked.used and marked.name not in retested:
            yield Finding(
                code="cue_not_retested",
                subject=marked.name,
                text=f"{named(marked.name)} was not tested on the audited images, so nothing shows "
                "whether the model now ignores it.",
            )
        if marked.proposed and marked.finder_accuracy is None:
            yield Finding(
                code="proposals_unchecked",
                subject=marked.name,
                text=f"The masks that CueCheck proposed for {named(marked.name)} were not checked. "
                "Confirm them, or propose them again from 15 painted and 15 cue-free images.",
            )


def _limits(repair: Repair, task: Task, threshold: float) -> Iterator[Finding]:
    if threshold != 0.5:
        yield Finding(
            code="own_threshold",
            subject="model",
            text=f"The new model is tuned to call the disease at a score of {threshold:g}, as the "
            "old one was audited. Use it at that threshold only.",
        )
    if repair.method == "irm":
        yield Finding(
            code="irm_caution",
            subject="method",
            text="Invariant risk minimisation often loses to plain training. It sees a shortcut "
            "only where the sites differ in it.",
        )
    if task.groups or (task.output is not None and repair.fine_tuned):
        yield Finding(
            code="one_question_only",
            subject="model",
            text=f"It was retrained only to tell {named(task.classes[1])} from "
            f"{named(task.classes[0])}. Do not use its other answers.",
        )
