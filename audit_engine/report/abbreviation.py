"""Short forms of very long names, without which a printed table would be mostly names."""

from collections.abc import Iterable

from audit_engine.report.blocks import Facts, Section
from audit_engine.schema import AuditResult

_CLASS, _CUE, _WORDS = 30, 44, 4


def abbreviated(result: AuditResult) -> tuple[AuditResult, list[Section]]:
    """Return the result under the short names, and a section that spells them out if
    any is used.
    """
    short = _short_forms((cue.name for cue in result.cues), _CUE) | _short_forms(
        result.classes, _CLASS
    )
    if not short:
        return result, []

    def rename(node: object) -> object:
        if isinstance(node, dict):
            return {rename(key): rename(value) for key, value in node.items()}
        if isinstance(node, list | tuple):
            return [rename(value) for value in node]
        return short.get(node, node) if isinstance(node, str) else node

    def reword(text: str) -> str:
        for name in sorted(short, key=len, reverse=True):
            text = text.replace(name, short[name])
        return text

    renamed = AuditResult.model_validate(rename(result.model_dump()))
    findings = tuple(finding.changed(text=reword(finding.text)) for finding in renamed.findings)
    names = Section("Names in full", [Facts([(brief, name) for name, brief in short.items()])])
    return renamed.changed(findings=findings, settings=result.settings), [names]


def _start(name: str, most: int) -> str:
    if len(first := " ".join(name.split()[:_WORDS])) <= most:
        return first.rstrip(",")
    words = name[: most + 1].rpartition(" ")[0].rstrip(" ,")
    return words if len(words) > most / 2 else name[:most]


def _short_forms(names: Iterable[str], most: int) -> dict[str, str]:
    """Shorten each long name. Names that start alike are numbered, so that no two get one form."""
    starts = {
        name: _start(name, most - 4)
        for name in names
        if len(name) > most or len(name.split()) > _WORDS + 1
    }
    listed = [start.casefold() for start in starts.values()]
    return {
        name: f"{start}…" + (f" ({number})" if listed.count(start.casefold()) > 1 else "")
        for number, (name, start) in enumerate(starts.items(), 1)
    }
