"""The old model's audit beside the new one's, and what that says of the repair."""

from collections.abc import Iterator, Sequence

from audit_engine.analyses.ranking import paired_difference
from audit_engine.data.task import Task
from audit_engine.report.data_sentences import QUALITY_NAMES
from audit_engine.schema import (
    AuditResult,
    Change,
    CueResult,
    CueState,
    Evidence,
    Observation,
    Performance,
    Repair,
    RepairOutcome,
    Retest,
    conditions,
)
from audit_engine.schema.queries import coinciding, is_shortcut, largest_effect
from audit_engine.stats.limits import GROSS_MARGIN
from audit_engine.workflows.compare.from_audits import Audited

_USELESS = ("constant_model", "classes_swapped", "at_chance")
PASSED_ON = ("label_confounded", "external_shares_cue", "external_gap", "device_fallback")
"""The findings of the new model's audit that the repair repeats."""


def changes(old: Audited, new: Audited) -> Iterator[Change]:
    earlier = _figures(old.result)
    for condition, figures in _figures(new.result).items():
        if figures and (was := earlier.get(condition)):
            before, after = old.answers[was.key], new.answers[figures.key]
            yield Change(
                condition=condition,
                old=was.balanced_accuracy or before.accuracy(),
                new=figures.balanced_accuracy or after.accuracy(),
                difference=paired_difference(after, before),
            )


def retests(old: AuditResult, new: AuditResult) -> Iterator[Retest]:
    """Yield each cue's state in both audits.

    A region that the model may be right to use is no shortcut, and is left to the audits.
    """
    for was, now in zip(old.cues, new.cues, strict=True):
        if is_shortcut(was) or not (was.includes_anatomy or now.includes_anatomy):
            yield Retest(name=now.name, kind="cue", old=_state(was), new=_state(now))
    anatomy = any(cue.includes_anatomy for cue in (*old.cues, *new.cues))
    if old.together and new.together and not anatomy:
        states = {"old": _state(old.together), "new": _state(new.together)}
        yield Retest(name=conditions.ALL_CUES, kind="together", **states)
    for before, after in zip(old.whole_image, new.whole_image, strict=True):
        if before.tests or after.tests:
            name = QUALITY_NAMES[after.name]
            yield Retest(name=name, kind="whole_image", old=_state(before), new=_state(after))


def outcome(new: AuditResult, tests: Sequence[Retest], moved: Sequence[Change]) -> RepairOutcome:
    """Return the gravest outcome that applies. Only `no_reliance` counts as repaired."""
    relied = [test for test in tests if test.old.verdict == "relies"]
    if coinciding(new.attributes):
        return "cannot_validate"
    if any(test.new.verdict == "relies" and test not in relied for test in tests):
        return "new_shortcut"
    if any(test.new.verdict == "relies" for test in relied):
        return "still_relies"
    if any(finding.code in _USELESS for finding in new.findings):
        return "at_chance"
    if not relied:
        tested = any(test.kind == "cue" and test.old.verdict != "not_tested" for test in tests)
        return "nothing_to_repair" if tested else "unproven"
    if all(test.new.verdict == "no_reliance" for test in relied):
        return "repaired"
    gains = {change.condition: change.difference for change in moved}

    def is_much_reduced(test: Retest) -> bool:
        gain, left = gains.get(conditions.reversed_cue(test.name)), test.new.reliance
        small = left is not None and left <= min(GROSS_MARGIN, (test.old.reliance or 0) / 3)
        return small and (gain is None or gain.low > 0)

    return "improved" if all(map(is_much_reduced, relied)) else "unproven"


def about_the_cues(repair: Repair, old: AuditResult, new: AuditResult) -> Iterator[Observation]:
    """Yield what the reader should know of how each cue fared."""
    for was, now in zip(old.cues, new.cues, strict=True):
        if was.includes_anatomy or now.includes_anatomy:
            yield Observation(
                "uses_anatomy", now.name, name=now.name, is_new=not was.includes_anatomy
            )
    for test in repair.retests:
        before, after = test.old.reliance or 0, test.new.reliance or 0
        if after - before >= GROSS_MARGIN and test.new.verdict != "relies":
            yield Observation("reliance_grew", test.name, retest=test, before=before, after=after)
    retested = {cue.name for cue in new.cues if cue.tests}
    for marked in repair.data.cues:
        if marked.used and marked.name not in retested:
            yield Observation("cue_not_retested", marked.name)
        if marked.proposed and marked.finder_accuracy is None:
            yield Observation("proposals_unchecked", marked.name)


def about_the_limits(repair: Repair, task: Task, threshold: float) -> Iterator[Observation]:
    """Yield what the new model must not be used for."""
    if threshold != 0.5:
        yield Observation("own_threshold", "model", threshold=threshold)
    if repair.method == "irm":
        yield Observation("irm_caution", "method")
    if task.groups or (task.output is not None and repair.fine_tuned):
        yield Observation(
            "one_question_only", "model", disease=task.classes[1], other=task.classes[0]
        )


def _figures(result: AuditResult) -> dict[str, Performance | None]:
    found: dict[str, Performance | None] = {conditions.AS_GIVEN: result.baseline}
    for cue in result.cues:
        found |= conditions.of_cue(cue)
    found[conditions.WITHOUT_ANY_CUE] = result.together.without_cue if result.together else None
    return found | {conditions.on_set(each.name): each for each in result.external}


def _state(evidence: Evidence) -> CueState:
    state = CueState(
        verdict=evidence.verdict,
        reliance=largest_effect(evidence),
        answer=evidence.answer,
        at_most=evidence.at_most,
    )
    if isinstance(evidence, CueResult):
        return state.changed(
            without_cue=evidence.without_cue,
            reversed=evidence.reversed,
            worst_group=evidence.worst_group,
        )
    return state
