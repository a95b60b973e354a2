"""Finding burnt-in text with RapidOCR, whose models are installed with it.

What a line says may be a patient's name, so it never leaves this module. Only standard terms do.
"""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from audit_engine.base.arrays import Mask, Pixels
from audit_engine.data.image import Image, resized, shape_within
from audit_engine.data.masks import with_rim

NUMBERS, MARKERS = "#numbers", ("L", "R")

_LONGEST_SIDE, _SHORTEST_SIDE = 1280, 448
_MODELS = {"Det": "PP-OCRv6_det_small.onnx", "Rec": "PP-OCRv6_rec_small.onnx"}
_TERMS = frozenset(
    """
    L R LT RT LEFT RIGHT AP PA LAT LATERAL PORTABLE PORT MOBILE SUPINE PRONE ERECT SEMI UPRIGHT
    SITTING DECUBITUS INSPIRATION EXPIRATION CHEST BREAST AXILLA AX NIPPLE UOQ UIQ LOQ LIQ CC MLO
    RCC LCC RMLO LMLO TRANS LONG SAG RAD ARAD OD OS MM CM
    """.split()  # noqa: SIM905 (a list would take a page)
)
_BORDER, _LIKE_TICKS = 32, "1ITihjlmnqu"
_CHANCE_SHAPE = 0.6
"""How often a logo or a caliper is read as one more character."""


@dataclass(frozen=True)
class Line:
    """One line of text in an image."""

    corners: list[list[float]]
    """Four points, across and down, as shares of the image."""
    score: float
    """From 0 to 1. Above a half, it is taken to be text."""
    says: str
    """Its words if all are standard terms, NUMBERS, or else # and a short digest of its letters."""

    @property
    def is_standard(self) -> bool:
        return not self.says.startswith("#")


@dataclass(frozen=True)
class ReadText:
    """`read_lines` as a feature extractor, which can be cached."""

    def extract(self, image: Image) -> bytes:
        return json.dumps([astuple(line) for line in read_lines(image.pixels)]).encode()

    def decode(self, content: bytes) -> list[Line]:
        return [Line(*values) for values in json.loads(content)]


def read_lines(pixels: Pixels) -> list[Line]:
    small = resized(pixels, shape_within(pixels.shape, _LONGEST_SIDE))
    # RapidOCR enlarges the shorter side, which makes a thin strip huge.
    extra = [(0, max(0, max(small.shape[:2]) // 4 - side)) for side in small.shape[:2]]
    found = _reader()(np.pad(small[..., ::-1], [*extra, (0, 0)]))
    if not getattr(found, "txts", None):
        return []
    return [
        Line((box / small.shape[1::-1]).tolist(), *_understood(text, confidence))
        for box, text, confidence in zip(found.boxes, found.txts, found.scores, strict=True)
    ]


def possible_names(pixels: Pixels, scale: float = 1) -> list[Line]:
    """Return the lines that could identify someone, however faint, reading at this enlargement.

    The detector misses text that touches the edge, so the image is given a border.
    """
    factor = min(_LONGEST_SIDE, scale * max(pixels.shape[:2])) / max(pixels.shape[:2])
    how = cv2.INTER_CUBIC if factor > 1 else cv2.INTER_AREA
    size = [max(1, round(factor * each)) for each in pixels.shape[1::-1]]
    scaled = cv2.resize(pixels, size, interpolation=how)
    found = _reader(sensitive=True)(np.pad(scaled[..., ::-1], [(_BORDER,) * 2] * 2 + [(0, 0)]))
    if not getattr(found, "txts", None):
        return []
    lines = (
        Line(((box - _BORDER) / size).tolist(), *_understood(text, confidence))
        for box, text, confidence in zip(found.boxes, found.txts, found.scores, strict=True)
        if _may_be_a_name(text, confidence)
    )
    return [line for line in lines if not line.is_standard]


def _may_be_a_name(text: str, confidence: float) -> bool:
    """Tell words from a caliper, read as a letter or two, and a ruler, read as upright strokes."""
    characters, is_sure = [each for each in text if each.isalnum()], confidence > 0.9
    if len(characters) < 3:  # Two letters can be initials, or a Chinese name.
        return len(characters) == 2 and is_sure and all(map(str.isalpha, characters))
    strokes = sum(each in _LIKE_TICKS for each in characters)
    return is_sure or (confidence > 0.6 and strokes < 0.7 * len(characters))


def mask_of(lines: Iterable[Line], shape: tuple[int, ...]) -> Mask:
    """Return the lines' boxes with a rim, in the proportions of an image of this shape."""
    mask = np.zeros(shape_within(shape, _LONGEST_SIDE), np.uint8)
    for line in lines:
        cv2.fillPoly(mask, [np.rint(np.array(line.corners) * mask.shape[::-1]).astype(np.int32)], 1)
    return with_rim(mask > 0)


def _understood(text: str, confidence: float) -> tuple[float, str]:
    """Return a line's score, and what may be kept of what it says."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"\b(\w)[-.](\w)\b", r"\1\2", text.upper()))
    characters = sum(each.isalnum() for each in text)
    if words and _TERMS.issuperset(words) and sum(map(str.isdigit, text)) <= 4:
        says = " ".join(words)
    elif characters > 2 * len("".join(words)):
        says = NUMBERS
    else:
        says = "#" + hashlib.sha256("".join(words).encode()).hexdigest()[:5]
    characters += 3 * (says in MARKERS)  # No logo is read as one of these.
    return float(confidence**2 * (1 - _CHANCE_SHAPE**characters)), says


@cache
def _reader(*, sensitive: bool = False) -> Any:
    """Return the reader. Naming its model files keeps it from looking for them on the network."""
    import onnxruntime
    import rapidocr

    onnxruntime.disable_telemetry_events()
    folder = Path(rapidocr.__file__).parent / "models"
    return rapidocr.RapidOCR(
        params={
            **{f"{part}.model_path": str(folder / file) for part, file in _MODELS.items()},
            "Det.limit_side_len": _BORDER if sensitive else _SHORTEST_SIDE,
            **({"Det.thresh": 0.1, "Det.box_thresh": 0.15} if sensitive else {}),
            "Global.use_cls": False,
            "Global.text_score": 0.0,
            "Global.log_level": "critical",
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,  # An image to a core.
        }
    )
