"""What annotation tools draw, and turning it into masks."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask as coco

from audit_engine.base.arrays import Floats, Mask
from audit_engine.base.errors import InputError
from audit_engine.data.image import MAX_PIXELS

Shape = Callable[[int, int], Mask]
"""Draws itself, given the height and width of its image."""


@dataclass(frozen=True)
class Drawing:
    """The labelled shapes on one image. With none, the image was looked at and is free."""

    file: Path
    name: str
    """The image's, as the tool knew it."""
    shapes: Sequence[tuple[str, Shape]]
    size: tuple[int, int] | None = None
    """Height and width, where the file records them."""
    other_name: str = ""
    """A second name, where the file has its own and also records the image's."""

    def mask(self, labels: Collection[str], image_size: tuple[int, int]) -> Mask:
        """Draw the shapes that have these labels. Raises InputError."""
        height, width = self.size if self.size and all(self.size) else image_size
        with reading(self.file):
            if not 0 < height * width <= MAX_PIXELS:
                raise ValueError(f"an image is said to be {width} x {height} pixels")
            mask = np.zeros((height, width), dtype=bool)
            for shape in (shape for label, shape in self.shapes if label in labels):
                mask |= shape(height, width)
        return mask


@dataclass(frozen=True)
class Annotations:
    drawings: Sequence[Drawing]
    declared: Collection[str] = ()
    """The labels that the tool offered, used or not."""


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Turn whatever a damaged annotation leads to into an InputError."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"The annotations in {file} are damaged: {fault}.",
            "Export them again from the tool that made them.",
        ) from error


def polygon(points: Any, *, unit: float | None = None) -> Shape:
    """Return a filled polygon. Points are in pixels, unless the image is `unit` high and wide."""

    def draw(height: int, width: int) -> Mask:
        corners = _in_pixels(points, unit, height, width)
        if len(corners) > 2:
            filled = coco.decode(coco.frPyObjects([corners.ravel().tolist()], height, width))
            if filled.any():
                return np.asarray(filled[..., 0] > 0)
        return _stroke(corners, height, width, 1)  # It is thinner than a pixel.

    return draw


def line(points: Any, *, unit: float | None = None, joined: bool = True) -> Shape:
    """Return a line or some dots, as thick as a usual brush."""

    def draw(height: int, width: int) -> Mask:
        places, thickness = _in_pixels(points, unit, height, width), brush(height, width)
        parts = [places] if joined else [place[None] for place in places]
        return np.asarray(np.any([_stroke(p, height, width, thickness) for p in parts], axis=0))

    return draw


def bitmap(inside: Callable[[], Mask], left: int = 0, top: int = 0) -> Shape:
    """Return pixels that are decoded only when drawn."""

    def draw(height: int, width: int) -> Mask:
        image = Image.new("1", (width, height))
        image.paste(1, (left, top), Image.fromarray(inside()))
        return np.asarray(image)

    return draw


def box_corners(left: float, top: float, width: float, height: float) -> Floats:
    right, bottom = left + width, top + height
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], dtype=float)


def ellipse_corners(x: float, y: float, across: float, down: float) -> Floats:
    """Return an outline from the centre and the two radii."""
    angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    return np.stack([x + across * np.cos(angles), y + down * np.sin(angles)], axis=1)


def turned(corners: Floats, degrees: float, about: Any) -> Floats:
    """Turn clockwise, as seen on the screen."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.asarray((corners - about) @ np.array([[cos, sin], [-sin, cos]]) + about)


def brush(height: int, width: int) -> int:
    return max(3, max(width, height) // 60)


def _in_pixels(points: Any, unit: float | None, height: int, width: int) -> Floats:
    places = np.array(points, dtype=float).reshape(-1, 2)
    places = places * [width, height] / unit if unit else places
    if not (np.abs(places) < 3 * max(height, width)).all():
        raise ValueError("a shape lies far outside its image")
    return places


def _stroke(places: Floats, height: int, width: int, thickness: int) -> Mask:
    image = Image.new("1", (width, height))
    draw, points = ImageDraw.Draw(image), [(float(x), float(y)) for x, y in places]
    draw.line(points, 1, thickness)
    for point in points:
        draw.circle(point, thickness / 2, 1)
    return np.asarray(image)
