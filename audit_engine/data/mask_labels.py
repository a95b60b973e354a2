"""Choosing which of the labels in a cue's masks or annotations is the cue."""

from collections.abc import Collection

from audit_engine.base.errors import InputError, LabelError
from audit_engine.base.names import plain, quoted
from audit_engine.schema.sources import ALL_LABELS, MaskSource


def named_by(source: MaskSource, labels: Collection[str]) -> list[str]:
    """Return the labels that the source asks for: by its own choice, or else by the cue's name."""
    wanted = source.label or source.name
    for names in ([wanted], wanted.split(",")):
        found = [label for label in labels if plain(label) in map(plain, names)]
        if {*map(plain, found)} == {*map(plain, names)}:
            return found
    return list(labels) if source.label == ALL_LABELS else []


def chosen_labels(
    source: MaskSource, used: Collection[str], declared: Collection[str] = ()
) -> list[str]:
    """Return the labels that are the cue. A lone one needs no naming. Raises InputError."""
    named = named_by(source, {*used, *declared})
    if found := [label for label in named if label in used]:
        return found
    if not used:
        raise InputError(
            f'Nothing is marked in the annotations for "{source.name}", in {source.path}.',
            "Check that the shapes were saved, and export them again.",
        )
    if len({*map(plain, used)}) == 1 and not named and not source.label:
        return list(used)
    raise which_label(source, f'mark nothing as "{source.label or source.name}"', used)


def which_label(source: MaskSource, fault: str, labels: Collection[str]) -> LabelError:
    """Return the question. `fault` goes on from "The masks in ..."."""
    return LabelError(
        f"The masks in {source.path} {fault}. They have {quoted(sorted(labels), most=12)}.",
        f'Say which is "{source.name}".',
        f'end the path with # and one or more labels, or with #all: "{source.path}#LABEL,LABEL"',
        choices=tuple(sorted(labels)),
    )
