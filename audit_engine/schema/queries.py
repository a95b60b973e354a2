"""Questions that both the analyses and the report ask of a result."""

from collections.abc import Sequence

from audit_engine.base.names import plain
from audit_engine.schema.audit import AuditResult
from audit_engine.schema.cues import CueResult, Evidence, RivalSetup, WholeImageCue
from audit_engine.schema.data import (
    TEST_SET,
    TRAINING_SET,
    AttributeResult,
    CueLink,
    ExternalSet,
    LinkStatus,
)
from audit_engine.schema.figures import Estimate, Performance


def confounded(attributes: Sequence[AttributeResult]) -> list[AttributeResult]:
    """Return those linked with the label: sites and devices, then the files' facts,
    then the rest.
    """

    def gravity(each: AttributeResult) -> tuple[bool, bool, bool, float]:
        strength = each.confounding.clearest_auc if each.confounding else 0
        return not coincides(each), not each.origin, each.source == "file", -strength

    found = (each for each in attributes if each.confounding and each.confounding.level != "none")
    return sorted(found, key=gravity)


def coincides(attribute: AttributeResult) -> bool:
    return bool(attribute.confounding and attribute.confounding.level == "coincides")


def coinciding(attributes: Sequence[AttributeResult]) -> AttributeResult | None:
    return next(filter(coincides, confounded(attributes)), None)


def links_that(external: ExternalSet, status: LinkStatus) -> list[CueLink]:
    """Return the links of this status. Painted cues decide, where one has a link to break."""
    painted = [k for k in external.links if not k.whole_image and k.status != "no_link"]
    return [link for link in painted or external.links if link.status == status]


def is_shortcut(cue: CueResult) -> bool:
    return cue.answer == "shortcut"


def is_cut_off(cue: CueResult) -> bool:
    """Return whether the model's crop hides enough of the marks to weaken every test."""
    return (cue.outside_crop or 0) >= 0.1


def contrary_rival(cue: CueResult) -> RivalSetup | None:
    """Return a rival set-up that shows a shortcut where the guess does not, or clears one."""
    contrary = ("small_at_most", "not_tested") if cue.verdict == "relies" else ("shortcut",)
    return next((rival for rival in cue.rivals if rival.answer in contrary), None)


def leans_on(quality: WholeImageCue, tolerance: float) -> bool:
    """Return whether it goes with the label, and clearly moves the model that way, if mildly."""
    mild = quality.reason == "moves_a_little" and quality.linked
    return mild and quality.tests[0].standard_effect.low > tolerance


def is_telltale(cue: CueResult) -> bool:
    """Return whether it gives the label away other than by showing the disease."""
    return bool(cue.cue_only.gives_away_label) and not cue.lies_on_anatomy


def largest_effect(evidence: Evidence) -> float | None:
    """Return the largest effect on the standard scale, which can be set beside another model's."""
    return max((abs(test.standard_effect.value) for test in evidence.tests), default=None)


def leading_effect(evidence: Evidence) -> Estimate:
    """Return the standard effect of the test that shows reliance, or else the largest."""
    tests = evidence.tests
    return max(tests, key=lambda t: (t.convicts, abs(t.standard_effect.value))).standard_effect


def losses_by_class(before: Performance, after: Performance) -> dict[int, float]:
    """Return the fall in sensitivity of each class that occurs."""
    return {
        at: was.sensitivity.value - now.sensitivity.value
        for at, (was, now) in enumerate(zip(before.per_class, after.per_class, strict=True))
        if was.sensitivity and now.sensitivity
    }


def watched_class(before: Performance, after: Performance, preferred: int | None = None) -> int:
    """Return the class that loses most by an edit, or if none does, the one that gains most."""
    losses = losses_by_class(before, after)
    return max(losses, key=lambda at: (losses[at] > 0.01, abs(losses[at]), at == preferred))


def was_trained_on(result: AuditResult) -> bool:
    """Return whether audited images or patients trained the model, as found or as stated."""
    return result.settings.report.used_in_training in ("partly", "yes") or any(
        (each.first, each.second) == (TEST_SET, TRAINING_SET)
        and (each.exact or each.near or each.patients)
        for each in (result.leakage.overlaps if result.leakage else ())
    )


def failed_rates(result: AuditResult) -> tuple[str, ...]:
    """Return which of sensitivity and specificity fall short of the auditor's lowest."""
    failed = (each.name for each in result.criteria if each.outcome == "not_met")
    return tuple(name for name in failed if name != "tolerance")


def lacks_checks(result: AuditResult) -> bool:
    """Return whether it was stopped before a check that could have found against the model."""
    stop = result.stopped
    return bool(stop and (stop.on_sample or stop.looks or set(stop.left_out) - {"attribution"}))


def subjects_of(code: str, result: AuditResult) -> list[str]:
    """Return what each finding with this code is about. It is empty if there is none."""
    return [finding.subject for finding in result.findings if finding.code == code]


def is_a_cue(attribute: str, result: AuditResult) -> bool:
    """Return whether a column only records a cue that was tested, and so adds nothing to it."""
    return any(plain(cue.name) == plain(attribute) for cue in result.cues if cue.tests)
