"""The report's sections. To add an analysis, write its chapter's file and list it here."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from audit_engine.report.blocks import Block, Chart, Section, Table
from audit_engine.report.checklist import Check, checklist
from audit_engine.report.sections import (
    attribution,
    baseline,
    closing,
    combined,
    cue,
    data,
    external,
    method,
    subgroups,
    summary,
    whole_image,
)
from audit_engine.schema import AuditResult


@dataclass(frozen=True)
class Chapter:
    sections: Callable[[AuditResult], Iterable[Section]]
    checks: Callable[[AuditResult], Iterable[Check]] | None = None


CHAPTERS = [
    Chapter(cue.sections, cue.checks),
    Chapter(combined.sections),
    Chapter(whole_image.sections),
    Chapter(external.sections, external.checks),
    Chapter(data.sections, data.checks),
    Chapter(subgroups.sections, subgroups.checks),
    Chapter(attribution.sections),
    Chapter(baseline.sections),
]


def all_sections(result: AuditResult, appendices: Iterable[Section] = ()) -> list[Section]:
    """Return an audit's sections, the summary first."""
    answered = (check for each in CHAPTERS if each.checks for check in each.checks(result))
    checks = checklist(result, answered)
    body = [
        *(section for chapter in CHAPTERS for section in chapter.sections(result)),
        *method.sections(result),
        *appendices,
        closing.checklist_section(checks),
        closing.sign_off(result),
    ]
    return [summary.section(result, checks), *numbered(body)]


def numbered(sections: Iterable[Section]) -> Iterator[Section]:
    tables, figures = itertools.count(1), itertools.count(1)

    def number(block: Block) -> Block:
        if isinstance(block, Table):
            return replace(block, title=f"Table {next(tables)}. {block.title}")
        if isinstance(block, Chart):
            return replace(block, title=f"Figure {next(figures)}. {block.title}")
        return block

    for section in sections:
        yield replace(section, blocks=[number(block) for block in section.blocks])
