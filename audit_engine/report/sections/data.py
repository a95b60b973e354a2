"""Checks on the data itself: what gives the label away, and what leaks between sets."""

from collections.abc import Iterator, Sequence

from audit_engine.report import data_sentences as words
from audit_engine.report.blocks import Block, Cell, Heading, Picture, Pictures, Section, Table, Text
from audit_engine.report.cases import Cases
from audit_engine.report.checklist import SEPARATION, Check
from audit_engine.report.numbers import NONE, capitalised, decimal_cell, joined, named
from audit_engine.schema import (
    TEST_SET,
    TRAINING_SET,
    AttributeResult,
    AuditResult,
    Leakage,
    Overlap,
)
from audit_engine.schema.queries import confounded

_LEVELS = {"none": "Weak or no link", "linked": "Linked", "coincides": "Confounded"}
_MOST_CLASSES, _MOST_VALUES, _MOST_TABLED = 6, 8, 2


def sections(result: AuditResult) -> Iterator[Section]:
    if result.leakage:
        blocks = [*confounding(result.attributes, result.classes), *_leaks(result.leakage, result)]
        yield Section("Checks on the data", blocks)


def checks(result: AuditResult) -> Iterator[Check]:
    overlaps = result.leakage.overlaps if result.leakage else ()
    for found in (o for o in overlaps if (o.first, o.second) == (TEST_SET, TRAINING_SET)):
        copies = f"Copies of training images: {found.exact + found.near:,}."
        if found.patients is None:
            yield Check(SEPARATION, False, f"Patient ids are lacking on one side. {copies}")
        else:
            yield Check(SEPARATION, True, f"Patients in both: {found.patients:,}. {copies}")


def confounding(attributes: Sequence[AttributeResult], classes: Sequence[str]) -> Iterator[Block]:
    yield Heading("Does anything but the disease predict the label?")
    linked = confounded(attributes)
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
        for each in (*linked, *(each for each in attributes if each not in linked))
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
    yield from (cross_table(each, classes) for each in linked[:_MOST_TABLED])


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


def _leaks(leakage: Leakage, result: AuditResult) -> Iterator[Block]:
    yield Heading("Duplicates, and patients in two sets")
    sizes = [f"{words.set_name(name)} ({count:,})" for name, count in leakage.images.items()]
    text = f"Compared: {joined(sizes)}."
    unread = " A quick look reads no training images." if result.sampled_from else ""
    text += (unread or " No training images were given.") * (TRAINING_SET not in leakage.images)
    if leakage.training_skipped:
        text += f" Unusable training images: {len(leakage.training_skipped):,}."
    overlaps = [o for o in leakage.overlaps if o.exact or o.near or o.patients is not None]
    yield Text(text + (" No copies were found." if not leakage.pairs else ""))
    if overlaps:
        header = [
            "Where",
            "Exact copies",
            "Near copies",
            "With different labels",
            "Patients in both",
        ]
        yield Table(header, list(map(_row, overlaps)), "What the sets have in common")
    cases = Cases(result)
    pictures = [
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
    if pictures:
        yield Pictures(pictures)
    note = "Each pair stands side by side. The case key lists every pair. " if pictures else ""
    yield Text(
        f"{note}A near copy was resized, cropped, mirrored, written over or saved again. One that "
        "was turned, or a different view of the same patient, is not found.",
        "note",
    )


def _row(overlap: Overlap) -> list[Cell]:
    first, second = (
        {TEST_SET: "audited", TRAINING_SET: "training"}.get(name, named(name))
        for name in (overlap.first, overlap.second)
    )
    where = f"Within {first}" if first == second else capitalised(f"{first} and {second}")
    counts = (overlap.exact, overlap.near, overlap.labels_differ, overlap.patients)
    return [Cell(where), *(Cell(NONE if n is None else f"{n:,}", strong=bool(n)) for n in counts)]
