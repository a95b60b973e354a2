"""The order in which images come up, and whether they are seen without the model's opinion."""

from collections.abc import Iterable, Sequence

from audit_engine.data.mask_origin import OriginKind
from audit_engine.project.mask_folder import MaskKey
from audit_engine.project.review_pages import failed_check
from audit_engine.report.numbers import counted
from audit_engine.schema.project import CueEntry
from audit_engine.stats.limits import FEWEST_FOR_EQUIVALENCE, FEWEST_FOR_RELIANCE

from .session import Session

_FOR_A_STRONG_SHORTCUT, _FOR_EQUIVALENCE = 10, 150


class ReviewQueue:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.names: Sequence[str] = ()
        self.place: dict[str, int] = {}
        self.purpose = ""
        """Why only some images come up. Empty when all do."""
        self.unreadable: set[str] = set()
        self.opinion_shown = False
        self._answered = set(session.state.view.answered)
        self._previewed = {MaskKey(*key) for key in session.state.view.previewed}

    def saw_answers(self, names: Iterable[str]) -> None:
        """Record in the project that the user has seen what the model says of these images."""
        if new := set(names) - self._answered:
            self._answered |= new
            self._session.remember(answered=tuple(sorted(self._answered)))

    def saw_effects(self, keys: Iterable[MaskKey]) -> None:
        """Record in the project that the user has seen what these masks do to the model."""
        if new := set(keys) - self._previewed:
            self._previewed |= new
            pairs = sorted((key.cue, key.image) for key in self._previewed)
            self._session.remember(previewed=tuple(pairs))

    def follow(self, names: Sequence[str] | None = None, purpose: str = "") -> None:
        """Go through these images, or else all of the set in its seeded order."""
        everyone = self._session.marking.position
        chosen = [name for name in names or () if name in everyone]
        self.names, self.purpose = chosen or list(everyone), purpose if chosen else ""
        self.place = {name: at for at, name in enumerate(self.names)}

    def kind_for(self, cue: CueEntry, name: str) -> OriginKind:
        """Return the origin of a mask that the user makes or accepts on this image now."""
        key = MaskKey.of(cue, name)
        saved = self._session.marks.summaries.get(key)
        before = saved and saved.origin.kind
        if key in self._previewed or before == "previewed":
            return "previewed"
        is_blind = not self.opinion_shown and name not in self._answered
        return "queue" if is_blind and cue.kind == "per_image" and before != "plain" else "plain"

    def next_open(self, after: str | None) -> str | None:
        """Return the next image that no person has reviewed. None means from the start."""
        cue, marks = self._session.marking.cue, self._session.marks
        if cue is None or cue.kind == "fixed":
            return None
        start, count = self.place.get(after or "", -1), len(self.names)
        onward = (self.names[(start + step) % count] for step in range(1, count + 1))
        others = (name for name in onward if name != after and name not in self.unreadable)
        return next((name for name in others if not marks.is_reviewed(cue, name)), None)

    def progress(self) -> str:
        """Say whether enough is marked for a verdict that counts."""
        marking, cue = self._session.marking, self._session.marking.cue
        images, position = marking.images, marking.position
        if images is None or cue is None or cue.kind != "per_image" or marking.name:
            return ""
        confirmed = {name: mask for name, mask in marking.masks().items() if not mask.proposed}
        if len(confirmed) + len(self.unreadable) >= len(position):
            return "Every image is reviewed."

        if len(confirmed) < len(masks := marking.masks()):
            if failed_check(masks):
                return "Check the proposals, so that the verdict counts."
            return "The proposals have passed their check. Run the audit."

        def patient(name: str) -> str:
            return images.cases[position[name]].patient or name

        used = {patient(name) for name in cue.suggested_by if name in position}
        counting = {
            name: mask
            for name, mask in confirmed.items()
            if mask.origin.kind == "queue" and patient(name) not in used
        }
        marked, free = (
            len({patient(name) for name, mask in counting.items() if mask.marked is kind})
            for kind in (True, False)
        )
        if (left := len(position) - len(confirmed)) < len(confirmed) - len(counting) and not used:
            return f"Review the other {left:,}, so that the verdict counts."
        text = _enough(marked, free) if confirmed else ""
        if leads := len(confirmed) - len(counting):
            why = "used to suggest it" if used else "imported, or marked with the model shown"
            text += f" Cannot confirm the cue: {counted(leads, 'image')} {why}."
        return text


def _enough(marked: int, free: int) -> str:
    if marked < _FOR_A_STRONG_SHORTCUT:
        return f"Mark it in {_FOR_A_STRONG_SHORTCUT - marked} more to expose a strong shortcut."
    if free < FEWEST_FOR_RELIANCE and marked < FEWEST_FOR_EQUIVALENCE:
        return f"Go on until {FEWEST_FOR_RELIANCE} are without it, or press Find more like this."
    if marked < FEWEST_FOR_EQUIVALENCE:
        return f"Enough for a strong shortcut. {FEWEST_FOR_EQUIVALENCE} would expose a milder one."
    if marked < _FOR_EQUIVALENCE:
        return f"Enough to find a shortcut. Ruling one out can take {_FOR_EQUIVALENCE}."
    return "Enough. Run the audit."
