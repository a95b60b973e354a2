"""Making the passes that the cache lacks: decode, edit and score, overlapped on threads."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from audit_engine.base.arrays import Floats, Pixels, Position
from audit_engine.base.threads import prefetched
from audit_engine.cues.edits import Edit, Retouch, leaves_nothing
from audit_engine.data.image import ImageError
from audit_engine.inference.library import Library, Reading
from audit_engine.models.scoring import Scoring

UNCHANGED = b""
"""Stands for the scores of an edit that leaves the model's view as it was."""

_PIXELS_PER_CHUNK = 8_000_000


@dataclass
class Work:
    """All that is wanted of one image, by cache key. No edit means the untouched image."""

    image: Position
    edits: dict[bytes, Edit | Retouch | None] = field(default_factory=dict)
    readings: dict[bytes, Reading] = field(default_factory=dict)


@dataclass
class Done:
    """A chunk of the work."""

    scores: dict[bytes, bytes] = field(default_factory=dict)
    readings: dict[bytes, bytes] = field(default_factory=dict)
    broken: dict[int, str] = field(default_factory=dict)
    views: dict[bytes, Pixels] = field(default_factory=dict)
    """Those that are still to be scored."""


def make_passes(model: Scoring, library: Library, work: Sequence[Work]) -> Iterator[Done]:
    """A model that can run on several threads scores where it decodes, which keeps every core busy.

    Any other is called from this thread only, while the others prepare its next batches.
    """
    if not work:
        return
    pace = model.pace()

    def prepare(chunk: Sequence[Work]) -> Done:
        done = Done()
        for each in chunk:
            try:
                _prepare(model, library, each, done)
            except ImageError as error:
                done.broken[int(each.image)] = error.reason
        return score(done) if pace.threaded else done

    def score(done: Done) -> Done:
        done.scores |= _scored(model, done.views, pace.batch)
        done.views = {}
        return done

    threads = library.threads if pace.threaded else min(library.threads, 4)
    yield from map(score, prefetched(prepare, _chunks(work, library, pace.batch), threads))


def _chunks(work: Sequence[Work], library: Library, batch: int) -> Iterator[list[Work]]:
    chunk, views, pixels = list[Work](), 0, 0
    for each in work:
        chunk.append(each)
        views += len(each.edits)
        pixels += library.dataset.cases[each.image].area
        if views >= batch or pixels >= _PIXELS_PER_CHUNK:
            yield chunk
            chunk, views, pixels = [], 0, 0
    if chunk:
        yield chunk


def _prepare(model: Scoring, library: Library, work: Work, done: Done) -> None:
    pixels = library.pixels(work.image)
    untouched = model.view(pixels)
    done.readings |= {key: reading.read(pixels) for key, reading in work.readings.items()}
    for key, edit in work.edits.items():
        if edit is None:
            done.views[key] = untouched
            continue
        if isinstance(edit, Retouch):
            view = edit.retouch(untouched)
        else:
            view = model.view(edit.apply(pixels, library))
        if not leaves_nothing(edit) and np.array_equal(view, untouched):
            done.scores[key] = UNCHANGED
        else:
            done.views[key] = view


def _scored(model: Scoring, views: Mapping[bytes, Pixels], batch: int) -> dict[bytes, bytes]:
    scores: list[Floats] = []
    ordered = list(views.values())
    for at in range(0, len(ordered), batch):
        scores.extend(model.log_scores(ordered[at : at + batch]))
    return {key: row.tobytes() for key, row in zip(views, scores, strict=True)}
