"""Which model to prefer and why, or why none can be."""

from collections.abc import Sequence

from audit_engine.report.numbers import joined, named, percent
from audit_engine.schema import RankedModel
from audit_engine.stats.intervals import difference


def recommend(models: Sequence[RankedModel], invalid: str | None) -> tuple[str | None, str]:
    """The one that holds up best in its worst test, of those not shown to rely on a cue."""
    if invalid:
        return None, invalid
    if len(models) < 2:
        return None, "There is only one model, so there is nothing to rank."
    if not any(model.cues or model.external for model in models):
        return None, (
            "Nothing here tests for a shortcut, and accuracy alone would reward one. Add a cue or "
            "an external set."
        )
    able = sorted((m for m in models if not m.at_chance), key=lambda m: -m.worst_case.value)
    if not able:
        return None, "No model is clearly better than guessing on these cases."
    chosen = next((model for model in able if not model.relies_on), None)
    if chosen is None or _clearly_ahead(able[0], chosen):
        others = (
            "Every model that beats guessing relies on a cue."
            if chosen is None
            else f"{named(chosen.name)} was not shown to rely on one, but {_worst(chosen)}."
        )
        return None, (
            f"{named(able[0].name)} holds up best: {_worst(able[0])}. But it relies on "
            f"{_listed(able[0].relies_on)}. {others}"
        )
    return chosen.name, " ".join(filter(None, _reasons(chosen, models, able)))


def _reasons(
    chosen: RankedModel, models: Sequence[RankedModel], able: Sequence[RankedModel]
) -> list[str]:
    cleared = [cue.cue for cue in chosen.cues if cue.verdict == "no_reliance"]
    unsettled = [cue.cue for cue in chosen.cues if cue.cue not in cleared]
    leader = max(models, key=lambda model: model.accuracy.value)
    rival = next((m for m in able if m is not chosen and not m.relies_on), None)
    reasons = [
        f"No effect of {_listed(cleared)} on it was found." * bool(cleared),
        f"It was not shown to rely on {_listed(unsettled)}, nor cleared." * bool(unsettled),
        f"It is {percent(chosen.accuracy.value)} right as given, and {_worst(chosen)}.",
    ]
    if leader.accuracy.value > chosen.accuracy.value:
        because = f"it relies on {_listed(leader.relies_on)}, and " * bool(leader.relies_on)
        reasons.append(
            f"{named(leader.name)} scores higher as given ({percent(leader.accuracy.value)}), but "
            f"{because}{_worst(leader)}."
        )
    if rival and not _clearly_ahead(chosen, rival):
        reasons.append(f"Its lead over {named(rival.name)} could be chance.")
    if chosen.other_shortcuts:
        reasons.append(f"Beware that it does rely on {joined(chosen.other_shortcuts)}.")
    return reasons


def _clearly_ahead(one: RankedModel, other: RankedModel) -> bool:
    return one is not other and difference(one.worst_case, other.worst_case).low > 0


def _worst(model: RankedModel) -> str:
    return f"its worst result is {percent(model.worst_case.value)}, {model.worst_condition}"


def _listed(cues: Sequence[str]) -> str:
    return joined([named(cue) for cue in cues])
