"""The rule that turns edits and their shams into a verdict, a bound and an answer.

docs/method.md gives the reasons.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scipy import special

from audit_engine.schema import Answer, EditTest, Estimate, Evidence, Reason, Verdict
from audit_engine.stats.intervals import ALPHA, Mean
from audit_engine.stats.limits import (
    DECISION_MARGIN,
    FEWEST_FOR_EQUIVALENCE,
    FEWEST_FOR_RELIANCE,
    GROSS_MARGIN,
    SCORE_MARGIN,
    TOLERANCE,
)
from audit_engine.stats.paired_scores import Contrast, PairedScores, ScoreChange, joined
from audit_engine.stats.scores import LEAST_TYPICAL_SCORE, ScoreReader

_POWER_Z = float(special.ndtri(0.8))
_MOST_IMAGES_TO_SUGGEST = 5000
_EQUIVALENCE_ALPHA = 0.035
"""Low enough that the true rate of wrong clearing stays under 5% where scores are skewed."""
_TYPICAL_FLIP = 2 * LEAST_TYPICAL_SCORE - 1
"""What a typical answer loses on the standard scale when it turns into the opposite one."""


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
    tried: float
    """The patients in whom any test of this cue could have shown a flip under this contrast."""
    level: float
    """The chance that its interval misses."""
    strictness: float = 1
    """Multiplies the margins that it must pass to show reliance."""

    @property
    def interval(self) -> Estimate:
        return effect_interval(self.score.effect, self.tried, self.level)

    @property
    def bound(self) -> float:
        return max(-self.interval.low, self.interval.high)

    @property
    def pooled(self) -> bool:
        return self.contrast.among is None

    @property
    def reliance_shown(self) -> Reason | None:
        if self.scores.within(self.contrast).patient_count() < FEWEST_FOR_RELIANCE:
            return None
        if _beyond(self.score, self.strictness * SCORE_MARGIN, self.alpha):
            return "score_moves"
        changed = _beyond(self.decisions, self.strictness * DECISION_MARGIN, self.alpha)
        return "decisions_change" if changed else None

    def projected(self, share: float) -> "_Comparison":
        """Return it as it would be, had this been only `share` of the images and the rest alike."""

        def narrowed(mean: Mean) -> Mean:
            return Mean(mean.value, mean.error * math.sqrt(share), mean.degrees_of_freedom / share)

        score, decisions = (
            replace(change, effect=narrowed(change.effect), edit=narrowed(change.edit))
            for change in (self.score, self.decisions)
        )
        return replace(self, score=score, decisions=decisions)


@dataclass(frozen=True)
class VerdictRule:
    classes: Sequence[str]
    reader: ScoreReader
    hypotheses: int = 1
    """How many cues this audit tests."""
    tolerance: float = TOLERANCE
    as_in_0_4: bool = False
    """Take each test alone and ignore rare flips, so that an audit by 0.4.0 repeats."""
    alpha: float = ALPHA
    """The chance of each false claim, and that an interval misses. It is less at an early look."""

    def decide(
        self, tests: Sequence[PairedScores], favoured: int | None, *, obstacle: Reason | None = None
    ) -> Evidence:
        """Give the verdict, the bound and the answer.

        Any test can show reliance, and all must agree to show equivalence. The first is on the
        marked images. `obstacle` is a reason, known to the caller, why the cue cannot be cleared.
        """
        comparisons = self._every_comparison(tests, favoured)
        shown = [
            next((comparison for comparison in test if comparison.reliance_shown), test[0])
            for test in comparisons
        ]
        jointly = not any(each.reliance_shown for each in shown) and self._shown_jointly(shown)
        reported = tuple(self._report(comparison, jointly) for comparison in shown)
        every = [comparison for test in comparisons for comparison in test]

        verdict: Verdict
        reason: Reason
        if tests[0].patient_count() < FEWEST_FOR_RELIANCE:
            verdict, reason = "inconclusive", "too_few_patients"
        elif found := next(
            (comparison.reliance_shown for comparison in shown if comparison.reliance_shown), None
        ):
            verdict, reason = "relies", found
        elif jointly:
            verdict, reason = "relies", "score_moves"
        elif doubt := obstacle or _doubt(every, lenient=self.as_in_0_4):
            verdict, reason = "inconclusive", doubt
        else:
            verdict, reason = "no_reliance", "inside_margin"
        bound = max(each.bound for each in (*shown, *(each for each in every if each.pooled)))
        answer: Answer = "shortcut"
        if verdict == "relies":
            doubt = None
        else:
            doubt = reason if reason == "too_few_patients" else obstacle or self._not_small(every)
            answer = "unsettled" if doubt else "small_at_most"
        return Evidence(
            verdict=verdict,
            reason=reason,
            answer=answer,
            at_most=bound,
            doubt=doubt,
            effect=next((test for test in reported if test.convicts), reported[0]).effect,
            tests=reported,
            detectable_effect=_detectable([test[0] for test in comparisons]),
            more_images=_more_images(doubt, every, self.tolerance),
        )

    def would_show_reliance(
        self, tests: Sequence[PairedScores], favoured: int | None, share: float
    ) -> bool:
        """Return whether all the images would, if the rest were like this `share` of them."""
        comparisons = self._every_comparison(tests, favoured)
        return any(each.projected(share).reliance_shown for test in comparisons for each in test)

    def _every_comparison(
        self, tests: Sequence[PairedScores], favoured: int | None
    ) -> list[list[_Comparison]]:
        alpha = self.alpha / (self.hypotheses * len(tests))
        comparisons = [self._comparisons(scores, tests, favoured, alpha) for scores in tests]
        removal = comparisons[0][0]
        # At an early look the bound is still to shrink.
        size = removal.bound if self.alpha == ALPHA else abs(removal.score.effect.value)
        if self._removes_and_inserts(tests) and size <= TOLERANCE:
            # An inserted mark is only an estimate of a real one, and the real ones hardly matter.
            comparisons[1] = [replace(each, strictness=2) for each in comparisons[1]]
        return comparisons

    def _removes_and_inserts(self, tests: Sequence[PairedScores]) -> bool:
        return not self.as_in_0_4 and [test.kind for test in tests] == ["removal", "insertion"]

    def _shown_jointly(self, planned: Sequence[_Comparison]) -> bool:
        """Return whether removal and insertion together show that the cue raises its class's score.

        Each must seem to, by more than the margin.
        """
        if not self._removes_and_inserts([each.scores for each in planned]):
            return False
        if any(each.scores.patient_count() < FEWEST_FOR_RELIANCE for each in planned):
            return False
        if any(min(c.score.effect.value, c.score.edit.value) <= SCORE_MARGIN for c in planned):
            return False
        removal, insertion = planned
        change = joined(removal.scores, insertion.scores).change(
            removal.contrast, self.reader.standard
        )
        return _beyond(change, SCORE_MARGIN, self.alpha / self.hypotheses)

    def _not_small(self, comparisons: Sequence[_Comparison]) -> Reason | None:
        """Return why the effect cannot be called small, given that reliance was not shown."""
        pooled, limit = [each for each in comparisons if each.pooled], self.tolerance
        if any(each.scores.patient_count() < FEWEST_FOR_RELIANCE for each in pooled):
            return "no_cue_free_images"
        if any(abs(each.score.sham) > 2 * limit for each in pooled):
            return "sham_moves"
        if any(each.score.gross > 2 * limit + abs(each.score.edit.value) for each in pooled):
            return "moves_both_ways"
        if any(_beyond(each.score, limit, ALPHA) for each in comparisons if not each.pooled):
            return "one_class_moves"
        if unseen_share(pooled[0].tried, self.alpha) > limit:
            return "too_few_to_clear"
        if any(each.bound > limit for each in pooled):
            return "interval_too_wide"
        if any(_many_change(each, limit) for each in pooled):
            return "decisions_unsettled"
        if any(_beyond(each.own_score, limit, ALPHA) for each in pooled):
            return "confidence_moves"
        if any(_class_may_move(each, limit) for each in comparisons if not each.pooled):
            return "one_class_moves"
        return None

    def _comparisons(
        self,
        scores: PairedScores,
        tests: Sequence[PairedScores],
        favoured: int | None,
        alpha: float,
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
                sum(test.within(contrast).effective_patients() for test in tests),
                self.alpha,
            )
            for contrast, share in zip(contrasts, shares, strict=True)
        ]

    def _report(self, comparison: _Comparison, jointly: bool) -> EditTest:
        contrast, measured = comparison.contrast, comparison.scores.within(comparison.contrast)
        return EditTest(
            kind=comparison.scores.kind,
            images=len(measured),
            patients=measured.patient_count(),
            score_of=None if contrast.score_of is None else self.classes[contrast.score_of],
            among=None if contrast.among is None else self.classes[contrast.among],
            effect=effect_interval(comparison.own_score.effect, comparison.tried, self.alpha),
            standard_effect=comparison.interval,
            standard_sham=comparison.score.sham,
            decisions=comparison.decisions.effect.net_rate(measured.effective_patients()),
            convicts=jointly or comparison.reliance_shown is not None,
            weak_sham=comparison.scores.weak_sham,
        )


def unseen_share(patients: float, alpha: float) -> float:
    """Return the largest share of patients of whom so many would hold none, with chance `alpha`."""
    return float(1 - alpha ** (1 / max(1, patients)))


def effect_interval(effect: Mean, patients: float, alpha: float = ALPHA) -> Estimate:
    """Return the interval of an effect, allowing for patients of a kind that was not met.

    A cue may flip a few patients and leave the rest alone, and then a sample often shows no spread
    at all. Where the effect is clearly past the margin, those not met are taken to be unmoved at
    the least, and not to move the other way.
    """
    (below, above), unseen, value = effect.reach(alpha), unseen_share(patients, alpha), effect.value
    least = 0 if value - effect.half_width(alpha) > SCORE_MARGIN else -1
    most = 0 if value + effect.half_width(alpha) < -SCORE_MARGIN else 1
    return Estimate(
        value=value,
        low=min(value, max(-1, min(value - below, value + unseen * (least - value)))),
        high=max(value, min(1, max(value + above, value + unseen * (most - value)))),
    )


def _within_margin(comparison: _Comparison, lenient: bool) -> bool:
    """Run two one-sided tests of equivalence, a little under the comparison's level."""
    effect = comparison.score.effect
    if lenient:
        return abs(effect.value) + effect.half_width(2 * ALPHA) <= SCORE_MARGIN
    below, above = effect.reach(2 * _EQUIVALENCE_ALPHA * (comparison.level / ALPHA))
    return max(below - effect.value, effect.value + above) <= SCORE_MARGIN


