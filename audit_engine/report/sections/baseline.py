"""The model on all the untouched images, and the files that were left out."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from audit_engine.report import charts, tables
from audit_engine.report.blocks import Block, Cell, Chart, Heading, Link, Section, Table, Text
from audit_engine.report.numbers import capitalised, decimal_cell, rate_cell
from audit_engine.schema import AuditResult

_MOST_NAMED = 50


def sections(result: AuditResult) -> Iterator[Section]:
    yield Section("The model as given", list(_blocks(result)))


def _blocks(result: AuditResult) -> Iterator[Block]:
    figures = result.baseline
    conditions = [("All images", figures)]
    yield tables.measures(conditions, result)
    if result.disease is None:
        yield Text(
            "With more than two classes, the last three are averages over the classes.", "note"
        )
        rows = [
            [
                Cell(rates.name),
                Cell(f"{rates.images:,}", link=Link(figures.key, "All images", rates.name)),
                rate_cell(rates.sensitivity),
                rate_cell(rates.specificity),
                decimal_cell(rates.auc),
            ]
            for rates in figures.per_class
            if rates.images
        ]
        yield Table(
            ["Class", "Images", "Sensitivity", "Specificity", "AUC"],
            rows,
            "Each class against the rest",
        )
    yield from tables.predictive_values(conditions, result)
    yield from tables.confusions(conditions, result.classes)

    if figures.brier and result.reliability:
        yield Heading("Can its scores be read as chances?")
        yield Chart(
            partial(charts.reliability, result.reliability), "The scores against what was observed"
        )
        yield Text(
            f"Images are grouped by their score for {result.disease or 'the class chosen'}. The "
            f"Brier score is {figures.brier.value:.3f} ({figures.brier.low:.3f} to "
            f"{figures.brier.high:.3f}); 0 is perfect.",
            "note",
        )
    unmatched = [
        finding.text
        for finding in result.findings
        if finding.code in ("unmatched_rows", "one_split")
    ]
    yield Heading("What was left out")
    yield from map(Text, unmatched)
    if result.skipped:
        reasons = Counter(item.reason for item in result.skipped).most_common()
        rows = [[Cell(capitalised(why)), Cell(f"{count:,}")] for why, count in reasons]
        yield Table(["Reason", "Files"], rows, "Files that were left out of every figure")
        named = result.settings.report.file_names
        names = "; ".join(item.image for item in result.skipped[:_MOST_NAMED])
        rest = " The case key names them all." if len(result.skipped) > _MOST_NAMED else ""
        yield Text(f"{names}.{rest}" if named else "The case key names them.", "note")
    else:
        yield Text("No file was unusable.")
