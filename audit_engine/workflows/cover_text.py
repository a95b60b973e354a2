"""Finding the text in a report's pictures, so that the PDF can cover it."""

import hashlib
import json

import numpy as np

from audit_engine.base.progress import SILENT, Progress
from audit_engine.base.threads import prefetched
from audit_engine.cues.text import possible_names
from audit_engine.inference.cache import Cache
from audit_engine.inference.keys import key_of
from audit_engine.report.pictures import PictureSource, opened, read_picture, unsearched
from audit_engine.schema import AuditResult, Box

_MARGINS = (1.5, 0.2)
"""Across and down, in heights of the line. A reader often loses the first or last letters."""


def with_text_boxes(
    result: AuditResult, source: PictureSource, cache: Cache, progress: Progress = SILENT
) -> AuditResult:
    """Return the result with every picture searched that its report could print."""
    contents = {path: read_picture(source, path) for path in unsearched(result, source)}
    keys = {path: key_of("text", hashlib.sha256(c).hexdigest()) for path, c in contents.items()}
    known = cache.get(list(keys.values()))
    new = {key: path for path, key in keys.items() if key not in known}
    found = prefetched(lambda path: _boxes(path, contents[path]), new.values())
    for done, (key, boxes) in enumerate(zip(new, found, strict=True)):
        known[key] = json.dumps(boxes).encode()
        cache.put(key, known[key])
        progress(done / len(new))
    searched = {path: tuple(map(tuple, json.loads(known[key]))) for path, key in keys.items()}
    return result.changed(text_boxes=result.text_boxes | searched)


def _boxes(path: str, content: bytes) -> list[Box]:
    pixels = np.asarray(opened(path, content))
    size, boxes = np.array(pixels.shape[1::-1]), []
    for line in possible_names(pixels):
        corners = np.array(line.corners) * size
        margins = np.ptp(corners, axis=0).min() * np.array(_MARGINS)
        ends = np.array([corners.min(axis=0) - margins, corners.max(axis=0) + margins]) / size
        left, top, right, bottom = ends.clip(0, 1).round(4).ravel().tolist()
        boxes.append((left, top, right, bottom))
    return boxes
