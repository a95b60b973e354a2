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
from audit_engine.stats.intervals import UNKNOWN, difference, mean_of
from audit_engine.stats.splits import Outcomes
from audit_engine.version import VERSION


@dataclass(frozen=True)
class Answers:
    """One model under one condition."""

    cases: Sequence[str]
    outcomes: Outcomes

    @property
    def accuracy(self) -> Estimate:
        return self.outcomes.accuracy(np.ones(len(self.cases), dtype=bool)) or UNKNOWN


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


def recommend(models: Sequence[RankedModel], confounder: AttributeResult | None) -> Observation:
    """Choose the model whose worst result is best, of those not shown to rely on a cue.

    The code is `recommended`, with that model's name as its subject, or else says why none is.
    """
    if confounder:
        return Observation("confounded", "", attribute=confounder)
    if len(models) < 2:
        return Observation("one_model", "")
    if not any(model.cues or model.external for model in models):
        return Observation("nothing_tested", "")
    able = sorted((m for m in models if not m.at_chance), key=lambda m: -m.worst_case.value)
    if not able:
        return Observation("all_at_chance", "")
    chosen = next((model for model in able if not model.relies_on), None)
    if chosen is None or _is_ahead(able[0], chosen):
        return Observation("best_relies", "", best=able[0], runner_up=chosen)
    rival = next((m for m in able if m is not chosen and not m.relies_on), None)
    return Observation(
        "recommended",
        chosen.name,
        chosen=chosen,
        most_accurate=max(models, key=lambda model: model.accuracy.value),
        close_rival=rival if rival and not _is_ahead(chosen, rival) else None,
    )


def _is_ahead(one: RankedModel, other: RankedModel) -> bool:
    return one is not other and difference(one.worst_case, other.worst_case).low > 0


def paired_difference(first: Answers, second: Answers) -> Estimate | None:
    """Return the lead in accuracy on the cases that both answered, with classes weighted alike."""
    _, ours, theirs = np.intersect1d(first.cases, second.cases, return_indices=True)
    if not len(ours):
        return None
    _, classes, sizes = np.unique(
        first.outcomes.labels[ours], return_inverse=True, return_counts=True
    )
    wins = first.outcomes.right[ours].astype(float) - second.outcomes.right[theirs]
    weights = len(ours) / (len(sizes) * sizes[classes])
    patients = first.outcomes.patients[ours]
    return mean_of(wins * weights, patients).net_rate(len(np.unique(patients)))


def _ranked_model(entrant: Entrant) -> RankedModel:
    figures = {name: answers.accuracy for name, answers in entrant.measures().items()}
    figures |= entrant.unpaired
    worst = min(figures, key=lambda name: figures[name].value)
    classes = len(np.unique(entrant.as_given.outcomes.labels))
    return RankedModel(
        name=entrant.name,
        accuracy=figures[AS_GIVEN],
        conditions={name: figures[name] for name in (*entrant.conditions, *entrant.unpaired)},
        external={name: answers.accuracy for name, answers in entrant.external.items()},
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
