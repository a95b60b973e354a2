"""Step 2: marking the cues, image by image or a page of proposals at a time."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QFocusEvent, QHideEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QComboBox, QStackedWidget, QWidget

from audit_engine.data.image_set import ImageSet
from audit_engine.project.mask_folder import MaskKey
from audit_engine.report.numbers import counted, named
from audit_engine.schema import TRAINING_SET
from audit_engine.stats.limits import FEWEST_PAINTED
from audit_engine.worker.messages import Failure

from ..editor.browse import BrowseDialog
from ..editor.canvas import Canvas
from ..editor.cue_list import CueList, progress_text
from ..editor.helpers import Helpers
from ..editor.image_cache import ImageCache
from ..editor.image_panel import ImagePanel
from ..editor.mask_editor import MaskEditor
from ..editor.menus import mask_menu
from ..editor.paint_bar import PaintBar
from ..editor.review_grid import ReviewGrid
from ..editor.transfer import Transfer
from ..state.page_review import PageReview
from ..state.review_queue import ReviewQueue
from ..state.session import Session
from ..widgets.basic import STRETCH, button, column, frame, holder, label, row, scrolling
from ..widgets.job_panel import JobPanel
from ..widgets.notice import Notice
from .page import AUDIT, Page

_HINT = "Wheel zooms · Space and drag pans · Right-drag sets window and level · F1 for more"
_TO_PAINT = "that you chose to paint. D goes on, and then back to the proposals."


class MarkPage(Page):
    title = "Mark"
    wants_room = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._dataset: ImageSet | None = None
        self._image: str | None = None
        self.queue, self.canvas = ReviewQueue(session), Canvas()
        self._notice, self._job = Notice(dismissable=True), JobPanel(session.worker)
        self._accept = button("Accept (Y)", partial(self._answer, absent=False), "primary")
        self._absent = button("Not in this image (N)", partial(self._answer, absent=True))
        self._unreviewed = button("Next unreviewed (U)", self._skip_to_unreviewed, "link")
        # A button's own shortcut fires late, by when the next key may have changed the image.
        for key, control in (("Y", self._accept), ("N", self._absent), ("U", self._unreviewed)):
            QShortcut(QKeySequence(key), control, control.click).setAutoRepeat(False)
        self._browse = button("Browse…", self._open_browser, "link")
        actions = (self._browse, self._accept, self._absent)
        self._panel = ImagePanel(session, self.queue, self.canvas, *actions)
        self._editor = MaskEditor(session, self.canvas, self.queue)
        self._images, self._cues = ImageCache(self), CueList(session)
        self._helpers = Helpers(session, self.queue, self._job, self._notice)
        self._review = PageReview(session, self.queue, self)
        to_audit = partial(self.go_to.emit, AUDIT)
        self._grid = ReviewGrid(
            session, self.queue, self._review, self._paint, self._add_cue, to_audit
        )
        self._sets, self._status = QComboBox(), label(role="note")
        self._sets.setAccessibleName("Images to mark")
        self._all = button("Back to all images", self._follow, "link")
        self._views = QStackedWidget()
        self._views.addWidget(
            self._painting_view(button("Next: run the audit", to_audit, "primary"))
        )
        self._views.addWidget(self._grid)
        whole = column(self._views, self._job, self._notice, spacing=6)
        whole.setContentsMargins(10, 6, 10, 6)
        whole.setStretch(0, 1)
        self.setLayout(whole)

        self.canvas.refused.connect(self._offer_cue)
        self._images.arrived.connect(self._arrived)
        self._editor.failed.connect(self._notice.fail)
        self._job.changed.connect(session.changed)
        self._helpers.review.connect(self._check_proposals)
        self._grid.accepted.connect(self._page_accepted)
        self._review.failed.connect(self._notice.fail)
        self._review.finished.connect(self._none_left)
        self._sets.activated.connect(lambda: self._move(image_set=self._sets.currentData()))
        self._cues.chosen.connect(lambda cue: self._move(cue=cue))
        self._cues.deleted.connect(lambda name: self._offer_undo(f"{named(name)} was deleted."))
        session.singled_out.connect(self._single_out)
        session.revealed.connect(self.queue.saw_answers)
        session.marks.revisited.connect(self._revisit)
        session.marks.replayed.connect(self._replayed)
        session.marks.history.indexChanged.connect(self._notice.hide)

    def _painting_view(self, onward: QWidget) -> QWidget:
        control, menu = mask_menu(self.canvas, self._editor.anatomy, self._copy_onward)
        transfer = Transfer(self, self.session, self._notice, menu)
        self._helpers.outlines_wanted.connect(transfer.choose_outlines)
        tools = PaintBar(self.canvas, self.session.marks.history, control, self._step)
        status = row(self._status, self._all, self._unreviewed, spacing=14)
        status.setStretch(0, 1)
        status.addStrut(self._all.sizeHint().height() + 2)  # The image must not shift.
        work = column(tools, self.canvas, status, spacing=4)
        work.setStretch(1, 1)
        cards = (
            frame("card", column(part), 10) for part in (self._cues, self._panel, self._helpers)
        )
        scroller = scrolling(column(self._sets, *cards, STRETCH, spacing=6))
        scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        side = holder(column(scroller, row(STRETCH, onward), spacing=6))
        side.setFixedWidth(264)
        whole = row(work, side, spacing=10)
        whole.setStretch(0, 1)
        return holder(whole)

    @property
    def busy(self) -> bool:
        return self._job.busy

    def status(self) -> tuple[str, bool]:
        session = self.session
        cues = [cue for cue in session.state.cues if cue.kind != "anatomy"]
        painted = session.painted_cues
        if not painted:
            return "Paint what you suspect", False
        if len(cues) == 1:
            return progress_text(session.marks, cues[0], session.inputs.position), True
        return f"{len(painted)} of {counted(len(cues), 'cue')} painted", len(painted) == len(cues)

    def refresh(self) -> None:
        session, marking, queue = self.session, self.session.marking, self.queue
        if session.active_cue is None:
            session.remember(cue=next((cue.id for cue in session.state.cues), None))
        if marking.images is not self._dataset:
            self._dataset, self._image, queue.unreadable = marking.images, None, set()
            self.canvas.grey_window.hounsfield_offset = (
                self._dataset.own_window.hounsfield_offset if self._dataset else None
            )
            queue.follow()
            self._leave_review()
        if self._dataset is None:
            self.canvas.show_image(None, self._why_no_images())
        else:
            name = session.state.view.image or ""
            name = name if name in queue.place else queue.names[0]
            session.remember(image=name)
            if name != self._image:
                self._load(self._dataset, name)
            self._editor.show(name)
        cue, image = marking.cue, self._image or ""
        self._list_sets()
        self._cues.refresh()
        self._panel.refresh(self._image)
        self._helpers.refresh()
        is_proposed = cue is not None and session.marks.status(cue, image) == "proposed"
        self._accept.setVisible(
            bool(cue and is_proposed and session.marks.painted(MaskKey.of(cue, image)))
        )
        self._absent.setVisible(cue is not None and cue.kind == "per_image")
        self._browse.setEnabled(self._dataset is not None)
        self._unreviewed.setVisible(queue.next_open(self._image) is not None)
        self._all.setVisible(bool(queue.purpose))
        chosen = f"{counted(len(queue.names), 'image')} {queue.purpose}" if queue.purpose else ""
        self._status.setText(chosen or queue.progress() or _HINT)

    def focusInEvent(self, _event: QFocusEvent) -> None:
        self.canvas.setFocus()  # As a focus proxy, it would keep Tab from leaving the page.

    def hideEvent(self, _event: QHideEvent) -> None:
        self.canvas.finish_stroke()
        self._leave_review()

    def _why_no_images(self) -> str:
        marking = self.session.marking
        if marking.failure:
            return f"{marking.failure.cause}\nMend that in Set up."
        if self.session.inputs.data_failure and self.session.marks.summaries:
            return "The images cannot be read, but your painting is kept."
        reading = self.session.inputs.scanning or marking.name
        return "Reading the images…" if reading else "Choose the images in Set up first."

    def _list_sets(self) -> None:
        names = self.session.marking.names
        with QSignalBlocker(self._sets):
            if names != [self._sets.itemData(at) for at in range(self._sets.count())]:
                self._sets.clear()
                for name in names:
                    words = {None: "The audited images", TRAINING_SET: "The training images"}
                    self._sets.addItem(words.get(name) or f"Other site: {name}", name)
            self._sets.setCurrentIndex(names.index(self.session.marking.name))
        self._sets.setVisible(len(names) > 1)

    def _move(self, **view: object) -> None:
        self.canvas.finish_stroke()
        self.canvas.drop_unfinished()
        self.session.remember(**view)
        self.session.finder.prepare()
        self.refresh()

    def _follow(
        self, names: Sequence[str] | None = None, purpose: str = "", first: str = ""
    ) -> None:
        self.queue.follow(names, purpose)
        self._move(image=first or self._image)

    def _step(self, by: int) -> None:
        self.canvas.finish_stroke()
        at = self.queue.place.get(self._image or "", 0) + by
        if 0 <= at < len(self.queue.names):
            self._move(image=self.queue.names[at])
        elif by > 0 and self.queue.purpose == _TO_PAINT:
            self._follow()
            self._check_proposals(learn=True)

    def _skip_to_unreviewed(self) -> None:
        if name := self.queue.next_open(self._image):
            self._move(image=name)

    def _load(self, dataset: ImageSet, name: str) -> None:
        self.canvas.show_image(None)
        self._image, names, at = name, self.queue.names, self.queue.place[name]
        self._images.want(dataset, [*names[at : at + 3], *names[max(0, at - 1) : at]])
        self._arrived(name)

    def _arrived(self, name: str) -> None:
        outcome = self._images.ready.get(name) if name == self._image else None
        if isinstance(outcome, Failure):
            self.canvas.show_image(None, f"{outcome.cause}\nThe audit will leave it out.")
            self.queue.unreadable.add(name)
        elif outcome:
            self.canvas.show_image(outcome)
            self._editor.forget()
            self._editor.show(name)

    def _answer(self, *, absent: bool) -> None:
        cue = self.session.marking.cue
        had_paint = cue and self.session.marks.status(cue, self._image or "") == "marked"
        if self._editor.confirm(absent=absent):
            self._step(1)
            if absent and had_paint:
                self._offer_undo("That image had paint on it, which was removed.")

    def _copy_onward(self) -> None:
        self.canvas.finish_stroke()
        cue, layer, here = self.session.active_cue, self.canvas.active, self._image
        if cue and cue.kind != "fixed" and layer and (mask := layer.mask()).any():
            self._step(1)
            if self._image != here:
                self.canvas.lay_over(mask)

    def _check_proposals(self, *, learn: bool = False) -> None:
        cue = self.session.marking.cue
        if not self.isVisible() or self.canvas.in_stroke:
            return
        self.refresh()
        if cue and cue.kind != "fixed":
            self._panel.show_opinion(False)
            self._views.setCurrentWidget(self._grid)
            self._review.start(learn=learn or not self.session.finder.latest_scores())

    def _page_accepted(self, to_paint: list[str]) -> None:
        if to_paint:
            self._paint()
            self._follow(to_paint, _TO_PAINT, to_paint[0])
        else:
            self._review.start(learn=True)

    def _none_left(self) -> None:
        """Search the rest of the set, if the proposals were only a suspect's examples."""
        marking = self.session.marking
        self._paint()
        unseen = marking.position.keys() - marking.masks().keys() - self.queue.unreadable
        if unseen and self.session.finder.painted() >= FEWEST_PAINTED:
            self._helpers.find_more()
        else:
            another = ("Add another cue…", self._add_cue)
            self._notice.say("neutral", "No proposal is left to check.", "", another)

    def _add_cue(self) -> None:
        """Go back to the list that the last cue came from, or else ask for a name."""
        self._paint()
        (self._helpers.latest_list or self._cues.add)()

    def _paint(self) -> None:
        self._leave_review()
        self.canvas.setFocus()
        self.refresh()

    def _leave_review(self) -> None:
        self._review.pause()
        self._views.setCurrentIndex(0)

    def _open_browser(self) -> None:
        def go_through(names: Sequence[str] | None, first: str) -> None:
            self._follow(names, "chosen in Browse.", first)

        if self._dataset:
            dialog = BrowseDialog(self, self.session, self._dataset, self._job, go_through)
            dialog.answers_seen.connect(self.queue.saw_answers)
            dialog.answers_wanted.connect(self._helpers.get_answers)

    def _offer_undo(self, what: str) -> None:
        self._notice.say("neutral", what, "", ("Undo", self.session.marks.history.undo))

    def _offer_cue(self) -> None:
        if self.canvas.image is not None and not self.session.state.cues:
            self._cues.add()

    def _single_out(self, names: list[str], first: str, purpose: str) -> None:
        cues = self.session.state.cues
        self.queue.saw_effects(MaskKey.of(cue, name) for cue in cues for name in names)
        self._move(image_set=None)
        self._follow(names, purpose, first)
        self._panel.show_opinion(True)

    def _revisit(self, folder: str, image: str) -> None:
        """Go to the stroke that was undone or redone."""
        self._editor.forget()
        self._leave_review()
        self._go_to_masks(folder)
        if image not in self.queue.place:
            self.queue.follow()
        self._move(image=image)

    def _replayed(self, folder: str, count: int) -> None:
        """Say what an undo or redo of many masks did, since the canvas may show none of them."""
        if not self._grid.isVisible():
            self._go_to_masks(folder)
            text = f"That changed the masks of {counted(count, 'image')} back."
            QTimer.singleShot(0, self, lambda: self._notice.say("neutral", text))

    def _go_to_masks(self, folder: str) -> None:
        session = self.session
        for name in (session.marking.name, *session.marking.names):
            if cue := next((c for c in session.state.cues if c.in_set(name).id == folder), None):
                self._move(cue=cue.id, image_set=name)
                return
