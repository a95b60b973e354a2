"""Whether the model meets the auditor's criteria."""

from collections.abc import Iterator, Sequence
from typing import Literal

from audit_engine.schema import AuditResult, Criterion, Evidence, Outcome, Performance
from audit_engine.schema.queries import coinciding, lacks_checks, was_trained_on
from audit_engine.schema.review import Suspect

_WORST_FIRST: list[Outcome] = ["not_met", "not_shown", "met"]


def judged(result: AuditResult) -> tuple[Criterion, ...]:
    """Return each criterion with its outcome. There is always a tolerance."""
    settings = result.settings
    rates = (
        _rate(result, "sensitivity", settings.min_sensitivity),
        _rate(result, "specificity", settings.min_specificity),
    )
    criteria = unless_flattered([*filter(None, rates), _tolerance(result)], result)
    return tuple(_unless_stopped(each, result) for each in criteria)


def _unless_stopped(criterion: Criterion, result: AuditResult) -> Criterion:
    """Count none as met before every check is made, and judge no rate on a mere sample."""
    on_sample = result.stopped and result.stopped.on_sample and criterion.figure
    is_open = on_sample or (criterion.outcome == "met" and lacks_checks(result))
    return criterion.changed(outcome="not_shown") if is_open else criterion


def unless_flattered(criteria: Sequence[Criterion], result: AuditResult) -> tuple[Criterion, ...]:
    """Count no rate as met on images that are confounded, or that trained the model."""
    flatters = coinciding(result.attributes) or was_trained_on(result)
    return tuple(
        each.changed(outcome="not_shown" if flatters else "met", flattered=bool(flatters))
        if each.figure and (each.outcome == "met" or each.flattered) and not lacks_checks(result)
        else each
        for each in criteria
    )


def _suspects(result: AuditResult) -> Iterator[tuple[Suspect, str, Evidence, Performance | None]]:
    """Yield the cues, and any other shortcut, each with the figures without it."""
    yield from (("cue", cue.name, cue, cue.without_cue) for cue in result.cues)
    if (both := result.together) and both.answer == "shortcut":
        yield "together", "", both, both.without_cue
    for quality in result.whole_image:
        if quality.verdict == "relies":
            yield "whole_image", quality.name, quality, quality.altered


def _rate(
    result: AuditResult, name: Literal["sensitivity", "specificity"], limit: float | None
) -> Criterion | None:
    """Judge a rate by its interval, in the untouched images and without each shortcut.

    A rate that a shortcut holds up would not survive in images that lack it.
    """
    if limit is None:
        return None
    conditions: list[tuple[Suspect | None, str, Performance]] = [(None, "", result.baseline)]
    for kind, subject, evidence, figures in _suspects(result):
        conditions += (
            [(kind, subject, figures)] if figures and evidence.answer == "shortcut" else []
        )
    candidates = []
    for edited, subject, figures in conditions:
        for rates in figures.per_class:
            if result.disease == rates.name or (not result.disease and rates.images):
                rate = getattr(rates, name)
                below, above = rate and rate.high < limit, rate and rate.low >= limit
                candidates.append(
                    Criterion(
                        name=name,
                        limit=limit,
                        outcome="not_met" if below else "met" if above else "not_shown",
                        figure=rate,
                        of_class=None if result.disease else rates.name,
                        kind=edited,
                        subject=subject,
                    )
                )
    return min(
        candidates,
        key=lambda each: (_WORST_FIRST.index(each.outcome), each.figure.low if each.figure else 0),
    )


def _tolerance(result: AuditResult) -> Criterion:
    """Judge the suspect that does worst. One that is the anatomy may rightly move the model."""
    limit = result.settings.tolerance / 100

    def outcome(evidence: Evidence) -> Outcome:
        effects = (test.standard_effect for test in evidence.tests)
        if evidence.answer == "shortcut" and any(max(e.low, -e.high) > limit for e in effects):
            return "not_met"
        return "met" if evidence.answer == "small_at_most" else "not_shown"

    candidates = (
        Criterion(name="tolerance", limit=limit, outcome=outcome(each), kind=kind, subject=subject)
        for kind, subject, each, _ in _suspects(result)
        if each.answer != "uses_anatomy"
    )
    untested = Criterion(name="tolerance", limit=limit, outcome="not_shown")
    return min(candidates, key=lambda each: _WORST_FIRST.index(each.outcome), default=untested)
