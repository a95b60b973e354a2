"""Checks on the data itself: what gives the label away, and what leaks between sets."""

from collections.abc import Iterator, Sequence

from audit_engine.report import data_sentences as words
from audit_engine.report.blocks import Block, Cell, Heading, Picture, Pictures, Section, Table, Text
from audit_engine.report.cases import Cases
from audit_engine.report.numbers import NONE, capitalised, counted, decimal_cell, joined, named
from audit_engine.schema import (
    TEST_SET,
    TRAINING_SET,
    AttributeResult,
    AuditResult,
    Leakage,
    Overlap,
)
from audit_engine.schema.queries import coincides, confounded

_LEVELS = {"none": "Weak or no link", "linked": "Linked", "coincides": "Confounded"}
_MOST_CLASSES, _MOST_VALUES, _MOST_TABLED = 6, 8, 2


def sections(result: AuditResult) -> Iterator[Section]:
    if (leakage := result.leakage) is None:
        return
    tried = [each for each in result.attributes if each.confounding]
    linked = confounded(result.attributes)
    line = f"Of {counted(len(tried), 'recorded fact')}, none clearly predicts the label."
    # The table of counts is the evidence for page 1 only where the label is confounded.
    yield Section.of(
        "What else predicts the label",
        [
            *_links(linked[:_MOST_VALUES], result.classes),
            *[cross_table(each, result.classes) for each in linked[:1] if coincides(each)],
        ],
        list(confounding(result.attributes, result.classes)),
        unless=""
        if linked
        else line
        if tried
        else "Whether anything else predicts the label could not be tested.",
    )
    sizes = [f"{words.set_name(name)} ({count:,})" for name, count in leakage.images.items()]
    compared, pictures = f"Compared: {joined(sizes)}.", _pairs(leakage, result)
    found = any(each.exact or each.near or each.patients for each in leakage.overlaps)
    yield Section.of(
        "Duplicates and shared patients",
        list(_leaks(leakage, compared, result)),
        [Pictures(pictures), Text("Each pair stands side by side.", "note")] if pictures else (),
        unless="" if found else f"No copies or shared patients were found. {compared}",
    )


def confounding(attributes: Sequence[AttributeResult], classes: Sequence[str]) -> Iterator[Block]:
    yield Heading("Does anything but the disease predict the label?")
    linked = confounded(attributes)
    yield from _links([*linked, *(each for each in attributes if each not in linked)], classes)
    yield from (cross_table(each, classes) for each in linked[:_MOST_TABLED])


def _links(attributes: Sequence[AttributeResult], classes: Sequence[str]) -> Iterator[Block]:
    rows = [
        [
            Cell(each.name, "from the files" if each.source == "file" else ""),
            decimal_cell(found.auc),
            Cell(
                _LEVELS[found.level],
                f"with {found.clearest_class}"
                if len(classes) > 2 and found.level != "none"
                else "",
                strong=found.level != "none",
            ),
        ]
        for each in attributes
        if (found := each.confounding)
    ]
    if not rows:
        yield Text(
            "This could not be tested. It needs two classes of five patients each, and a table "
            "with each case's hospital, device, sex or age."
        )
        return
    yield Table(
        ["Attribute", "AUC", "Result"], rows, "How well each attribute alone predicts the label"
    )
    yield Text(
        "Cross-validated by patient. Guessing gives 0.5. A value that is recorded for only one "
        "class gives the label away too.",
        "note",
    )


def cross_table(attribute: AttributeResult, classes: Sequence[str]) -> Table:
    found = attribute.confounding
    counts = {value: list(row) for value, row in (found.counts if found else {}).items()}
    names = list(classes)
    if found and len(classes) > _MOST_CLASSES:
        at, names = names.index(found.clearest_class), [found.clearest_class, "Other classes"]
        counts = {value: [row[at], sum(row) - row[at]] for value, row in counts.items()}
    if rare := sorted(counts, key=lambda value: -sum(counts[value]))[_MOST_VALUES:]:
        pooled = [sum(column) for column in zip(*map(counts.pop, rare), strict=True)]
        counts[f"{len(rare)} others"] = pooled
    rows = [[Cell(value), *(Cell(f"{n:,}") for n in row)] for value, row in counts.items()]
    title = f"Cases of each class, by {words.attribute_name(attribute)}"
    return Table([capitalised(attribute.name), *names], rows, title)


def _leaks(leakage: Leakage, text: str, result: AuditResult) -> Iterator[Block]:
    unread = " A quick look reads no training images." if result.sampled_from else ""
    text += (unread or " No training images were given.") * (TRAINING_SET not in leakage.images)
    if leakage.training_skipped:
        text += f" Unusable training images: {len(leakage.training_skipped):,}."
    overlaps = [o for o in leakage.overlaps if o.exact or o.near or o.patients is not None]
    yield Text(text)
    if overlaps:
        header = [
            "Where",
            "Exact copies",
            "Near copies",
            "With different labels",
            "Patients in both",
        ]
        yield Table(header, list(map(_row, overlaps)), "What the sets have in common")
    yield Text(
        "The case key lists every pair. A near copy was resized, cropped, mirrored, written over "
        "or saved again. One that was turned, or another view of the same patient, is not found.",
        "note",
    )


def _pairs(leakage: Leakage, result: AuditResult) -> list[Picture]:
    cases = Cases(result)
    return [
        Picture(
            copy.picture,
            ", ".join(filter(None, [cases.name(copy.case), copy.label]))
            + f"\nIn {words.set_name(copy.set)}",
            copy.case,
        )
        for pair in leakage.pairs
        if cases.may_show(pair.first.case, pair.second.case)
        for copy in (pair.first, pair.second)
        if copy.picture
    ]


def _row(overlap: Overlap) -> list[Cell]:
    first, second = (
        {TEST_SET: "audited", TRAINING_SET: "training"}.get(name, named(name))
        for name in (overlap.first, overlap.second)
    )
    where = f"Within {first}" if first == second else capitalised(f"{first} and {second}")
    counts = (overlap.exact, overlap.near, overlap.labels_differ, overlap.patients)
    return [Cell(where), *(Cell(NONE if n is None else f"{n:,}", strong=bool(n)) for n in counts)]
