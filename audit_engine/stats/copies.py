"""Finding images that are copies of each other, though resized or compressed again.

Each image is reduced to a small grey thumbnail. A k-d tree over the thumbnails' coarsest patterns
offers a few neighbours for each, so no pass over all pairs is made. Chest X-rays share their
coarse pattern, so a neighbour counts only if its fine detail agrees too, all over the image.
"""

from collections.abc import Iterator

import numpy as np
from scipy import fft, ndimage, spatial

from audit_engine.base.arrays import Flags, Floats, Ints

SIDE = 48

_COARSE, _NEIGHBOURS, _MAX_DISTANCE = 5, 6, 0.08
_TILES, _FLAT, _AGREEMENT = 4, 0.15, 0.75
_CHUNK = 2000


def near_copies(thumbnails: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield pairs of positions in images x SIDE x SIDE, the lower first.

    Mirror images count too.
    """
    if len(thumbnails) < 2:
        return
    parts = (thumbnails[at : at + _CHUNK] for at in range(0, len(thumbnails), _CHUNK))
    patterns = np.concatenate([_coarse_pattern(part) for part in parts])
    tree, seen = spatial.KDTree(patterns), set[tuple[int, int]]()
    mirroring = np.tile((-1.0) ** np.arange(_COARSE), _COARSE)[1:]
    for mirrored in (False, True):
        asked = patterns * mirroring if mirrored else patterns
        _, found = tree.query(asked, _NEIGHBOURS + 1, eps=0.5, distance_upper_bound=_MAX_DISTANCE)
        pairs: Ints = np.column_stack([np.indices(found.shape)[0].ravel(), found.ravel()])
        pairs = pairs[(pairs[:, 1] < len(patterns)) & (pairs[:, 0] != pairs[:, 1])]
        pairs = np.unique(np.sort(pairs, axis=1), axis=0)
        for at in range(0, len(pairs), _CHUNK):
            chunk = pairs[at : at + _CHUNK]
            first, second = thumbnails[chunk[:, 0]], thumbnails[chunk[:, 1]]
            agree = _same_detail(first, second[:, :, ::-1] if mirrored else second)
            new = {(one, other) for one, other in chunk[agree].tolist()} - seen
            seen |= new
            yield from sorted(new)


def _coarse_pattern(thumbnails: np.ndarray) -> Floats:
    """Return the lowest frequencies, whatever the brightness and contrast."""
    spectrum = fft.dctn(thumbnails.astype(np.float32), axes=(1, 2), norm="ortho")
    pattern = spectrum[:, :_COARSE, :_COARSE].reshape(len(thumbnails), -1)[:, 1:]
    return np.asarray(pattern / (np.linalg.norm(pattern, axis=1, keepdims=True) + 1.0), np.float64)


def _same_detail(first: np.ndarray, second: np.ndarray) -> Flags:
    """Flag the pairs whose fine detail agrees.

    Three quarters of the tiles that hold detail must agree: a shared outline is not enough.
    """
    one, other = _tiles(first), _tiles(second)
    sizes = [np.sqrt((tiles**2).mean(axis=2)) for tiles in (one, other)]
    likeness = (one * other).mean(axis=2) / (sizes[0] * sizes[1] + 1e-6)
    detailed = np.maximum(*sizes) > _FLAT
    agreeing = ((likeness > _AGREEMENT) & detailed).sum(axis=1)
    enough = agreeing >= _TILES**2 / 2
    return np.asarray(enough & (agreeing >= 0.75 * detailed.sum(axis=1)))


def _tiles(thumbnails: np.ndarray) -> np.ndarray:
    values = thumbnails.astype(np.float32)
    finer, coarser = (ndimage.gaussian_filter(values, (0, width, width)) for width in (0.7, 2))
    detail = finer - coarser
    side = SIDE // _TILES
    grid = detail.reshape(len(detail), _TILES, side, _TILES, side).swapaxes(2, 3)
    tiles = grid.reshape(len(detail), _TILES**2, side**2)
    return np.asarray(tiles - tiles.mean(axis=2, keepdims=True))
