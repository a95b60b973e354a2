"""95% intervals in which a patient, not an image, is the unit.

Rates use the moments of the Bayesian bootstrap, and effects the jackknife. Both have closed forms,
so the intervals need no seed and cost no time. benchmarks/coverage.py simulates each.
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
CROSS_VALIDATED_ALPHA = float(2 * special.ndtr(-Z * math.sqrt(2)))
"""Cross-validation uses each pair of patients twice, which can double a figure's variance."""
UNKNOWN = Estimate(value=0, low=0, high=1)
"""The rate among no cases."""

Part = tuple[Floats | Flags, Ints]
"""Values that are averaged together, such as one class's, and the patient behind each.

Where a sample stands for other images, `patients` has three columns: the image's own patient, the
patient whose image gave the value, and the stratum of the sample.
"""


def wilson(rate: float, count: float, alpha: float = ALPHA) -> Estimate:
    """Return Wilson's interval, which stays honest at 0% and 100%. `count` need not be whole."""
    spread = float(special.ndtri(1 - alpha / 2)) ** 2 / count
    centre = (rate + spread / 2) / (1 + spread)
    half = math.sqrt(spread * (rate * (1 - rate) + spread / 4)) / (1 + spread)
    low, high = max(0.0, centre - half), min(1.0, centre + half)
    return Estimate(value=rate, low=min(low, rate), high=max(high, rate))


def proportion(hits: Flags, patients: Ints, alpha: float = ALPHA) -> Estimate | None:
    """Return a rate per image."""
    return mean_of_parts([(hits, patients)], alpha) if len(hits) else None


def balanced_difference(
    first: Flags, second: Flags, labels: Ints, patients: Ints, alpha: float = ALPHA
) -> Estimate | None:
    """Return the balanced accuracy of `first` less that of `second`, paired image by image.

    Each says whether each image was answered rightly. The classes that occur count alike.
    """
    if not len(labels):
        return None
    wins = first.astype(np.float64) - second
    return mean_of_parts(by_class(wins, labels, patients), alpha, low=-1)


def by_class(values: Floats | Flags, labels: Ints, patients: Ints) -> list[Part]:
    """Return a part for each class that occurs."""
    return [(values[labels == at], patients[labels == at]) for at in np.unique(labels)]


def mean_of_parts(parts: Sequence[Part], alpha: float = ALPHA, low: float = 0) -> Estimate:
    """Return the mean of the parts' means. Values lie from `low` to 1, and no part is empty."""
    value = sum(float(values.mean()) for values, _ in parts) / len(parts)
    below, above = margins(parts, alpha, low)
    return within(value, below / len(parts), above / len(parts), low)


def within(value: float, below: float, above: float, low: float = 0) -> Estimate:
    """Return a value with its margins, cut to the range from `low` to 1."""
    return Estimate(
        value=value, low=min(value, max(low, value - below)), high=max(value, min(1, value + above))
    )


