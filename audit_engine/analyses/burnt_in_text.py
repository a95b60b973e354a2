"""Burnt-in text as ready cues: grouped by what it says, with its rate in each class."""

from collections import Counter
from collections.abc import Sequence

from audit_engine.analyses.pictures import close_up
from audit_engine.base.progress import SILENT, Progress
from audit_engine.cues.text import MARKERS, NUMBERS, Line, ReadText, mask_of
from audit_engine.data.image import ImageError
from audit_engine.data.image_set import ImageSet
from audit_engine.data.mask_origin import Origin, TextKind
from audit_engine.data.masks import empty_mask
from audit_engine.inference.cache import Cache
from audit_engine.inference.detector import Detection
from audit_engine.inference.features import try_extracting
from audit_engine.schema.marking import FoundText, TextGroup, TextGroupKind

_FEWEST, _MOST_GROUPS, _PICTURES = 5, 10, 4


def read_text(
    images: ImageSet, cache: Cache, progress: Progress = SILENT
) -> tuple[ImageSet, list[list[Line]]]:
    """Return the set, less the images that cannot be decoded, and each image's lines."""
    hashing, reading = progress.split(("Reading the text", 1), ("Reading the text", 50))
    images, reader = images.with_checksums(hashing), ReadText()
    found = try_extracting(images, [(at, reader) for at in range(len(images))], cache, reading)
    faults = {at: each.reason for at, each in enumerate(found) if isinstance(each, ImageError)}
    return images.without(faults), [reader.decode(e) for e in found if isinstance(e, bytes)]


def proposal(
    lines: Sequence[Line], shape: tuple[int, int], says: str | None = None, but: str | None = None
) -> Detection:
    """Return the mask of the lines that say this, or with None of all text `but` some."""
    own = [line for line in lines if says in (None, line.says) and line.says != but]
    score, sure = max((line.score for line in own), default=0.0), _sure(own)
    kind: TextKind = "standard" if all(line.is_standard for line in sure) else "private"
    # The finder may look again where nothing is stamped as read. It would take any other words
    # for these, but it does find a lone letter that was not read.
    if not sure and (says in MARKERS or not _sure(lines)):
        kind = ""
    mask = mask_of(sure, shape) if sure else empty_mask(shape)
    return Detection(score, Origin("proposed", score, text=kind).stamped(mask))


def find_text(images: ImageSet, cache: Cache, progress: Progress = SILENT) -> FoundText:
    """Group the text in a set. What recurs comes commonest first, after all the text
    together unless the commonest is most of that.
    """
    reading, outlining = progress.split(("", 20), ("Outlining the text", 1))
    given, (images, lines) = len(images), read_text(images, cache, reading)
    said = [{line.says for line in _sure(each)} for each in lines]
    counts = Counter(says for each in said for says in sorted(each))
    recurring = [says for says, count in counts.most_common(_MOST_GROUPS) if count >= _FEWEST]
    is_all_there_is = len(counts) == len(recurring) <= 1
    wanted: list[tuple[TextGroupKind, str | None]] = [(_kind(says), says) for says in recurring]
    if recurring and counts[recurring[0]] > sum(map(bool, said)) / 2 and not is_all_there_is:
        # All the text would be much the same cue as the commonest, so the rest comes apart too.
        wanted[1:1] = [("rest", None), ("all", None)]
    elif not is_all_there_is:
        wanted.insert(0, ("all", None))
    groups = []
    for done, (kind, says) in enumerate(wanted):
        outlining(done / len(wanted))
        but = recurring[0] if kind == "rest" else None
        has_it = [at for at, each in enumerate(said) if (says in each if says else each - {but})]
        found = [proposal(e, c.shape, says, but) for e, c in zip(lines, images.cases, strict=True)]
        shown = ((images.pixels(at), found[at].region) for at in has_it[:_PICTURES])
        groups.append(
            TextGroup(
                kind=kind,
                terms=says if says and kind == "terms" else "",
                counts=dict(Counter(images.cases[at].label for at in has_it)),
                masks={case.name: e.png for case, e in zip(images.cases, found, strict=True)},
                pictures=[close_up(p, region.mask(p.shape)) for p, region in shown if region],
            )
        )
    return FoundText(groups, images.class_counts(), given - len(images))


def _kind(says: str) -> TextGroupKind:
    return "numbers" if says == NUMBERS else "words" if says.startswith("#") else "terms"


def _sure(lines: Sequence[Line]) -> list[Line]:
    return [line for line in lines if line.score > 0.5]
