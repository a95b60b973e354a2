"""What it takes to untie a grouping of the images from their labels."""

import numpy as np

from audit_engine.base.arrays import Flags, Floats, Ints


def shortfall(counts: Ints) -> Ints:
    """Return the fewest images to add, groups x classes, to give each group the whole set's mix."""
    mix = counts.sum(axis=0) / counts.sum()
    sizes = (counts[:, mix > 0] / mix[mix > 0]).max(axis=1, keepdims=True)
    return np.asarray(np.rint(sizes * mix) - counts, dtype=np.int64)


def joint_codes(size: int, *codes: Ints | Flags) -> Ints:
    """Return one number, from 0, for each combination that occurs."""
    columns = np.column_stack([np.zeros(size, dtype=np.int64), *codes])
    return np.asarray(np.unique(columns, axis=0, return_inverse=True)[1].ravel(), dtype=np.int64)


def in_full_groups(groups: Ints, labels: Ints) -> Flags:
    """Return the images whose group holds every class. No weight can balance any other."""
    classes = np.bincount(np.unique(np.column_stack([groups, labels]), axis=0)[:, 0])
    return np.asarray(classes[groups] == len(np.unique(labels)))


def sample_weights(groups: Ints, labels: Ints) -> Floats:
    """Return P(group) P(class) / P(group, class), within the full groups, and zero outside them."""
    full, weights = in_full_groups(groups, labels), np.zeros(len(labels))
    sizes = [np.bincount(c)[c] for c in (groups[full], labels[full])]
    cells = joint_codes(int(full.sum()), groups[full], labels[full])
    weights[full] = sizes[0] * sizes[1] / (full.sum() * np.bincount(cells)[cells])
    return weights


def balanced_subset(groups: Ints, labels: Ints, random: np.random.Generator) -> Flags:
    """Return as many images as can be kept with equally many of each class in each group."""
    kept = np.zeros(len(labels), dtype=bool)
    for group in np.unique(groups):
        cells = [np.flatnonzero((groups == group) & (labels == at)) for at in np.unique(labels)]
        for members in cells:
            kept[random.permutation(members)[: min(map(len, cells))]] = True
    return kept


def equal_chances(groups: Ints) -> Floats:
    """Return each image's chance of being drawn, such that every group is equally likely."""
    chances = 1 / np.bincount(groups)[groups]
    return np.asarray(chances / chances.sum())


def in_turns(labels: Ints, images: Ints) -> Ints:
    """Return the same images, taking from each class in turn."""
    turn = np.zeros(len(images), dtype=np.int64)
    for label in np.unique(labels[images]):
        members = labels[images] == label
        turn[members] = np.arange(members.sum())
    return images[np.argsort(turn, kind="stable")]
