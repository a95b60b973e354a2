"""Images and patients that are in a set twice, or in two sets."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.pictures import displayed, keep
from audit_engine.base.arrays import Pixels
from audit_engine.base.names import plain
from audit_engine.base.progress import Progress
from audit_engine.data.image import ImageError
from audit_engine.data.image_set import ImageSet
from audit_engine.data.splits import TRAINING
from audit_engine.inference.library import Library
from audit_engine.schema import TEST_SET, TRAINING_SET, Copy, DuplicatePair, Leakage, Overlap
from audit_engine.stats.copies import SIDE, near_copies

_PAIRS_SHOWN = 6

_Place = tuple[str, int]
"""A set, and a position in it."""
Kind = dict[str, list[int]]
"""Where one image occurs: its positions in each set, in the sets' order."""


@dataclass(frozen=True)
class Thumbnail:
    def read(self, pixels: Pixels) -> bytes:
        return thumbnail(pixels).tobytes()


def thumbnail(pixels: Pixels) -> np.ndarray:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA))


def find_leaks(context: AuditContext, sets: Mapping[str, Library], progress: Progress) -> Leakage:
    """`sets` has the audited images first, and any training images last."""
    kinds = kinds_of_image(sets, progress)
    datasets = {name: library.dataset for name, library in sets.items()}

    def copy(name: str, position: int) -> Copy:
        case = datasets[name].cases[position]
        return Copy(set=name, image=case.name, label=case.label)

    found = []
    for first, second in _pairs(kinds):
        one, other = copy(*first), copy(*second)
        differ = bool(one.label and other.label) and plain(one.label) != plain(other.label)
        exact = len({sets[name].digests[at] for name, at in (first, second)}) == 1
        pair = DuplicatePair(first=one, second=other, exact=exact, labels_differ=differ)
        found.append((pair, first, second))
    found.sort(key=lambda each: _seriousness(each[0]))
    pairs = [pair for pair, _, _ in found]
    for at, (pair, *where) in enumerate(
        found[: _PAIRS_SHOWN * ("report" in context.settings.steps)]
    ):
        shown = (
            keep(context, f"pair{at + 1}-{side}", displayed(datasets[name].pixels(position)))
            for side, (name, position) in zip("ab", where, strict=True)
        )
        first_copy, second_copy = (
            each.changed(picture=path)
            for each, path in zip((pair.first, pair.second), shown, strict=True)
        )
        pairs[at] = pair.changed(first=first_copy, second=second_copy)
    return Leakage(
        images={name: len(dataset) for name, dataset in datasets.items()},
        overlaps=tuple(_overlaps(datasets, pairs)),
        pairs=tuple(pairs),
        training_skipped=datasets[TRAINING_SET].skipped if TRAINING_SET in datasets else (),
    )


def drop_unreadable(library: Library, progress: Progress) -> list[bytes]:
    """Returns the thumbnails of the rest."""
    found = library.try_reading([(at, Thumbnail()) for at in range(len(library.dataset))], progress)
    library.drop({at: each.reason for at, each in enumerate(found) if isinstance(each, ImageError)})
    return [each for each in found if isinstance(each, bytes)]


def kinds_of_image(sets: Mapping[str, Library], progress: Progress) -> list[Kind]:
    """Every image that occurs more than once, exactly or nearly."""
    parts = progress.split(*(("", len(library.dataset)) for library in sets.values()))
    small = b"".join(
        each for both in zip(sets.values(), parts, strict=True) for each in drop_unreadable(*both)
    )
    thumbnails = np.frombuffer(small, dtype=np.uint8).reshape(-1, SIDE, SIDE)
    places = [(name, at) for name, library in sets.items() for at in range(len(library.dataset))]
    digests = [digest for library in sets.values() for digest in library.digests]
    by_digest: dict[str, int] = {}
    leaders = [by_digest.setdefault(digest, at) for at, digest in enumerate(digests)]
    distinct = list(by_digest.values())

    def leader(at: int) -> int:
        while leaders[at] != at:
            leaders[at] = leaders[leaders[at]]
            at = leaders[at]
        return at

    for one, other in near_copies(
        thumbnails[distinct] if len(distinct) < len(digests) else thumbnails
    ):
        low, high = sorted((leader(distinct[one]), leader(distinct[other])))
        leaders[high] = low
    kinds: dict[int, Kind] = {}
    for at, (name, position) in enumerate(places):
        if (head := leader(at)) != at:
            kind = kinds.setdefault(head, {places[head][0]: [places[head][1]]})
            kind.setdefault(name, []).append(position)
    return list(kinds.values())


def _pairs(kinds: Sequence[Kind]) -> Iterator[tuple[_Place, _Place]]:
    """Each copy with the first of its kind in its own set, and in each later set."""
    for kind in kinds:
        by_set = [[(name, at) for at in positions] for name, positions in kind.items()]
        for members in by_set:
            yield from ((members[0], later) for later in members[1:])
        for earlier, later in itertools.combinations(by_set, 2):
            yield from ((at, later[0]) for at in earlier)


def _seriousness(pair: DuplicatePair) -> tuple[bool, bool, bool, bool]:
    """Near copies come before exact ones, since they are the ones that need a look."""
    sets = (pair.first.set, pair.second.set)
    return sets[0] == TRAINING_SET, sets[0] == sets[1], not pair.labels_differ, pair.exact


def _overlaps(
    datasets: Mapping[str, ImageSet], pairs: Sequence[DuplicatePair]
) -> Iterator[Overlap]:
    for first, second in itertools.combinations_with_replacement(datasets, 2):
        own = [pair for pair in pairs if (pair.first.set, pair.second.set) == (first, second)]
        one, other = datasets[first], datasets[second]
        if first == second:
            one, other = _parts(one) if first == TEST_SET else (replace(one, cases=()), other)
        ids = [{case.patient for case in side.cases} - {""} for side in (one, other)]
        yield Overlap(
            first=first,
            second=second,
            exact=sum(pair.exact for pair in own),
            near=sum(not pair.exact for pair in own),
            labels_differ=sum(pair.labels_differ for pair in own),
            patients=len(ids[0] & ids[1]) if all(ids) else None,
        )


def _parts(dataset: ImageSet) -> tuple[ImageSet, ImageSet]:
    """Those of its own images that are filed as training data, and those filed otherwise."""
    training = tuple(case for case in dataset.cases if case.split in TRAINING)
    rest = tuple(case for case in dataset.cases if case.split not in ("", *TRAINING))
    return replace(dataset, cases=training), replace(dataset, cases=rest)
