"""The names of the conditions that comparisons and repairs set models side by side under."""

from audit_engine.report.numbers import named
from audit_engine.schema import CueResult, Evidence, Performance

AS_GIVEN, WITHOUT_ANY_CUE, ALL_CUES = "as given", "without any cue", "all cues at once"

_WITHOUT = "without "


def reversed_cue(cue: str) -> str:
    return f"with {named(cue)} reversed"


def on_set(name: str) -> str:
    return f"on {named(name)}"


def of_cue(cue: CueResult) -> dict[str, Performance | None]:
    return {_WITHOUT + named(cue.name): cue.without_cue, reversed_cue(cue.name): cue.reversed}


def is_cue_free(condition: str) -> bool:
    return condition.startswith(_WITHOUT)


def largest_effect(evidence: Evidence) -> float | None:
    """On the standard scale, so that it can be set beside another model's."""
    return max((abs(test.standard_effect.value) for test in evidence.tests), default=None)
