"""The annex's sections. To add an analysis, write its file and list it in CHAPTERS."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from audit_engine.report.blocks import Block, Chart, Section, Table
from audit_engine.report.sections import (
    attribution,
    baseline,
    combined,
    cue,
    data,
    external,
    method,
    mistakes,
    standards,
    subgroups,
    whole_image,
)
from audit_engine.schema import AuditResult

CHAPTERS: list[Callable[[AuditResult], Iterable[Section]]] = [
    cue.sections,
    combined.sections,
    whole_image.sections,
    external.sections,
    data.sections,
    subgroups.sections,
    mistakes.sections,
    attribution.sections,
    baseline.sections,
    method.sections,
    standards.sections,
]


def annex_sections(result: AuditResult) -> list[Section]:
    return list(numbered(section for chapter in CHAPTERS for section in chapter(result)))


def numbered(sections: Iterable[Section]) -> Iterator[Section]:
    """Number the tables and figures. Those that the PDF leaves out are S1, S2 and so on."""
    counts = {(kind, s): itertools.count(1) for kind in ("Table", "Figure") for s in ("", "S")}

    def number(blocks: Sequence[Block], series: str) -> Iterator[Block]:
        for block in blocks:
            if isinstance(block, Table | Chart):
                kind = "Table" if isinstance(block, Table) else "Figure"
                title = f"{kind} {series}{next(counts[kind, series])}. {block.title}"
                block = replace(block, title=title)
            yield block

    for each in sections:
        yield replace(
            each, blocks=list(number(each.blocks, "")), extras=list(number(each.extras, "S"))
        )
