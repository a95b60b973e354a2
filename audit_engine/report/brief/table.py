"""The table on page 2: every cue, site and trailing group, with its errors."""

from collections.abc import Iterator

from audit_engine.analyses.criteria import unless_flattered
from audit_engine.report import cost_sentences, sentences
from audit_engine.report.blocks import (
    Cell,
    Link,
    Table,
)
from audit_engine.report.data_sentences import QUALITY_NAMES
from audit_engine.report.numbers import NONE, capitalised, counted, joined, named, percent
from audit_engine.report.overall import by_gravity, change_by
from audit_engine.schema import (
    Answer,
    AuditResult,
    CueResult,
    LabelChanges,
    Outcome,
    Performance,
)
from audit_engine.schema.queries import is_a_cue, links_that, subjects_of

_MOST_CUES, _MOST_SITES = 8, 6
_FINDINGS: dict[Answer, str] = {
    "shortcut": "A shortcut",
    "uses_anatomy": "Used, and may be anatomy",
    "small_at_most": "Small effect at most",
    "unsettled": "Not settled",
    "not_tested": "Not tested",
}
OUTCOMES: dict[Outcome, str] = {"not_met": "Not met", "not_shown": "Not proven", "met": "Met"}


def everything_tested(result: AuditResult) -> Table:
    header = ["Condition", "Finding", "Missed", "False alarms"]
    rows = [*_cue_rows(result), *_site_rows(result)]
    return Table(header, rows, "", of_words=True, shares=(0.34, 0.28, 0.19, 0.19))


def error_links(
    figures: Performance, title: str, at: int, result: AuditResult
) -> tuple[Link, Link]:
    """Return the images behind a class's missed cases, and those behind its false alarms."""
    name = result.classes[at]
    others = {"label": result.classes[1 - at]} if result.disease else {"predicted": name}
    return Link(figures.key, title, name), Link(figures.key, title, **others)


def differences(changes: LabelChanges, result: AuditResult) -> list[str]:
    """List the answers and outcomes that are otherwise without the auditor's changes."""
    answers = {cue.name: cue.answer for cue in result.cues}
    outcomes = {each.name: each.outcome for each in result.criteria}
    return [
        f"{named(cue.name)}: {_FINDINGS[cue.answer].lower()}"
        for cue in changes.cues
        if cue.answer != answers[cue.name]
    ] + [
        f"{each.name}: {OUTCOMES[each.outcome].lower()}"
        for each in unless_flattered(changes.criteria, result)
        if each.outcome != outcomes[each.name] and each.name != "tolerance"
    ]


def _row(
    name: str,
    finding: Cell,
    figures: Performance | None,
    result: AuditResult,
    before: Performance | None = None,
    *,
    linked: bool = True,
    basis: str = "",
) -> list[Cell]:
    """Give a condition's errors, and below them those of the same images unchanged."""
    if figures is None:
        return [Cell(name), finding, Cell(NONE), Cell(NONE)]
    at = cost_sentences.class_to_follow(before or figures, figures, result)
    which = (
        ""
        if result.disease
        else f"Errors for {result.classes[at]}{'' if before else ', the most missed'}"
    )
    cells = [Cell(name, ". ".join(filter(None, [basis, which]))), finding]
    kinds = (cost_sentences.missed, cost_sentences.falsely_alarmed)
    for errors_of, link in zip(kinds, error_links(figures, name, at, result), strict=True):
        now, was = errors_of(figures, at), before and errors_of(before, at)
        is_same = was and now and was.figure == now.figure
        detail = "as before" if is_same else f"instead of {was.figure}" if was else ""
        cells.append(Cell(now.with_unit, detail, link if linked else None) if now else Cell(NONE))
    return cells


def _finding(cue: CueResult, *, counting: bool = False) -> Cell:
    lead = sentences.is_exploratory(cue) and cue.answer != "unsettled"
    details = ["only a lead"] * lead + [sentences.where(cue).strip()]
    details += [f"{cue.sampling.edited:,} images edited"] if cue.sampling and counting else []
    detail = ", ".join(filter(None, details))
    return Cell(_FINDINGS[cue.answer], detail, strong=cue.answer == "shortcut")


def _basis(cue: CueResult) -> str:
    """Say on how many images a cue was found, and how much of the marking a person has seen."""
    if cue.kind == "fixed":
        return ""
    reviewed = cue.marked + cue.free
    text = f"On {cue.marked:,} of {counted(reviewed, 'image')}"
    if cue.proposed:
        text += f". A person looked at {counted(reviewed - cue.proposed, 'image')}"
    return text


def _share_right(figures: Performance, result: AuditResult) -> Cell:
    """Set a part of the images beside all of them, since their counts are hard to compare."""
    part, whole = figures.accuracy, result.baseline.accuracy
    if not part or not whole:
        return Cell(NONE)
    return Cell(f"Right on {percent(part.value)}", f"instead of {percent(whole.value)}")


