"""The cues that are planted, and the masks that a user might paint over them."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from audit_engine.data.masks import bounding_box, grown
from audit_engine.demo.skin import clouds, draw_ruler, stamped

Shape = tuple[int, int]
Layer = tuple[np.ndarray, object]
"""Opacity from 0 to 1, and a colour or an image of colours."""

_SCALE = 3


def plant(style: str, pixels: np.ndarray, random: Generator) -> tuple[np.ndarray, np.ndarray]:
    """The images with the cue on each, and exactly the pixels that it covers."""
    layers = [STYLES[style](random, image.shape[:2]) for image in pixels]
    cued = np.stack([stamped(image, *layer) for image, layer in zip(pixels, layers, strict=True)])
    return cued, np.stack([opacity > 0.02 for opacity, _ in layers])


def painted(kind: str, exact: np.ndarray, random: Generator, gap: int = 5) -> np.ndarray:
    """`tight` is exact, `loose` a generous stroke, and `incomplete` stops a tenth short.

    A stroke bridges parts of the cue that lie within twice `gap` of each other.
    """
    if kind == "tight" or not exact.any():
        return exact
    closed = ~grown(~grown(exact, gap), gap)
    loose = grown(closed | exact, int(random.integers(2, 6)))
    if kind == "incomplete":
        rows, columns = np.nonzero(exact)
        axis = int(np.ptp(columns) > np.ptp(rows))
        loose &= np.indices(exact.shape)[axis] <= np.quantile((rows, columns)[axis], 0.9)
    return loose


def decoy(kind: str, shape: Shape, outline: np.ndarray | None, random: Generator) -> np.ndarray:
    """Paint where there is no cue."""
    if kind == "outline" and outline is not None:
        return outline
    mask = np.zeros(shape, np.uint8)
    if kind == "background":
        centre = _near_edge(random, shape)
    else:
        centre = (np.array(shape[::-1]) * random.normal(0.5, 0.07, 2)).astype(int)
    axes = random.integers(8, 24, 2)
    cv2.ellipse(mask, centre.tolist(), axes.tolist(), random.uniform(0, 180), 0, 360, 1, -1)
    return mask > 0


def _canvas(shape: Shape) -> np.ndarray:
    return np.zeros((shape[0] * _SCALE, shape[1] * _SCALE), np.uint8)


def _opacity(canvas: np.ndarray) -> np.ndarray:
    size = (canvas.shape[1] // _SCALE, canvas.shape[0] // _SCALE)
    return cv2.resize(canvas, size, interpolation=cv2.INTER_AREA) / np.float32(255)


def _near_edge(random: Generator, shape: Shape, inset: float = 0.12) -> np.ndarray:
    place = np.array([random.choice([inset, 1 - inset]), random.uniform(inset, 1 - inset)])
    return (random.permutation(place) * shape[::-1]).astype(int)


def _ruler(random: Generator, shape: Shape) -> Layer:
    return draw_ruler(random, shape)[0], (28, 24, 30)


def _sticker(random: Generator, shape: Shape) -> Layer:
    canvas = _canvas(shape)
    centre = (_near_edge(random, shape) * _SCALE).tolist()
    cv2.circle(canvas, centre, int(random.integers(9, 14)) * _SCALE, 255, -1)
    return _opacity(canvas), np.array([60, 130, 210]) + random.normal(0, 10, 3)


def _ink(random: Generator, shape: Shape) -> Layer:
    canvas = _canvas(shape)
    for _ in range(random.integers(2, 5)):
        start = _near_edge(random, shape, 0.16) * _SCALE
        end = start + random.integers(-9, 10, 2) * _SCALE
        cv2.line(canvas, start.tolist(), end.tolist(), 255, int(random.integers(6, 10)) * _SCALE)
    return cv2.GaussianBlur(_opacity(canvas), (0, 0), 1) * random.uniform(0.4, 0.6), (90, 40, 150)


def _band(random: Generator, shape: Shape) -> Layer:
    opacity = np.zeros(shape, np.float32)
    opacity[:, : round(shape[1] * random.uniform(0.12, 0.2))] = 1
    return opacity[:, :: random.choice([1, -1])], (15, 15, 15)


def _words(random: Generator, shape: Shape, text: str, row: float, size: float) -> np.ndarray:
    canvas = _canvas(shape)
    origin = np.array([random.uniform(0.03, 0.5) * shape[1], row * shape[0]]) * _SCALE
    cv2.putText(canvas, text, origin.astype(int).tolist(), cv2.FONT_HERSHEY_SIMPLEX, size, 255, 3)
    return _opacity(canvas)


def _text(random: Generator, shape: Shape) -> Layer:
    return _words(random, shape, "PORTABLE", random.uniform(0.08, 0.14), 1.2), (250, 250, 250)


def _wire(random: Generator, shape: Shape) -> Layer:
    canvas = _canvas(shape)
    start = _near_edge(random, shape, 0.04)
    end = start + (np.array(shape[::-1]) / 2 - start) * 0.45 + random.normal(0, 22, 2)
    bend = (start + end) / 2 + random.normal(0, 18, 2)
    t = np.linspace(0, 1, 20)[:, None]
    curve = (((1 - t) ** 2 * start + 2 * t * (1 - t) * bend + t**2 * end) * _SCALE).astype(np.int32)
    cv2.polylines(canvas, [curve], False, 255, 2 * _SCALE)
    cv2.circle(canvas, curve[-1].tolist(), 4 * _SCALE, 255, _SCALE * 2)
    return _opacity(canvas) * 0.9, (255, 255, 255)


def _tag(random: Generator, shape: Shape) -> Layer:
    opacity = np.zeros(shape, np.float32)
    x, y = _near_edge(random, shape)
    half = int(random.integers(8, 12))
    opacity[y - half : y + half, x - half : x + half] = 1
    colours = np.full((*shape, 3), 240.0)
    colours[y - half // 2 : y + half // 2, x - 2 : x + 2] = 20
    return opacity, colours


def _stain(random: Generator, shape: Shape) -> Layer:
    x, y = _near_edge(random, shape, 0.17)
    rows, columns = np.indices(shape)
    distance = np.hypot(rows - y, columns - x) / random.uniform(14, 20)
    opacity = ((1 - distance - 0.12 * clouds(random, shape, 14)) * 4).clip(0, 1)
    return opacity * random.uniform(0.3, 0.45), (60, 150, 70)


def _drape(random: Generator, shape: Shape) -> Layer:
    rows, columns = np.indices(shape)
    wedge = rows / shape[0] + columns / shape[1] * random.uniform(0.7, 1.3) < random.uniform(
        0.45, 0.6
    )
    opacity = wedge[:: random.choice([1, -1]), :: random.choice([1, -1])].astype(np.float32)
    weave = 14 * np.sin((rows - columns) * 0.9)[..., None]
    return opacity, np.array([70, 120, 130]) + weave


def _date(random: Generator, shape: Shape) -> Layer:
    text = f"{random.integers(1, 29):02}/{random.integers(1, 13):02}/{random.integers(10, 25)}"
    opacity = _words(random, shape, text, random.uniform(0.9, 0.97), 1.3)
    plate = np.zeros(shape, np.float32)
    plate[bounding_box(opacity > 0, 2)] = 0.55
    return np.maximum(opacity, plate), np.stack([255 * opacity] * 3, axis=2)


def _calliper(random: Generator, shape: Shape) -> Layer:
    canvas = _canvas(shape)
    start, angle = _near_edge(random, shape, 0.15), random.uniform(0, np.pi)
    half_width = np.array([np.cos(angle), np.sin(angle)]) * random.uniform(14, 24)
    for share in np.linspace(-1, 1, 9):
        point = ((start + share * half_width) * _SCALE).astype(int).tolist()
        if abs(share) == 1:
            cv2.drawMarker(canvas, point, 255, cv2.MARKER_CROSS, 11 * _SCALE, 2 * _SCALE)
        else:
            cv2.circle(canvas, point, _SCALE + 1, 255, -1)
    return _opacity(canvas), (255, 245, 90)


def _electrode(random: Generator, shape: Shape) -> Layer:
    x, y = _near_edge(random, shape, 0.14)
    rows, columns = np.indices(shape)
    distance = np.hypot(rows - y, columns - x) / random.uniform(9, 13)
    grey = np.where((distance > 0.35) & (distance < 0.65), 70.0, 235.0)
    return ((1 - distance) * 10).clip(0, 1), np.stack([grey] * 3, axis=2)


def _iodine(random: Generator, shape: Shape) -> Layer:
    canvas = _canvas(shape)
    centre = (_near_edge(random, shape, 0.15) * _SCALE).tolist()
    axes = (int(random.integers(20, 32)) * _SCALE, int(random.integers(7, 12)) * _SCALE)
    cv2.ellipse(canvas, centre, axes, random.uniform(0, 180), 0, 360, 255, -1)
    opacity = cv2.GaussianBlur(_opacity(canvas), (0, 0), 1.5)
    return opacity * random.uniform(0.35, 0.5), (210, 130, 0)


def _shield(random: Generator, shape: Shape) -> Layer:
    canvas = _canvas(shape)
    height, width = canvas.shape
    centre = (int(width * random.uniform(0.3, 0.7)), int(random.choice([0, height])))
    axes = (int(width * random.uniform(0.3, 0.42)), int(height * random.uniform(0.17, 0.24)))
    cv2.ellipse(canvas, centre, axes, 0, 0, 360, 255, -1)
    return _opacity(canvas), (250, 250, 250)


def _side(random: Generator, shape: Shape) -> Layer:
    text = f"{random.choice(['L', 'R'])} SUPINE"
    letters = _words(random, shape[::-1], text, random.choice([0.11, 0.96]), 1.3)
    letters = np.ascontiguousarray(np.rot90(letters))
    edged = cv2.dilate(letters, np.ones((3, 3), np.uint8))
    return edged, np.stack([255 * letters] * 3, axis=2)


STYLES: dict[str, Callable[[Generator, Shape], Layer]] = {
    # Thin, solid, translucent, large and textual: twice to tune on, and last to measure on.
    "ruler": _ruler,
    "sticker": _sticker,
    "ink": _ink,
    "band": _band,
    "text": _text,
    "wire": _wire,
    "tag": _tag,
    "stain": _stain,
    "drape": _drape,
    "date": _date,
    "calliper": _calliper,
    "electrode": _electrode,
    "iodine": _iodine,
    "shield": _shield,
    "side": _side,
}
