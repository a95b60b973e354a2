"""The external sets: how far the model falls on each, and what each can show."""

from collections.abc import Iterator

from audit_engine.report import data_sentences as words
from audit_engine.report import tables
from audit_engine.report.blocks import Block, Cell, Facts, Section, Table, Text
from audit_engine.report.numbers import capitalised, counted
from audit_engine.schema import AuditResult, CueLink, ExternalSet, LinkSource, LinkStatus
from audit_engine.stats.limits import SCORE_MARGIN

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
        # A chart's font cannot set every name, so several sets are numbered.
        titles = ("Set 1", "Set 2") if result.external[1:] else ("The other images",)
        sets = list(zip(titles, result.external, strict=False))
        chart = [tables.side_by_side([("Audited images", result.baseline), *sets])]
        yield Section("External sets", list(_blocks(result)), () if result.external[2:] else chart)


def describe(external: ExternalSet, result: AuditResult) -> str:
    text = words.gap(external)
    if external.gap and external.gap.low <= SCORE_MARGIN:  # One class may still clearly fall.
        about = ("external_gap", external.name)
        text += "".join(f" {f.text}" for f in result.findings if (f.code, f.subject) == about)
    return f"{text} {words.worth(external)}" if result.leakage else text


def _blocks(result: AuditResult) -> Iterator[Block]:
    yield Facts([(each.name, describe(each, result) + _left_out(each)) for each in result.external])
    conditions = [
        (f"Set {at}: {each.name}" if result.external[1:] else each.name, each)
        for at, each in enumerate(result.external, 1)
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
