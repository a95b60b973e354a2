"""A second reader's marking of a sample, blind to the first reader, the labels and the model."""

import hashlib
from functools import partial

import numpy as np
from PySide6.QtGui import QKeySequence, QShortcut, QUndoStack
from PySide6.QtWidgets import QWidget

from audit_engine.base.arrays import Mask
from audit_engine.base.errors import InputError
from audit_engine.data.image_set import ImageSet
from audit_engine.data.masks import fit_mask
from audit_engine.report.numbers import named
from audit_engine.schema import SECOND_READER
from audit_engine.schema.project import CueEntry
from audit_engine.worker.messages import Failure

from ..state.session import Session
from ..widgets.basic import STRETCH, button, column, label, row
from ..widgets.dialogs import Dialog
from ..widgets.notice import Notice
from .canvas import Canvas
from .image_cache import ImageCache
from .mask_layer import MaskLayer
from .paint_bar import PaintBar

FEWEST, _SAMPLE = 10, 40


class SecondReaderDialog(Dialog):
    """It covers the whole window. Its own undo cannot reach the first reader's work."""

    def __init__(self, parent: QWidget, session: Session, cue: CueEntry, images: ImageSet) -> None:
        super().__init__(
            parent, f"Second reader: where is {named(cue.name)}?", parent.window().size()
        )
        self._marks, self._cue, self._dataset = session.marks, cue.in_set(SECOND_READER), images
        self._names = self._sample(list(session.marking.masks()))
        self._at = next((at for at, name in enumerate(self._names) if not self._is_done(name)), 0)
        self._canvas, self._images, self._history = Canvas(), ImageCache(self), QUndoStack(self)
        self._status, self._notice = label(role="strong", wrap=False), Notice()
        absent = button("Not in this image (N)", self._absent)
        QShortcut(QKeySequence("N"), absent, absent.click).setAutoRepeat(False)
        work = column(
            PaintBar(self._canvas, self._history, QWidget(), self._step), self._canvas, spacing=4
        )
        work.setStretch(1, 1)
        advice = (
            "Hand this to a colleague. They see neither your marks, the diagnoses nor the model's "
            "answers. Paint loosely over all of it and press D, or press N where it is absent."
        )
        onward = button("Next image (D)", partial(self._step, 1))
        close = self.present(
            label(advice, "muted"),
            work,
            self._notice,
            row(self._status, STRETCH, absent, onward),
            confirm="Close",
            cancel=None,
        )
        close.setDefault(False)  # Enter closes a polygon.
        self._images.arrived.connect(self._arrived)
        self._canvas.stroked.connect(self._save_stroke)
        self.finished.connect(self._canvas.finish_stroke)
        session.marks.revisited.connect(self._revisit)
        session.failed.connect(self._notice.fail)
        self._load()

    def _sample(self, reviewed: list[str]) -> list[str]:
        """Draw at random, in an order that later marking keeps. A finished sample grows again."""
        reviewed.sort(key=lambda name: hashlib.sha256(name.encode()).digest())
        done = [name for name in reviewed if self._is_done(name)]
        rest = [name for name in reviewed if not self._is_done(name)]
        return [*done, *rest[: _SAMPLE - len(done) % _SAMPLE]]

    def _is_done(self, name: str) -> bool:
        return self._marks.is_reviewed(self._cue, name)

    def _step(self, by: int) -> None:
        self._canvas.finish_stroke()
        if 0 <= self._at + by < len(self._names):
            self._at += by
            self._load()

    def _revisit(self, _folder: str, name: str) -> None:
        self._at = self._names.index(name)
        self._load()

    def _load(self) -> None:
        self._canvas.show_image(None)
        self._images.want(self._dataset, self._names[self._at : self._at + 3])
        self._arrived(self._names[self._at])
        self._canvas.setFocus()
        self._report()

    def _arrived(self, name: str) -> None:
        outcome = self._images.ready.get(name) if name == self._names[self._at] else None
        if isinstance(outcome, Failure):
            self._canvas.show_image(None, "This image cannot be read. Go on to the next.")
        elif outcome:
            self._canvas.show_image(outcome)
            size = outcome.full.size()
            shape = size.height(), size.width()
            try:
                saved = self._marks.mask(self._cue, name)
            except InputError as error:  # With no layer, nothing can overwrite the file.
                self._notice.fail(Failure.of(error))
                return
            mask = np.zeros(shape, dtype=bool) if saved is None else fit_mask(saved, shape)
            self._canvas.show_layers(MaskLayer(mask, size, self._cue.colour), [])

    def _save_stroke(self) -> None:
        if layer := self._canvas.active:
            # Only N says "not there". Erasing all of the paint makes the image unread again.
            self._record(mask if (mask := layer.mask()).any() else None)

    def _absent(self) -> None:
        self._canvas.finish_stroke()
        if layer := self._canvas.active:
            layer.replace(np.zeros_like(layer.mask()))
            self._canvas.update()
            self._record(layer.mask())
            self._step(1)

    def _record(self, mask: Mask | None) -> None:
        self._marks.record(self._cue, self._names[self._at], mask, "queue", self._history)
        self._report()

    def _report(self) -> None:
        done = sum(map(self._is_done, self._names))
        text = f"Image {self._at + 1} of {len(self._names)}. Answered: {done}."
        if done == len(self._names):
            text += " That is all. The next audit will report how well the two of you agree."
        self._status.setText(text)
