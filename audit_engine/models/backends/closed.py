"""A model that only its vendor can run: images go out as files, and scores come back as a table."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np

from audit_engine.base.arrays import Floats, Levels
from audit_engine.base.errors import MissingScoreError
from audit_engine.base.saving import Draft
from audit_engine.data.image import encode_png

CLOSED = "closed"
NAME_PATTERN = r"img-[0-9a-f]{16}"


def neutral_name(view: Levels) -> str:
    """Name an image by its pixels alone, which tells nothing of the patient, label or edit."""
    digest = hashlib.sha256(repr(view.shape).encode() + view.tobytes())
    return f"img-{digest.hexdigest()[:16]}"


class ImageExporter:
    """Saves each image that an audit asks about. Its even scores mean nothing."""

    thread_safe, batch_size = False, 1

    def __init__(self, classes: int, draft: Draft) -> None:
        self._classes, self._draft = classes, draft
        self.names: set[str] = set()

    def predict(self, views: Sequence[Levels]) -> Floats:
        for view in views:
            if (name := f"{neutral_name(view)}.png") not in self.names:
                self._draft.write(name, encode_png(view, compact=True))
                self.names.add(name)
        return np.full((len(views), self._classes), -np.log(self._classes))


class ScoreTable:
    """Looks up the scores that the vendor gave the exported images."""

    thread_safe, batch_size = False, 1

    def __init__(self, scores: Mapping[str, Floats]) -> None:
        self._scores = scores

    def predict(self, views: Sequence[Levels]) -> Floats:
        names = [neutral_name(view) for view in views]
        if missing := [name for name in names if name not in self._scores]:
            raise MissingScoreError(
                f"The table of scores has no row for {missing[0]}.png.",
                "Score every exported image. If the images, labels, exclusions, marks or seed have "
                "changed since, export again.",
            )
        return np.array([self._scores[name] for name in names])
