"""Things that recur in a set of images, found by clustering the backbone's patches."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from audit_engine.base.arrays import Floats, Mask, Patches

_DIMENSIONS, _CLUSTERS, _MOST_PATCHES = 128, 120, 12_000
_UNUSUAL_SHARE = 0.12
_SURROUNDINGS = 7
"""In patches, the width of the neighbourhood from which a patch may differ."""
_AS_CLOSE, _JOINS = 0.85, 0.55
"""Against its members' usual likeness to a cluster: to start a zone, and to join one."""
_LARGEST = 0.3


@dataclass(frozen=True, eq=False)
class Thing:
    zones: dict[int, Mask]
    """By image, its patches. The most typical images come first."""
    salience: float
    """How far its patches differ from those round them and from the usual."""


def recurring_things(images: Sequence[Patches], fewest: int, seed: int) -> list[Thing]:
    """Return the things that are in at least `fewest` images, the most salient first.

    Only patches that differ from their surroundings are clustered. Tissue would otherwise take
    nearly every cluster, and a side marker none.
    """
    from sklearn.cluster import KMeans  # Slow to import.
    from sklearn.decomposition import PCA

    random = np.random.default_rng(seed)
    rows = np.concatenate([each.reshape(-1, each.shape[2]) for each in images])
    rows = (rows - rows.mean(axis=0)) / (rows.std(axis=0) + 1e-6)
    ends = np.cumsum([each[..., 0].size for each in images])[:-1]
    grids = [part.reshape(e.shape) for part, e in zip(np.split(rows, ends), images, strict=True)]
    unusual = np.concatenate([_unlike_surroundings(grid).ravel() for grid in grids])
    chosen = np.flatnonzero(unusual >= np.quantile(unusual, 1 - _UNUSUAL_SHARE))
    chosen = random.permutation(chosen)[:_MOST_PATCHES]
    rows = (
        PCA(min(_DIMENSIONS, *rows[chosen].shape), random_state=seed).fit(rows[chosen]).components_
        @ rows.T
    )
    rows = _unit(rows.T)
    clusters = KMeans(min(_CLUSTERS, len(chosen) // 10), random_state=seed).fit(rows[chosen])
    likeness = rows @ _unit(clusters.cluster_centers_).T

    things = []
    for at, column in enumerate(likeness.T):
        members = chosen[clusters.labels_ == at]
        if not len(members):
            continue
        usual = float(np.median(column[members]))
        maps = [
            part.reshape(g.shape[:2]) for part, g in zip(np.split(column, ends), grids, strict=True)
        ]
        zones = {
            int(image): _zone(maps[image], usual)
            for image in np.argsort([-each.max() for each in maps])
            if maps[image].max() >= _AS_CLOSE * usual
        }
        if len(zones) >= fewest and np.median([z.mean() for z in zones.values()]) < _LARGEST:
            things.append(Thing(zones, float(unusual[members].mean())))
    return sorted(things, key=lambda thing: -thing.salience)


def _unlike_surroundings(grid: Patches) -> Floats:
    parts = np.array_split(grid, 3, axis=2)  # OpenCV takes only so many channels.
    around = np.concatenate(
        [cv2.blur(np.ascontiguousarray(p), (_SURROUNDINGS,) * 2) for p in parts], axis=2
    )
    return np.asarray(np.linalg.norm(grid - around, axis=2))


def _zone(likeness: Floats, usual: float) -> Mask:
    """Return the patches that are like a cluster, and those fairly like it that adjoin them."""
    _, parts = cv2.connectedComponents((likeness >= _JOINS * usual).astype(np.uint8))
    return np.isin(parts, parts[likeness >= _AS_CLOSE * usual])


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6))
