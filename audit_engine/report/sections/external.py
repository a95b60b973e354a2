"""The external sets: how far the model falls on each, and what each can show."""

from collections.abc import Iterator

from audit_engine.report import data_sentences as words
from audit_engine.report import tables
from audit_engine.report.blocks import Block, Cell, Facts, Section, Table, Text
from audit_engine.report.checklist import EXTERNAL, GAP, Check
from audit_engine.report.numbers import capitalised, counted, joined, named, points
from audit_engine.schema import AuditResult, CueLink, ExternalSet, LinkSource, LinkStatus
from audit_engine.schema.queries import links_that

_STATUS: dict[LinkStatus, str] = {
    "shares": "Kept",
    "breaks": "Broken",
    "unclear": "Unclear",
    "unknown": "Not known",
    "no_link": "No link",
}
_SOURCES: dict[LinkSource, str] = {
    "masks": "by its masks",
    "attribute": "by its label table",
    "finder": "by CueCheck's search, which no person has confirmed",
    "pixels": "by its pixels",
}


def sections(result: AuditResult) -> Iterator[Section]:
    if result.external:
        yield Section("External sets", list(_blocks(result)))


def checks(result: AuditResult) -> Iterator[Check]:
    if result.external:
        names = [
            named(each.name) + (" (which shares a shortcut)" if links_that(each, "shares") else "")
            for each in result.external
        ]
        yield Check(EXTERNAL, True, f"{joined(names)}.")
    if gaps := [
        f"{points(e.gap.value)} points on {named(e.name)}" for e in result.external if e.gap
    ]:
        yield Check(GAP, True, f"Audited images less external: {joined(gaps)}.")


def describe(external: ExternalSet, result: AuditResult) -> str:
    text = words.gap(external)
    return f"{text} {words.worth(external)}" if result.leakage else text


def _blocks(result: AuditResult) -> Iterator[Block]:
    yield Facts([(each.name, describe(each, result) + _left_out(each)) for each in result.external])
    conditions = [
        ("Audited images", result.baseline),
        *((each.name, each) for each in result.external),
    ]
    if len(conditions) <= 3:
        yield tables.side_by_side(
            [(f"Set {at}" if at else name, each) for at, (name, each) in enumerate(conditions)]
        )
        conditions[1:] = [
            (f"Set {at}: {n}", each) for at, (n, each) in enumerate(conditions[1:], 1)
        ]
    yield tables.measures(conditions, result)
    rows = [
        [
            Cell(capitalised(words.link_name(link)), f"in {each.name}"),
            Cell(_STATUS[link.status], strong=True),
            Cell(_evidence(link)),
        ]
        for each in result.external
        for link in each.links
    ]
    if rows:
        title = "Does each cue still go with the label there?"
        yield Table(["Cue", "Its link", "Evidence"], rows, title, of_words=True)
        yield Text(
            "The AUC is how well the cue alone tells the label; 0.5 is no link, and less is the "
            "opposite link. A model that takes a shortcut does well wherever the link is kept.",
            "note",
        )


def _left_out(external: ExternalSet) -> str:
    return f" Left out: {counted(len(external.skipped), 'file')}." if external.skipped else ""


def _evidence(link: CueLink) -> str:
    if link.status == "no_link":
        return "It does not clearly go with the label in the audited images."
    if link.home is None:
        return "Too few of the audited images were reviewed for it."
    if link.there is None or link.source is None:
        return "It is not known for five patients of each class there, by marks or by search."
    return (
        f"AUC {link.home.value:.2f} in the audited images. There, {link.there.value:.2f} "
        f"({link.there.low:.2f} to {link.there.high:.2f}) on {counted(link.images, 'image')}, "
        f"{_SOURCES[link.source]}."
    )
