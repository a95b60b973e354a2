"""Where should I look? The suspects with examples, each a click from becoming a cue."""

import itertools
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QWidget

from audit_engine.base.names import plain
from audit_engine.project.mask_folder import MaskKey
from audit_engine.schema.marking import Suspect, Suspects

from ..state.session import Session
from ..widgets.basic import STRETCH, button, column, frame, label, row, scrolling
from ..widgets.dialogs import Dialog
from ..widgets.picture import PictureView, to_qimage


class SuspectsDialog(Dialog):
    def __init__(
        self, parent: QWidget, session: Session, found: Suspects, then: Callable[[str], None]
    ) -> None:
        """`then` receives the new cue's id."""
        super().__init__(parent, "Where should I look?", QSize(1000, 660))
        self._session, self._sample, self._then = session, found.sample, then
        intro = (
            f"These are hypotheses, from {len(found.sample)} of your images. Make one a cue, and "
            "the audit will test it on other patients."
        )
        entries = [self._entry(number, suspect) for number, suspect in enumerate(found.ranked, 1)]
        listing = scrolling(column(*entries or [label("Nothing stood out.")], STRETCH))
        self.present(label(intro, "muted"), listing, confirm="Close", cancel=None)

    def _entry(self, number: int, suspect: Suspect) -> QWidget:
        adopt = button("Make this a cue", partial(self._adopt, suspect))
        adopt.setAccessibleName(f"Make suspect {number} a cue")
        title = label(f"{number}. {suspect.name.capitalize()}", "heading")
        line = row(spacing=8)
        line.addLayout(
            column(title, label(_describe(suspect)), STRETCH, row(adopt, STRETCH), spacing=4), 9
        )
        for picture in suspect.pictures:
            line.addWidget(PictureView(to_qimage(picture), 150), 4)
        return frame("card", line, 12)

    def _adopt(self, suspect: Suspect) -> None:
        session = self._session
        taken = {plain(cue.name) for cue in session.state.cues}
        names = (f"{suspect.name} {n}" if n > 1 else suspect.name for n in itertools.count(1))
        name = next(name for name in names if plain(name) not in taken)
        cue = session.project.new_cue(name, "fixed" if suspect.fixed else "per_image")
        session.change_cues((*session.state.cues, cue.changed(suggested_by=self._sample)))
        for image, mask in suspect.masks.items():
            session.marks.put(MaskKey.of(cue, image), mask)
        self.accept()
        self._then(cue.id)


def _describe(suspect: Suspect) -> str:
    edit = "Swapping it between classes" if suspect.fixed else "Taking it away"
    parts = [f"It is on {suspect.share:.0%} of the sample."] if not suspect.fixed else []
    size = round(100 * suspect.reaction)
    moves = f"moves the model's score by {size} in 100" if size else "hardly moves the model"
    parts.append(f"{edit} {moves}.")
    if suspect.label_auc >= 0.65:
        link = f"It goes with {suspect.goes_with}" if suspect.goes_with else "It tells the label"
        parts.append(f"{link} (AUC {suspect.label_auc:.2f}).")
    if suspect.in_the_middle:
        parts.append("It lies in the middle, so it may be the anatomy.")
    return " ".join(parts)