def margins(parts: Sequence[Part], alpha: float = ALPHA, low: float = 0) -> tuple[float, float]:
    """Return how far the interval for the sum of the parts' means reaches below and above it.

    Patients are weighted at random, as in the Bayesian bootstrap, and the first three moments of
    that distribution give its tail. Each limit allows for a patient who was not met, with the most
    extreme value, in the part where that would matter most. So a sample with no spread still has
    width, and a plain rate gets nearly Clopper and Pearson's interval. A patient may be in several
    parts.
    """
    owners = np.unique(np.concatenate([_people(patients).ravel() for _, patients in parts]))
    shares, sampled_shares, residuals = np.zeros((3, len(parts), len(owners)))
    means = np.array([values.mean() for values, _ in parts])
    for at, (values, patients) in enumerate(parts):
        owner, sampled = np.searchsorted(owners, _people(patients).T[[0, -1]])
        shares[at] = np.bincount(owner, minlength=len(owners)) / len(values)
        sampled_shares[at] = np.bincount(sampled, minlength=len(owners)) / len(values)
        if patients.ndim > 1:
            values, departures = _by_stratum(values, sampled, patients[:, 2])
            residuals[at] = np.bincount(sampled, departures, len(owners)) / len(values)
        residuals[at] += np.bincount(owner, values - means[at], len(owners)) / len(values)
    concentration, overlaps = (shares**2).sum(axis=1), sampled_shares @ sampled_shares.T
    # A patient with many images draws the mean their way, which hides some of their residual.
    residuals /= np.sqrt((1 - 2 * shares + concentration[:, None]).clip(1e-12))
    of_lone_patients = (concentration > 1 - 1e-12).sum() * (1 - low) ** 2 / 4
    typical_share = float((shares.mean(axis=0) ** 2).sum())
    weight = typical_share / (1 + typical_share)
    unseen_shares = overlaps / (1 + overlaps)

    def margin(end: float) -> float:
        sign, gaps = (1 if end == 1 else -1), np.abs(end - means)
        taken = unseen_shares[np.argmax(unseen_shares @ gaps)]
        seen = (1 - taken) @ (sign * residuals - shares * (taken * gaps)[:, None])
        unseen = float((taken * (1 - taken)) @ gaps)
        variance = ((seen**2).sum() + unseen**2 + of_lone_patients) / (1 + weight)
        third = 2 * ((seen**3).sum() + unseen**3) / ((1 + weight) * (1 + 2 * weight))
        return float(taken @ gaps) + _upper_quantile(variance, third, alpha / 2)

    return margin(low), margin(1)


def _by_stratum(values: Floats | Flags, sampled: Ints, strata: Ints) -> tuple[Floats, Floats]:
    """Split each value into its stratum's mean, and what its sampled patient adds to that."""
    strata = np.unique(strata, return_inverse=True)[1]
    expected = (np.bincount(strata, values) / np.bincount(strata))[strata]
    seen = np.bincount(np.unique(strata * (size := sampled.max() + 1) + sampled) // size)[strata]
    return expected, (values - expected) * np.sqrt(seen / (seen - 1).clip(1))


def patient_count(patients: Ints) -> int:
    """Count the patients whose images these are. `patients` is as in a Part."""
    return len(np.unique(_people(patients)[:, 0]))


def _people(patients: Ints) -> Ints:
    return patients[:, None] if patients.ndim == 1 else patients[:, :2]


def _upper_quantile(variance: float, third_moment: float, tail: float) -> float:
    """Return the point with `tail` above it, in the Pearson III curve with a mean of zero."""
    if variance < 1e-24:
        return 0.0
    skew = third_moment / variance**1.5
    if abs(skew) < 1e-3:
        return math.sqrt(variance) * float(special.ndtri(1 - tail))
    shape = 4 / skew**2
    point = special.gammaincinv(shape, 1 - tail if skew > 0 else tail)
    return float(math.sqrt(variance) * (point - shape) * skew / 2)


def difference(first: Estimate, second: Estimate) -> Estimate:
    """Return `first` less `second`, which are independent (MOVER)."""
    value = first.value - second.value
    below = math.hypot(first.value - first.low, second.high - second.value)
    above = math.hypot(first.high - first.value, second.value - second.low)
    return Estimate(value=value, low=value - below, high=value + above)


def effective_count(patients: Ints) -> float:
    """Return how many patients of equal weight would tell as much as these (Kish)."""
    sizes = np.unique(patients, return_counts=True)[1]
    return float(sizes.sum() ** 2 / (sizes**2).sum())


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

    def net_rate(self, patients: float) -> Estimate:
        """Return the interval for answers that change one way, less those that change the other.

        Where nearly all patients agree there is no spread to measure, so the interval is kept as
        wide as Wilson's, and allows for as many exceptions as so few patients could hide.
        """
        own, size = self.estimate(), min(1.0, abs(self.value))
        rate, unseen = wilson(size, patients), wilson(0, patients).high
        bounds = (min(rate.low, size - unseen * (1 + size)), rate.high)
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
