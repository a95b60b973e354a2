"""The names of the conditions that comparisons and repairs set models side by side under."""

from audit_engine.schema import CueResult, Performance

AS_GIVEN, WITHOUT_ANY_CUE, ALL_CUES = "as given", "without any cue", "all cues at once"

_WITHOUT = "without "


def reversed_cue(cue: str) -> str:
    return f"with “{cue}” reversed"


def on_set(name: str) -> str:
    return f"on “{name}”"


def of_cue(cue: CueResult) -> dict[str, Performance | None]:
    return {f"{_WITHOUT}“{cue.name}”": cue.without_cue, reversed_cue(cue.name): cue.reversed}


def is_cue_free(condition: str) -> bool:
    return condition.startswith(_WITHOUT)
