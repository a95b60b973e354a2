"""What the reader of a repair should know."""

from collections.abc import Iterator

from audit_engine.models.classes import Task
from audit_engine.report.numbers import named
from audit_engine.result import AuditResult, Finding, Repair

_OF_THE_AUDIT = ("label_confounded", "external_shares_cue", "external_gap", "device_fallback")


def repair_findings(
    repair: Repair, old: AuditResult, new: AuditResult, task: Task
) -> tuple[Finding, ...]:
    passed_on = (finding for finding in new.findings if finding.code in _OF_THE_AUDIT)
    return (
        *passed_on,
        *_about_the_cues(repair, old),
        *repair.data.findings,
        *_limits(repair, task),
    )


def _about_the_cues(repair: Repair, old: AuditResult) -> Iterator[Finding]:
    retested = {test.name for test in repair.retests if test.new.verdict != "not_tested"}
    for cue in old.cues:
        if cue.includes_anatomy:
            yield Finding(
                code="anatomy_kept",
                subject=cue.name,
                text=f"{named(cue.name)} includes anatomy, so it was left as it is.",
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
                text=f"{named(marked.name)} is painted on too few images to check CueCheck's "
                "proposed masks against. Paint it on 15 or more.",
            )


def _limits(repair: Repair, task: Task) -> Iterator[Finding]:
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
