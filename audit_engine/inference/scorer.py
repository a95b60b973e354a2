"""Streaming images through the model, and the log of every prediction made."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from audit_engine.arrays import Flags, Floats, Ints, Pixels, Position
from audit_engine.cues.edits import Edit, Retouch
from audit_engine.data.dataset import Dataset
from audit_engine.data.pixels import ImageError
from audit_engine.errors import InputError
from audit_engine.models.scoring import Scoring
from audit_engine.predictions import ORIGINAL
from audit_engine.progress import SILENT, Progress

_PREPARING_THREADS = 2
_READ_AHEAD = 16

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Request:
    image: Position
    edit: Edit | Retouch


@dataclass
class Row:
    image: Position
    condition: str
    log_scores: Floats
    changed: bool
    """Whether the model's input differs from the untouched image's."""
    counts_in: list[str] = field(default_factory=list)


class Scorer:
    """Scores a dataset untouched, then any edits of it. Results are row numbers in `rows`.

    Row `i` is image `i` untouched. Images that fail to decode are moved to `dataset.skipped`.
    """

    def __init__(self, model: Scoring, dataset: Dataset, progress: Progress = SILENT):
        self._model = model
        self._uses: Counter[tuple[Position, str]] = Counter()
        broken: dict[int, str] = {}

        def readable_views() -> Iterator[Pixels]:
            prepared = prefetched(lambda at: self._untouched(dataset, at), range(len(dataset)))
            for at, view in enumerate(prepared):
                progress(at / len(dataset))
                if isinstance(view, ImageError):
                    broken[at] = view.reason
                else:
                    yield view

        scores = self._in_batches(readable_views())
        self.dataset = dataset.without(broken)
        self.rows = [Row(at, ORIGINAL, score, False) for at, score in enumerate(scores)]

    def score(
        self, conditions: dict[str, Sequence[Request]], progress: Progress = SILENT
    ) -> dict[str, Ints]:
        """Score named conditions, decoding each image once for all of them."""
        numbers = {}
        by_image: dict[Position, list[tuple[Row, Edit | Retouch]]] = defaultdict(list)
        for condition, requests in conditions.items():
            numbers[condition] = np.arange(len(requests)) + len(self.rows)
            for request in requests:
                by_image[request.image].append((self._new_row(request, condition), request.edit))
        total = sum(map(len, by_image.values()))
        pending: list[Row] = []

        def changed_views() -> Iterator[Pixels]:
            work = sorted(by_image.items())
            done = 0
            for (_, jobs), views in zip(work, prefetched(self._edited, work), strict=True):
                for (row, _), view in zip(jobs, views, strict=True):
                    progress(done / total)
                    done += 1
                    if view is not None:
                        pending.append(row)
                        yield view

        scores = self._in_batches(changed_views())
        for row, log_scores in zip(pending, scores, strict=True):
            row.log_scores, row.changed = log_scores, True
        return numbers

    def shifted(self, rows: Ints, offset: Floats, suffix: str) -> Ints:
        """New rows that add `offset` to the logits of these. The model is not run."""
        first = len(self.rows)
        for at in rows:
            row = self.rows[at]
            scores = row.log_scores + offset
            scores -= np.logaddexp.reduce(scores)
            self.rows.append(Row(row.image, row.condition + suffix, scores, row.changed))
        return np.arange(first, len(self.rows))

    def log_scores(self, rows: Ints) -> Floats:
        classes = len(self._model.task.classes)
        return np.array([self.rows[at].log_scores for at in rows]).reshape(len(rows), classes)

    def images(self, rows: Ints) -> Ints:
        return np.array([self.rows[at].image for at in rows], dtype=np.int64)

    def changed(self, rows: Ints) -> Flags:
        return np.array([self.rows[at].changed for at in rows], dtype=bool)

    def _new_row(self, request: Request, condition: str) -> Row:
        """An image that serves one condition several times gets `#2`, `#3` and so on."""
        self._uses[request.image, condition] += 1
        use = self._uses[request.image, condition]
        name = condition if use == 1 else f"{condition}#{use}"
        row = Row(request.image, name, self.rows[request.image].log_scores, False)
        self.rows.append(row)
        return row

    def _untouched(self, dataset: Dataset, image: int) -> Pixels | ImageError:
        try:
            return self._model.view(dataset.pixels(image))
        except ImageError as error:
            return error

    def _edited(
        self, work: tuple[Position, list[tuple[Row, Edit | Retouch]]]
    ) -> list[Pixels | None]:
        """The model's view of each edit, or None where it equals the untouched view."""
        image, jobs = work
        try:
            pixels = self.dataset.pixels(image)
            untouched = self._model.view(pixels)
            views = [
                edit.retouch(untouched)
                if isinstance(edit, Retouch)
                else self._model.view(edit.apply(pixels, self.dataset))
                for _, edit in jobs
            ]
        except ImageError as error:
            raise InputError(
                f"An image in {self.dataset.folder} changed during the audit: {error.reason}.",
                "Check that the drive is connected, then run the audit again.",
            ) from error
        return [None if np.array_equal(view, untouched) else view for view in views]

    def _in_batches(self, views: Iterable[Pixels]) -> list[Floats]:
        scores: list[Floats] = []
        batch: list[Pixels] = []
        for view in views:
            batch.append(view)
            if len(batch) == self._model.batch_size:
                scores.extend(self._model.log_scores(batch))
                batch.clear()
        if batch:
            scores.extend(self._model.log_scores(batch))
        return scores


def prefetched(prepare: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """Map in order on a few threads, never holding more than a few results."""
    pool = ThreadPoolExecutor(_PREPARING_THREADS)
    queue: deque[Future[Outcome]] = deque()
    try:
        for item in items:
            queue.append(pool.submit(prepare, item))
            if len(queue) >= _READ_AHEAD:
                yield queue.popleft().result()
        while queue:
            yield queue.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
