"""The sections of a comparison of models."""

from collections.abc import Iterator

from audit_engine.report.blocks import (
    Block,
    Callout,
    Cell,
    Facts,
    Heading,
    Section,
    Table,
    Text,
)
from audit_engine.report.numbers import (
    NONE,
    capitalised,
    clipped,
    counted,
    joined,
    named,
    percent,
    points_cell,
    rate_cell,
)
from audit_engine.report.sections import data, numbered, subgroups
from audit_engine.report.sentences import BALANCED_ACCURACY, REVERSED, SYNTHETIC, short_answer
from audit_engine.schema import ACCURACY, Comparison, Estimate, RankedModel, Ranking, Reliance

_ACROSS, _MOST_NOTES = 4, 5


def comparison_sections(comparison: Comparison) -> list[Section]:
    """Return a comparison's sections, the summary first."""
    body = (
        [Section("Side by side", list(_side_by_side(comparison)))] if comparison.models[1:] else []
    )
    if comparison.source == "predictions":
        body += [
            Section(f"Subgroups: {m.name}", list(_subgroups(m)))
            for m in comparison.models
            if m.attributes
        ]
    if comparison.classes and any(each.confounding for each in comparison.models[0].attributes):
        blocks = data.confounding(comparison.models[0].attributes, comparison.classes)
        body.append(Section("Checks on the data", list(blocks)))
    body.append(Section("Method", [Facts(list(_method(comparison)))]))
    return [Section("Summary", list(_summary(comparison))), *numbered(body)]


def _summary(comparison: Comparison) -> Iterator[Block]:
    if comparison.synthetic:
        yield Text(SYNTHETIC, "note")
    yield _recommendation(comparison)
    if asked := list(_criteria(comparison)):
        yield Facts(asked)
    models = sorted(comparison.models, key=lambda model: -model.accuracy.value)
    rows = [
        [
            Cell(model.name, _standing(model, comparison), strong=True),
            rate_cell(model.accuracy),
            _reliance(
                max(model.cues, key=lambda cue: cue.size, default=None), comparison, naming=True
            ),
            Cell(percent(model.worst_case.value), model.worst_condition),
        ]
        for model in models
    ]
    header = [
        "Model",
        f"{_measure(comparison)} as given",
        _reliance_name(comparison),
        "Worst result",
    ]
    yield Table(header, rows, f"Each model, on {counted(comparison.cases, 'case')}")
    if comparison.source == "models":
        yield Text(f"{BALANCED_ACCURACY} {REVERSED}", "note")
    if all(model.sensitivity and model.specificity for model in models):
        rows = [
            [Cell(model.name, strong=True), *map(rate_cell, (model.sensitivity, model.specificity))]
            for model in models
        ]
        header = ["Model", "Share of the ill that it finds", "Share of the others that it clears"]
        yield Table(header, rows, "Sensitivity and specificity, on the images as given")
    if comparison.models[1:]:
        yield from _rankings(comparison)
    if notes := list(_notes(comparison)):
        rest = (
            [f"And {len(notes) - _MOST_NOTES} more, in comparison.json."]
            if len(notes) > _MOST_NOTES
            else []
        )
        yield Callout("caution", "Please note", "", notes[:_MOST_NOTES] + rest)
    yield Text(
        "The best of these models may still be unsafe. Other shortcuts are not ruled out.", "note"
    )


def _recommendation(comparison: Comparison) -> Callout:
    models, lines = comparison.models, [comparison.reason]
    chosen = next((model for model in models if model.name == comparison.recommended), None)
    if chosen is None:
        headline = "No model can be recommended on this evidence."
        if comparison.tied:
            headline = f"No lead is shown among the best {len(comparison.tied)} models."
        return Callout("caution", "No recommendation", headline, lines)
    name, failed = named(chosen.name), joined(chosen.failed_criteria)
    if not failed:
        return Callout("neutral", "Recommendation", f"Of these models, prefer {name}.", lines)
    headline = (
        f"Of these models, prefer {name}. But it fails your {failed} criterion, so do not adopt it "
        "for this use."
    )
    if all(model.failed_criteria for model in models):
        headline = (
            f"Adopt {'none' if models[2:] else 'neither'} for this use: each fails your criteria. "
            f"{name} is the {'best' if models[2:] else 'better'}."
        )
    return Callout("caution", "Recommendation", headline, lines)


