"""The rule that turns edits and their shams into a verdict. docs/method.md gives the reasons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import special

from audit_engine.result import EditTest, Evidence, Reason, Verdict
from audit_engine.stats.intervals import ALPHA, Mean
from audit_engine.stats.limits import (
    DECISION_MARGIN,
    FEWEST_TO_CLEAR,
    FEWEST_TO_CONVICT,
    GROSS_MARGIN,
    SCORE_MARGIN,
)
from audit_engine.stats.scores import ScoreReader
from audit_engine.stats.trials import Change, Contrast, Trials

_POWER_Z = float(special.ndtri(0.8))
_MOST_IMAGES_TO_SUGGEST = 5000


@dataclass(frozen=True)
class _Look:
    """One contrast of one test."""

    trials: Trials
    contrast: Contrast
    score: Change
    own_score: Change
    decisions: Change
    alpha: float
    """This look's share of the chance of a false conviction."""

    @property
    def pooled(self) -> bool:
        return self.contrast.among is None

    @property
    def conviction(self) -> Reason | None:
        if self.trials.within(self.contrast).patient_count() < FEWEST_TO_CONVICT:
            return None
        if _beyond(self.score, SCORE_MARGIN, self.alpha):
            return "score_moves"
        return "decisions_change" if _beyond(self.decisions, DECISION_MARGIN, self.alpha) else None


@dataclass(frozen=True)
class Judge:
    classes: Sequence[str]
    reader: ScoreReader
    hypotheses: int = 1
    """How many cues this audit tests."""

    def weigh(
        self, tests: Sequence[Trials], favoured: int | None, *, obstacle: Reason | None = None
    ) -> Evidence:
        """Any test can convict; to clear, all must. The first is on the marked images.

        `obstacle` is a reason, known to the caller, why this cue cannot be cleared.
        """
        alpha = ALPHA / (self.hypotheses * len(tests))
        looks = [self._looks(trials, favoured, alpha) for trials in tests]
        shown = [next((look for look in test if look.conviction), test[0]) for test in looks]
        reported = tuple(self._report(look) for look in shown)
        every = [look for test in looks for look in test]

        verdict: Verdict
        reason: Reason
        if tests[0].patient_count() < FEWEST_TO_CONVICT:
            verdict, reason = "inconclusive", "too_few_patients"
        elif found := next((look.conviction for look in shown if look.conviction), None):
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
            detectable_effect=_detectable([test[0] for test in looks]),
            more_images=_more_images(reason, every),
        )

    def _looks(self, trials: Trials, favoured: int | None, alpha: float) -> list[_Look]:
        """The planned contrast gets half of `alpha`, and the others share the rest."""
        contrasts = list(trials.contrasts(favoured))
        others = len(contrasts) - 1
        shares = [alpha / 2, *[alpha / 2 / others] * others] if others else [alpha]
        return [
            _Look(
                trials,
                contrast,
                trials.change(contrast, self.reader.standard),
                trials.change(contrast, self.reader.recentred),
                trials.change(contrast, self.reader.votes),
                share,
            )
            for contrast, share in zip(contrasts, shares, strict=True)
        ]

    def _report(self, look: _Look) -> EditTest:
        contrast, measured = look.contrast, look.trials.within(look.contrast)
        return EditTest(
            kind=look.trials.kind,
            images=len(measured),
            patients=measured.patient_count(),
            score_of=None if contrast.score_of is None else self.classes[contrast.score_of],
            among=None if contrast.among is None else self.classes[contrast.among],
            effect=look.own_score.effect.estimate(),
            standard_effect=look.score.effect.estimate(),
            standard_sham=look.score.sham,
            decisions=look.decisions.effect.net_rate(measured.patient_count()),
            convicts=look.conviction is not None,
            weak_sham=look.trials.weak_sham,
        )


def within_margin(effect: Mean) -> bool:
    """Two one-sided tests of equivalence, which wrongly clear at most one time in twenty."""
    return abs(effect.value) + effect.reach(2 * ALPHA) <= SCORE_MARGIN


def _beyond(change: Change, margin: float, alpha: float) -> bool:
    """Clearly past the margin, and the edit's doing rather than the sham's."""
    size = abs(change.effect.value)
    edit_alone = change.edit.value * math.copysign(1, change.effect.value)
    clear = size - change.effect.reach(alpha) > margin
    return clear and size > abs(change.sham) and edit_alone - change.edit.reach(2 * ALPHA) > margin


def _doubt(looks: Sequence[_Look]) -> Reason | None:
    """Why the cue cannot be cleared, given that nothing convicted it.

    Clearing needs every look to pass, so it needs no correction for their number.
    """
    pooled = [look for look in looks if look.pooled]
    if looks[0].trials.patient_count() < FEWEST_TO_CLEAR:
        return "too_few_to_clear"
    if any(look.trials.patient_count() < FEWEST_TO_CONVICT for look in pooled):
        return "no_cue_free_images"
    if any(abs(look.score.sham) > SCORE_MARGIN for look in pooled):
        return "sham_moves"
    if any(look.score.gross > GROSS_MARGIN + abs(look.score.edit.value) for look in pooled):
        return "moves_both_ways"
    if any(not within_margin(look.score.effect) for look in pooled):
        return "interval_too_wide"
    if any(abs(look.decisions.effect.value) > DECISION_MARGIN for look in pooled):
        return "decisions_unsettled"
    if any(_beyond(look.score, SCORE_MARGIN, ALPHA) for look in looks):
        return "one_class_moves"
    if any(_beyond(look.own_score, SCORE_MARGIN, ALPHA) for look in pooled):
        return "confidence_moves"
    return None


def _detectable(planned: Sequence[_Look]) -> float | None:
    """The smallest true effect that would be convicted four times in five."""
    sizes = [
        SCORE_MARGIN + look.score.effect.reach(look.alpha) + _POWER_Z * look.score.effect.error
        for look in planned
        if look.trials.patient_count() >= FEWEST_TO_CONVICT
    ]
    return min(1.0, *sizes) if sizes else None


def _more_images(reason: Reason, looks: Sequence[_Look]) -> int | None:
    """About how many more marked images would settle it, if the effect stays as it is."""
    marked, patients = len(looks[0].trials), looks[0].trials.patient_count()
    if reason == "too_few_patients":
        return math.ceil(marked * (2 * FEWEST_TO_CONVICT / patients - 1))
    if reason not in ("too_few_to_clear", "interval_too_wide"):
        return None

    def growth(look: _Look, alpha: float) -> float:
        effect = look.score.effect
        distance = max(1e-6, abs(abs(effect.value) - SCORE_MARGIN))
        return ((effect.reach(alpha) + _POWER_Z * effect.error) / distance) ** 2

    usable = [k for k in looks if k.pooled and k.trials.patient_count() >= FEWEST_TO_CONVICT]
    outside = [look for look in usable if abs(look.score.effect.value) > SCORE_MARGIN]
    if outside:
        factor = min(growth(look, look.alpha) for look in outside)
    else:
        factor = max(FEWEST_TO_CLEAR / patients, *(growth(look, 2 * ALPHA) for look in usable))
    more = max(5, math.ceil(marked * (factor - 1) / 5) * 5)
    return more if more <= _MOST_IMAGES_TO_SUGGEST else None