def _added(cue: CueResult, result: AuditResult) -> Iterator[list[Cell]]:
    """Yield the errors that adding the cue causes, if it clearly causes any."""
    if (rise := cue.false_alarms) and rise.low > 0:
        more, none = Cell(f"{round(100 * rise.value)} more per 100"), Cell(NONE)
        cells = [none, more] if result.disease in (None, cue.favours) else [more, none]
        yield [Cell(f"{named(cue.name)} added", "to images that lack it"), _finding(cue), *cells]


def _cue_rows(result: AuditResult) -> Iterator[list[Cell]]:
    yield _row("All the images, unchanged", Cell(NONE), result.baseline, result)
    if (leakage := result.leakage) and leakage.unseen:
        name = f"Without the {len(leakage.seen):,} that trained it"
        yield _row(name, _share_right(leakage.unseen, result), leakage.unseen, result)
    if leakage and leakage.distinct:
        finding = _share_right(leakage.distinct, result)
        yield _row("Each duplicate counted once", finding, leakage.distinct, result)
    cues = by_gravity(result.cues)
    for cue in cues[:_MOST_CUES]:
        name = change.label if (change := change_by(cue)) else named(cue.name)
        finding = _finding(cue, counting=True)
        yield _row(name, finding, cue.without_cue, result, cue.as_given, basis=_basis(cue))
        if cue == cues[0] and cue.answer == "shortcut":
            yield from _added(cue, result)
    if rest := cues[_MOST_CUES:]:
        shortcuts = sum(cue.answer == "shortcut" for cue in rest)
        yield _row(
            f"{len(rest)} more, in the annex", Cell(counted(shortcuts, "shortcut")), None, result
        )
    if both := result.together:
        finding = Cell(_FINDINGS[both.answer], strong=both.answer == "shortcut")
        yield _row(
            f"These {len(both.cues)} removed together",
            finding,
            both.without_cue,
            result,
            both.as_given,
        )
    tested = [each for each in result.whole_image if each.tests]
    for each in (each for each in tested if each.verdict == "relies"):
        name = capitalised(f"{QUALITY_NAMES[each.name]} changed")
        sample = f"in a sample of {each.as_given.images:,}" if each.as_given else ""
        yield _row(
            name, Cell("A shortcut", sample, strong=True), each.altered, result, each.as_given
        )
    if tested and all(each.verdict != "relies" for each in tested):
        settled = all(each.answer == "small_at_most" for each in tested)
        finding = (
            Cell(_FINDINGS["small_at_most"])
            if settled
            else Cell(_FINDINGS["unsettled"], "no shortcut was shown")
        )
        yield _row("Colour, light and sharpness", finding, None, result)
    if changes := result.label_changes:
        others = differences(changes, result)
        same = "The same findings" if changes.baseline else "Could not be worked out"
        finding = Cell("; ".join(others[:3]) or same, strong=bool(others))
        name = "Without the auditor's changes"
        name = f"With the {changes.excluded:,} that trained it" if changes.only_seen else name
        yield _row(name, finding, changes.baseline, result, linked=False)


def _site_rows(result: AuditResult) -> Iterator[list[Cell]]:
    fallen = subjects_of("external_gap", result)
    rows = []
    for each in result.external:
        finding = Cell(
            "Clearly worse" if each.name in fallen else "No clear fall",
            "but it offers the same shortcut" if links_that(each, "shares") else "",
            strong=each.name in fallen,
        )
        rows.append(_row(f"Other images: {each.name}", finding, each, result))
    figures = {(group.attribute, group.value): group for group in result.groups}
    groups = [
        (a, g) for a in result.attributes if not is_a_cue(a.name, result) for g in a.subgroups
    ]
    for attribute, group in sorted(groups, key=lambda each: not each[1].clear):
        worse = group.clear and group.gap is not None and group.gap.value > 0
        if worse or (attribute.origin and attribute.source == "recorded"):
            text = (
                "Clearly worse" if worse else "No clear fall" if group.gap else "Cannot be compared"
            )
            name = f"{capitalised(attribute.name)}: {group.value}"
            rows.append(
                _row(name, Cell(text, strong=worse), figures[attribute.name, group.value], result)
            )
    compared = [
        each.name
        for each in result.attributes
        if not (each.origin or is_a_cue(each.name, result))
        and any(group.gap for group in each.subgroups)
        and not any(group.clear for group in each.subgroups)
    ]
    if compared:
        names = joined([*compared[:3], *["others"] * bool(compared[3:])])
        rows.append(_row(f"Groups by {names}", Cell("No clear difference"), None, result))
    yield from rows[:_MOST_SITES]
    if rest := rows[_MOST_SITES:]:
        yield _row(
            f"{len(rest)} more sites or groups", Cell("In the exported tables"), None, result
        )
