"""A model that only its vendor can run: images go out as files, and scores come back as a table."""

import hashlib
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from audit_engine.base.arrays import Floats, Mask, Pixels
from audit_engine.base.errors import InputError
from audit_engine.base.files import write_atomically
from audit_engine.data.task import Task
from audit_engine.models.scoring import Pace
from audit_engine.schema import ModelInfo
from audit_engine.schema.provenance import Source

CLOSED = "closed"
NAME_PATTERN = r"img-[0-9a-f]{16}"


def neutral_name(pixels: Pixels) -> str:
    """From the pixels alone, so it tells nothing of the patient, the label or the edit."""
    digest = hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes())
    return f"img-{digest.hexdigest()[:16]}"


class _Closed:
    identity = head = None
    scores_later = False

    def __init__(self, task: Task, source: Source) -> None:
        self.task, self.source = task, source

    def info(self) -> ModelInfo:
        return ModelInfo(
            file_format=CLOSED,
            sha256=self.source.sha256,
            card=None,
            device="unknown",
            precision="unknown",
        )

    def pace(self) -> Pace:
        return Pace(1)

    def view(self, pixels: Pixels) -> Pixels:
        return pixels

    def sees(self, _mask: Mask) -> bool:
        return True


class ImageWriter(_Closed):
    """Saves each image that an audit asks about. Its even scores mean nothing."""

    scores_later = True

    def __init__(self, task: Task, folder: Path) -> None:
        super().__init__(task, Source.at(None, {}))
        self._folder = folder
        self.names: set[str] = set()

    def log_scores(self, views: Sequence[Pixels]) -> Floats:
        for view in views:
            name, buffer = f"{neutral_name(view)}.png", io.BytesIO()
            if not (self._folder / name).exists():
                is_grey = (view[..., 1:] == view[..., :1]).all()
                Image.fromarray(view[..., 0] if is_grey else view).save(
                    buffer, "PNG", compress_level=2
                )
                write_atomically(self._folder / name, buffer.getvalue())
            self.names.add(name)
        classes = len(self.task.classes)
        return np.full((len(views), classes), -np.log(classes))


class ScoreTable(_Closed):
    def __init__(self, task: Task, source: Source, scores: Mapping[str, Floats]) -> None:
        super().__init__(task, source)
        self._scores = scores

    def log_scores(self, views: Sequence[Pixels]) -> Floats:
        names = [neutral_name(view) for view in views]
        if missing := [name for name in names if name not in self._scores]:
            raise InputError(
                f"The table of scores has no row for {missing[0]}.png.",
                "Score every exported image. If the images, marks, seed or CueCheck's version have "
                "changed since, export again.",
            )
        return np.array([self._scores[name] for name in names])
