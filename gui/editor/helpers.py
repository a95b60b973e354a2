"""The Mark step's long jobs: the finder, burnt-in text, suspects, and the model's answers."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QApplication, QWidget

from audit_engine.report.numbers import counted, named
from audit_engine.schema.marking import FoundText, ModelAnswer, Proposals, Suspects
from audit_engine.stats.limits import FEWEST_PAINTED
from audit_engine.worker.messages import (
    Failure,
    FindSuspects,
    FindText,
    Job,
    ScoreImages,
)

from ..state.review_queue import ReviewQueue
from ..state.session import Session
from ..widgets.backbone_dialog import offer_backbone
from ..widgets.basic import button, column, label, restyle
from ..widgets.job_panel import JobPanel
from ..widgets.notice import Notice
from .second_reader import FEWEST, SecondReaderDialog
from .suggestions import SuspectsDialog, TextDialog

_SUSPECTS_FROM, _ENOUGH_PAINTED = 1000, 7


class Helpers(QWidget):
    """Their work runs in `job`, beside the canvas, so that painting can go on."""

    review = Signal()
    """Proposals are ready to be checked."""
    outlines_wanted = Signal()

    def __init__(self, session: Session, queue: ReviewQueue, job: JobPanel, notice: Notice) -> None:
        super().__init__()
        self._session, self._queue, self._job, self._notice = session, queue, job, notice
        self._basic_will_do = False
        self._suspects_found: tuple[object, Suspects] | None = None
        self.latest_list: Callable[[], object] | None = None
        """Opens the suspects or the text again, while the same images are being marked."""
        self._listed: object = None
        self._steps = 0
        """The length of the undo history when the latest job began."""
        self._more = button("Find more like this", partial(self._with_finder, self.find_more))
        self._check = button("Check proposals", self.review.emit)
        self._suspects = button(
            "Where should I look?", partial(self._with_finder, self._find_suspects), "link"
        )
        self._text = button("Find text and side markers", self._find_text, "link")
        self._text.setToolTip("Find burnt-in words and letters, with no painting")
        self._outlines = button("Import lesion outlines…", self.outlines_wanted.emit, "link")
        self._outlines.setToolTip("They let the audit tell a shortcut from the lesion or organ")
        self._better = button("Get the better finder…", partial(self._offer_backbone, None), "link")
        self._hint = label(role="note")
        self._second = button("Ask a second reader…", self._ask_second_reader, "link")
        self._second.setToolTip("A colleague marks a sample without seeing your work")
        links = column(
            self._suspects, self._text, self._outlines, self._second, self._better, spacing=4
        )
        self.setLayout(column(self._more, self._hint, self._check, links, spacing=5))

    def refresh(self) -> None:
        session, marking = self._session, self._session.marking
        cue, ready = marking.cue, marking.images is not None and not self._job.busy
        findable = cue is not None and cue.kind != "fixed"
        short = FEWEST_PAINTED - session.finder.painted() if findable else 0
        proposed = bool(
            cue and findable and session.marks.counts(cue, marking.position)["proposed"]
        )
        if marking.images is not self._listed:
            self.latest_list = None
        for control in (self._suspects, self._text):  # With no cue, they are the way forward.
            restyle(control, "role", "link" if cue else "")
        self._more.setVisible(findable)
        self._more.setEnabled(ready and short <= 0)
        self._hint.setText(f"First paint it on {counted(short, 'more image')}. Ten in all is best.")
        self._hint.setVisible(short > 0 and not proposed and marking.images is not None)
        self._check.setVisible(proposed)
        self._check.setEnabled(ready)
        self._suspects.setVisible(not session.state.closed and not marking.name)
        self._suspects.setToolTip(
            "Let CueCheck suggest what the model may be using"
            if session.inputs.model
            else "This needs the model. Finish Set up first."
        )
        self._suspects.setEnabled(ready and session.inputs.model is not None)
        self._text.setEnabled(ready)
        self._outlines.setVisible(all(each.kind != "anatomy" for each in session.state.cues))
        self._outlines.setEnabled(marking.images is not None)
        per_image = cue is not None and cue.kind == "per_image" and not marking.name
        self._second.setVisible(per_image and len(marking.masks()) >= FEWEST)
        self._better.setVisible(not session.finder.installed)
        self._better.setEnabled(not self._job.busy)

    def find_more(self) -> None:
        session, cue = self._session, self._session.marking.cue

        def saved(found: Proposals, outcome: int | Failure) -> None:
            assert cue
            if isinstance(outcome, Failure):
                self._notice.fail(outcome)
                return
            count = sum(score > 0.5 for score in found.scores.values())
            others = counted(len(found.scores), "image")
            text = f"CueCheck found {named(cue.name)} in {count:,} of the other {others}."
            notes = [f"Unreadable: {len(found.unreadable):,}."] if found.unreadable else []
            self._queue.unreadable |= found.unreadable
            done = {*session.marks.of(cue), *self._queue.unreadable}
            if left := len(position.keys() - done):
                notes.append(f"For the other {left:,}, press Find more like this again.")
            if session.finder.painted() < _ENOUGH_PAINTED:
                notes.append("With so few examples it errs often. Painting ten helps.")
            if not session.finder.installed:
                notes.append("This was the basic finder, which is weaker.")
            self._notice.say("neutral", text, " ".join(notes))
            if found.masks and self._undisturbed() and session.marking.cue == cue:
                self.review.emit()

        def arrived(found: Proposals) -> None:
            assert cue
            session.finder.keep(cue.id, found, partial(saved, found))

        position = session.marking.position
        if not session.flush():
            return
        if job := session.finder.search():
            self._run(job, arrived, pausable=session.finder.installed)
        else:
            self._notice.say("neutral", "There is no image left to search.")

    def get_answers(self) -> None:
        def arrived(answers: dict[str, ModelAnswer]) -> None:
            assert images
            by_set[images.name] = answers
            self._notice.say("neutral", "The model's answers are in Browse.")

        # A change of model replaces this dictionary, so late answers never reach the new one.
        session, by_set = self._session, self._session.inputs.answers
        if (images := session.marking.images) and (model := session.inputs.model):
            self._run(ScoreImages(model, images, session.state.settings), arrived)

    def _ask_second_reader(self) -> None:
        marking = self._session.marking
        if marking.cue and marking.images:
            SecondReaderDialog(self, self._session, marking.cue, marking.images)

    def _undisturbed(self) -> bool:
        """Return whether the user has been waiting, and not painting or on another step."""
        is_pressing = QApplication.mouseButtons() != Qt.MouseButton.NoButton
        is_in_front = self.isVisible() and not QApplication.activeModalWidget()
        return (
            is_in_front and not is_pressing and self._steps == self._session.marks.history.index()
        )

    def _find_suspects(self) -> None:
        def arrived(found: Suspects) -> None:
            self._suspects_found = basis, found
            dialog = partial(SuspectsDialog, self, session, found, self._adopted)
            self._present("The suspects are ready.", dialog)

        session, images = self._session, self._session.inputs.images
        if images and (model := session.inputs.model):
            basis = (model, images.folder, len(images), session.finder.installed)
            if self._suspects_found and self._suspects_found[0] == basis:
                SuspectsDialog(self, session, self._suspects_found[1], self._adopted)
                return
            sample = images.take(range(min(len(images), _SUSPECTS_FROM)))
            self._run(FindSuspects(model, sample, session.state.settings), arrived, pausable=False)

    def _find_text(self) -> None:
        def arrived(found: FoundText) -> None:
            self._present(
                "The text has been read.",
                partial(TextDialog, self, session, found, name, self._adopted),
            )

        session, name = self._session, self._session.marking.name
        if images := session.marking.images:
            self._run(FindText(images, session.state.settings.cache), arrived)

    def _present(self, text: str, dialog: Callable[[], object]) -> None:
        """Keep a way back to the list, and open it unless that would break into other work."""
        self.latest_list, self._listed = dialog, self._session.marking.images
        self._notice.say("neutral", text, "", ("Show the list", dialog))
        if self._undisturbed():
            dialog()

    def _adopted(self, outcome: int | Failure) -> None:
        if isinstance(outcome, Failure):
            self._notice.fail(outcome)
        else:
            self.review.emit()

    def _run(self, job: Job, done: Callable[[Any], None], *, pausable: bool = True) -> None:
        self._notice.hide()
        self._steps = self._session.marks.history.index()
        self._job.run(job, done, self._notice.fail, "pausable" if pausable else "now")

    def _with_finder(self, then: Callable[[], None]) -> None:
        if self._session.finder.installed or self._basic_will_do:
            then()
        else:
            self._offer_backbone(then)

    def _offer_backbone(self, then: Callable[[], None] | None) -> None:
        def basic() -> None:
            self._basic_will_do = True
            if then:
                then()

        run = partial(self._run, pausable=False)
        offer_backbone(self, self._session, run, then, basic if then else None)
