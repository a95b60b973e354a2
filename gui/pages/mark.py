"""Step 2: marking the cues."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QHideEvent, QKeySequence, QShortcut

from audit_engine.data.image import Reading
from audit_engine.data.image_set import ImageSet
from audit_engine.project.mask_folder import MaskKey
from audit_engine.report.numbers import counted, named
from audit_engine.worker.messages import Failure, FindSuspects

from ..editor.assistant import Assistant
from ..editor.browse import BrowseDialog
from ..editor.canvas import Canvas
from ..editor.cue_list import CueList, progress_text
from ..editor.image_cache import ImageCache
from ..editor.image_panel import ImagePanel
from ..editor.mask_editor import MaskEditor
from ..editor.menus import mask_menu
from ..editor.mode_bar import ModeBar
from ..editor.paint_bar import IconButton, PaintBar
from ..editor.suspects_dialog import SuspectsDialog
from ..state.review_queue import Mode, ReviewQueue
from ..state.session import Session
from ..widgets.basic import STRETCH, button, column, frame, row, scrolling
from ..widgets.job_dialog import JobDialog
from ..widgets.notice import Notice
from ..widgets.thumbnails import Thumbnails, Tile, mask_tile
from .page import AUDIT, Page


class MarkPage(Page):
    title = "Mark"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._planned_for: object = None
        self._dataset: ImageSet | None = None
        self._image: str | None = None
        self.queue, self.canvas, self._notice = (
            ReviewQueue(session),
            Canvas(),
            Notice(dismissable=True),
        )
        self.setFocusProxy(self.canvas)
        self._accept = button("Accept (Y)", partial(self._answer, absent=False), "primary")
        self._absent = button("Not in this image (N)", partial(self._answer, absent=True))
        self._unreviewed = button("Next unreviewed image (U)", self._skip_to_unreviewed, "link")
        # A button's own shortcut fires late, by when the next key may have changed the image.
        for key, control in (("Y", self._accept), ("N", self._absent), ("U", self._unreviewed)):
            QShortcut(QKeySequence(key), control, control.click).setAutoRepeat(False)
        self._panel = ImagePanel(session, self.queue, self._accept, self._absent, self._unreviewed)
        self._editor = MaskEditor(session, self.canvas, self.queue, self._panel.previewed)
        self._images, self._assistant = ImageCache(self), Assistant(session, self)
        self._cues = CueList(session, self._assistant.discard)
        self._modes = ModeBar(self._switch, self._browse, self._find_suspects, self._find_more)
        self._strip = Thumbnails(QSize(72, 52), 1, self._tile)
        self._arrange()

        self.canvas.refused.connect(self._offer_cue)
        self._panel.overlaid.connect(self.canvas.show_overlay)
        self._images.arrived.connect(self._arrived)
        self._editor.failed.connect(self._notice.fail)
        self._assistant.failed.connect(self._notice.fail)
        self._assistant.refined.connect(self._rerank)
        self._cues.chosen.connect(lambda cue: self._move(cue=cue))
        self._cues.deleted.connect(lambda name: self._offer_undo(f"{named(name)} was deleted."))
        self._strip.selectionModel().currentChanged.connect(lambda at: self._step_to(at.row()))
        session.singled_out.connect(self._single_out)
        session.marks.revisited.connect(self._revisit)
        session.marks.history.indexChanged.connect(self._notice.hide)

    def _arrange(self) -> None:
        back = IconButton("previous", "Previous image", partial(self._step, -1), "A", "PgUp")
        forward = IconButton("next", "Next image", partial(self._step, 1), "D", "PgDown")
        self._strip.setFixedHeight(self._strip.tile_size.height() + 14)
        self._strip.setAccessibleName("Images")
        self._strip.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        menu = mask_menu(self.canvas, self._editor.anatomy, self._copy_onward)
        tools = PaintBar(self.canvas, self.session.marks.history, menu)
        work = column(
            self._modes,
            tools,
            self.canvas,
            self._notice,
            row(back, self._strip, forward, spacing=4),
            spacing=6,
        )
        work.setStretch(2, 1)
        side = column(
            frame("card", column(self._cues), 12),
            frame("card", column(scrolling(column(self._panel, STRETCH))), 12),
        )
        side.setStretch(1, 1)
        onward = button("Next: run the audit", lambda: self.go_to.emit(AUDIT), "primary")
        side.addWidget(onward, 0, Qt.AlignmentFlag.AlignRight)
        panel = frame("", side, 0)
        panel.setFixedWidth(280)
        whole = row(work, panel, spacing=14)
        whole.setStretch(0, 1)
        self.lay_out(whole)

    def status(self) -> tuple[str, bool]:
        session = self.session
        cues = [cue for cue in session.state.cues if cue.kind != "anatomy"]
        painted = session.painted_cues
        if not painted:
            return "Paint what you suspect", False
        if len(cues) == 1:
            return progress_text(session, cues[0]), True
        return f"{len(painted)} of {counted(len(cues), 'cue')} painted", len(painted) == len(cues)

    def refresh(self) -> None:
        session, inputs, queue = self.session, self.session.inputs, self.queue
        if self.session.active_cue is None:
            session.remember(cue=next((cue.id for cue in session.state.cues), None))
        cue = self.session.active_cue
        if inputs.images is not self._dataset:
            self._dataset, self._image, self._planned_for = inputs.images, None, None
            queue.selection, queue.unreadable = None, set()
        if (wanted := (cue and cue.id, queue.mode, session.marks.loads)) != self._planned_for:
            queue.rebuild(cue)
            if queue.mode == "proposals" and not self.canvas.in_stroke:
                session.remember(image=None)  # Start from the best.
            self._planned_for = (wanted[0], queue.mode, wanted[2])
            self._fill_strip()
        if self._dataset is None:
            waiting = (
                "Reading the images…" if inputs.scanning else "Choose the images in Set up first."
            )
            self.canvas.show_image(None, None, waiting)
        else:
            name = session.state.view.image or ""
            if name not in queue.place or not queue.may_visit(cue, name):
                name = (
                    queue.names[0]
                    if queue.mode == "explore"
                    else queue.next_open(cue, None) or queue.names[0]
                )
            session.remember(image=name, reviewing=queue.mode == "review")
            if name != self._image:
                self._load(self._dataset, name)
            self._editor.show(name)
        self._cues.refresh()
        self._panel.refresh(self._image)
        self._modes.refresh(session, queue, cue)
        self._accept.setVisible(
            bool(cue and session.marks.status(cue, self._image or "") == "proposed")
        )
        self._absent.setVisible(cue is not None and cue.kind == "per_image")
        self._unreviewed.setVisible(
            queue.mode == "explore" and queue.next_open(cue, self._image) is not None
        )
        self._strip.viewport().update()

    def hideEvent(self, _event: QHideEvent) -> None:
        self._assistant.stop()
        self.canvas.finish_stroke()

    def _fill_strip(self) -> None:
        folder, reading = (
            (self._dataset.folder, self._dataset.reading) if self._dataset else (Path(), Reading())
        )
        self._strip.show_images(folder, self.queue.names, reading)
        self._select()

    def _select(self) -> None:
        if self._image in self.queue.place:
            with QSignalBlocker(self._strip.selectionModel()):
                self._strip.select(self.queue.place[self._image])

    def _move(self, **view: object) -> None:
        self.canvas.finish_stroke()
        self.canvas.drop_unfinished()
        self.session.remember(**view)
        self.refresh()

    def _step(self, by: int) -> None:
        self._step_to(self.queue.place.get(self._image or "", 0) + by)

    def _step_to(self, at: int) -> None:
        self.canvas.finish_stroke()
        if not 0 <= at < len(self.queue.names) or self.queue.names[at] == self._image:
            return
        if self.queue.may_visit(self.session.active_cue, self.queue.names[at]):
            self._teach(at + 1)
            self._move(image=self.queue.names[at])
        else:
            self._select()
            self._notice.say(
                "caution", "A guided review takes each image in turn.", "Paint the cue, or press N."
            )

    def _skip_to_unreviewed(self) -> None:
        if name := self.queue.next_open(self.session.active_cue, self._image):
            self._move(image=name)

    def _load(self, dataset: ImageSet, name: str) -> None:
        self.canvas.show_image(None, None)
        self._image, names, at = name, self.queue.names, self.queue.place[name]
        self._select()
        self._images.want(dataset, [*names[at : at + 3], *names[max(0, at - 1) : at]])
        self._arrived(name)

    def _arrived(self, name: str) -> None:
        outcome = self._images.ready.get(name) if name == self._image else None
        if isinstance(outcome, Failure):
            self.canvas.show_image(None, None, f"{outcome.cause}\nThe audit will leave it out.")
            self.queue.unreadable.add(name)
        elif outcome:
            self.canvas.show_image(*outcome)
            self._editor.forget()
            self._editor.show(name)

    def _answer(self, *, absent: bool) -> None:
        had_paint = (
            self.session.active_cue
            and self.session.marks.status(self.session.active_cue, self._image or "") == "marked"
        )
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

    def _switch(self, mode: Mode) -> None:
        self.canvas.finish_stroke()
        self._assistant.stop()
        self.queue.mode, self._planned_for = mode, None
        self._notice.hide()
        self._move(**{"image": None} if mode != "explore" else {})

    def _teach(self, onward: int) -> None:
        cue = self.session.active_cue
        if (
            cue
            and self.queue.mode == "proposals"
            and self.session.marks.is_reviewed(cue, self._image or "")
        ):
            coming = self.queue.names[onward : onward + 50]
            self._assistant.learn(
                cue, [n for n in coming if not self.session.marks.is_reviewed(cue, n)]
            )

    def _rerank(self) -> None:
        if self.session.active_cue and self._image and self.queue.mode == "proposals":
            self.queue.rerank(self.session.active_cue, self._image)
            self._fill_strip()
            self.refresh()

    def _browse(self) -> None:
        def go_through(names: Sequence[str] | None, first: str) -> None:
            self.queue.selection = names
            self.session.remember(image=first)
            self._switch("explore")

        if self._dataset:
            BrowseDialog(self, self.session, self._dataset, self.session.active_cue, go_through)

    def _find_suspects(self) -> None:
        def adopted(cue: str) -> None:
            self.session.remember(cue=cue)
            self._switch("proposals")

        session = self.session
        if self._dataset and (model := session.inputs.model):
            job = FindSuspects(model, self._dataset, session.state.settings)
            show = partial(SuspectsDialog, self, session, then=adopted)
            JobDialog(self, session, "Where should I look?", job, show)

    def _find_more(self) -> None:
        self.canvas.finish_stroke()
        self._assistant.stop()
        if self.session.active_cue:
            self._assistant.find_more(self.session.active_cue, partial(self._switch, "proposals"))

    def _offer_undo(self, what: str) -> None:
        self._notice.say("neutral", what, "", ("Undo", self.session.marks.history.undo))

    def _offer_cue(self) -> None:
        if self.canvas.image is not None and not self.session.state.cues:
            self._cues.add()

    def _single_out(self, image: str) -> None:
        self.queue.mode, self.queue.selection, self._planned_for = "explore", None, None
        self._panel.previewed |= {MaskKey.of(cue, image) for cue in self.session.state.cues}
        self.session.remember(image=image)

    def _revisit(self, cue: str, image: str) -> None:
        self._editor.forget()
        if image not in self.queue.place:
            self.queue.mode, self.queue.selection, self._planned_for = "explore", None, None
        self._move(cue=cue, image=image)

    def _tile(self, at: int) -> Tile:
        name, position = self.queue.names[at], self.session.inputs.position
        caption = (
            self._dataset.cases[position[name]].label if self._dataset and name in position else ""
        )
        return mask_tile(self.session.marks, self.session.active_cue, name, caption)
