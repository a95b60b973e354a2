"""Finding images that are copies of each other, though shifted, cropped, resized or written over.

Each image is reduced to a small grey thumbnail, and described by the patches around its keypoints.
An inverted file finds the patches that look alike, so no pass over all pairs is made. Two images
with several such patches are registered. Chest X-rays share their anatomy, and one scanner's images
their text and frame, so a pair counts only if its fine detail then agrees across the overlap.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

SIDE = 64

_KEYPOINTS, _MARGIN = 40, 4
_PATCH, _STRIDE = 7, 2
_PROBES, _NEIGHBOURS, _LEAST_SIMILARITY = 3, 2, 0.6
"""A patch is looked up in so many cells of the inverted file, and matches so many in each."""
_LEAST_MATCHES, _CANDIDATES = 4, 6
"""A pair with so many matches is checked, until both its images have been in so many pairs."""
_MOST_STRETCH, _MOST_SHEAR, _LEAST_OVERLAP = 1.7, 0.25, 0.5
_TILES, _FLAT, _LEAST_AGREEING = 4, 0.15, 0.75
_SAMPLE = 256
_CHUNK = 1024
_CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 2e-3)

_Thumbnails = Sequence[np.ndarray] | np.ndarray


@dataclass(frozen=True)
class _Keypoints:
    """Every image's keypoints, one to a row."""

    owners: np.ndarray
    places: np.ndarray
    """x and y in the thumbnail."""
    patches: np.ndarray
    """Vectors of norm 127, in signed bytes."""


def near_copies(thumbnails: _Thumbnails) -> Iterator[tuple[int, int]]:
    """Yield pairs of positions in images x SIDE x SIDE, the lower first. Mirror images count."""
    if len(thumbnails) < 2:
        return
    seen = set[tuple[int, int]]()
    drawn = np.random.default_rng(0).permutation(len(thumbnails))[:_SAMPLE]
    sample = np.stack([_pattern(thumbnails[at]) for at in drawn])
    needed = functools.cache(lambda at: _agreement_needed(thumbnails[at], sample))
    for one, other, mirrored, warp in _candidates(thumbnails):
        first, second = thumbnails[one], thumbnails[other][:, :: -1 if mirrored else 1]
        if (one, other) in seen:
            continue
        if _is_copy(first, second, warp, max(needed(one), needed(other))):
            seen.add((one, other))
            yield one, other


def _blurred(values: np.ndarray, width: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (2 * round(2.5 * width) + 1,) * 2, width)


def _band(thumbnail: np.ndarray, finest: float, coarsest: float) -> np.ndarray:
    """Return the difference of Gaussians of these widths."""
    values = thumbnail.astype(np.float32)
    return np.asarray(_blurred(values, finest) - _blurred(values, coarsest))


def _levelled(detail: np.ndarray) -> np.ndarray:
    """Divide by the local contrast, so that text and edges weigh no more than faint texture."""
    return np.asarray(detail / (np.sqrt(_blurred(detail * detail, 3)) + _FLAT))


def _pattern(thumbnail: np.ndarray) -> np.ndarray:
    detail = _levelled(_band(thumbnail, 1, 3)).ravel()
    return np.asarray(detail / (np.linalg.norm(detail) + 1e-6))


def _agreement_needed(thumbnail: np.ndarray, sample: np.ndarray) -> float:
    """Return the correlation that makes a copy. It is higher where many images resemble this one.

    Two children's ribs agree better than two frames of one ultrasound sweep do.
    """
    usual = np.quantile(sample @ _pattern(thumbnail), 0.9)
    return float(np.clip(0.25 + 1.75 * usual, 0.55, 0.85))


