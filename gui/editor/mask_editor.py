"""Between the canvas and the saved masks: what is shown, and what each stroke or key records."""

import numpy as np
from PySide6.QtCore import QObject, Signal

from audit_engine.base.arrays import Mask
from audit_engine.base.errors import InputError
from audit_engine.data.masks import fit_mask
from audit_engine.project.mask_folder import FIXED_SHAPE, MaskKey
from audit_engine.schema.project import CueEntry
from audit_engine.worker.messages import Failure

from ..state.review_queue import ReviewQueue
from ..state.session import Session
from .canvas import Canvas
from .mask_layer import MaskLayer


class MaskEditor(QObject):
    failed = Signal(object)

    def __init__(self, session: Session, canvas: Canvas, queue: ReviewQueue) -> None:
        super().__init__(canvas)
        self._session, self._canvas, self._queue = session, canvas, queue
        self._shown: object = None
        self.cue: CueEntry | None = None
        self._image = ""
        canvas.stroked.connect(self._save_stroke)

    def forget(self) -> None:
        self._shown = None

    def show(self, name: str) -> None:
        """Show an image's masks, if something has changed and no stroke is in progress."""
        session, image = self._session, self._canvas.image
        wanted = (name, session.marking.cues, session.state.view.cue, session.marks.loads)
        if image is None or wanted == self._shown or self._canvas.in_stroke:
            return
        self._shown, self._image, self.cue = wanted, name, session.marking.cue
        active, others = None, []
        for cue in session.marking.cues:
            try:
                mask = session.marks.mask(cue, name)
            except InputError as error:  # With no layer, nothing can overwrite the file.
                self.failed.emit(Failure.of(error))
                continue
            shape = FIXED_SHAPE if cue.kind == "fixed" else (image.height(), image.width())
            if cue == self.cue:
                mask = np.zeros(shape, dtype=bool) if mask is None else fit_mask(mask, shape)
                active = MaskLayer(mask, image.size(), cue.colour)
                active.proposed = session.marks.status(cue, name) == "proposed"
            elif mask is not None and mask.any():
                others.append(MaskLayer(mask, image.size(), cue.colour))
        self._canvas.show_layers(active, others)

    def confirm(self, *, absent: bool) -> bool:
        """Record the paint as it is, or that the cue is not there. Returns whether it could."""
        self._canvas.finish_stroke()
        layer = self._canvas.active
        if layer is None:
            return False
        if absent:
            layer.replace(np.zeros_like(layer.mask()))
        self._record(layer.mask())
        return True

    def anatomy(self) -> Mask | None:
        """Return this image's outline, for a cue that is painted image by image."""
        outline = next((cue for cue in self._session.marking.cues if cue.kind == "anatomy"), None)
        layer, marks = self._canvas.active, self._session.marks
        if not (outline and layer and self.cue and self.cue.kind == "per_image"):
            return None
        mask = (
            marks.mask(outline, self._image)
            if marks.status(outline, self._image) == "marked"
            else None
        )
        return None if mask is None else fit_mask(mask, layer.mask().shape)

    def _save_stroke(self) -> None:
        if self.cue and (layer := self._canvas.active):
            mask = layer.mask()
            # Only N says "not there". Erasing all of the paint makes the image unreviewed again.
            if mask.any() or self._session.marks.painted(MaskKey.of(self.cue, self._image)):
                self._record(mask if mask.any() else None)

    def _record(self, mask: Mask | None) -> None:
        if self.cue and self._canvas.active:
            self._canvas.active.proposed = False
            kind = self._queue.kind_for(self.cue, self._image)
            self._session.marks.record(self.cue, self._image, mask, kind)