def _many_change(comparison: _Comparison, tolerance: float) -> bool:
    """Return whether changed answers clearly pass the tolerance, or seem to pass twice that."""
    changed = comparison.decisions.effect
    return abs(changed.value) - min(changed.half_width(), tolerance) > tolerance


def _class_may_move(comparison: _Comparison, tolerance: float) -> bool:
    """Return whether one class seems to move by twice the tolerance, though not clearly."""
    change = comparison.score
    return min(abs(change.effect.value), abs(change.edit.value)) > 2 * tolerance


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


def _doubt(comparisons: Sequence[_Comparison], *, lenient: bool) -> Reason | None:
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
    if any(not _within_margin(comparison, lenient) for comparison in pooled):
        return "interval_too_wide"
    if (
        not lenient
        and _TYPICAL_FLIP * unseen_share(pooled[0].tried, pooled[0].level) > SCORE_MARGIN
    ):
        return "too_few_to_clear"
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


def _more_images(
    doubt: Reason | None, comparisons: Sequence[_Comparison], tolerance: float
) -> int | None:
    """Return about how many more marked images would settle it, if the effect stays as it is."""
    marked, patients = len(comparisons[0].scores), comparisons[0].scores.patient_count()
    if doubt == "too_few_patients":
        return math.ceil(marked * (2 * FEWEST_FOR_RELIANCE / patients - 1))
    if doubt not in ("too_few_to_clear", "interval_too_wide"):
        return None

    def growth(comparison: _Comparison, alpha: float, distance: float) -> float:
        effect = comparison.score.effect
        needed = effect.half_width(alpha) + _POWER_Z * effect.error
        return (needed / distance) ** 2 if distance > 0 else math.inf

    def growth_for_rare_flips(comparison: _Comparison, distance: float) -> float:
        needed = math.log(ALPHA) / math.log1p(-distance) if distance > 0 else math.inf
        return needed / comparison.tried

    pooled = [(each, abs(each.score.effect.value)) for each in comparisons if each.pooled]
    to_convict = min(growth(each, each.alpha, size - SCORE_MARGIN) for each, size in pooled)
    to_clear = max(
        max(growth(each, ALPHA, tolerance - size), growth_for_rare_flips(each, tolerance - size))
        for each, size in pooled
    )
    more = marked * (min(to_convict, to_clear) - 1)
    return max(5, math.ceil(more / 5) * 5) if more <= _MOST_IMAGES_TO_SUGGEST else None
