"""Ranking models from their predictions alone, for any task that is scored right or wrong."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from audit_engine.analyses import subgroups
from audit_engine.analyses.findings import about_confounding, about_subgroups
from audit_engine.analyses.ranking import Answers, Entrant, rank, recommend
from audit_engine.base.errors import InputError
from audit_engine.base.names import plain, quoted
from audit_engine.data.answer_table import TableAnswer
from audit_engine.data.attributes import Attribute, LeftOut, check_chosen, read_attribute
from audit_engine.report.findings import worded
from audit_engine.report.numbers import named
from audit_engine.report.recommendation import with_recommendation
from audit_engine.schema import AttributeResult, Comparison, Observation, Reliance
from audit_engine.schema.queries import coinciding
from audit_engine.stats.splits import Outcomes

_TEST_SET_NAMES = ("", "home", "internal", "in distribution", "in domain", "id", "iid", "test")
_MOST_CLASSES, _CASES_PER_CLASS = 100, 10

_Rows = dict[str, dict[str, dict[str, TableAnswer]]]
"""By set, then model, then case."""


def rank_answers(
    answers: Sequence[TableAnswer],
    *,
    shortcuts: Sequence[str],
    shown: Sequence[str],
    test_set: str | None,
    title: str,
    seed: int,
) -> Comparison:
    models = list(dict.fromkeys(each.model for each in answers if each.right is not None))
    if not models:
        raise InputError("No row of the table can be scored.", "Fill in the true answers.")
    rows = _grouped([answer for answer in answers if answer.model in models])
    test_set = _test_set_among(list(rows), test_set)
    cases = {name: _common(name, by_model, models) for name, by_model in rows.items()}
    classes = _classes([rows[test_set][models[0]][case].label for case in cases[test_set]])

    def scored(name: str, model: str) -> Answers:
        return _answers([rows[name][model][case] for case in cases[name]], classes)

    described = [rows[test_set][models[0]][case].attributes for case in cases[test_set]]
    differing = Counter(
        name
        for case, each in zip(cases[test_set], described, strict=True)
        for model in models[1:]
        for name, value in rows[test_set][model][case].attributes.items()
        if value != each.get(name, value)
    )
    names = list(dict.fromkeys(name for each in described for name in each))
    check_chosen(shown, names)
    given = {model: scored(test_set, model) for model in models}
    read = [
        LeftOut(name, "it differs from model to model")
        if differing[name] > len(described) / 20
        else read_attribute(
            name,
            [each.get(name, "") for each in described],
            classes=classes,
            patients=given[models[0]].outcomes.patients,
            chosen=(*shown, *shortcuts),
        )
        for name in names
    ]
    examined = {
        model: subgroups.examine(each.outcomes, read, confounding=bool(classes), seed=seed)
        for model, each in given.items()
    }
    suspects = _suspects(shortcuts, list(examined.values()), read)

    def entrant(model: str) -> Entrant:
        attributes = examined[model]
        splits = {a.name: a.split for a in attributes if a.name in suspects and a.split}
        cues = [
            Reliance(
                cue=name,
                size=max(0.0, split.relative_drop or 0),
                verdict="relies" if split.clear else "inconclusive",
            )
            for name, split in splits.items()
        ]
        hindered = {f"where {named(name)} misleads": s.hindered for name, s in splits.items()}
        external = {name: scored(name, model) for name in rows if name != test_set}
        details = {"attributes": attributes, "worst_group": subgroups.worst_group(attributes)}
        return Entrant(model, given[model], {}, external, cues, details, hindered)

    first = examined[models[0]]
    findings = [*worded([*about_confounding(first, len(classes)), *_left_out(rows, cases)])]
    for model, attributes in examined.items():
        for finding in worded(about_subgroups(attributes)):
            findings.append(finding.changed(text=f"{named(model)}: {finding.text}"))
    entrants = list(map(entrant, models))
    comparison = rank(entrants, source="predictions", title=title)
    choice = recommend(entrants, coinciding(first))
    return with_recommendation(comparison, choice).changed(findings=tuple(findings))


def _grouped(answers: Sequence[TableAnswer]) -> _Rows:
    rows: _Rows = defaultdict(lambda: defaultdict(dict))
    spellings: dict[str, str] = {}
    for answer in answers:
        own = rows[spellings.setdefault(plain(answer.set), answer.set)][answer.model]
        if answer.case in own:
            raise InputError(
                f'The model "{answer.model}" has several rows for the case "{answer.case}".',
                'Keep one, or tell them apart with a column "model" or "set".',
            )
        own[answer.case] = answer
    return rows


def _test_set_among(sets: Sequence[str], chosen: str | None) -> str:
    names = {plain(name): name for name in sets}
    if chosen is not None and plain(chosen) not in names:
        raise InputError(f'The table has no set "{chosen}".', f"Name one of {quoted(sets)}.")
    wanted = _TEST_SET_NAMES if chosen is None else [plain(chosen)]
    found = next((names[name] for name in wanted if name in names), None)
    if found is None and len(sets) > 1:
        raise InputError(
            f"It is unclear which of the sets {quoted(sets)} is the models' own.",
            'Say which with --home (in Python, home="…").',
        )
    return sets[0] if found is None else found


def _common(
    name: str, by_model: dict[str, dict[str, TableAnswer]], models: Sequence[str]
) -> list[str]:
    """Return the cases that every model was scored on."""
    sides = [by_model[model] for model in models]
    cases = [c for c in sides[0] if all(c in side and side[c].right is not None for side in sides)]
    if not cases:
        raise InputError(
            f"No case{_of(name)} was scored for all of {quoted(models)}.",
            "Score every model on the same cases, under the same ids.",
        )
    if odd := [c for c in cases if len({plain(side[c].label) for side in sides} - {""}) > 1]:
        raise InputError(
            f"The true answer differs between the models' rows for {quoted(odd, most=3)}.",
            "Check that the ids name the same cases.",
        )
    return cases


def _classes(labels: Sequence[str]) -> list[str]:
    """Return the classes, or none where the answers are free text."""
    spellings = {plain(label): label for label, _ in reversed(Counter(labels).most_common())}
    few = len(spellings) <= max(2, min(_MOST_CLASSES, len(labels) / _CASES_PER_CLASS))
    return sorted(spellings.values()) if few and all(labels) and len(spellings) > 1 else []


def _answers(rows: Sequence[TableAnswer], classes: Sequence[str]) -> Answers:
    numbers = {plain(name): at for at, name in enumerate(classes)}
    labels = [numbers.setdefault(plain(r.label), len(numbers)) if classes else 0 for r in rows]
    people = [f"patient {row.patient}" if row.patient else f"case {row.case}" for row in rows]
    outcomes = Outcomes(
        np.array([row.right for row in rows], dtype=bool),
        np.array(labels),
        np.unique(people, return_inverse=True)[1],
    )
    return Answers([row.case for row in rows], replace(outcomes, classes=classes))


def _suspects(
    named_ones: Sequence[str],
    examined: Sequence[Sequence[AttributeResult]],
    columns: Sequence[Attribute | LeftOut],
) -> set[str]:
    """Return the attributes that the user names, or else those that some model clearly follows."""
    for column in columns:
        if isinstance(column, LeftOut) and plain(column.name) in map(plain, named_ones):
            raise InputError(
                f'The column "{column.name}" cannot be tested as a shortcut: {column.reason}.',
                "Name another. Only the cases of the models' own set count.",
            )
    usable = [column.name for column in columns if isinstance(column, Attribute)]
    known = {plain(name): name for name in usable}
    if unknown := [name for name in named_ones if plain(name) not in known]:
        raise InputError(
            f"The table has no attribute {quoted(unknown)} that could be a shortcut.",
            f"Name one of {quoted(usable)}." if usable else "Add it as a column.",
        )
    followed = {a.name for each in examined for a in each if a.split and a.split.clear}
    return {known[plain(name)] for name in named_ones} or followed


def _left_out(rows: _Rows, cases: dict[str, list[str]]) -> Iterator[Observation]:
    for name, by_model in rows.items():
        if missing := len({case for own in by_model.values() for case in own}) - len(cases[name]):
            yield Observation("unscored_cases", name or "cases", set_name=name, count=missing)


def _of(set_name: str) -> str:
    return f" of {named(set_name)}" if set_name else ""
