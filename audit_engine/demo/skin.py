"""Drawing synthetic dermoscopy images. No real patient's image goes into them."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from audit_engine.base.arrays import Mask, Pixels

_SKIN_TONES = np.array([(236, 196, 180), (226, 176, 168), (222, 184, 156), (206, 168, 150)])
_TAN, _BROWN, _DARK, _VEIL = np.array([(176, 122, 84), (126, 76, 50), (58, 36, 32), (96, 104, 126)])


@dataclass(frozen=True)
class Lesion:
    pixels: Pixels
    outline: Mask


def draw_lesion(random: Generator, atypia: float, shape: tuple[int, int]) -> Lesion:
    """Draw a lesion on skin.

    `atypia` from 0 to 1 makes the border more ragged and the colour more varied.
    """
    height, width = shape
    y, x = np.mgrid[:height, :width].astype(np.float32)
    y, x = (y - height / 2) / height, (x - width / 2) / height
    tone = random.dirichlet(np.full(len(_SKIN_TONES), 0.6)) @ _SKIN_TONES
    mottle = 3 * clouds(random, shape, 6) + 2 * clouds(random, shape, 45)
    image = (tone + mottle[..., None] * (0.7, 1.1, 1.1)).astype(np.float32)

    turn = random.uniform(0, np.pi)
    dy, dx = y - random.normal(0, 0.025), x - random.normal(0, 0.04)
    along, across = dx * np.cos(turn) + dy * np.sin(turn), dy * np.cos(turn) - dx * np.sin(turn)
    distance = np.hypot(along / random.uniform(1, 1.35), across) / random.uniform(0.17, 0.25)
    distance += (0.03 + 0.17 * atypia) * clouds(random, shape, 7)
    distance += (0.025 + 0.05 * atypia) * clouds(random, shape, 26)
    body = _ramp(1 - distance, 0.3 - 0.12 * atypia)

    depth = _ramp(0.55 - distance + 0.15 * clouds(random, shape, 12), 0.9) * random.uniform(0.6, 1)
    pigment = _mix(np.broadcast_to(_TAN, image.shape), _BROWN, depth)
    blotches = _ramp(clouds(random, shape, 9) - 2.1 + 2.1 * atypia, 1.3)
    pigment = _mix(pigment, _DARK, 0.85 * blotches)
    veil = _ramp(clouds(random, shape, 7) - 2.6 + 2.3 * atypia, 1.4) * _ramp(0.7 - distance, 0.4)
    pigment = _mix(pigment, _VEIL, 0.7 * veil)
    network = np.exp(-((clouds(random, shape, 62) / 0.45) ** 2))
    pigment *= (1.06 - 0.2 * network + 0.035 * clouds(random, shape, 30))[..., None]

    image = _mix(image, (214, 142, 126), 0.35 * _ramp(1.25 - distance, 0.7))
    image = _mix(image, pigment, body)
    image = _mix(image, (62, 44, 36), _hairs(random, shape))
    image *= (random.uniform(0.94, 1.04) - random.uniform(0.1, 0.3) * (x**2 + y**2))[..., None]
    image += 2 * random.standard_normal((height, width, 1), dtype=np.float32)
    return Lesion(image.clip(0, 255).astype(np.uint8), body > 0.3)


def draw_ruler(random: Generator, shape: tuple[int, int]) -> tuple[np.ndarray, Mask]:
    """Draw a millimetre scale near one edge: its opacity, and a loose brush stroke over it."""
    height, width = shape
    side = int(random.integers(4))
    turn = side * np.pi / 2 + random.normal(0, 0.04)
    inward = np.array([np.sin(turn), -np.cos(turn)])
    along = np.array([np.cos(turn), np.sin(turn)])
    distance = (width if side % 2 else height) / 2 - random.uniform(0.035, 0.06) * height
    middle = np.array([width, height]) / 2 - inward * distance
    middle += along * random.uniform(-0.1, 0.1) * height
    ticks, pitch = int(random.integers(12, 17)), 0.04 * height

    scale = 3
    ink = np.zeros((height * scale, width * scale), dtype=np.uint8)
    for tick in range(ticks):
        foot = middle + along * (tick - (ticks - 1) / 2) * pitch
        tip = foot + inward * height * (0.075 if tick % 5 == 0 else 0.045)
        cv2.line(ink, _point(foot * scale), _point(tip * scale), 255, max(3, height // 40))
    opacity = cv2.resize(ink, (width, height), interpolation=cv2.INTER_AREA) / np.float32(255)

    stroke = np.zeros(shape, dtype=np.uint8)
    ends = [middle + inward * 0.036 * height + along * s * pitch * (ticks - 1) / 2 for s in (-1, 1)]
    cv2.line(stroke, _point(ends[0]), _point(ends[1]), 1, round(0.115 * height))
    return opacity * random.uniform(0.8, 0.95), stroke > 0


def stamped(pixels: Pixels, opacity: np.ndarray, colour: object = (28, 24, 30)) -> Pixels:
    return np.asarray(np.rint(_mix(pixels, colour, opacity)), dtype=np.uint8)


def clouds(random: Generator, shape: tuple[int, int], cells: int) -> np.ndarray:
    """Return smooth noise of about unit size, with `cells` bumps down the image."""
    coarse = random.standard_normal((cells, round(cells * shape[1] / shape[0])), dtype=np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _hairs(random: Generator, shape: tuple[int, int]) -> np.ndarray:
    canvas = np.zeros(shape, dtype=np.uint8)
    t = np.linspace(0, 1, 24)[:, None]
    for _ in range(random.poisson(0.9)):
        start, bend, end = random.uniform(-0.1, 1.1, (3, 2)) * shape[::-1]
        curve = (1 - t) ** 2 * start + 2 * t * (1 - t) * bend + t**2 * end
        cv2.polylines(canvas, [(curve * 16).astype(np.int32)], False, 255, 1, cv2.LINE_AA, shift=4)
    return canvas * np.float32(0.45 / 255)


def _ramp(values: np.ndarray, width: float) -> np.ndarray:
    """Return a smooth step from 0 to 1, centred on zero."""
    t = np.clip(values / width + 0.5, 0, 1)
    return np.asarray(t * t * (3 - 2 * t), dtype=np.float32)


def _mix(below: np.ndarray, above: object, share: np.ndarray) -> np.ndarray:
    base = below.astype(np.float32)
    return np.asarray(base + (np.asarray(above, np.float32) - base) * share[..., None])


def _point(position: np.ndarray) -> tuple[int, int]:
    return round(position[0]), round(position[1])
