"""How a repeated audit differs from the saved one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from audit_engine.schema import AuditResult
from audit_engine.version import is_before_0_5

TOLERANCE = 0.0005
"""Half the last digit that a report prints. Processors differ by far less."""

_NOT_FIGURES = {
    *("format", "version", "created", "settings", "model", "checksums", "libraries"),
    *("first_criteria", "text_boxes", "roc"),
}
_CHOICE_OF_PICTURES = re.compile(r"\.(flips|illustrations)\b")
"""Scores that agree within the tolerance can still put these in another order."""
_OF_THE_RUN = ("device_fallback", "cache_unusable")
_SINCE_CORRECTED = re.compile(
    r"\b(findings|leakage)\b|\.(low|high|bound|clear|reason|more_images|confirmatory)$"
)
"""What version 0.4.0 worked out in another way: intervals, what follows from them, and copies."""
_MOST_LISTED = 10


@dataclass(frozen=True)
class RepeatOutcome:
    inputs: Sequence[str]
    """A sentence for each file that differs. These name files."""
    verdicts: Sequence[str]
    figures: Sequence[str]
    compared: int
    software: Sequence[str]

    @property
    def matches(self) -> bool:
        return not self.inputs and not self.figures

    @property
    def headline(self) -> str:
        if self.matches:
            return f"Match: the inputs are unchanged, and all {self.compared:,} values agree."
        inputs = "the inputs have changed" if self.inputs else "the inputs are unchanged"
        figures = f"{len(self.figures):,} of {self.compared:,} values differ"
        return f"Different: {inputs}, and {figures if self.figures else 'the values still agree'}."

    def details(self, *, with_figures: bool) -> Iterator[str]:
        groups = (self.inputs, self.verdicts, self.figures if with_figures else (), self.software)
        for lines in groups:
            yield from lines[:_MOST_LISTED]
            if lines[_MOST_LISTED:]:
                yield f"And {len(lines) - _MOST_LISTED:,} more."


def compare_audits(
    saved: AuditResult, new: AuditResult, inputs: Sequence[str], *, rounded: bool
) -> RepeatOutcome:
    """Compare a saved audit with its repeat.

    Only what the saved audit holds is compared, since a later release may add fields.
    """
    predates_groups = "attributes" not in saved.model_fields_set and not saved.attributes
    ignored = _NOT_FIGURES | ({"groups", "findings"} if predates_groups else set())
    saved, new = _without_prose(saved), _without_prose(new)
    old, now = (
        dict(_values(result.model_dump(exclude=ignored, exclude_unset=result is saved)))
        for result in (saved, new)
    )
    old = {name: value for name, value in old.items() if not _CHOICE_OF_PICTURES.search(name)}
    if by_0_4 := is_before_0_5(saved.version):
        old = {name: value for name, value in old.items() if not _SINCE_CORRECTED.search(name)}
    figures = [
        f"{name} was {_shown(value)}, and is now {_shown(now.get(name))}."
        for name, value in old.items()
        if not _agree(value, now.get(name))
    ]
    verdicts = [
        f"The verdict on “{was.name}” was {was.verdict}, and is now {cue.verdict}."
        for was, cue in zip(saved.cues, new.cues, strict=False)
        if was.verdict != cue.verdict
    ]
    before, after = (
        {
            "CueCheck": result.version,
            "The device": result.model.device,
            "The backend": result.model.path or "plain",
            **result.libraries,
        }
        for result in (saved, new)
    )
    software = [
        f"{name} was {version}, and is now {after.get(name, 'absent')}."
        for name, version in before.items()
        if version != after.get(name)
    ]
    if by_0_4:
        software.append(
            "Intervals, notes and the search for duplicates have been corrected since, and were "
            "not compared. A new audit gives them as they are now."
        )
    if rounded:
        software.append(
            "The saved audit read its images at 8 bits, and so did this one. A new audit uses "
            "their full depth."
        )
    return RepeatOutcome(inputs, verdicts, figures, len(old), software)


def _without_prose(result: AuditResult) -> AuditResult:
    """Drop the findings' texts, and the findings about the run.

    A later release may word a finding otherwise, and one about the run is no figure.
    """
    kept = (finding for finding in result.findings if finding.code not in _OF_THE_RUN)
    return result.changed(findings=tuple(finding.changed(text="") for finding in kept))


def _values(node: object, name: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(node, dict):
        for key, value in node.items():
            yield from _values(value, f"{name}.{key}" if name else key)
    elif isinstance(node, list | tuple):
        yield f"The length of {name}", len(node)
        for at, value in enumerate(node):
            yield from _values(value, f"{name}[{at}]")
    else:
        yield name, node


def _agree(old: object, new: object) -> bool:
    if isinstance(old, float) and isinstance(new, float):
        return abs(old - new) <= TOLERANCE
    return old == new


def _shown(value: object) -> str:
    return f"{value:.4f}" if isinstance(value, float) else "absent" if value is None else str(value)