def _criteria(comparison: Comparison) -> Iterator[tuple[str, str]]:
    if (criteria := comparison.criteria) is None:
        return
    if criteria.intended_use:
        yield "Intended use", clipped(criteria.intended_use, 240)
    rates = {"sensitivity": criteria.sensitivity, "specificity": criteria.specificity}
    if limits := [f"{name} of at least {100 * rate:g}%" for name, rate in rates.items() if rate]:
        yield "Your criteria", capitalised(joined(limits))


def _standing(model: RankedModel, comparison: Comparison) -> str:
    if model.failed_criteria:
        return f"fails on {joined(model.failed_criteria)}"
    return "recommended" if model.name == comparison.recommended else ""


def _notes(comparison: Comparison) -> Iterator[str]:
    once = [
        f"from {percent(model.accuracy.value)} to {percent(rate.value)} for {named(model.name)}"
        for model in comparison.models
        if (rate := model.without_duplicates)
    ]
    if once:
        yield f"Counting each duplicate once takes balanced accuracy {joined(once)}."
    yield from (finding.text for finding in comparison.findings)


def _measure(comparison: Comparison) -> str:
    return "Balanced accuracy" if comparison.classes else "Accuracy"


def _reliance_name(comparison: Comparison) -> str:
    if comparison.source == "models":
        return "How far a cue moves it, out of 100"
    return "Reliance, relative drop"


def _reliance(cue: Reliance | None, comparison: Comparison, *, naming: bool = False) -> Cell:
    if cue is None:
        return Cell(NONE)
    size = f"{100 * cue.size:.1f}" + ("%" if comparison.source == "predictions" else "")
    is_open = cue.answer == "unsettled" and cue.at_most is not None
    reach = f", up to {100 * (cue.at_most or 0):.1f}" if is_open else ""
    return Cell(
        size,
        (f"{cue.cue}: " if naming else "") + short_answer(cue).lower() + reach,
        strong=cue.verdict == "relies",
    )


def _ranking_name(ranking: Ranking) -> str:
    if ranking.external:
        return f"Accuracy on {named(ranking.by)}"
    return "Accuracy as given" if ranking.by == ACCURACY else "Least reliance"


def _rankings(comparison: Comparison) -> Iterator[Block]:
    yield Heading("Rankings, best first")
    yield Facts(
        [
            (_ranking_name(each), ";  ".join(f"{each.ranks[name]}. {name}" for name in each.order))
            for each in comparison.rankings
        ]
    )
    if comparison.best_external:
        text = f"Models with less reliance tend to do better on {named(comparison.best_external)}."
        several = len(comparison.models[0].external) > 1
        yield Text(text + (" Of the external sets, it best tracks reliance." if several else ""))
    elif comparison.models[0].external and comparison.models[0].cues:
        yield Text("No external set ranks the models as their reliance does.")


