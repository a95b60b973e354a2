"""95% intervals in which a patient, not an image, is the unit.

Variances come from the jackknife: leave out one patient at a time and see how far the figure
moves. For a mean that has a closed form, so the intervals need no seed and cost no time.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from audit_engine.base.arrays import Flags, Floats, Ints
from audit_engine.schema import Estimate

ALPHA = 0.05
Z = float(special.ndtri(1 - ALPHA / 2))
UNKNOWN = Estimate(value=0, low=0, high=1)
"""The rate among no cases."""


def wilson(rate: float, count: float, alpha: float = ALPHA) -> Estimate:
    """Return Wilson's interval, which stays honest at 0% and 100%. `count` need not be whole."""
    spread = float(special.ndtri(1 - alpha / 2)) ** 2 / count
    centre = (rate + spread / 2) / (1 + spread)
    half = math.sqrt(spread * (rate * (1 - rate) + spread / 4)) / (1 + spread)
    low, high = max(0.0, centre - half), min(1.0, centre + half)
    return Estimate(value=rate, low=min(low, rate), high=max(high, rate))


def proportion(hits: Flags, patients: Ints, alpha: float = ALPHA) -> Estimate | None:
    """Return a rate per image, with the count reduced by how alike each patient's images are."""
    if not len(hits):
        return None
    values = hits.astype(np.float64)
    sizes = np.unique(patients, return_counts=True)[1]
    by_image = jackknife_variance(values, np.arange(len(values)))
    if by_image > 0 and len(sizes) > 1:
        count = len(values) / max(1.0, jackknife_variance(values, patients) / by_image)
    else:  # Likeness cannot be measured, so assume that a patient's images always agree.
        count = sizes.sum() ** 2 / (sizes**2).sum()
    return wilson(float(values.mean()), float(count), alpha)


def balanced_difference(
    first: Flags, second: Flags, labels: Ints, patients: Ints, alpha: float = ALPHA
) -> Estimate | None:
    """Return the balanced accuracy of `first` less that of `second`, paired image by image.

    Each says whether each image was answered rightly. The classes that occur count alike.
    """
    if not len(labels):
        return None
    wins = first.astype(np.float64) - second
    classes = [(wins[labels == at], patients[labels == at]) for at in np.unique(labels)]
    parts = [bounded_mean(*each, alpha, low=-1) for each in classes]
    return average(parts, _correlations(classes))


def bounded_mean(values: Floats, patients: Ints, alpha: float = ALPHA, low: float = 0) -> Estimate:
    """Return the mean of values that lie between `low` and 1.

    Each limit allows for one more patient at that end of the range.
    """
    scaled = (values - low) / (1 - low)
    shares = np.unique(patients, return_counts=True)[1] / len(values)
    unseen, variance = float((shares**2).sum()), jackknife_variance(scaled, patients)

    def lower(mean: float) -> float:
        centre = mean / (1 + unseen)
        spread = (variance + unseen**2 * mean**2 / (1 + unseen)) / (1 + unseen) / (1 + 2 * unseen)
        if centre <= 0:
            return 0.0
        count = max(1.0, centre * (1 - centre) / spread - 1)
        return float(special.betaincinv(centre * count, (1 - centre) * count, alpha / 2))

    mean, value = float(scaled.mean()), float(values.mean())
    least, most = (low + (1 - low) * limit for limit in (lower(mean), 1 - lower(1 - mean)))
    return Estimate(value=value, low=min(least, value), high=max(most, value))


def _correlations(parts: Sequence[tuple[Floats, Ints]]) -> Floats:
    """Return the correlations between the means of (values, patients) parts that share patients.

    Each is drawn towards what it would be if a patient's values always agreed, and is at least 0.
    """
    size = 1 + max(int(patients.max()) for _, patients in parts)
    shares = np.array([np.bincount(patients, minlength=size) for _, patients in parts], dtype=float)
    sums = np.array([np.bincount(p, values - values.mean(), size) for values, p in parts])
    for rows in (shares, sums):
        rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9)
    # How many patients account for the spread: none, where there is no spread.
    carrying = (sums**2).sum(axis=1) / (sums**4).sum(axis=1).clip(1e-9)
    evidence = np.minimum.outer(carrying, carrying)
    found = (evidence * (sums @ sums.T) + 2 * (shares @ shares.T)) / (evidence + 2)
    np.fill_diagonal(found, 1)
    return np.asarray(found.clip(0, 1))


