"""Step 2: painting the cues."""

from concurrent.futures import Future
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QHideEvent, QImage, QKeySequence, QShortcut

from audit_engine.cues.masks import fit_mask
from audit_engine.data.dataset import Dataset
from audit_engine.data.images import decode
from audit_engine.errors import InputError
from audit_engine.project.mask_store import FIXED_SHAPE
from audit_engine.project.state import CueEntry
from audit_engine.report.numbers import counted, named
from audit_engine.worker.messages import Failure

from ..background import in_background
from ..session import Session
from ..widgets.basic import button, column, frame, label, row
from ..widgets.canvas import Canvas
from ..widgets.cue_list import CueList, progress_text
from ..widgets.mask_layer import MaskLayer
from ..widgets.notice import Notice
from ..widgets.paint_bar import IconButton, PaintBar
from ..widgets.picture import to_qimage
from ..widgets.thumbnails import Thumbnails, Tile
from .mark_image_panel import ImagePanel
from .page import AUDIT, Page


class MarkPage(Page):
    title = "Mark"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._dataset: Dataset | None = None
        self._image: str | None = None
        self._loading: Future[tuple[QImage, QImage]] | None = None
        self._layers_for: object = None
        self._painting: CueEntry | None = None

        self.canvas = Canvas()
        self.setFocusProxy(self.canvas)
        self._cues, self._panel = CueList(session), ImagePanel(session)
        self._notice = Notice(dismissable=True)
        self._absent = button("Not in this image (N)", self._say_absent)
        self._unreviewed = button("Next unreviewed image (U)", self._skip_to_unreviewed, "link")
        # A button's own shortcut fires late, by when the next key may have changed the image.
        for key, control in (("N", self._absent), ("U", self._unreviewed)):
            QShortcut(QKeySequence(key), control, control.click).setAutoRepeat(False)
        self._strip = Thumbnails(QSize(84, 62), 1, self._tile)
        self._strip.setFixedHeight(self._strip.tile_size.height() + 14)
        self._strip.setAccessibleName("Images")
        self._strip.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._arrange()

        self.canvas.stroked.connect(self._save_stroke)
        self.canvas.refused.connect(self._offer_cue)
        self._cues.chosen.connect(lambda cue: self._move(cue=cue))
        self._cues.deleted.connect(lambda name: self._offer_undo(f"{named(name)} was deleted."))
        self._strip.selectionModel().currentChanged.connect(lambda at: self._step_to(at.row()))
        session.marks.revisited.connect(self._revisit)
        session.marks.history.indexChanged.connect(self._notice.hide)

    def _arrange(self) -> None:
        back = IconButton("previous", "Previous image", partial(self._step, -1), "A", "PgUp")
        forward = IconButton("next", "Next image", partial(self._step, 1), "D", "PgDown")
        hint = label(
            "Wheel zooms · Space and drag pans · A and D change image · [ and ] size the brush",
            "note",
        )
        work = column(
            PaintBar(self.canvas, self.session.marks.history), self.canvas, hint, spacing=6
        )
        work.setStretch(1, 1)
        self._panel.add_action(self._absent)
        self._panel.add_action(self._unreviewed)
        onward = button("Next: run the audit", lambda: self.go_to.emit(AUDIT), "primary")
        side = column(frame("card", column(self._cues), 12), frame("card", column(self._panel), 12))
        side.setStretch(0, 1)
        side.addWidget(onward, 0, Qt.AlignmentFlag.AlignRight)
        panel = frame("", side, 0)
        panel.setFixedWidth(272)
        top = row(work, panel, spacing=14)
        top.setStretch(0, 1)
        self.lay_out(top, self._notice, row(back, self._strip, forward, spacing=4))

    def status(self) -> tuple[str, bool]:
        session = self.session
        cues = [cue for cue in session.state.cues if cue.kind != "anatomy"]
        painted = [c for c in cues if session.marks.counts(c, session.inputs.position)["marked"]]
        if not painted:
            return "Paint what you suspect", False
        if len(cues) == 1:
            return progress_text(session, cues[0]), True
        return f"{len(painted)} of {counted(len(cues), 'cue')} painted", len(painted) == len(cues)

    def refresh(self) -> None:
        session, inputs = self.session, self.session.inputs
        if inputs.dataset is not self._dataset:
            self._dataset, self._image = inputs.dataset, None
            folder, bits = (
                (self._dataset.folder, self._dataset.bits) if self._dataset else (Path(), 0)
            )
            self._strip.show_images(folder, list(inputs.position), bits)
        if session.cue(session.state.view.cue) is None:
            session.remember(cue=next((cue.id for cue in session.state.cues), None))
        if inputs.dataset is None:
            waiting = (
                "Reading the images…" if inputs.scanning else "Choose the images in Set up first."
            )
            self.canvas.show_image(None, None, waiting)
        else:
            at = inputs.position.get(session.state.view.image or "", 0)
            if inputs.dataset.cases[at].name != self._image:
                self._load(inputs.dataset, at)
        self._show_layers()
        self._cues.refresh()
        self._panel.refresh(self._image)
        cue = session.cue(session.state.view.cue)
        self._absent.setVisible(cue is not None and cue.kind == "per_image")
        self._unreviewed.setVisible(self._next_unreviewed() is not None)
        self._strip.viewport().update()

    def hideEvent(self, _event: QHideEvent) -> None:
        self.canvas.finish_stroke()

    def _move(self, **view: object) -> None:
        self.canvas.finish_stroke()
        self.session.remember(**view)
        self.refresh()

    def _step(self, by: int) -> None:
        self._step_to(self.session.inputs.position.get(self._image or "", 0) + by)

    def _step_to(self, at: int) -> None:
        if self._dataset and 0 <= at < len(self._dataset):
            name = self._dataset.cases[at].name
            if name != self._image:
                self._move(image=name)

    def _next_unreviewed(self) -> int | None:
        cue, names = self.session.cue(self.session.state.view.cue), self.session.inputs.position
        if cue is None or cue.kind == "fixed" or self._dataset is None:
            return None
        here, cases = names.get(self._image or "", 0), self._dataset.cases
        onward = ((here + step) % len(cases) for step in range(1, len(cases)))
        status = partial(self.session.marks.status, cue)
        return next((at for at in onward if status(cases[at].name) == "unreviewed"), None)

    def _skip_to_unreviewed(self) -> None:
        if (at := self._next_unreviewed()) is not None:
            self._step_to(at)

    def _load(self, dataset: Dataset, at: int) -> None:
        self.canvas.show_image(None, None)
        name = self._image = dataset.cases[at].name
        self._layers_for = None
        self._strip.select(at)
        if self._loading:
            self._loading.cancel()
        arrived = partial(self._arrived, name)
        work = partial(_read, dataset.folder / name, dataset.bits)
        self._loading = in_background(self, "image", work, arrived, arrived)

    def _arrived(self, name: str, outcome: tuple[QImage, QImage] | Failure) -> None:
        if name != self._image:
            return
        if isinstance(outcome, Failure):
            self.canvas.show_image(None, None, f"{outcome.cause}\nThe audit will leave it out.")
        else:
            self.canvas.show_image(*outcome)
            self._layers_for = None
            self._show_layers()

    def _show_layers(self) -> None:
        """Only when something has changed, since it replaces a stroke in progress."""
        state, image = self.session.state, self.canvas.image
        wanted = (self._image, state.cues, state.view.cue, self.session.marks.imports)
        if image is None or self._image is None or wanted == self._layers_for:
            return
        self._layers_for = wanted
        active, others = None, []
        self._painting = self.session.cue(state.view.cue)
        for cue in state.cues:
            try:
                mask = self.session.marks.mask(cue, self._image)
            except InputError as error:  # With no layer, nothing can overwrite the file.
                self._notice.fail(Failure.of(error))
                continue
            shape = FIXED_SHAPE if cue.kind == "fixed" else (image.height(), image.width())
            if cue == self._painting:
                mask = np.zeros(shape, dtype=bool) if mask is None else fit_mask(mask, shape)
                active = MaskLayer(mask, image.size(), cue.colour)
            elif mask is not None and mask.any():
                others.append(MaskLayer(mask, image.size(), cue.colour))
        self.canvas.show_layers(active, others)

    def _save_stroke(self) -> None:
        cue, layer, marks = self._painting, self.canvas.active, self.session.marks
        if cue and layer and self._image:
            mask = layer.mask()
            # Only N says "not there". Erasing all of the paint makes the image unreviewed again.
            if mask.any() or marks.status(cue, self._image) == "marked":
                marks.record(cue, self._image, mask if mask.any() else None)

    def _say_absent(self) -> None:
        self.canvas.finish_stroke()
        cue, layer = self._painting, self.canvas.active
        if cue and layer and self._image:
            was = layer.mask()
            self._layers_for = None
            self.session.marks.record(cue, self._image, np.zeros_like(was))
            self._step(1)
            if was.any():
                self._offer_undo("That image had paint on it, which was removed.")

    def _offer_undo(self, what: str) -> None:
        self._notice.say("neutral", what, "", ("Undo", self.session.marks.history.undo))

    def _offer_cue(self) -> None:
        if self.canvas.image is not None and not self.session.state.cues:
            self._cues.add()

    def _revisit(self, cue: str, image: str) -> None:
        self._layers_for = None
        self._move(cue=cue, image=image)

    def _tile(self, at: int) -> Tile:
        if self._dataset is None:
            return Tile("")
        case, cue = self._dataset.cases[at], self.session.cue(self.session.state.view.cue)
        if cue is None or cue.kind == "fixed":
            return Tile(case.label)
        status = self.session.marks.status(cue, case.name)
        badge = {"marked": "Marked", "free": "None", "unreadable": "Damaged"}.get(status, "")
        return Tile(case.label, badge, cue.colour if status == "marked" else "#e4e8ec")


def _read(path: Path, bits: int) -> tuple[QImage, QImage]:
    image = to_qimage(decode(path, bits))
    return image, Canvas.preview_of(image)
