"""What CueCheck suggests as cues: suspects, and burnt-in text. Each is a click from being one."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QWidget

from audit_engine.base.arrays import Pixels
from audit_engine.project.mask_folder import MaskKey
from audit_engine.report.numbers import counted, named
from audit_engine.schema.marking import FoundText, Suspect, Suspects, TextGroup
from audit_engine.schema.project import CueEntry, CueKind
from audit_engine.worker.messages import Failure

from ..state.session import Session
from ..widgets.basic import STRETCH, button, column, frame, label, row, scrolling
from ..widgets.dialogs import Dialog
from ..widgets.picture import PictureView, to_qimage
from .cue_list import NameDialog, unused_name

Saved = Callable[[int | Failure], None]
"""Hears when the new cue's proposals are saved."""

_MOST_CLASSES = 6
_TEXT_NAMES = {
    "all": "burnt-in text",
    "rest": "other text",
    "numbers": "dates and numbers",
    "words": "other words",
}
_MEANINGS = {
    "all": "All the text together, side markers included.",
    "rest": "All the text except number 1.",
    "words": "One wording that recurs, and may be a name.",
}


class _Suggestions(Dialog):
    def __init__(self, parent: QWidget, title: str, session: Session, then: Saved) -> None:
        super().__init__(parent, title, QSize(1000, 660).boundedTo(parent.window().size()))
        self._session, self._then = session, then
        self._entries = column()

    def _list(self, intro: str, otherwise: str) -> None:
        listing = column(self._entries if self._entries.count() else label(otherwise), STRETCH)
        self.present(label(intro, "muted"), scrolling(listing), confirm="Close", cancel=None)

    def _add(
        self,
        title: str,
        text: str,
        pictures: Sequence[Pixels],
        adopt: Callable[[], None],
        action: str = "Make this a cue",
    ) -> None:
        number, control = self._entries.count() + 1, button(action, adopt)
        control.setAccessibleName(f"Make number {number} a cue")
        heading = label(f"{number}. {title[0].upper()}{title[1:]}", "heading")
        line = row(spacing=8)
        line.addLayout(column(heading, label(text), STRETCH, row(control, STRETCH), spacing=4), 9)
        for picture in pictures:
            line.addWidget(PictureView(to_qimage(picture), 150, 150), 4)
        self._entries.addWidget(frame("card", line, 12))

    def _new_cue(self, name: str, kind: CueKind, suggested_by: tuple[str, ...] = ()) -> CueEntry:
        session = self._session
        cue = session.project.new_cue(name, kind).changed(suggested_by=suggested_by)
        session.change_cues((*session.state.cues, cue))
        return cue

    def _fill(self, cue: CueEntry, image_set: str | None, masks: Mapping[str, bytes]) -> None:
        self._session.remember(cue=cue.id, image_set=image_set)
        keyed = {MaskKey.of(cue.in_set(image_set), image): mask for image, mask in masks.items()}
        self._session.marks.offer(keyed, self._then)
        self.accept()


class SuspectsDialog(_Suggestions):
    def __init__(self, parent: QWidget, session: Session, found: Suspects, then: Saved) -> None:
        super().__init__(parent, "Where should I look?", session, then)
        for suspect in found.ranked:
            adopt = partial(self._adopt, suspect, found.sample)
            self._add(suspect.name, _describe(suspect), suspect.pictures, adopt)
        self._list(
            f"These are hypotheses, from {len(found.sample)} of your images. Make one a cue, and "
            "the audit will test it on other patients. If several show the same thing, take "
            "the first."
            + " The basic finder was used, which misses faint things."
            * (not session.finder.installed),
            "Nothing stood out.",
        )

    def _adopt(self, suspect: Suspect, sample: tuple[str, ...]) -> None:
        def adopt(name: str) -> None:
            kind: CueKind = "fixed" if suspect.fixed else "per_image"
            self._fill(self._new_cue(name, kind, sample), None, suspect.masks)

        cues = self._session.state.cues
        dialog = NameDialog(self, "What is it?", unused_name(suspect.name, cues), cues, adopt)
        dialog.ask("Add cue", label("The report will call it by this name.", "note"))


class TextDialog(_Suggestions):
    def __init__(
        self,
        parent: QWidget,
        session: Session,
        found: FoundText,
        image_set: str | None,
        then: Saved,
    ) -> None:
        super().__init__(parent, "Text and side markers", session, then)
        for group in found.groups:
            rates = (
                f"{group.counts.get(name, 0) / total:.0%} of {name or 'unlabelled'} images"
                for name, total in list(found.totals.items())[:_MOST_CLASSES]
            )
            text = f"Read on {counted(sum(group.counts.values()), 'image')}: {', '.join(rates)}."
            text = f"{_MEANINGS.get(group.kind, '')} {text}".strip()
            cues = session.state.cues if group.kind != "words" else ()
            own = next((c for c in cues if c.name == _name(group) and c.kind == "per_image"), None)
            action = f"Add to {named(own.name)}" if own else "Make this a cue"
            text += " ✓ It is a cue already." * bool(own and not image_set)
            self._add(
                _name(group),
                text,
                group.pictures,
                partial(self._adopt, group, image_set, own),
                action,
            )
        self._list(
            "Words that may be a name are never written out, and are covered in the report's "
            "pictures. Lone letters are sometimes missed, and checking the proposals finds them. "
            "Take one at a time: you can come back for another."
            + (f" Unreadable images: {found.unreadable:,}." if found.unreadable else ""),
            "No text was found.",
        )

    def _adopt(self, group: TextGroup, image_set: str | None, cue: CueEntry | None) -> None:
        name = unused_name(_name(group), self._session.state.cues)
        self._fill(cue or self._new_cue(name, "per_image"), image_set, group.masks)


def _name(group: TextGroup) -> str:
    if group.kind != "terms":
        return _TEXT_NAMES[group.kind]
    return f"{group.terms} marker" if len(group.terms) == 1 else f"text {group.terms}"


def _describe(suspect: Suspect) -> str:
    edit = "Swapping it between classes" if suspect.fixed else "Taking it away"
    parts = [f"It is on about {suspect.share:.0%} of the sample."] if not suspect.fixed else []
    size = round(100 * suspect.reaction)
    moves = f"moves the model's score by {size} in 100" if size else "hardly moves the model"
    parts.append(f"{edit} {moves}.")
    if suspect.label_auc >= 0.65:
        link = f"It goes with {suspect.goes_with}" if suspect.goes_with else "It tells the label"
        parts.append(f"{link}{' strongly' * (suspect.label_auc >= 0.8)}.")
    if suspect.in_the_middle:
        parts.append("It lies in the middle, so it may be the anatomy.")
    return " ".join(parts)