def average(parts: Sequence[Estimate], correlations: Floats | None = None) -> Estimate:
    """Return the mean of estimates, keeping the skew of their intervals (MOVER).

    Without `correlations`, they are independent.
    """
    links = np.eye(len(parts)) if correlations is None else correlations
    value = sum(part.value for part in parts) / len(parts)
    reaches = np.array([(part.value - part.low, part.high - part.value) for part in parts]).T
    below, above = (math.sqrt(reach @ links @ reach) / len(parts) for reach in reaches)
    return Estimate(value=value, low=value - below, high=value + above)


def difference(first: Estimate, second: Estimate) -> Estimate:
    """Return `first` less `second`, which are independent (MOVER)."""
    value = first.value - second.value
    below = math.hypot(first.value - first.low, second.high - second.value)
    above = math.hypot(first.high - first.value, second.value - second.low)
    return Estimate(value=value, low=value - below, high=value + above)


def jackknife_variance(values: Floats, groups: Ints) -> float:
    """Return the variance of the mean of `values`, leaving out one group at a time."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return 0.0
    shifts = np.bincount(group, weights=values - values.mean()) / (len(values) - sizes)
    return float((shifts**2).sum() * (len(sizes) - 1) / len(sizes))


@dataclass(frozen=True)
class Mean:
    value: float
    error: float
    """The standard error."""
    degrees_of_freedom: float
    skew: float = 0.0
    """How fast the squared standard error would grow, were the true mean higher."""

    def half_width(self, alpha: float = ALPHA) -> float:
        """Return half the width of the two-sided interval."""
        if self.degrees_of_freedom < 1:
            return math.inf
        return self.error * float(special.stdtrit(self.degrees_of_freedom, 1 - alpha / 2))

    def estimate(self, low: float = -1.0, high: float = 1.0) -> Estimate:
        """Return the 95% interval, kept within what the figure can be."""
        half_width = self.half_width()
        return Estimate(
            value=self.value,
            low=min(self.value, max(low, self.value - half_width)),
            high=max(self.value, min(high, self.value + half_width)),
        )

    def reach(self, alpha: float = ALPHA) -> tuple[float, float]:
        """Return how far the interval reaches below the mean, and above it.

        A mean that rests on a few large values has a larger variance if the truth lies further
        their way. As in Wilson's interval, that side is widened to match.
        """
        half_width = self.half_width(alpha)
        if not 0 < half_width < math.inf:
            return half_width, half_width
        lean = (half_width / self.error) ** 2 * abs(self.skew) / 2
        longer = lean + math.hypot(lean, half_width)
        return (half_width, longer) if self.skew > 0 else (longer, half_width)

    def net_rate(self, patients: int) -> Estimate:
        """Return the interval for answers that change one way, less those that change the other.

        Where nearly all patients agree there is no spread to measure, so the interval is kept as
        wide as Wilson's, and allows for as many exceptions as so few patients could hide.
        """
        own, size = self.estimate(), min(1.0, abs(self.value))
        rate, unseen = wilson(size, patients), wilson(0, patients).high
        bounds = (min(rate.low, size - unseen), rate.high)
        low, high = sorted(-bound if self.value < 0 else bound for bound in bounds)
        return Estimate(value=self.value, low=min(own.low, low), high=max(own.high, high))


def mean_of(values: Floats, patients: Ints, *controls: tuple[Ints, Floats]) -> Mean:
    """Return the mean of rows that each belong to a patient and may borrow from others.

    A control is the patient behind a sham or donor image, given with the part of each value that it
    can sway. One that is used many times is still one observation, so whatever its rows have in
    common is added to the variance. Degrees of freedom follow Satterthwaite: a few controls cost
    little unless they matter.
    """
    rows = np.arange(len(values))
    by_row = jackknife_variance(values, rows)
    own_degrees = len(np.unique(patients)) - 1
    parts = [(max(by_row, jackknife_variance(values, patients)), own_degrees)]
    counted = [patients]
    for groups, swayed in controls:
        if not any(np.array_equal(groups, other) for other in counted):
            counted.append(groups)
            excess = max(0.0, jackknife_variance(swayed, groups) - jackknife_variance(swayed, rows))
            parts.append((excess, len(np.unique(groups)) - 1))
    variance = sum(part for part, _ in parts)
    degrees_of_freedom = float(own_degrees)
    if variance > 1e-30:
        pooled = 1 / sum((part / variance) ** 2 / max(1, free) for part, free in parts)
        degrees_of_freedom = min(degrees_of_freedom, max(1.0, pooled))
    sums = np.bincount(patients, weights=values - values.mean()) / len(values)
    skew = float((sums**3).sum() / (sums**2).sum()) if variance > 1e-30 and sums.any() else 0.0
    return Mean(float(values.mean()), math.sqrt(variance), degrees_of_freedom, skew)
