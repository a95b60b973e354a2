"""Decoded images for the canvas. The neighbours are read ahead, so the next shows at once."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from audit_engine.data.decoding import read_image
from audit_engine.data.image import Reading
from audit_engine.data.image_set import ImageSet
from audit_engine.worker.messages import Failure

from ..state.background import in_background
from .backdrop import Decoded


class ImageCache(QObject):
    arrived = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._dataset: ImageSet | None = None
        self._reading: dict[str, Future[Decoded]] = {}
        self.ready: dict[str, Decoded | Failure] = {}

    def want(self, dataset: ImageSet, names: Sequence[str]) -> None:
        """Keep just these, reading them in this order."""
        kept = names if dataset is self._dataset else ()
        self._dataset = dataset
        self.ready = {
            n: image
            for n, image in self.ready.items()
            if n in kept and not isinstance(image, Failure)
        }
        for name, future in list(self._reading.items()):
            if future.cancel() or name not in kept:
                del self._reading[name]
        for name in names:
            if name not in self.ready and name not in self._reading:
                done = partial(self._done, dataset, name)
                work = partial(_read, dataset.folder / name, dataset.reading)
                self._reading[name] = in_background(self, "image", work, done, done)

    def _done(self, dataset: ImageSet, name: str, outcome: Decoded | Failure) -> None:
        if dataset is self._dataset and name in self._reading:
            del self._reading[name]
            self.ready[name] = outcome
            self.arrived.emit(name)


def _read(path: Path, reading: Reading) -> Decoded:
    return Decoded.of(read_image(path, reading))
