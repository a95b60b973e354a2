"""The log of every prediction made. Each comes from the cache, or else from the model."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from audit_engine.base.arrays import Flags, Floats, Ints, Position
from audit_engine.base.progress import SILENT, Progress
from audit_engine.cues.edits import Edit, Retouch, leaves_nothing
from audit_engine.inference.keys import key_of
from audit_engine.inference.library import Library, Reading
from audit_engine.inference.passes import UNCHANGED, Work, make_passes
from audit_engine.models.scoring import Scoring
from audit_engine.schema.predictions import ORIGINAL

Riders = Mapping[str, Iterable[Reading]]
"""By image name: readings that will be wanted later, and are best made while it is decoded."""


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


class Scorer:
    """Scores a dataset untouched, then any edits of it. Results are row numbers in `rows`.

    Row `i` is image `i` untouched. Images that fail to decode are dropped from the library.
    """

    def __init__(
        self,
        model: Scoring,
        library: Library,
        progress: Progress = SILENT,
        riders: Riders | None = None,
    ) -> None:
        self._model, self._library = model, library
        self._uses: Counter[tuple[Position, str]] = Counter()
        jobs = [(at, None) for at in range(len(library.dataset))]
        scores, broken = self._scores(jobs, progress, riders or {})
        library.drop(broken)
        kept = (np.frombuffer(each) for each in scores if each is not None)
        self.rows = [Row(at, ORIGINAL, each, False) for at, each in enumerate(kept)]

    def score(
        self, conditions: Mapping[str, Sequence[Request]], progress: Progress = SILENT
    ) -> dict[str, Ints]:
        """Score named conditions, decoding each image once for all of them."""
        requests = [(name, request) for name, each in conditions.items() for request in each]
        scores, broken = self._scores([(r.image, r.edit) for _, r in requests], progress, {})
        if broken:
            raise self._library.changed(next(iter(broken.values())))
        ends = len(self.rows) + np.cumsum(
            [len(each) for each in conditions.values()], dtype=np.int64
        )
        for (condition, request), found in zip(requests, scores, strict=True):
            row = self._new_row(request, condition)
            if found and found != UNCHANGED:
                row.log_scores, row.changed = np.frombuffer(found), True
        return {
            name: np.arange(end - len(each), end)
            for (name, each), end in zip(conditions.items(), ends, strict=True)
        }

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

    def _scores(
        self,
        jobs: Sequence[tuple[Position, Edit | Retouch | None]],
        progress: Progress,
        riders: Riders,
    ) -> tuple[list[bytes | None], dict[int, str]]:
        """Each job's scores, and why any image that has none could not be read."""
        library, store, identity = self._library, self._library.store, self._model.identity
        keys = [
            key_of(library.dataset.cases[image].shape, identity, edit)
            if leaves_nothing(edit)
            else library.key(image, identity, edit)
            for image, edit in jobs
        ]
        found = store.get(keys) if identity else {}
        work: dict[Position, Work] = {}
        claimed = set(found)
        for key, (image, edit) in zip(keys, jobs, strict=True):
            if key not in claimed:
                claimed.add(key)
                work.setdefault(image, Work(image)).edits[key] = edit
        self._add_riders(work, riders)
        faults: dict[str, str] = {}
        total, before = len(claimed) - len(found), len(found)
        for done in make_passes(self._model, library, [work[image] for image in sorted(work)]):
            found |= done.scores
            faults |= {library.digests[image]: reason for image, reason in done.broken.items()}
            for key, value in (done.readings | (done.scores if identity else {})).items():
                store.put(key, value)
            progress((len(found) - before) / total)
        broken = {at: faults[d] for at, d in enumerate(library.digests) if d in faults}
        if head := self._model.head:
            scored = (key for key, value in found.items() if value != UNCHANGED)
            found |= {key: head(np.frombuffer(found[key])[None]).tobytes() for key in scored}
        return [found.get(key) for key in keys], broken

    def _add_riders(self, work: Mapping[Position, Work], riders: Riders) -> None:
        library = self._library
        wanted = {
            library.key(image, reading): (image, reading)
            for image in work
            for reading in riders.get(library.dataset.cases[image].name, ())
        }
        for key in wanted.keys() - library.store.get(list(wanted)).keys():
            image, reading = wanted[key]
            work[image].readings[key] = reading
