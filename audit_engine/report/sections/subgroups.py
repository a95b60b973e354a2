"""Results by every recorded attribute, and reliance by split."""

from collections.abc import Iterator, Sequence

from audit_engine.base.names import plain
from audit_engine.report.blocks import Block, Cell, Heading, Link, Section, Table, Text
from audit_engine.report.numbers import (
    NONE,
    capitalised,
    joined,
    named,
    percent,
    points,
    points_cell,
    rate_cell,
)
from audit_engine.schema import (
    AttributeGroup,
    AttributeResult,
    AuditResult,
    SplitReliance,
    Subgroup,
    WorstGroup,
)
from audit_engine.schema.queries import is_a_cue
from audit_engine.stats.limits import FEWEST_FOR_EQUIVALENCE

_MOST_UNUSED, _MOST_BEHIND = 12, 8
GAP_NOTE = (
    "The gap is in points of accuracy, class for class, against all the other cases. It is bold "
    "where it is clear even allowing for the number of groups. A small group has fewer than "
    f"{FEWEST_FOR_EQUIVALENCE} patients, so its figures are uncertain. Only classes with five "
    "patients on both sides count, so its gap may rest on one class alone."
)


def sections(result: AuditResult) -> Iterator[Section]:
    columns = [(each.name, each.split) for each in result.attributes if each.split]
    taken = {plain(name) for name, _ in columns}
    splits = [
        (cue.name + (", as painted" if plain(cue.name) in taken else ""), cue.split)
        for cue in result.cues
        if cue.split
    ] + columns
    if not (result.groups or splits):
        return
    # A column that records a tested cue would repeat that cue's section.
    attributes = [a for a in result.attributes if a.subgroups and not is_a_cue(a.name, result)]
    behind = [(a, group) for a in attributes for group in a.subgroups if group.clear]
    drops = [(name, split) for name, split in columns if split.clear and not is_a_cue(name, result)]
    names = [named(each.name) for each in attributes]
    shown = joined(names[:6] + ([f"{len(names) - 6} more"] if names[6:] else []))
    line = (
        f"No subgroup by {shown} clearly does worse than the rest."
        if names
        else "No subgroups were recorded, other than by cue."
    )
    blocks: list[Block] = [Text(f"Results were split by {shown}. {_numbering(attributes)}".strip())]
    if behind:
        title = "The groups that clearly trail the rest"
        blocks += [_table("Group", behind[:_MOST_BEHIND], title, result), Text(GAP_NOTE, "note")]
    yield Section.of(
        "Subgroups",
        [*blocks, *by_split(drops[:_MOST_BEHIND])] if behind or drops else [],
        [*_groups(result), *by_split(splits), *left_out(result.attributes)],
        unless="" if behind or drops else f"{line} {_numbering(attributes)}".strip(),
    )


def worst(group: WorstGroup | None) -> str:
    if group is None or group.gap is None:
        return "No group that is large enough to judge does worse than the rest."
    chance = "" if group.clear else ", which could be chance"
    return (
        f"The worst group is where {named(group.attribute)} is {group.value}: "
        f"{percent(group.accuracy.value)} right, and {100 * group.gap.value:.1f} points behind the "
        f"rest class for class{chance}."
    )


def name_cell(group: Subgroup) -> Cell:
    return Cell(group.value, "small group" if group.small else "")


def gap_cell(group: Subgroup) -> Cell:
    """Format the gap: negative where the group does worse, as a reader expects."""
    if group.gap is None:
        return Cell(NONE)
    cell = points_cell(group.gap.negated())
    return Cell(cell.text, cell.detail, strong=group.clear)


def by_split(splits: Sequence[tuple[str, SplitReliance]]) -> Iterator[Block]:
    if not splits:
        return
    rows = [
        [
            Cell(name, split.where + (f" suggests {split.points_to}" if split.points_to else "")),
            rate_cell(split.helped),
            rate_cell(split.hindered),
            Cell(
                NONE if split.relative_drop is None else percent(split.relative_drop),
                strong=split.clear,
            ),
            Cell(points(split.bound) if split.bound > 0 else NONE, strong=split.clear),
        ]
        for name, split in splits
    ]
    header = ["Possible shortcut", "Right where it helps", "Right where it misleads"]
    yield Heading("Does the model fail where a shortcut would?")
    yield Table(
        [*header, "Relative drop", "Drop of at least, in points"], rows, "Reliance by split"
    )
    yield Text(
        "The cases are split into those that the shortcut alone would get right, and the rest. The "
        "last column allows for chance and for the splits tried, and clear drops are bold. Nothing "
        "is edited here, so a drop may be due to something else that goes with the shortcut.",
        "note",
    )


def left_out(attributes: Sequence[AttributeResult]) -> Iterator[Block]:
    if unused := [
        f"{named(each.name)}, since {each.left_out}" for each in attributes if each.left_out
    ]:
        rest = f"; and {len(unused) - _MOST_UNUSED:,} more" if unused[_MOST_UNUSED:] else ""
        yield Text(f"Columns not used: {'; '.join(unused[:_MOST_UNUSED])}{rest}.", "note")
    if note := _numbering(attributes):
        yield Text(note, "note")


def _numbering(attributes: Sequence[AttributeResult]) -> str:
    if not (withheld := [named(each.name) for each in attributes if each.withheld]):
        return ""
    return (
        f"Values of {joined(withheld)} are numbered, since they could identify someone. If they "
        "cannot, choose to print them where the table's columns are set."
    )


def _groups(result: AuditResult) -> Iterator[Block]:
    if not result.groups:
        return
    yield Text(worst(result.worst_group))
    for each in (each for each in result.attributes if each.subgroups):
        title = f"By {named(each.name)}, with 95% intervals"
        yield _table(capitalised(each.name), [(each, g) for g in each.subgroups], title, result)
    yield Text(GAP_NOTE, "note")


def _table(
    heading: str,
    groups: Sequence[tuple[AttributeResult, Subgroup]],
    title: str,
    result: AuditResult,
) -> Table:
    figures = {(group.attribute, group.value): group for group in result.groups}
    measures = ["Sensitivity", "Specificity"] if result.disease else ["Balanced accuracy"]
    rows = []
    for attribute, group in groups:
        value = (
            group.value
            if capitalised(attribute.name) == heading
            else f"{attribute.name}: {group.value}"
        )
        rows.append(_row(group.changed(value=value), figures[attribute.name, group.value], result))
    return Table([heading, "Images", "Accuracy", *measures, "Gap"], rows, title)


def _row(group: Subgroup, figures: AttributeGroup, result: AuditResult) -> list[Cell]:
    link = Link(figures.key, f"{figures.attribute}: {figures.value}")
    rates = (
        [figures.sensitivity, figures.specificity]
        if result.disease
        else [figures.balanced_accuracy]
    )
    return [
        name_cell(group),
        Cell(f"{figures.images:,}", link=link),
        rate_cell(figures.accuracy, link),
        *map(rate_cell, rates),
        gap_cell(group),
    ]
