"""Finding the text in a report's pictures, so that the PDF can cover it."""

import hashlib
import json
from collections.abc import Iterator

import numpy as np

from audit_engine.base.arrays import Pixels
from audit_engine.base.progress import SILENT, Progress
from audit_engine.base.threads import prefetched
from audit_engine.cues.text import possible_names
from audit_engine.data.image import resized, shape_within
from audit_engine.data.image_set import ImageSet
from audit_engine.inference.cache import Cache
from audit_engine.inference.keys import key_of
from audit_engine.report.pictures import PictureSource, opened, read_picture, unsearched
from audit_engine.schema import AuditResult, Box

_MARGINS = (1.5, 0.2)
"""Across and down, in heights of the line. A reader often loses the first or last letters."""
_LONGEST_SIDE = 900
"""Text that is too small to find at this size cannot be read in a picture of half that."""


def with_text_boxes(
    result: AuditResult,
    source: PictureSource,
    cache: Cache,
    progress: Progress = SILENT,
    *,
    images: ImageSet | None = None,
) -> AuditResult:
    """Return the result with every picture searched that its report could print.

    Text is easier to find in the audited `images` than in a small picture with an outline. Without
    them, each picture is read at a second size instead.
    """
    paths = unsearched(result, source)
    pairs = [each for cue in result.cues for each in (*cue.examples, *cue.illustrations)]
    pairs = [each for each in pairs if each.before in paths and each.after in paths]

    def readings() -> Iterator[tuple[str, Pixels, float]]:
        for path in paths:
            picture = np.asarray(opened(path, read_picture(source, path)))
            yield from ((path, picture, scale) for scale in ((1.5,) if images else (1.5, 2)))
        if images:
            names = [case.name for case in images.cases]
            shown = {each.before: each.image for each in pairs}
            shown |= {e.after: e.donor for e in pairs if e.edit == "swap" and e.donor}
            for path, name in shown.items():
                pixels = images.pixels(names.index(name))
                yield path, resized(pixels, shape_within(pixels.shape, _LONGEST_SIDE)), 1

    wanted = [(path, _key(pixels, scale), pixels, scale) for path, pixels, scale in readings()]
    known = cache.get([key for _, key, *_ in wanted])
    new = {key: (pixels, scale) for _, key, pixels, scale in wanted if key not in known}
    found = prefetched(lambda reading: text_boxes(*reading), new.values())
    for done, (key, boxes) in enumerate(zip(new, found, strict=True)):
        known[key] = json.dumps(boxes).encode()
        cache.put(key, known[key])
        progress(done / len(new))
    searched: dict[str, set[Box]] = {path: set() for path in paths}
    for path, key, *_ in wanted:
        searched[path].update(map(tuple, json.loads(known[key])))
    for case in pairs:  # What is found in one of a pair may have been missed in the other.
        searched[case.before] = searched[case.after] = searched[case.before] | searched[case.after]
    added = {path: tuple(sorted(each)) for path, each in searched.items()}
    return result.changed(text_boxes=result.text_boxes | added)


def _key(pixels: Pixels, scale: float) -> bytes:
    return key_of("text", hashlib.sha256(pixels.tobytes()).hexdigest(), pixels.shape, scale)


def text_boxes(pixels: Pixels, scale: float) -> list[Box]:
    """Return a box round each line that could identify someone."""
    size, boxes = np.array(pixels.shape[1::-1]), []
    for line in possible_names(pixels, scale):
        corners = np.array(line.corners) * size
        margins = np.ptp(corners, axis=0).min() * np.array(_MARGINS)
        ends = np.array([corners.min(axis=0) - margins, corners.max(axis=0) + margins]) / size
        left, top, right, bottom = ends.clip(0, 1).round(4).ravel().tolist()
        boxes.append((left, top, right, bottom))
    return boxes
