"""The tables and charts that several sections use."""

from collections.abc import Sequence
from functools import partial

from audit_engine.report import charts
from audit_engine.report.blocks import Block, Cell, Chart, Link, Table, TableRow, Text
from audit_engine.report.matrix import MOST_CLASSES, confusion
from audit_engine.report.numbers import decimal_cell, percent, points, points_cell, rate_cell
from audit_engine.schema import AuditResult, EditTest, Performance, SubgroupTest
from audit_engine.stats.limits import FEWEST_FOR_RELIANCE

Conditions = Sequence[tuple[str, Performance]]


def side_by_side(conditions: Conditions) -> Chart:
    title = "The model's performance under each condition, with 95% intervals"
    return Chart(partial(charts.side_by_side, conditions), title)


def measures(
    conditions: Conditions, result: AuditResult, title: str = "Performance", *, linked: bool = True
) -> Table:
    """Tabulate the measures. They are `linked` if their rows are in predictions.csv."""
    healthy = next(name for name in result.classes if name != result.disease)
    rows = []
    for name, figures in conditions:
        link, ill, well = (
            Link(figures.key, name, label) if linked else None
            for label in (None, result.disease, healthy if result.disease else None)
        )
        rows.append(
            [
                Cell(name),
                Cell(f"{figures.images:,}", link=link),
                rate_cell(figures.accuracy, link),
                rate_cell(figures.balanced_accuracy, link),
                rate_cell(figures.sensitivity, ill),
                rate_cell(figures.specificity, well),
                decimal_cell(figures.auc, link),
            ]
        )
    header = ["Images", "Accuracy", "Balanced accuracy", "Sensitivity", "Specificity", "AUC"]
    return Table(["Condition", *header], rows, f"{title}, with 95% intervals")


def predictive_values(conditions: Conditions, result: AuditResult) -> list[Block]:
    prevalence = result.settings.prevalence
    if prevalence is None:
        return []
    rows = [
        [Cell(name), rate_cell(figures.ppv), rate_cell(figures.npv)] for name, figures in conditions
    ]
    header = ["Condition", "Positive answers that are right", "Negative answers that are right"]
    return [
        Table(
            header,
            rows,
            f"Predictive values where {percent(prevalence)} of patients have the disease",
        )
    ]


def confusions(conditions: Conditions, classes: Sequence[str]) -> list[Block]:
    if len(classes) > MOST_CLASSES:
        return [
            Text("The confusion matrices are too large to print. They are in audit.json.", "note")
        ]
    tables = [confusion(name, figures, classes) for name, figures in conditions]
    across = (
        3 if len(classes) == 2 and max(map(len, classes)) <= 10 else 2 if len(classes) < 4 else 1
    )
    across -= across == 3 and len(tables) == 4
    rows = [TableRow(tables[at : at + across]) for at in range(0, len(tables), across)]
    note = (
        "Each row is a true class, and each column an answer of the model. Bold counts are right."
    )
    return [*rows, Text(note, "note")]


def roc(conditions: Conditions, result: AuditResult) -> list[Block]:
    """Return the ROC curves of these conditions, each with the point at which the model answers."""
    if not conditions or not all(figures.key in result.roc for _, figures in conditions):
        return []
    name = result.disease or next(iter(result.roc[conditions[-1][1].key]))
    curves = [
        (title, result.roc[figures.key][name], figures.per_class[result.classes.index(name)])
        for title, figures in conditions
    ]
    threshold = result.settings.threshold
    rule = f"the threshold in use, {threshold:g}" if result.disease else "the model's own answers"
    title = f"ROC curve for {name}{'' if result.disease else ' against the rest'}. Marked: {rule}."
    return [Chart(partial(charts.roc, curves), title)]


def _named_tests(
    tests: Sequence[EditTest], subgroup: SubgroupTest | None
) -> list[tuple[str, str, EditTest]]:
    """Return each test with its name and place. That of a subgroup that the cue moves is last."""
    named_tests = [
        (t.kind.capitalize(), "", t) for t in tests if not subgroup or t != subgroup.test
    ]
    if subgroup:
        where = f", where {subgroup.attribute} is {subgroup.value}"
        named_tests.append(("Subgroup", f"{subgroup.test.kind}{where}: ", subgroup.test))
    return named_tests


def edit_tests(tests: Sequence[EditTest], subgroup: SubgroupTest | None = None) -> Table:
    rows = [
        [
            Cell(
                name,
                f"{detail}score for {test.score_of or 'the true class'}"
                + (f", in {test.among} images" if test.among else ""),
            ),
            Cell(f"{test.patients:,}"),
            points_cell(test.effect),
            points_cell(test.standard_effect),
            Cell(points(test.standard_sham)),
            points_cell(test.decisions),
        ]
        for name, detail, test in _named_tests(tests, subgroup)
    ]
    header = ["Edit", "Patients", "Effect, model's own points", "Effect, standard points"]
    header += ["Sham alone, standard points", "Answers changed per 100"]
    return Table(header, rows, "Each edit against its sham")


def effects(
    tests: Sequence[EditTest], result: AuditResult, subgroup: SubgroupTest | None = None
) -> list[Block]:
    named_tests = _named_tests(tests, subgroup)
    drawn = {name: test for name, _, test in named_tests if test.patients >= FEWEST_FOR_RELIANCE}
    chart = Chart(
        partial(charts.effects, drawn, result.settings.tolerance),
        "Each edit's effect against the tolerance",
    )
    return [chart] if drawn else []
