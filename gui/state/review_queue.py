"""The order in which images come up, and the way of working that goes with it."""

from collections.abc import Sequence
from typing import Literal

from audit_engine.report.numbers import counted
from audit_engine.schema.project import CueEntry
from audit_engine.stats.limits import FEWEST_FOR_EQUIVALENCE, FEWEST_FOR_RELIANCE

from .session import Session

Mode = Literal["explore", "review", "proposals"]

_FOR_A_STRONG_SHORTCUT, _FOR_EQUIVALENCE = 10, 150


class ReviewQueue:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.mode: Mode = "review" if session.state.view.reviewing else "explore"
        self.names: Sequence[str] = ()
        self.place: dict[str, int] = {}
        self.selection: Sequence[str] | None = None
        """What Browse picked out, for exploring."""
        self.unreadable: set[str] = set()

    def rebuild(self, cue: CueEntry | None) -> None:
        """Put the images in the order of the present mode.

        Guided review takes the seeded order, less what suggested the cue or is marked.
        """
        everyone, masks = self._session.inputs.position, self._session.marks.of(cue) if cue else {}
        if self.mode == "review":
            used = self._of_suggesting_patients(cue)
            names = [
                n
                for n in everyone
                if n not in masks or masks[n].origin.kind in ("queue", "proposed")
            ]
            names = [name for name in names if name not in used]
        elif self.mode == "proposals":
            names = self._pending(cue)
        else:
            names = [n for n in self.selection or everyone if n in everyone]
        if not names:
            self.mode, names = "review" if self.mode == "review" else "explore", list(everyone)
        self._follow(names)

    def rerank(self, cue: CueEntry, after: str) -> None:
        """Keep what has been passed, and sort the proposals still to come afresh."""
        passed = dict.fromkeys(self.names[: self.place.get(after, -1) + 1])
        self._follow([*passed, *(name for name in self._pending(cue) if name not in passed)])

    def next_open(self, cue: CueEntry | None, after: str | None) -> str | None:
        """Return the next image that no person has reviewed. None means from the start."""
        if cue is None or cue.kind == "fixed":
            return None
        start = self.place.get(after or "", -1)
        onward = (
            self.names[(start + step) % len(self.names)] for step in range(1, len(self.names) + 1)
        )
        return next(
            (
                n
                for n in onward
                if n != after
                and n not in self.unreadable
                and not self._session.marks.is_reviewed(cue, n)
            ),
            None,
        )

    def may_visit(self, cue: CueEntry | None, name: str) -> bool:
        """Return whether the user may go to this image.

        Skipping ahead in a guided review would let the user pick the images.
        """
        guided = self.mode == "review" and cue is not None and cue.kind == "per_image"
        first_open = self.next_open(cue, None) if guided else None
        return first_open is None or self.place[name] <= self.place[first_open]

    def progress(self, cue: CueEntry) -> str:
        dataset, position = self._session.inputs.images, self._session.inputs.position
        masks = {
            name: mask for name, mask in self._session.marks.of(cue).items() if name in position
        }
        if self.mode == "proposals":
            found = sum(bool(m.marked) for m in masks.values() if m.proposed)
            return f"Best first. Still to check: {counted(found, 'find')}. Each answer teaches it."
        if self.mode != "review" or dataset is None or cue.kind != "per_image":
            return (
                f"{len(self.names):,} images chosen in Browse."
                if self.selection is not None
                else ""
            )
        queued = [
            (dataset.cases[position[n]], m) for n, m in masks.items() if m.origin.kind == "queue"
        ]
        marked, free = (
            len({c.patient or c.name for c, m in queued if m.marked is kind})
            for kind in (True, False)
        )
        left = sum(not self._session.marks.is_reviewed(cue, name) for name in self.names)
        if left < _FOR_A_STRONG_SHORTCUT - marked:
            return f"{counted(left, 'image')} left to review." if left else "Done. Run the audit."
        return f"In this review: {marked:,} with it, {free:,} without. {_enough(marked, free)}"

    def _of_suggesting_patients(self, cue: CueEntry | None) -> set[str]:
        dataset = self._session.inputs.images
        names = set(cue.suggested_by if cue else ())
        cases = dataset.cases if dataset and names else ()
        patients = {case.patient for case in cases if case.name in names} - {""}
        return names | {case.name for case in cases if case.patient in patients}

    def _pending(self, cue: CueEntry | None) -> list[str]:
        masks = self._session.marks.of(cue) if cue and cue.kind != "fixed" else {}
        names = (n for n, m in masks.items() if m.proposed and n in self._session.inputs.position)
        return sorted(names, key=lambda name: -masks[name].origin.score)

    def _follow(self, names: Sequence[str]) -> None:
        self.names, self.place = names, {name: at for at, name in enumerate(names)}


def _enough(marked: int, free: int) -> str:
    if marked < _FOR_A_STRONG_SHORTCUT:
        return f"Mark {_FOR_A_STRONG_SHORTCUT - marked} more to expose a strong shortcut."
    if free < FEWEST_FOR_RELIANCE and marked < FEWEST_FOR_EQUIVALENCE:
        return f"Go on until {FEWEST_FOR_RELIANCE} are without it."
    if marked < FEWEST_FOR_EQUIVALENCE:
        return f"Enough for a strong shortcut. {FEWEST_FOR_EQUIVALENCE} would expose a milder one."
    if marked < _FOR_EQUIVALENCE:
        return f"Enough to find a shortcut. Ruling one out can take {_FOR_EQUIVALENCE}."
    return "Enough. Run the audit."
