"""Scoring images and their edits: from the cache, or else by decoding, editing and predicting."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from audit_engine.base.arrays import Flags, Floats, Ints, Levels, Position
from audit_engine.base.progress import SILENT, Progress
from audit_engine.base.threads import prefetched
from audit_engine.cues.edits import Edit, Retouch, leaves_nothing
from audit_engine.data.image import ImageError
from audit_engine.data.image_set import ImageSet
from audit_engine.inference.cache import Cache
from audit_engine.inference.features import FeatureExtractor
from audit_engine.inference.keys import image_key, key_of
from audit_engine.models.predictor import Predictor
from audit_engine.schema.predictions import ORIGINAL, REUSED

Prefetch = Callable[[Position], Iterable[FeatureExtractor]]
"""Names the features that will be wanted of an image later, so that one decoding serves all."""

_UNCHANGED = b""
"""Stands for the scores of an edit that leaves the model's view as it was."""
_PIXELS_PER_CHUNK = 8_000_000
_MOST_EDITING_THREADS = 4


@dataclass(frozen=True)
class Request:
    image: Position
    edit: Edit | Retouch


@dataclass(slots=True)
class Row:
    image: Position
    condition: str
    log_scores: Floats
    changed: bool
    """Whether the model's input differs from the untouched image's."""
    counts_in: tuple[str, ...] = ()
    stands_for: tuple[Position, int] | None = None
    """For a row that is reused, the image that was not edited and the sample's stratum."""


@dataclass
class _Job:
    """All that the cache lacks of one image, by key. No edit means the untouched image."""

    image: Position
    edits: dict[bytes, Edit | Retouch | None] = field(default_factory=dict)
    extractors: dict[bytes, FeatureExtractor] = field(default_factory=dict)


@dataclass
class _Chunk:
    """What has come of a few jobs, by key."""

    views: dict[bytes, Levels] = field(default_factory=dict)
    """Those that are still to be scored."""
    scores: dict[bytes, bytes] = field(default_factory=dict)
    features: dict[bytes, bytes] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    """The reason, by the file's digest."""