def _describe(thumbnail: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the places of the strongest blobs, and the patch around each."""
    detail = _levelled(_band(thumbnail, 0.8, 2))
    smooth = _blurred(detail, 1.2)
    xx, yy, xy = (cv2.Sobel(smooth, -1, dx, dy) for dx, dy in ((2, 0), (0, 2), (1, 1)))
    blobs = xx * yy - xy * xy
    peaks = (blobs == cv2.dilate(blobs, np.ones((3, 3), np.uint8))) & (blobs > 0.01)
    places = np.argwhere(peaks[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]) + _MARGIN
    rows, columns = places[np.argsort(-blobs[tuple(places.T)], kind="stable")[:_KEYPOINTS]].T
    reach = _PATCH // 2 * _STRIDE
    padded = np.pad(_blurred(detail, 0.8), reach)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (2 * reach + 1, 2 * reach + 1))
    patches = windows[:, :, ::_STRIDE, ::_STRIDE][rows, columns].reshape(-1, _PATCH**2)
    patches *= 127 / (np.linalg.norm(patches, axis=1, keepdims=True) + 1e-6)
    return np.column_stack([columns, rows]).astype(np.uint8), patches.round().astype(np.int8)


def _keypoints(thumbnails: _Thumbnails) -> _Keypoints:
    places, patches = zip(*map(_describe, thumbnails), strict=True)
    owners = np.repeat(np.arange(len(places)), [len(each) for each in places])
    return _Keypoints(owners, np.concatenate(places), np.concatenate(patches))


def _mirrored(patches: np.ndarray) -> np.ndarray:
    return patches.reshape(-1, _PATCH, _PATCH)[:, :, ::-1].reshape(patches.shape)


def _largest(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns and values of each row's largest scores, which are overwritten.

    For so few, this is several times faster than `np.argpartition`.
    """
    rows, columns, values = np.arange(len(scores)), [], []
    for _ in range(count):
        columns.append(scores.argmax(axis=1))
        values.append(scores[rows, columns[-1]])
        scores[rows, columns[-1]] = -np.inf
    return np.column_stack(columns), np.column_stack(values)


def _nearest_cells(patches: np.ndarray) -> np.ndarray:
    """Return patches x probes: twice the number of a cell, and one more if it fits mirrored."""
    count = max(1, min(int(len(patches) ** 0.5), len(patches) // 2000))
    drawn = patches[np.random.default_rng(0).choice(len(patches), count, replace=False)]
    centres = np.stack([drawn, _mirrored(drawn)], axis=1).reshape(2 * count, -1).astype(np.float32)
    chunks = (patches[at : at + _CHUNK].astype(np.float32) for at in range(0, len(patches), _CHUNK))
    probes = min(_PROBES, len(centres))
    return np.concatenate([_largest(each @ centres.T, probes)[0] for each in chunks])


def _matches(keypoints: _Keypoints) -> np.ndarray:
    """Return rows of two like keypoints of different images, and whether one is mirrored."""
    patches, owners = keypoints.patches, keypoints.owners
    nearest = _nearest_cells(patches)
    cells, flips = np.divmod(nearest.ravel(), 2)
    found = []
    for visits in np.split(np.argsort(cells, kind="stable"), np.cumsum(np.bincount(cells))[:-1]):
        asking, probe = np.divmod(visits, nearest.shape[1])
        flipped, home = flips[visits], probe == 0
        if not home.any():
            continue
        own = patches[asking]
        own = np.where(flipped[:, None], _mirrored(own), own).astype(np.float32) / 127
        members, filed, filed_flipped = asking[home], own[home], flipped[home]
        for at in range(0, len(asking), _CHUNK):
            part = slice(at, at + _CHUNK)
            scores = own[part] @ filed.T
            scores[home[part], np.searchsorted(members, asking[part][home[part]])] = -np.inf
            columns, values = _largest(scores, _NEIGHBOURS)
            rows, ranks = np.nonzero(values > _LEAST_SIMILARITY)
            one, other = asking[part][rows], members[columns[rows, ranks]]
            mirrored = flipped[part][rows] ^ filed_flipped[columns[rows, ranks]]
            each = np.column_stack([np.minimum(one, other), np.maximum(one, other), mirrored])
            found.append(each[owners[one] != owners[other]].astype(np.int32))
    return np.concatenate(found)


def _candidates(thumbnails: _Thumbnails) -> Iterator[tuple[int, int, bool, np.ndarray]]:
    """Yield two positions, whether the second is mirrored, and the warp that their matches fit."""
    keypoints, count = _keypoints(thumbnails), len(thumbnails)
    if not len(keypoints.owners):
        return
    matches, owners = _matches(keypoints), keypoints.owners
    keys = (owners[matches[:, 0]] * count + owners[matches[:, 1]]) * 2 + matches[:, 2]
    order = np.argsort(keys, kind="stable")
    keys, starts, votes = np.unique(keys[order], return_index=True, return_counts=True)
    tried = [0] * count
    enough = np.flatnonzero(votes >= _LEAST_MATCHES)
    for at in enough[np.argsort(-votes[enough], kind="stable")]:
        pair, mirrored = divmod(int(keys[at]), 2)
        one, other = divmod(pair, count)
        if min(tried[one], tried[other]) >= _CANDIDATES:
            continue
        tried[one] += 1
        tried[other] += 1
        own = np.unique(matches[order[starts[at] : starts[at] + votes[at]], :2], axis=0)
        if len(own) < 3:
            continue
        here, there = keypoints.places[own.T].astype(np.float32)
        if mirrored:
            there[:, 0] = SIDE - 1 - there[:, 0]
        warp, _ = cv2.estimateAffine2D(here, there, ransacReprojThreshold=2, maxIters=50)
        if warp is not None and _is_plausible(warp):
            yield one, other, bool(mirrored), warp.astype(np.float32)


def _is_plausible(warp: np.ndarray) -> bool:
    (across, shear, _), (tilt, down, _) = warp.tolist()
    upright = max(abs(shear), abs(tilt)) < _MOST_SHEAR
    return bool(
        upright and 1 / _MOST_STRETCH < min(across, down) <= max(across, down) < _MOST_STRETCH
    )


def _is_copy(first: np.ndarray, second: np.ndarray, warp: np.ndarray, agreement: float) -> bool:
    """Refine the warp, and return whether fine detail then agrees in most tiles that hold any."""
    one, other = (_levelled(_band(each, 1, 3)) for each in (first, second))
    whole = np.ones((SIDE, SIDE), np.uint8)
    try:
        _, warp = cv2.findTransformECC(one, other, warp, cv2.MOTION_AFFINE, _CONVERGED, whole, 1)
    except cv2.error:  # It did not converge, so the two are unlike.
        return False
    if not _is_plausible(warp):
        return False
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(
        second.astype(np.float32), warp, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    places = warp[:, :2] @ np.indices((SIDE, SIDE))[::-1].reshape(2, -1) + warp[:, 2:]
    shared = ((places > -0.5) & (places < SIDE - 0.5)).all(axis=0).reshape(SIDE, SIDE)
    if shared.mean() * max(1, np.linalg.det(warp[:, :2])) < _LEAST_OVERLAP:
        return False
    rows, columns = (np.flatnonzero(shared.any(axis=axis)) for axis in (1, 0))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]

    def by_tile(values: np.ndarray) -> np.ndarray:
        inside = (values * shared)[box]
        return np.asarray(cv2.resize(inside, (_TILES, _TILES), interpolation=cv2.INTER_AREA))

    one, other = (_band(each, 0.8, 2) for each in (first, moved))
    detailed = np.maximum(by_tile(one**2), by_tile(other**2)) > _FLAT**2
    one, other = _levelled(one), _levelled(other)
    likeness = by_tile(one * other) / np.sqrt(by_tile(one**2) * by_tile(other**2) + 1e-12)
    agreeing = ((likeness > agreement) & detailed).sum()
    return bool(agreeing >= max(_TILES**2 / 2, _LEAST_AGREEING * detailed.sum()))
