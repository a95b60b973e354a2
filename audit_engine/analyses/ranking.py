"""From each model's right and wrong answers to rankings, and the differences between models."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

import numpy as np

from audit_engine.schema import (
    ACCURACY,
    RELIANCE,
    Agreement,
    AttributeResult,
    Comparison,
    Difference,
    Estimate,
    Observation,
    RankedModel,
    Ranking,
    Reliance,
)
from audit_engine.schema.conditions import AS_GIVEN, on_set
from audit_engine.stats.intervals import ALPHA, UNKNOWN, balanced_difference, difference
from audit_engine.stats.splits import Outcomes
from audit_engine.version import VERSION


@dataclass(frozen=True)
class Answers:
    """One model under one condition."""

    cases: Sequence[str]
    outcomes: Outcomes

    def accuracy(self, alpha: float = ALPHA) -> Estimate:
        return self.outcomes.accuracy(np.ones(len(self.cases), dtype=bool), alpha) or UNKNOWN


@dataclass(frozen=True)
class Entrant:
    name: str
    as_given: Answers
    conditions: Mapping[str, Answers] = field(default_factory=dict)
    external: Mapping[str, Answers] = field(default_factory=dict)
    cues: Sequence[Reliance] = ()
    details: Mapping[str, object] = field(default_factory=dict)
    """Further fields of its RankedModel."""
    unpaired: Mapping[str, Estimate] = field(default_factory=dict)
    """Conditions whose cases can differ from model to model."""

    def measures(self) -> dict[str, Answers]:
        elsewhere = {on_set(name): answers for name, answers in self.external.items()}
        return {AS_GIVEN: self.as_given, **self.conditions, **elsewhere}

    def figures(self) -> dict[str, Estimate]:
        """Return its accuracy by every measure."""
        paired = {name: answers.accuracy() for name, answers in self.measures().items()}
        return {**paired, **self.unpaired}

    def set_of(self, measure: str) -> str | None:
        """Return the external set that a measure was taken on, if any."""
        return next((name for name in self.external if on_set(name) == measure), None)


def rank(
    entrants: Sequence[Entrant],
    *,
    source: Literal["models", "predictions"],
    title: str,
) -> Comparison:
    """Rank the models and set them against each other. `recommend` then chooses one."""
    models = [_ranked_model(entrant) for entrant in entrants]
    rankings = list(_rankings(models))
    agreements = [
        Agreement(first=one, second=other, tau=_tau(rankings[one], rankings[other]))
        for one, other in itertools.combinations(range(len(rankings)), 2)
    ]
    return Comparison(
        version=VERSION,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        title=title,
        source=source,
        classes=tuple(entrants[0].as_given.outcomes.classes),
        cases=len(entrants[0].as_given.cases),
        models=tuple(models),
        rankings=tuple(rankings),
        agreements=tuple(agreements),
        differences=tuple(_differences(entrants)),
        best_external=_best_external(models, rankings, agreements),
        recommended=None,
        reason="",
    )


def recommend(
    entrants: Sequence[Entrant], confounder: AttributeResult | None, on_anatomy: Sequence[str] = ()
) -> Observation:
    """Choose the model whose worst result is best, of those not shown to rely on a cue.

    Its lead over every rival must be shown: in the worst result, or in reliance. The code is
    `recommended`, with that model's name as its subject, or else says why none is. `on_anatomy`
    names the cues that were left out for covering anatomy.
    """
    by_name = {entrant.name: entrant for entrant in entrants}
    models = [_ranked_model(entrant) for entrant in entrants]

    def is_ahead(one: RankedModel, other: RankedModel) -> bool:
        return _is_ahead(by_name[one.name], by_name[other.name], other.worst_condition)

    if confounder:
        return Observation("confounded", "", attribute=confounder)
    if len(models) < 2:
        return Observation("one_model", "")
    if not any(model.cues or model.external for model in models):
        return Observation("only_anatomy" if on_anatomy else "nothing_tested", "", cues=on_anatomy)
    able = sorted((m for m in models if not m.at_chance), key=lambda m: -m.worst_case.value)
    if not able:
        return Observation("all_at_chance", "")
    chosen = next((model for model in able if not model.relies_on), None)
    if chosen is None or is_ahead(able[0], chosen):
        return Observation("best_relies", "", best=able[0], runner_up=chosen)
    rivals = (model for model in models if model is not chosen)
    if tied := [m for m in rivals if not is_ahead(chosen, m) and not _leans_less(chosen, m)]:
        return Observation("cannot_tell_apart", "", models=[chosen, *tied])
    return Observation("recommended", chosen.name, chosen=chosen, models=models)


def _is_ahead(one: Entrant, other: Entrant, worst: str) -> bool:
    """Return whether every result of one model is clearly above the other's `worst`.

    Results on the same cases are paired. The level is divided among the other's results, since the
    worst of many is low by chance.
    """
    ours, theirs = one.measures(), other.measures()
    alpha = ALPHA / len(other.figures())

    def lead(measure: str, figure: Estimate) -> Estimate:
        first, second = ours.get(measure), theirs.get(worst)
        paired = one.set_of(measure) == other.set_of(worst)
        if first and second and paired and set(first.cases) == set(second.cases):
            return paired_difference(first, second, alpha) or UNKNOWN
        rival = second.accuracy(alpha) if second else other.unpaired[worst]
        return difference(first.accuracy(alpha) if first else figure, rival)

    return all(lead(*each).low > 0 for each in one.figures().items())


def _leans_less(one: RankedModel, other: RankedModel) -> bool:
    """Return whether the other relies on a cue by more than any cue can move this one."""
    bounds = [cue.at_most for cue in one.cues]
    shown = [cue.at_least or 0 for cue in other.cues if cue.verdict == "relies"]
    most = max((1 if bound is None else bound for bound in bounds), default=1)
    return most < max(shown, default=0)


def paired_difference(first: Answers, second: Answers, alpha: float = ALPHA) -> Estimate | None:
    """Return the lead in accuracy on the cases that both answered, with classes weighted alike."""
    _, ours, theirs = np.intersect1d(first.cases, second.cases, return_indices=True)
    shared = first.outcomes.only(ours)
    return balanced_difference(
        shared.right, second.outcomes.right[theirs], shared.labels, shared.patients, alpha
    )


def _ranked_model(entrant: Entrant) -> RankedModel:
    figures = entrant.figures()
    worst = min(figures, key=lambda name: figures[name].value)
    classes = len(np.unique(entrant.as_given.outcomes.labels))
    return RankedModel(
        name=entrant.name,
        accuracy=figures[AS_GIVEN],
        conditions={name: figures[name] for name in (*entrant.conditions, *entrant.unpaired)},
        external={name: figures[on_set(name)] for name in entrant.external},
        cues=tuple(entrant.cues),
        reliance=max((cue.size for cue in entrant.cues), default=None),
        worst_case=figures[worst],
        worst_condition=worst,
        at_chance=figures[AS_GIVEN].low <= (1 / classes if classes > 1 else 0),
    ).changed(**entrant.details)


def _rankings(models: Sequence[RankedModel]) -> Iterator[Ranking]:
    def ranking(by: str, merits: Sequence[float], *, external: bool = False) -> Ranking:
        places = [1 + sum(other > merit + 1e-9 for other in merits) for merit in merits]
        ranks = dict(zip((model.name for model in models), places, strict=True))
        return Ranking(
            by=by, external=external, order=tuple(sorted(ranks, key=ranks.__getitem__)), ranks=ranks
        )

    yield ranking(ACCURACY, [model.accuracy.value for model in models])
    if all(model.reliance is not None for model in models):
        yield ranking(RELIANCE, [-(model.reliance or 0) for model in models])
    for name in models[0].external:
        yield ranking(name, [model.external[name].value for model in models], external=True)


def _tau(one: Ranking, other: Ranking) -> float | None:
    from scipy import stats  # Slow to import.

    sides = [[ranking.ranks[name] for name in one.ranks] for ranking in (one, other)]
    return (
        float(stats.kendalltau(*sides).statistic) if all(len(set(s)) > 1 for s in sides) else None
    )


def _best_external(
    models: Sequence[RankedModel], rankings: Sequence[Ranking], agreements: Sequence[Agreement]
) -> str | None:
    """Return the set whose ranking best tracks reliance.

    With few models, sets often tie. The one that parts the models most by reliance then wins.
    """
    reliance = np.array([model.reliance or 0 for model in models])
    tracking = {}
    for each in agreements:
        one, other = rankings[each.first], rankings[each.second]
        if one.by == RELIANCE and not one.external and other.external and (each.tau or 0) > 0:
            accuracies = [model.external[other.by].value for model in models]
            tracking[other.by] = (round(each.tau or 0, 9), -np.cov(reliance, accuracies)[0, 1])
    return max(tracking, key=tracking.__getitem__, default=None)


def _differences(entrants: Sequence[Entrant]) -> Iterator[Difference]:
    for one, other in itertools.combinations(entrants, 2):
        theirs = other.measures()
        for measure, answers in one.measures().items():
            if measure in theirs and (found := paired_difference(answers, theirs[measure])):
                yield Difference(
                    measure=measure, first=one.name, second=other.name, difference=found
                )
