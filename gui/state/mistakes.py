"""The model's mistakes in one audit, and what the user records about them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from audit_engine.base.names import plain
from audit_engine.schema import AuditResult, CueResult
from audit_engine.schema.predictions import ORIGINAL, Prediction, read_predictions
from audit_engine.schema.project import CueEntry

from .session import Session


@dataclass(frozen=True)
class Entry:
    """An image with what the model said of it."""

    image: str
    label: str
    answer: str
    """In words. Empty for an image that the audit left out."""
    edited: str | None = None
    """The path of its edited picture, in the audit's folder."""


def read_answers(run: Path, result: AuditResult) -> list[Prediction]:
    """Return the untouched images' rows: mistakes first, and of those the most confident."""

    def order(row: Prediction) -> tuple[bool, float]:
        return row.predicted == row.label, row.scores[result.classes.index(row.label)]

    return sorted((row for row in read_predictions(run) if row.condition == ORIGINAL), key=order)


def flipped_by(cue: CueResult) -> list[Entry]:
    edits = {"removal": "Removed", "insertion": "Added", "swap": "Swapped"}
    return [
        Entry(
            each.image, each.label, f"{edits[each.edit]}: now {each.predicted_after}", each.picture
        )
        for each in cue.flips
    ]


class Review:
    """Tags and exclusions are kept in the project. No file of the user's changes."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @property
    def tags(self) -> dict[str, str]:
        return self._session.state.settings.report.tags

    def tagged(self, tag: str) -> tuple[str, ...]:
        return tuple(sorted(image for image, own in self.tags.items() if own == tag))

    def tag(self, images: Sequence[str], text: str) -> None:
        """Give these images a tag, or with no text, none. “Hair” joins an earlier “hair”."""
        text = " ".join(text.split())
        tag = next((each for each in self.tags.values() if plain(each) == plain(text)), text)
        tags = {**self.tags, **dict.fromkeys(images, tag)}
        self._session.configure_report(tags={image: own for image, own in tags.items() if own})
        self._set_subgroups(list(self._session.state.settings.tagged_groups))

    def toggle_subgroup(self, tag: str) -> None:
        self._set_subgroups(sorted(self._session.state.settings.tagged_groups.keys() ^ {tag}))

    def leave_out_seen(self, images: Sequence[str]) -> None:
        """Exclude images because they trained the model, as the report will then say."""
        self.exclude(images, excluded=True)
        seen = {*self._session.state.settings.seen_in_training, *images}
        self._session.configure(seen_in_training=tuple(sorted(seen)))

    def exclude(self, images: Sequence[str], *, excluded: bool) -> None:
        now = set(self._session.state.settings.excluded)
        self._session.configure(
            excluded=tuple(sorted(now | set(images) if excluded else now - set(images)))
        )

    def as_cue(self, tag: str) -> CueEntry:
        """Return the cue of this name, adding it if need be.

        The tagged images suggested a new one, so its answer must hold on others to be confirmed.
        """
        session, cues = self._session, self._session.state.cues
        if cue := next((each for each in cues if plain(each.name) == plain(tag)), None):
            return cue
        cue = session.project.new_cue(tag, "per_image").changed(suggested_by=self.tagged(tag))
        session.change_cues((*cues, cue))
        return cue

    def _set_subgroups(self, tags: Sequence[str]) -> None:
        groups = {tag: self.tagged(tag) for tag in tags}
        self._session.configure(tagged_groups={tag: each for tag, each in groups.items() if each})
