"""Moving paint from one image's anatomy to the matching place on another's."""

from dataclasses import dataclass

import cv2
import numpy as np

from audit_engine.base.arrays import Floats, Ints, Levels, Mask
from audit_engine.data.cue import Region

_KEEPS_ITS_SIZE = 0.25
"""A stroke that spans less of the image than this is moved whole. A longer one is stretched."""


@dataclass(frozen=True)
class Move:
    """The pixels that moved paint lands on, and where each comes from."""

    target: tuple[Ints, Ints]
    source: tuple[Ints, Ints]
    mask: Mask
    """The paint where it lands."""

    def levels(self, levels: Levels) -> Levels:
        moved = levels.copy()
        moved[self.target] = levels[self.source]
        return moved


@dataclass(frozen=True)
class Placement:
    """The outlines of the anatomy that paint comes from, and of that which it goes to."""

    source: Region
    target: Region

    def move(self, mask: Mask) -> Move:
        """Return the move that takes the centre and the edge of one outline to the other's.

        Each connected part of the mask goes its own way, so a caliper's crosses keep their size.
        """
        shape = mask.shape
        old, new = (_Outline(outline.mask(shape)) for outline in (self.source, self.target))
        scale, sides = new.spread / old.spread, np.array(shape)
        count, strokes, boxes, centres = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
        targets, sources = [np.zeros((2, 0), np.int64)], [np.zeros((2, 0), np.int64)]
        for stroke in range(1, count):
            corner, size, centre = (
                boxes[stroke, 1::-1],
                boxes[stroke, 3:1:-1],
                centres[stroke, ::-1],
            )
            stretch = scale if (size / sides).max() > _KEEPS_ITS_SIZE else np.ones(2)
            way = (centre - old.centre) / old.spread
            landing = new.centre + way * new.spread * new.reach(way) / old.reach(way)
            first, last = (
                np.clip(landing + (edge - centre) * stretch, 0, sides).round().astype(int)
                for edge in (corner, corner + size)
            )
            target = np.mgrid[first[0] : last[0], first[1] : last[1]].reshape(2, -1)
            source = (centre + (target.T - landing) / stretch).round().clip(0, sides - 1)
            source = source.astype(np.int64).T
            own = strokes[tuple(source)] == stroke
            targets.append(target[:, own])
            sources.append(source[:, own])
        (rows, columns), (from_rows, from_columns) = np.hstack(targets), np.hstack(sources)
        landed = np.zeros_like(mask)
        landed[rows, columns] = True
        return Move((rows, columns), (from_rows, from_columns), landed)


class _Outline:
    def __init__(self, mask: Mask) -> None:
        points = np.argwhere(mask)
        self.centre, self.spread = points.mean(axis=0), points.std(axis=0) + 1
        self._corners = (cv2.convexHull(points.astype(np.int32))[:, 0] - self.centre) / self.spread

    def reach(self, way: Floats) -> float:
        """Return how far it extends along this vector, in units of its spread."""
        return float((self._corners @ way).max()) + 1e-6