class Scorer:
    """The log of every prediction made on one set. Results are row numbers in `rows`.

    Creating one scores the set untouched, so row `i` is image `i`. `image_set` then lacks any image
    that could not be decoded.
    """

    def __init__(
        self,
        predictor: Predictor,
        images: ImageSet,
        cache: Cache,
        progress: Progress = SILENT,
        prefetch: Prefetch | None = None,
    ) -> None:
        self._predictor, self.image_set, self._cache = predictor, images, cache
        self._uses: Counter[tuple[Position, str]] = Counter()
        untouched = [(at, None) for at in range(len(images))]
        scores, unreadable = self._predict(untouched, progress, prefetch)
        self.image_set = images.without(unreadable)
        kept = (np.frombuffer(each) for each in scores if each is not None)
        self.rows = [Row(at, ORIGINAL, each, False) for at, each in enumerate(kept)]

    def score(
        self, conditions: Mapping[str, Sequence[Request]], progress: Progress = SILENT
    ) -> dict[str, Ints]:
        """Score named conditions, decoding each image once, and return each one's rows."""
        edits = [(each.image, each.edit) for requests in conditions.values() for each in requests]
        scores, unreadable = self._predict(edits, progress)
        if unreadable:
            raise self.image_set.changed_error(next(iter(unreadable.values())))
        rows, results = {}, iter(scores)
        for condition, requests in conditions.items():
            rows[condition] = len(self.rows) + np.arange(len(requests))
            for request in requests:
                row = self._new_row(request, condition)
                if found := next(results):
                    row.log_scores, row.changed = np.frombuffer(found), True
        return rows

    def shifted(self, rows: Ints, offset: Floats, suffix: str) -> Ints:
        """Append new rows that add `offset` to the logits of these. The model is not run."""
        first = len(self.rows)
        for at in rows:
            row = self.rows[at]
            scores = row.log_scores + offset
            scores -= np.logaddexp.reduce(scores)
            self.rows.append(Row(row.image, row.condition + suffix, scores, row.changed))
        return np.arange(first, len(self.rows))

    def reused(self, rows: Ints, images: Ints, strata: Ints) -> Ints:
        """Append copies of these rows, to stand for images that were not edited.

        The strata are numbered afresh, so that those of two edits never meet.
        """
        first = len(self.rows)
        for at, image, stratum in zip(rows, images.tolist(), strata.tolist(), strict=True):
            row = self.rows[at]
            name = self._numbered(row.image, row.condition + REUSED)
            self.rows.append(
                Row(row.image, name, row.log_scores, row.changed, (), (image, first + stratum))
            )
        return np.arange(first, len(self.rows))

    def log_scores(self, rows: Ints) -> Floats:
        """Return the log-probabilities of these rows: rows x classes."""
        classes = len(self._predictor.task.classes)
        return np.array([self.rows[at].log_scores for at in rows]).reshape(len(rows), classes)

    def images(self, rows: Ints) -> Ints:
        """Return the position of each row's image."""
        return np.array([self.rows[at].image for at in rows], dtype=np.int64)

    def input_changed(self, rows: Ints) -> Flags:
        """Flag the rows whose edit altered what the model sees."""
        return np.array([self.rows[at].changed for at in rows], dtype=bool)

    def _new_row(self, request: Request, condition: str) -> Row:
        name = self._numbered(request.image, condition)
        self.rows.append(
            row := Row(request.image, name, self.rows[request.image].log_scores, False)
        )
        return row

    def _numbered(self, image: Position, condition: str) -> str:
        """Return the condition, with `#2`, `#3` and so on if the image has served it before."""
        self._uses[image, condition] += 1
        use = self._uses[image, condition]
        return condition if use == 1 else f"{condition}#{use}"

    def _predict(
        self,
        edits: Sequence[tuple[Position, Edit | Retouch | None]],
        progress: Progress,
        prefetch: Prefetch | None = None,
    ) -> tuple[list[bytes | None], dict[int, str]]:
        """Return each edit's scores, and why any image that has none could not be read."""
        images, model_key = self.image_set, self._predictor.cache_key
        keys = [
            key_of(images.cases[at].shape, repr(images.reading), images.deep, model_key, edit)
            if leaves_nothing(edit)
            else image_key(images, at, model_key, edit)
            for at, edit in edits
        ]
        recent = self._predictor.recent
        found = self._cache.get(keys) if model_key else {k: recent[k] for k in recent.keys() & keys}
        jobs: dict[Position, _Job] = {}
        claimed = set(found)
        for key, (at, edit) in zip(keys, edits, strict=True):
            if key not in claimed:
                claimed.add(key)
                jobs.setdefault(at, _Job(at)).edits[key] = edit
        if prefetch:
            self._add_extractors(jobs, prefetch)
        reasons: dict[str, str] = {}
        cached = len(found)
        for chunk in self._prepared([jobs[at] for at in sorted(jobs)]):
            self._score_views(chunk)
            found |= chunk.scores
            reasons |= chunk.unreadable
            recent |= {} if model_key else chunk.scores
            for key, value in (chunk.features | (chunk.scores if model_key else {})).items():
                self._cache.put(key, value)
            progress((len(found) - cached) / (len(claimed) - cached))
        if head := self._predictor.head:
            scored = (key for key, value in found.items() if value != _UNCHANGED)
            found |= {key: head(np.frombuffer(found[key])[None]).tobytes() for key in scored}
        unreadable = {
            at: reasons[each] for at, each in enumerate(images.digests) if each in reasons
        }
        return [found.get(key) for key in keys], unreadable

    def _add_extractors(self, jobs: Mapping[Position, _Job], prefetch: Prefetch) -> None:
        wanted = {image_key(self.image_set, at, e): (at, e) for at in jobs for e in prefetch(at)}
        for key in wanted.keys() - self._cache.get(list(wanted)).keys():
            at, extractor = wanted[key]
            jobs[at].extractors[key] = extractor

    def _prepared(self, jobs: Sequence[_Job]) -> Iterable[_Chunk]:
        """Decode and edit on threads. A thread-safe backend scores there too, on every core."""
        if not jobs:
            return ()
        backend, images = self._predictor.backend(), self.image_set

        def prepare(part: Sequence[_Job]) -> _Chunk:
            chunk = _Chunk()
            for job in part:
                try:
                    self._edit(job, chunk)
                except ImageError as error:
                    chunk.unreadable[images.digests[job.image]] = error.reason
            if backend.thread_safe:
                self._score_views(chunk)
            return chunk

        threads = (
            images.threads if backend.thread_safe else min(images.threads, _MOST_EDITING_THREADS)
        )
        return prefetched(prepare, _split(jobs, images, backend.batch_size), threads)

    def _edit(self, job: _Job, chunk: _Chunk) -> None:
        image = self.image_set.read(job.image)
        untouched = self._predictor.view(image)
        chunk.features |= {key: each.extract(image) for key, each in job.extractors.items()}
        for key, edit in job.edits.items():
            if edit is None:
                view = untouched
            elif isinstance(edit, Retouch):
                view = edit.retouch(untouched)
            else:
                view = self._predictor.view(edit.apply(image, self.image_set))
            if edit and not leaves_nothing(edit) and np.array_equal(view, untouched):
                chunk.scores[key] = _UNCHANGED
            else:
                chunk.views[key] = view

    def _score_views(self, chunk: _Chunk) -> None:
        if chunk.views:
            scores = self._predictor.predict(list(chunk.views.values()))
            chunk.scores |= {
                key: row.tobytes() for key, row in zip(chunk.views, scores, strict=True)
            }
            chunk.views = {}


def _split(jobs: Sequence[_Job], images: ImageSet, batch_size: int) -> Iterator[list[_Job]]:
    """Group the jobs into about one batch each, or less where the images are large."""
    part, views, pixels = list[_Job](), 0, 0
    for job in jobs:
        part.append(job)
        views += len(job.edits)
        pixels += images.cases[job.image].area
        if views >= batch_size or pixels >= _PIXELS_PER_CHUNK:
            yield part
            part, views, pixels = [], 0, 0
    if part:
        yield part
