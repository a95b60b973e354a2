"""The report's sections. To add one, write its file and list it here."""

from collections.abc import Callable, Iterable

from audit_engine.report.blocks import Section
from audit_engine.report.sections import attribution, baseline, combined, cue, method, summary
from audit_engine.result import AuditResult

_WRITERS: tuple[Callable[[AuditResult], Iterable[Section]], ...] = (
    summary.sections,
    cue.sections,
    combined.sections,
    attribution.sections,
    baseline.sections,
    method.sections,
)


def all_sections(result: AuditResult) -> list[Section]:
    """The summary comes first."""
    return [section for write in _WRITERS for section in write(result)]
