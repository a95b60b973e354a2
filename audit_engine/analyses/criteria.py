"""Whether the model meets the auditor's criteria."""

from collections.abc import Iterator
from typing import Literal

from audit_engine.schema import AuditResult, Criterion, CueResult, Outcome
from audit_engine.schema.queries import coinciding, is_shortcut, overlaps_training

_WORST_FIRST: list[Outcome] = ["not_met", "not_shown", "met"]


def judged(result: AuditResult) -> tuple[Criterion, ...]:
    """Return each criterion with its outcome. There is always a tolerance."""
    settings = result.settings
    rates = (
        _rate(result, "sensitivity", settings.min_sensitivity),
        _rate(result, "specificity", settings.min_specificity),
    )
    return (*filter(None, rates), _tolerance(result))


def _rate(
    result: AuditResult, name: Literal["sensitivity", "specificity"], limit: float | None
) -> Criterion | None:
    """Judge a rate by its interval, in the untouched images and without each shortcut.

    A rate that a shortcut holds up would not survive in images that lack it.
    """
    if limit is None:
        return None
    conditions = [
        (None, result.baseline),
        *((c.name, c.without_cue) for c in result.cues if is_shortcut(c)),
    ]

    def candidates() -> Iterator[Criterion]:
        for cue, figures in conditions:
            for rates in figures.per_class if figures else ():
                rate = getattr(rates, name)
                if result.disease == rates.name or (not result.disease and rates.images):
                    below, above = rate and rate.high < limit, rate and rate.low >= limit
                    yield Criterion(
                        name=name,
                        limit=limit,
                        outcome="not_met" if below else "met" if above else "not_shown",
                        figure=rate,
                        of_class=None if result.disease else rates.name,
                        cue=cue,
                    )

    worst = min(
        candidates(),
        key=lambda each: (_WORST_FIRST.index(each.outcome), each.figure.low if each.figure else 0),
    )
    flattered = coinciding(result.attributes) or overlaps_training(result.leakage)
    if worst.outcome == "met" and flattered:
        return worst.changed(outcome="not_shown", flattered=True)
    return worst


def _tolerance(result: AuditResult) -> Criterion:
    """Judge the cue that does worst. One that is the anatomy may rightly move the model."""
    limit = result.settings.tolerance / 100

    def outcome(cue: CueResult) -> Outcome:
        effects = (test.standard_effect for test in cue.tests)
        if is_shortcut(cue) and any(max(e.low, -e.high) > limit for e in effects):
            return "not_met"
        return "met" if cue.answer == "small_at_most" else "not_shown"

    worst = min(
        (cue for cue in result.cues if cue.answer != "uses_anatomy"),
        key=lambda cue: (_WORST_FIRST.index(outcome(cue)), -(cue.at_most or 0)),
        default=None,
    )
    return Criterion(
        name="tolerance",
        limit=limit,
        outcome=outcome(worst) if worst else "not_shown",
        cue=worst.name if worst else None,
    )
