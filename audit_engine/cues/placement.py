"""Moving paint from one image's anatomy to the matching place on another's."""

from dataclasses import dataclass

import cv2
import numpy as np

from audit_engine.base.arrays import Ints, Levels, Mask
from audit_engine.data.cue import Region
from audit_engine.data.masks import with_rim

_KEEPS_ITS_SIZE = 0.25
"""A stroke that spans less of the image than this is moved whole. A longer one is stretched."""


@dataclass(frozen=True)
class Move:
    """The pixels that moved paint lands on, and where each comes from."""

    target: tuple[Ints, Ints]
    source: tuple[Ints, Ints]

    def mask(self, mask: Mask) -> Mask:
        moved = np.zeros_like(mask)
        moved[self.target] = mask[self.source]
        return moved

    def levels(self, levels: Levels) -> Levels:
        moved = levels.copy()
        moved[self.target] = levels[self.source]
        return moved


@dataclass(frozen=True)
class Placement:
    """The outlines of the anatomy that paint comes from, and of that which it goes to."""

    source: Region
    target: Region

    def move(self, painted: Region, shape: tuple[int, ...]) -> Move:
        """Return the move that maps one outline's centre and spread onto the other's."""
        (start, spread), (end, wanted) = (
            _moments(outline.mask(shape)) for outline in (self.source, self.target)
        )
        scale, sides = wanted / spread, np.array(shape[:2])
        area = with_rim(painted.mask(shape)).astype(np.uint8)
        count, strokes, boxes, centres = cv2.connectedComponentsWithStats(area)
        targets, sources = [np.zeros((2, 0), np.int64)], [np.zeros((2, 0), np.int64)]
        for stroke in range(1, count):
            corner, size, centre = (
                boxes[stroke, 1::-1],
                boxes[stroke, 3:1:-1],
                centres[stroke, ::-1],
            )
            stretch = scale if (size / sides).max() > _KEEPS_ITS_SIZE else np.ones(2)
            landing = end + (centre - start) * scale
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
        return Move((rows, columns), (from_rows, from_columns))


def _moments(outline: Mask) -> tuple[np.ndarray, np.ndarray]:
    points = np.argwhere(outline)
    return points.mean(axis=0), points.std(axis=0) + 1
