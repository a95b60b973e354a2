"""The rule that turns edits and their shams into a verdict. docs/method.md gives the reasons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import special

from audit_engine.schema import EditTest, Evidence, Reason, Verdict
from audit_engine.stats.intervals import ALPHA, Mean
from audit_engine.stats.limits import (
    DECISION_MARGIN,
    FEWEST_FOR_EQUIVALENCE,
    FEWEST_FOR_RELIANCE,
    GROSS_MARGIN,
    SCORE_MARGIN,
)
from audit_engine.stats.paired_scores import Contrast, PairedScores, ScoreChange
from audit_engine.stats.scores import ScoreReader

_POWER_Z = float(special.ndtri(0.8))
_MOST_IMAGES_TO_SUGGEST = 5000


@dataclass(frozen=True)
class _Comparison:
    """One contrast of one test."""

    scores: PairedScores
    contrast: Contrast
    score: ScoreChange
    own_score: ScoreChange
    decisions: ScoreChange
    alpha: float
    """This comparison's share of the chance of falsely showing reliance."""

    @property
    def pooled(self) -> bool:
        return self.contrast.among is None

    @property
    def reliance_shown(self) -> Reason | None:
        if self.scores.within(self.contrast).patient_count() < FEWEST_FOR_RELIANCE:
            return None
        if _beyond(self.score, SCORE_MARGIN, self.alpha):
            return "score_moves"
        return "decisions_change" if _beyond(self.decisions, DECISION_MARGIN, self.alpha) else None


@dataclass(frozen=True)
class VerdictRule:
    classes: Sequence[str]
    reader: ScoreReader
    hypotheses: int = 1
    """How many cues this audit tests."""

    def decide(
        self, tests: Sequence[PairedScores], favoured: int | None, *, obstacle: Reason | None = None
    ) -> Evidence:
        """Give the verdict.

        Any test can show reliance, and all must agree to show equivalence. The first is on the
        marked images. `obstacle` is a reason, known to the caller, why equivalence cannot be shown.
        """
        alpha = ALPHA / (self.hypotheses * len(tests))
        comparisons = [self._comparisons(scores, favoured, alpha) for scores in tests]
        shown = [
            next((comparison for comparison in test if comparison.reliance_shown), test[0])
            for test in comparisons
        ]
        reported = tuple(self._report(comparison) for comparison in shown)
        every = [comparison for test in comparisons for comparison in test]

        verdict: Verdict
        reason: Reason
        if tests[0].patient_count() < FEWEST_FOR_RELIANCE:
            verdict, reason = "inconclusive", "too_few_patients"
        elif found := next(
            (comparison.reliance_shown for comparison in shown if comparison.reliance_shown), None
        ):
            verdict, reason = "relies", found
        elif doubt := obstacle or _doubt(every):
            verdict, reason = "inconclusive", doubt
        else:
            verdict, reason = "no_reliance", "inside_margin"
        return Evidence(
            verdict=verdict,
            reason=reason,
            effect=next((test for test in reported if test.convicts), reported[0]).effect,
            tests=reported,
            detectable_effect=_detectable([test[0] for test in comparisons]),
            more_images=_more_images(reason, every),
        )

    def _comparisons(
        self, scores: PairedScores, favoured: int | None, alpha: float
    ) -> list[_Comparison]:
        """Compare the edit with its sham under each contrast.

        The planned contrast gets half of `alpha`, and the others share the rest.
        """
        contrasts = list(scores.contrasts(favoured))
        others = len(contrasts) - 1
        shares = [alpha / 2, *[alpha / 2 / others] * others] if others else [alpha]
        return [
            _Comparison(
                scores,
                contrast,
                scores.change(contrast, self.reader.standard),
                scores.change(contrast, self.reader.recentred),
                scores.change(contrast, self.reader.votes),
                share,
            )
            for contrast, share in zip(contrasts, shares, strict=True)
        ]

    def _report(self, comparison: _Comparison) -> EditTest:
        contrast, measured = comparison.contrast, comparison.scores.within(comparison.contrast)
        return EditTest(
            kind=comparison.scores.kind,
            images=len(measured),
            patients=measured.patient_count(),
            score_of=None if contrast.score_of is None else self.classes[contrast.score_of],
            among=None if contrast.among is None else self.classes[contrast.among],
            effect=comparison.own_score.effect.estimate(),
            standard_effect=comparison.score.effect.estimate(),
            standard_sham=comparison.score.sham,
            decisions=comparison.decisions.effect.net_rate(measured.patient_count()),
            convicts=comparison.reliance_shown is not None,
            weak_sham=comparison.scores.weak_sham,
        )


