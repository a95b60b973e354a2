"""The old model's audit beside the new one's, and what that says of the repair."""

from collections.abc import Iterator, Sequence

from audit_engine.analyses.ranking import paired_difference
from audit_engine.report import conditions
from audit_engine.report.data_sentences import QUALITY_NAMES, coinciding
from audit_engine.report.sentences import is_shortcut
from audit_engine.schema import (
    AuditResult,
    Change,
    CueResult,
    CueState,
    Evidence,
    Performance,
    RepairOutcome,
    Retest,
)
from audit_engine.stats.limits import GROSS_MARGIN
from audit_engine.workflows.compare.from_audits import Audited

_USELESS = ("constant_model", "classes_swapped", "at_chance")


def changes(old: Audited, new: Audited) -> Iterator[Change]:
    earlier = _figures(old.result)
    for condition, figures in _figures(new.result).items():
        if figures and (was := earlier.get(condition)):
            before, after = old.answers[was.key], new.answers[figures.key]
            yield Change(
                condition=condition,
                old=was.balanced_accuracy or before.accuracy,
                new=figures.balanced_accuracy or after.accuracy,
                difference=paired_difference(after, before),
            )


def retests(old: AuditResult, new: AuditResult) -> Iterator[Retest]:
    """A region that the model may be right to use is no shortcut, and is left to the audits."""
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
    """The gravest that applies. Only a cleared cue counts as repaired."""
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


def _figures(result: AuditResult) -> dict[str, Performance | None]:
    found: dict[str, Performance | None] = {conditions.AS_GIVEN: result.baseline}
    for cue in result.cues:
        found |= conditions.of_cue(cue)
    found[conditions.WITHOUT_ANY_CUE] = result.together.without_cue if result.together else None
    return found | {conditions.on_set(each.name): each for each in result.external}


def _state(evidence: Evidence) -> CueState:
    state = CueState(verdict=evidence.verdict, reliance=conditions.largest_effect(evidence))
    if isinstance(evidence, CueResult):
        return state.changed(reversed=evidence.reversed, worst_group=evidence.worst_group)
    return state
