"""The model on all the untouched images, and the notes on its inputs."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from audit_engine.report import charts, tables
from audit_engine.report.blocks import Block, Cell, Chart, Link, Section, Table, Text
from audit_engine.report.numbers import capitalised, decimal_cell, rate_cell
from audit_engine.report.overall import conclusion
from audit_engine.schema import AuditResult

_MOST_NAMED = 50


_IN_THEIR_SECTIONS = (
    *("cue_gives_away_label", "works_without_anatomy", "cues_hide_each_other"),
    *("whole_image_shortcut", "whole_image_sensitive", "label_confounded", "split_reliance"),
    *("subgroup_gap", "external_gap", "external_shares_cue", "duplicate_images"),
    *("patient_overlap", "labels_corrected"),
)


def sections(result: AuditResult) -> Iterator[Section]:
    figures = result.baseline
    conditions: tables.Conditions = [("All images", figures)]
    overall = [
        tables.measures(conditions, result),
        *tables.predictive_values(conditions, result),
        *tables.roc(conditions, result),
    ]
    # Where every image was reviewed, the section of page 1's cue has these very figures.
    cue = conclusion(result).cue
    repeats = bool(cue and cue.as_given and cue.as_given.images == figures.images)
    matrix = tables.confusions(conditions, result.classes)
    blocks = [*([] if repeats else overall), *_classes(result), *_calibration(result)]
    yield Section("The model as given", blocks, [*(overall if repeats else []), *matrix])
    if notes := list(_notes(result)):
        yield Section("Notes on the inputs", notes)


def _classes(result: AuditResult) -> Iterator[Block]:
    figures = result.baseline
    if result.disease is None:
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
        yield Text("Elsewhere, sensitivity, specificity and AUC are the means of these.", "note")


def _calibration(result: AuditResult) -> Iterator[Block]:
    figures = result.baseline
    if figures.brier and result.reliability:
        yield Chart(
            partial(charts.reliability, result.reliability),
            "Calibration: the scores against what was observed",
        )
        yield Text(
            f"Images are grouped by their score for {result.disease or 'the class chosen'}. The "
            f"Brier score is {figures.brier.value:.3f} ({figures.brier.low:.3f} to "
            f"{figures.brier.high:.3f}); 0 is perfect.",
            "note",
        )


def _notes(result: AuditResult) -> Iterator[Block]:
    for finding in result.findings:
        if finding.code not in _IN_THEIR_SECTIONS:
            yield Text(finding.text, "bullet")
    if result.skipped:
        reasons = Counter(item.reason for item in result.skipped).most_common()
        rows = [[Cell(capitalised(why)), Cell(f"{count:,}")] for why, count in reasons]
        yield Table(["Reason", "Files"], rows, "Files that were left out of every figure")
        named = result.settings.report.file_names
        names = "; ".join(item.image for item in result.skipped[:_MOST_NAMED])
        rest = " The case key names them all." if len(result.skipped) > _MOST_NAMED else ""
        yield Text(f"{names}.{rest}" if named else "The case key names them.", "note")
