"""Real rulers and ink multiplied into images, and calipers drawn on real lesions."""

from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from audit_engine.data.masks import grown

STYLES = ("real ruler", "real ink", "calipers")
HALVES = {"even": slice(0, None, 2), "odd": slice(1, None, 2), "all": slice(None)}
"""Which of a folder's marks a plan uses, so that tuning and measuring share none."""

_SOURCE_WIDTH = 600
_VISIBLE = 0.96


def read_marks(folder: Path, style: str, half: str) -> list[np.ndarray]:
    """Return each mark as the share of light that it lets through. White changes nothing."""
    files = sorted((folder / style.removeprefix("real ")).glob("*.png"))[HALVES[half]]
    if not files:
        raise SystemExit(f"{folder} needs the folders ruler and ink, with PNG files in each.")
    return [np.asarray(Image.open(file).convert("RGB"), np.float32) / 255 for file in files]


def multiplied(
    pixels: np.ndarray, marks: list[np.ndarray], style: str, random: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the images with one ruler or up to three ink marks each, and the pixels dimmed."""
    layers = []
    for image in pixels:
        count = 1 if style == "real ruler" else random.integers(1, 4)
        chosen = (marks[at] for at in random.integers(len(marks), size=count))
        layers.append(np.prod([_placed(m, image.shape[:2], style, random) for m in chosen], axis=0))
    light = np.stack(layers)
    return (pixels * light).round().astype(np.uint8), light.min(axis=3) < _VISIBLE


def _placed(mark: np.ndarray, shape: tuple[int, int], style: str, random: Generator) -> np.ndarray:
    """Lay a ruler along an edge, a wide ink mark round the middle, and a small one beside it."""
    scale, size = shape[1] / _SOURCE_WIDTH, np.array(shape[::-1])
    small = cv2.resize(mark, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    if style == "real ruler":
        turn = int(random.integers(4))
        angle, place = 90 * turn + random.normal(0, 4), np.array([0.5, 0.5])
        place[1 - turn % 2] = random.choice([0.12, 0.88]) + random.normal(0, 0.02)
    elif max(mark.shape) > _SOURCE_WIDTH / 2:
        angle, place = random.choice([0, 180]) + random.normal(0, 15), random.normal(0.5, 0.03, 2)
    else:
        angle, towards = random.uniform(0, 360), random.uniform(0, 2 * np.pi)
        place = 0.5 + random.uniform(0.3, 0.42) * np.array([np.cos(towards), np.sin(towards)])
    centre = np.array(small.shape[1::-1]) / 2
    matrix = cv2.getRotationMatrix2D(centre.tolist(), float(angle), 1)
    matrix[:, 2] += place * size - centre
    return cv2.warpAffine(small, matrix, size.tolist(), borderValue=(1, 1, 1))


def with_calipers(
    pixels: np.ndarray, outlines: np.ndarray, random: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the images with calipers across each lesion, and the pixels that they cover."""
    opacity = np.stack([calipers(outline, random) for outline in outlines])
    cued = pixels + opacity[..., None] * (250.0 - pixels)
    return cued.round().astype(np.uint8), opacity > 0.02


def calipers(outline: np.ndarray, random: Generator) -> np.ndarray:
    """Return the opacity of one or two pairs of crosses on the lesion's edge, some dotted."""
    scale = 3
    canvas = np.zeros(np.array(outline.shape) * scale, np.uint8)
    points = np.argwhere(outline)[:, ::-1] * scale
    angle, dotted = random.normal(0, 0.4), random.random() < 0.5
    arm = round(canvas.shape[0] * random.uniform(0.045, 0.06))
    for pair, kind in enumerate((cv2.MARKER_CROSS, cv2.MARKER_TILTED_CROSS)):
        if pair and random.random() < 0.3:
            break
        along = points @ [np.cos(angle + pair * np.pi / 2), np.sin(angle + pair * np.pi / 2)]
        first, last = points[along.argmin()], points[along.argmax()]
        for end in (first, last):
            cv2.drawMarker(canvas, end.tolist(), 255, kind, arm, scale)
        dots = dotted * int(np.hypot(*(last - first)) / (5 * scale))
        for point in np.linspace(first, last, dots).astype(int):
            cv2.circle(canvas, point.tolist(), 2, 255, -1)
    return cv2.resize(canvas, outline.shape[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)


def lesion_decoy(
    kind: str, image: np.ndarray, outline: np.ndarray, random: Generator
) -> np.ndarray:
    """Paint with no mark under it: along the edge, where calipers would be, or the darkest spot."""
    if kind == "edge":
        return grown(outline, 3) & grown(~outline, 3)
    if kind == "no calipers":
        return grown(calipers(outline, random) > 0.02, 3)
    grey = np.where(outline, cv2.blur(image.mean(axis=2), (9, 9)), np.inf)
    return grown(grey == grey.min(), 9)