def within_margin(effect: Mean) -> bool:
    """Run two one-sided tests of equivalence, at a level of one in twenty."""
    return abs(effect.value) + effect.half_width(2 * ALPHA) <= SCORE_MARGIN


def _beyond(change: ScoreChange, margin: float, alpha: float) -> bool:
    """Return whether the change is clearly past the margin, and the edit's doing rather than the
    sham's.
    """
    size = abs(change.effect.value)
    edit_alone = change.edit.value * math.copysign(1, change.effect.value)
    beyond_chance = size - change.effect.half_width(alpha) > margin
    return (
        beyond_chance
        and size > abs(change.sham)
        and edit_alone - change.edit.half_width(2 * ALPHA) > margin
    )


def _doubt(comparisons: Sequence[_Comparison]) -> Reason | None:
    """Return why equivalence is not shown, given that reliance was not.

    That needs every comparison to pass, so it needs no correction for their number.
    """
    pooled = [comparison for comparison in comparisons if comparison.pooled]
    if comparisons[0].scores.patient_count() < FEWEST_FOR_EQUIVALENCE:
        return "too_few_to_clear"
    if any(comparison.scores.patient_count() < FEWEST_FOR_RELIANCE for comparison in pooled):
        return "no_cue_free_images"
    if any(abs(comparison.score.sham) > SCORE_MARGIN for comparison in pooled):
        return "sham_moves"
    if any(
        comparison.score.gross > GROSS_MARGIN + abs(comparison.score.edit.value)
        for comparison in pooled
    ):
        return "moves_both_ways"
    if any(not within_margin(comparison.score.effect) for comparison in pooled):
        return "interval_too_wide"
    if any(abs(comparison.decisions.effect.value) > DECISION_MARGIN for comparison in pooled):
        return "decisions_unsettled"
    if any(_beyond(comparison.score, SCORE_MARGIN, ALPHA) for comparison in comparisons):
        return "one_class_moves"
    if any(_beyond(comparison.own_score, SCORE_MARGIN, ALPHA) for comparison in pooled):
        return "confidence_moves"
    return None


def _detectable(planned: Sequence[_Comparison]) -> float | None:
    """Return the smallest true effect that would show reliance four times in five."""
    sizes = [
        SCORE_MARGIN
        + comparison.score.effect.half_width(comparison.alpha)
        + _POWER_Z * comparison.score.effect.error
        for comparison in planned
        if comparison.scores.patient_count() >= FEWEST_FOR_RELIANCE
    ]
    return min(1.0, *sizes) if sizes else None


def _more_images(reason: Reason, comparisons: Sequence[_Comparison]) -> int | None:
    """Return about how many more marked images would settle it, if the effect stays as it is."""
    marked, patients = len(comparisons[0].scores), comparisons[0].scores.patient_count()
    if reason == "too_few_patients":
        return math.ceil(marked * (2 * FEWEST_FOR_RELIANCE / patients - 1))
    if reason not in ("too_few_to_clear", "interval_too_wide"):
        return None

    def growth(comparison: _Comparison, alpha: float) -> float:
        effect = comparison.score.effect
        distance = max(1e-6, abs(abs(effect.value) - SCORE_MARGIN))
        return ((effect.half_width(alpha) + _POWER_Z * effect.error) / distance) ** 2

    usable = [
        k for k in comparisons if k.pooled and k.scores.patient_count() >= FEWEST_FOR_RELIANCE
    ]
    outside = [
        comparison for comparison in usable if abs(comparison.score.effect.value) > SCORE_MARGIN
    ]
    if outside:
        factor = min(growth(comparison, comparison.alpha) for comparison in outside)
    else:
        factor = max(
            FEWEST_FOR_EQUIVALENCE / patients,
            *(growth(comparison, 2 * ALPHA) for comparison in usable),
        )
    more = max(5, math.ceil(marked * (factor - 1) / 5) * 5)
    return more if more <= _MOST_IMAGES_TO_SUGGEST else None
