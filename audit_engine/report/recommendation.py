"""The words for which model to prefer and why, or why none can be."""

from collections.abc import Iterator, Sequence

from audit_engine.report.data_sentences import cannot_validate
from audit_engine.report.numbers import joined, named, percent
from audit_engine.schema import Comparison, Observation, RankedModel
from audit_engine.schema.conditions import AS_GIVEN

_NO_RANKING = {
    "one_model": "There is only one model, so there is nothing to rank.",
    "nothing_tested": (
        "Nothing here tests for a shortcut, and accuracy alone would reward one. Add a cue or an "
        "external set."
    ),
    "all_at_chance": "No model is clearly better than guessing on these cases.",
}


def with_recommendation(comparison: Comparison, choice: Observation) -> Comparison:
    """Return the comparison with the outcome of `analyses.ranking.recommend` in words."""
    if choice.code == "recommended":
        reason = " ".join(_reasons(**choice.facts))
        return comparison.changed(recommended=choice.subject, reason=reason)
    if choice.code == "confounded":
        return comparison.changed(reason=cannot_validate(**choice.facts))
    if choice.code == "best_relies":
        return comparison.changed(reason=_best_relies(**choice.facts))
    if choice.code == "only_anatomy":
        return comparison.changed(reason=_only_anatomy(**choice.facts))
    if choice.code == "cannot_tell_apart":
        tied = choice.facts["models"]
        return comparison.changed(reason=_too_close(tied), tied=tuple(m.name for m in tied))
    return comparison.changed(reason=_NO_RANKING[choice.code])


def _only_anatomy(cues: Sequence[str]) -> str:
    """Say why no model is recommended, where every cue that was painted covers anatomy."""
    return (
        f"The paint of {_listed(cues)} covers anatomy, where a model may be right to look, so it "
        "cannot show a shortcut. Paint only the mark itself, or add another cue or hospital."
    )


def _too_close(models: Sequence[RankedModel]) -> str:
    results = joined([f"{percent(m.worst_case.value)} for {named(m.name)}" for m in models])
    parts = [
        f"{_listed([m.name for m in models])} cannot be told apart on these cases.",
        f"The worst result is {results}, and that lead could be chance.",
    ]
    parts += [
        f"{named(m.name)} relies on {_listed(m.relies_on)}, but {named(models[0].name)} was not "
        "shown to lean less."
        for m in models
        if m.relies_on
    ]
    return " ".join([*parts, "More cases, or a set from another hospital, could part them."])


def _best_relies(best: RankedModel, runner_up: RankedModel | None) -> str:
    others = "Every model that beats guessing relies on a cue."
    if runner_up:
        others = f"{named(runner_up.name)} was not shown to rely on one, but {_worst(runner_up)}."
    return (
        f"{named(best.name)} holds up best: {_worst(best)}. But it relies on "
        f"{_listed(best.relies_on)}. {others}"
    )


def _reasons(chosen: RankedModel, models: Sequence[RankedModel]) -> Iterator[str]:
    most_accurate = max(models, key=lambda model: model.accuracy.value)
    if failed := chosen.failed_criteria:
        rates = {name: getattr(chosen, name) for name in failed}
        parts = [
            name + (f" of {percent(rate.value)}" if rate else "") for name, rate in rates.items()
        ]
        yield f"Its {joined(parts)} {'fall' if failed[1:] else 'falls'} short."
    if small := [cue.cue for cue in chosen.cues if cue.answer == "small_at_most"]:
        yield f"The effect of {_listed(small)} on it is small at most."
    if unsettled := [cue.cue for cue in chosen.cues if cue.cue not in small]:
        yield (
            f"Whether it relies on {_listed(unsettled)} is not settled: its own audit says what "
            "would settle that."
        )
    worst = "no test lowers that" if chosen.worst_condition == AS_GIVEN else _worst(chosen)
    yield f"It scores {percent(chosen.accuracy.value)} as given, and {worst}."
    if chosen.other_shortcuts:
        yield f"Beware that it does rely on {joined(chosen.other_shortcuts)}."
    if most_accurate.accuracy.value > chosen.accuracy.value:
        name, cues = named(most_accurate.name), most_accurate.relies_on
        because = f"it relies on {_listed(cues)}, and " if cues else ""
        yield (
            f"{name} scores higher as given ({percent(most_accurate.accuracy.value)}), but "
            f"{because}{_worst(most_accurate)}."
        )
    elif reliant := [model for model in models if model.relies_on]:
        yield " ".join(f"{named(m.name)} relies on {_listed(m.relies_on)}." for m in reliant[:3])


def _worst(model: RankedModel) -> str:
    return f"its worst result is {percent(model.worst_case.value)}, {model.worst_condition}"


def _listed(cues: Sequence[str]) -> str:
    return joined([named(cue) for cue in cues])