def _side_by_side(comparison: Comparison) -> Iterator[Block]:
    def figures(model: RankedModel) -> dict[str, Estimate]:
        elsewhere = {f"on {named(name)}": each for name, each in model.external.items()}
        return {"as given": model.accuracy, **model.conditions, **elsewhere}

    every = comparison.models
    measures = list(dict.fromkeys(name for model in every for name in figures(model)))
    cues = dict.fromkeys(cue.cue for model in every for cue in model.cues)
    for models in (every[at : at + _ACROSS] for at in range(0, len(every), _ACROSS)):
        names = [model.name for model in models]
        rows = [
            [Cell(capitalised(name)), *(rate_cell(figures(model).get(name)) for model in models)]
            for name in measures
        ]
        yield Table(["Condition", *names], rows, f"{_measure(comparison)}, with 95% intervals")
        found = [{cue.cue: cue for cue in model.cues} for model in models]
        if rows := [[Cell(c), *(_reliance(own.get(c), comparison) for own in found)] for c in cues]:
            yield Table(["Cue", *names], rows, _reliance_name(comparison))
    yield from _differences(comparison)
    if comparison.agreements and every[2:]:  # Two models can only agree or not.
        names = list(map(_ranking_name, comparison.rankings))
        rows = [
            [
                Cell(names[each.first], f"against: {names[each.second]}"),
                Cell(NONE if each.tau is None else f"{each.tau:+.2f}".replace("-", "−")),
            ]
            for each in comparison.agreements
        ]
        yield Heading("Do the rankings agree?")
        yield Table(["Rankings", "Kendall's tau"], rows, "Agreement between each two rankings")
        yield Text(
            f"+1 is the same order, and −1 the opposite. It describes these {len(every)} models, "
            "and it takes many more to show how a set ranks models in general.",
            "note",
        )


def _differences(comparison: Comparison) -> Iterator[Block]:
    reference = comparison.recommended or comparison.rankings[0].order[0]
    against: dict[str, dict[str, Estimate]] = {}
    for each in comparison.differences:
        found = each.difference
        if each.first == reference:
            against.setdefault(each.second, {})[each.measure] = found.negated()
        elif each.second == reference:
            against.setdefault(each.first, {})[each.measure] = found
    yield Heading(f"Each model against {named(reference)}")
    measures, every = dict.fromkeys(name for own in against.values() for name in own), list(against)
    for names in (every[at : at + _ACROSS] for at in range(0, len(every), _ACROSS)):
        rows = [
            [
                Cell(capitalised(measure)),
                *(
                    points_cell(against[n][measure]) if measure in against[n] else Cell(NONE)
                    for n in names
                ),
            ]
            for measure in measures
        ]
        yield Table(["Condition", *names], rows, "Paired differences in points, with 95% intervals")
    yield Text(f"A negative figure means worse than {named(reference)}, on the same cases.", "note")


def _subgroups(model: RankedModel) -> Iterator[Block]:
    yield Text(subgroups.worst(model.worst_group))
    for each in (each for each in model.attributes if each.subgroups):
        rows = [
            [
                subgroups.name_cell(g),
                Cell(f"{g.cases:,}"),
                rate_cell(g.accuracy),
                subgroups.gap_cell(g),
            ]
            for g in each.subgroups
        ]
        header = [capitalised(each.name), "Cases", "Accuracy", "Gap"]
        yield Table(header, rows, f"By {named(each.name)}, with 95% intervals")
    yield Text(subgroups.GAP_NOTE, "note")
    yield from subgroups.by_split(
        [(each.name, each.split) for each in model.attributes if each.split]
    )
    yield from subgroups.left_out(model.attributes)


def _method(comparison: Comparison) -> Iterator[tuple[str, str]]:
    if comparison.source == "models":
        yield (
            "Reliance",
            "Every model was audited on the same images, with the same edits. Its reliance is the "
            "most that any cue moves its score beyond a sham edit, out of 100, on a scale that "
            "does not depend on how sure a model claims to be. Its own audit has the evidence.",
        )
    else:
        yield (
            "Reliance",
            "The relative drop in accuracy from the cases that a shortcut alone would get right to "
            "the rest. It comes from the predictions alone, so it can show reliance, but "
            "never rule it out.",
        )
    yield (
        "Recommendation",
        "Of the models that beat guessing and were not shown to rely on a cue, the one whose worst "
        "result is best. There is none if a reliant model is clearly better even at its worst, or "
        "if the cases cannot validate any model.",
    )
    yield "Run", f"CueCheck {comparison.version}, {comparison.created[:10]}"
