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


def measures(conditions: Conditions, result: AuditResult) -> Table:
    healthy = next(name for name in result.classes if name != result.disease)
    rows = []
    for name, figures in conditions:
        link = Link(figures.key, name)
        ill = Link(figures.key, name, label=result.disease)
        well = Link(figures.key, name, label=healthy if result.disease else None)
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
    return Table(["Condition", *header], rows, "Performance, with 95% intervals")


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


def edit_tests(
    tests: Sequence[EditTest], result: AuditResult, subgroup: SubgroupTest | None = None
) -> list[Block]:
    """Return the table and chart of a cue's tests. That of a subgroup that it moves comes last."""
    named_tests = [
        (t.kind.capitalize(), "", t) for t in tests if not subgroup or t != subgroup.test
    ]
    if subgroup:
        where = f", where {subgroup.attribute} is {subgroup.value}"
        named_tests.append(("Subgroup", f"{subgroup.test.kind}{where}: ", subgroup.test))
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
        for name, detail, test in named_tests
    ]
    header = ["Edit", "Patients", "Effect, model's own points", "Effect, standard points"]
    header += ["Sham alone, standard points", "Answers changed per 100"]
    table = Table(header, rows, "Each edit against its sham")
    drawn = {name: test for name, _, test in named_tests if test.patients >= FEWEST_FOR_RELIANCE}
    chart = Chart(
        partial(charts.effects, drawn, result.settings.tolerance),
        "Each edit's effect against the tolerance",
    )
    return [table, chart] if drawn else [table]
