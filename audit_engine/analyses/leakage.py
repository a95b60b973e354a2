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
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.image import Image, ImageError
from audit_engine.data.image_set import ImageSet
from audit_engine.data.splits import TRAINING
from audit_engine.inference.cache import Cache
from audit_engine.inference.features import try_extracting
from audit_engine.schema import (
    TEST_SET,
    TRAINING_SET,
    Copy,
    DuplicatePair,
    Leakage,
    Overlap,
    Performance,
)
from audit_engine.stats.copies import SIDE, near_copies

_PAIRS_SHOWN = 6

_Place = tuple[str, int]
"""A set, and a position in it."""
Copies = dict[str, list[int]]
"""Where one image occurs: its positions in each set, in the sets' order."""


@dataclass(frozen=True)
class Thumbnail:
    def extract(self, image: Image) -> bytes:
        return thumbnail(image.pixels).tobytes()


def thumbnail(pixels: Pixels) -> np.ndarray:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA))


def find_leaks(context: AuditContext, progress: Progress) -> Leakage:
    """Find the images and patients that the audited, external and training sets share."""
    every = [context.images, *(each.images for each in context.external.values())]
    if context.training:
        every.append(context.training)
    parts = progress.split(*(("", len(images)) for images in every))
    read = [
        readable(images, context.cache, part) for images, part in zip(every, parts, strict=True)
    ]
    sets, kinds = {images.name: images for images, _ in read}, find_copies(read)

    def copy(name: str, position: int) -> Copy:
        case = sets[name].cases[position]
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
    pictured = found[:_PAIRS_SHOWN] if "report" in context.settings.steps else []
    for at, (pair, *where) in enumerate(pictured):
        shown = (
            keep(context, f"pair{at + 1}-{side}", displayed(sets[name].pixels(position)))
            for side, (name, position) in zip("ab", where, strict=True)
        )
        first_copy, second_copy = (
            each.changed(picture=path)
            for each, path in zip((pair.first, pair.second), shown, strict=True)
        )
        pairs[at] = pair.changed(first=first_copy, second=second_copy)
    seen = _seen_in_training(sets, pairs)
    again = {pair.second.image for pair in pairs if pair.first.set == pair.second.set == TEST_SET}

    def without(names: set[str], key: str) -> Performance | None:
        rest = np.flatnonzero([case.name not in names for case in context.images.cases])
        return context.performance(key, rest) if names and len(rest) else None

    return Leakage(
        seen=tuple(sorted(seen)),
        unseen=without(seen, "unseen"),
        distinct=without(again, "distinct"),
        images={name: len(images) for name, images in sets.items()},
        overlaps=tuple(_overlaps(sets, pairs)),
        pairs=tuple(pairs),
        training_skipped=sets[TRAINING_SET].skipped if TRAINING_SET in sets else (),
    )


def _seen_in_training(sets: Mapping[str, ImageSet], pairs: Sequence[DuplicatePair]) -> set[str]:
    if TRAINING_SET not in sets:
        return set()
    audited = sets[TEST_SET]
    known = np.flatnonzero(audited.shares_patient_with(sets[TRAINING_SET].cases))
    copies = (p for p in pairs if (p.first.set, p.second.set) == (TEST_SET, TRAINING_SET))
    return {*(audited.cases[at].name for at in known), *(pair.first.image for pair in copies)}


def readable(
    images: ImageSet, cache: Cache, progress: Progress = SILENT
) -> tuple[ImageSet, list[bytes]]:
    """Return the images that can be decoded, and their thumbnails."""
    jobs = [(at, Thumbnail()) for at in range(len(images))]
    found = try_extracting(images, jobs, cache, progress)
    reasons = {at: each.reason for at, each in enumerate(found) if isinstance(each, ImageError)}
    return images.without(reasons), [each for each in found if isinstance(each, bytes)]


def find_copies(read: Sequence[tuple[ImageSet, list[bytes]]]) -> list[Copies]:
    """Return every image that occurs more than once, given sets as `readable` returns them."""
    small = b"".join(each for _, own in read for each in own)
    thumbnails = np.frombuffer(small, dtype=np.uint8).reshape(-1, SIDE, SIDE)
    places = [(images.name, at) for images, _ in read for at in range(len(images))]
    digests = [digest for images, _ in read for digest in images.digests]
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
    kinds: dict[int, Copies] = {}
    for at, (name, position) in enumerate(places):
        if (head := leader(at)) != at:
            kind = kinds.setdefault(head, {places[head][0]: [places[head][1]]})
            kind.setdefault(name, []).append(position)
    return list(kinds.values())


def _pairs(kinds: Sequence[Copies]) -> Iterator[tuple[_Place, _Place]]:
    """Yield each copy with the first of its kind in its own set, and in each later set."""
    for kind in kinds:
        by_set = [[(name, at) for at in positions] for name, positions in kind.items()]
        for members in by_set:
            yield from ((members[0], later) for later in members[1:])
        for earlier, later in itertools.combinations(by_set, 2):
            yield from ((at, later[0]) for at in earlier)


def _seriousness(pair: DuplicatePair) -> tuple[bool, bool, bool, bool]:
    """Return a key that sorts the gravest pair first.

    Near copies come before exact ones, since they are the ones that need a look.
    """
    sets = (pair.first.set, pair.second.set)
    return sets[0] == TRAINING_SET, sets[0] == sets[1], not pair.labels_differ, pair.exact


def _overlaps(sets: Mapping[str, ImageSet], pairs: Sequence[DuplicatePair]) -> Iterator[Overlap]:
    for first, second in itertools.combinations_with_replacement(sets, 2):
        own = [pair for pair in pairs if (pair.first.set, pair.second.set) == (first, second)]
        one, other = sets[first], sets[second]
        if first == second:
            one, other = _parts(one) if first == TEST_SET else (replace(one, cases=()), other)
        has_ids = all(any(case.patient for case in side.cases) for side in (one, other))
        shared = one.patients[one.shares_patient_with(other.cases)]
        yield Overlap(
            first=first,
            second=second,
            exact=sum(pair.exact for pair in own),
            near=sum(not pair.exact for pair in own),
            labels_differ=sum(pair.labels_differ for pair in own),
            patients=len(set(shared)) if has_ids else None,
        )


def _parts(images: ImageSet) -> tuple[ImageSet, ImageSet]:
    """Return those of its own images that are filed as training data, and those filed otherwise."""
    training = tuple(case for case in images.cases if case.split in TRAINING)
    rest = tuple(case for case in images.cases if case.split not in ("", *TRAINING))
    return replace(images, cases=training), replace(images, cases=rest)
