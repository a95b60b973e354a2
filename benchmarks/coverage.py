"""python -m benchmarks.coverage: how often each kind of 95% interval holds the truth.

To add a row, write a function that simulates one study and list it in `KINDS`.
"""

import argparse
import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from audit_engine.analyses.external import shared_gap
from audit_engine.analyses.ranking import Answers, paired_difference
from audit_engine.base.arrays import Floats, Ints
from audit_engine.schema import Estimate, Performance
from audit_engine.stats import metrics
from audit_engine.stats.association import association
from audit_engine.stats.intervals import effective_count, mean_of, proportion
from audit_engine.stats.probe import probe
from audit_engine.stats.scores import ScoreReader
from audit_engine.stats.splits import Outcomes
from audit_engine.stats.verdict import effect_interval

SIZES: dict[str, Callable[[np.random.Generator, int], Ints]] = {
    "one": lambda _, count: np.ones(count, dtype=int),
    "ten": lambda _, count: np.full(count, 10),
    "unequal": lambda random, count: np.ceil(random.lognormal(1, 1.3, count)).astype(int),
    "one large": lambda _, count: np.r_[2 * count, np.full(count - 1, 2)],
}
"""The images of each patient. In the last, one patient has half of them."""
LIKENESS = (0.05, 0.5, 1.0)
"""The correlation between the hidden scores of one patient's images."""
IMAGES = (("one", 1.0), *itertools.product(("ten", "unequal", "one large"), LIKENESS))


@dataclass(frozen=True)
class Design:
    patients: int
    sizes: str
    likeness: float


class Study:
    """One draw of patients and their images."""

    def __init__(self, design: Design, random: np.random.Generator) -> None:
        self.design, self.random = design, random
        sizes = SIZES[design.sizes](random, design.patients)
        self.patients = np.repeat(np.arange(design.patients), sizes)

    def normal(self) -> Floats:
        """Return a standard normal score for each image, alike within a patient."""
        shared = self.random.normal(size=self.design.patients)[self.patients]
        own = self.random.normal(size=len(self.patients))
        return self.design.likeness**0.5 * shared + (1 - self.design.likeness) ** 0.5 * own

    def uniform(self) -> Floats:
        return special.ndtr(self.normal())

    def labels(self, layout: str) -> Ints:
        """Return each image's class. With `mixed`, a patient's images are of both classes."""
        return {
            "even": self.patients % 2,
            "rare": (self.patients % 10 == 0).astype(int),
            "mixed": np.arange(len(self.patients)) % 2,
            "five": self.patients % 5,
        }[layout]


Trial = tuple[Estimate | None, float | None]
"""An interval and the truth. A truth of None stands for the mean of the estimates."""


@dataclass(frozen=True)
class Kind:
    name: str
    trial: Callable[..., Trial]
    """Takes a `Study`, and then the items of one of `cases`."""
    cases: Sequence[tuple[object, ...]]
    """The first is the usual one, whose width is printed."""
    patients: Sequence[int] = (5, 10, 30, 100)
    images: Sequence[tuple[str, float]] = IMAGES
    effort: float = 1
    """Scales the number of draws."""


def _rate(study: Study, truth: float) -> Trial:
    return proportion(study.uniform() < truth, study.patients), truth


def _balanced(study: Study, layout: str, rates: Sequence[float]) -> Trial:
    labels = study.labels(layout)
    outcomes = Outcomes(study.uniform() < np.take(rates, labels), labels, study.patients)
    return outcomes.accuracy(labels >= 0), float(np.mean(rates))


def _auc(study: Study, layout: str, separation: float, missed: float = 0) -> Trial:
    """`missed` is the share of patients whose disease scores below every healthy image."""
    ill = study.labels(layout) == 1
    hidden = (study.random.random(study.design.patients) < missed)[study.patients]
    scores = study.normal() + ill * np.where(hidden, -99, 2**0.5 * special.ndtri(separation))
    return metrics.auc([(scores, ill)], study.patients), separation * (1 - missed)


def _mean_auc(study: Study, truth: float) -> Trial:
    labels = study.labels("five")
    scores = np.column_stack([study.normal() for _ in range(5)])
    scores += np.eye(5)[labels] * 2**0.5 * special.ndtri(truth)
    return metrics.mean_auc(scores, labels, study.patients), truth


def _brier(study: Study, accuracy: float, confidence: float) -> Trial:
    logits = confidence * (study.normal() + special.ndtri(accuracy))
    log_scores = special.log_expit(np.c_[logits, -logits])
    found = metrics.brier(log_scores, np.zeros_like(study.patients), study.patients)
    return found, _true_brier(accuracy, confidence)


@functools.cache
def _true_brier(accuracy: float, confidence: float) -> float:
    scores = special.ndtri((np.arange(100_000) + 0.5) / 100_000) + special.ndtri(accuracy)
    return float((special.expit(-confidence * scores) ** 2).mean())


def _predictive_value(study: Study, layout: str, hit: float, other: float, share: float) -> Trial:
    ill = study.labels(layout) == 1
    right = study.uniform() < np.where(ill, hit, other)
    rates = [proportion(right[side], study.patients[side]) for side in (ill, ~ill)]
    truth = share * hit / (share * hit + (1 - share) * (1 - other))
    return metrics.predictive_value(*rates, share), truth


def _paired(study: Study, layout: str, gained: float, lost: float) -> Trial:
    labels, luck = study.labels(layout), study.uniform()
    cases = np.arange(len(labels))
    both = (
        Answers(cases, Outcomes(r, labels, study.patients))
        for r in (luck < 1 - lost, luck > gained)
    )
    return paired_difference(*both), gained - lost


def _effect(study: Study, shift: float, spread: float, flipped: float) -> Trial:
    """Every score moves by `shift`, and a share of them by 0.8 more. The sham only adds noise."""
    flips = study.uniform() < flipped
    moves = shift + spread * study.normal() + 0.8 * flips
    found = effect_interval(mean_of(moves, study.patients), effective_count(study.patients))
    return found, shift + 0.8 * flipped


def _changed_answers(study: Study, gained: float, lost: float) -> Trial:
    luck = study.uniform()
    changes = (luck < gained).astype(float) - (luck > 1 - lost)
    return mean_of(changes, study.patients).net_rate(effective_count(study.patients)), gained - lost


def _gap(study: Study, layout: str, rest: float, group: float, opposed: bool = False) -> Trial:
    """With `opposed`, a patient who does well on one side does badly on the other."""
    inside, luck = study.labels(layout) == 1, study.uniform()
    right = np.where(inside, (1 - luck if opposed else luck) < group, luck < rest)
    outcomes = Outcomes(right, np.zeros_like(study.patients), study.patients)
    return outcomes.gap(~inside, inside), rest - group


def _external_gap(study: Study, layout: str, here: float, there: float) -> Trial:
    def figures(study: Study, rate: float) -> Performance:
        labels = study.labels(layout)
        answers = np.where(study.uniform() < rate, labels, 1 - labels)
        log_scores, reader = np.log(0.1 + 0.8 * np.eye(2)[answers]), ScoreReader(1, 0.5)
        return metrics.performance(
            "", log_scores, labels, study.patients, classes="ab", reader=reader
        )

    other = Study(study.design, study.random)
    return shared_gap(figures(study, here), figures(other, there)), here - there


def _attribute(study: Study, values: int, link: float) -> Trial:
    labels = study.labels("even")
    codes = (special.ndtr(study.normal() + link * (labels - 0.5)) * values).astype(int)
    found = association(codes, labels, study.patients, 0.05, study.random)
    return found and found.auc, None


def _probe(study: Study, width: int, link: float) -> Trial:
    labels = study.labels("even")
    features = np.column_stack([study.normal() for _ in range(width)])
    features[:, 0] += link * labels
    return probe(features, labels, study.patients, "ab", study.random).auc, None


KINDS = (
    Kind("Rate", _rate, [(0.85,), (0.5,), (0.57,), (0.7,), (0.9,), (0.97,), (0.01,)]),
    Kind(
        "Balanced accuracy",
        _balanced,
        [
            ("even", (0.85, 0.85)),
            ("even", (0.5, 0.5)),
            ("even", (0.97, 0.9)),
            ("rare", (0.6, 0.9)),
            ("rare", (0.99, 0.7)),
            ("mixed", (0.75, 0.75)),
            ("five", (0.9, 0.8, 0.7, 0.5, 0.5)),
        ],
    ),
    Kind(
        "AUC",
        _auc,
        [
            ("even", 0.85),
            ("even", 0.5),
            ("even", 0.99),
            ("even", 0.999, 0.1),
            ("rare", 0.7),
            ("rare", 0.95),
            ("mixed", 0.8),
        ],
    ),
    Kind("AUC, five classes", _mean_auc, [(0.85,), (0.5,), (0.98,)], effort=0.5),
    Kind("Brier score", _brier, [(0.85, 2), (0.5, 0.5), (0.6, 4), (0.9, 20), (0.99, 4)]),
    Kind(
        "Predictive value",
        _predictive_value,
        [("even", 0.85, 0.85, 0.1), ("rare", 0.6, 0.99, 0.02), ("mixed", 0.9, 0.6, 0.9)],
        effort=0.5,
    ),
    Kind(
        "Paired difference",
        _paired,
        [
            ("even", 0.1, 0.05),
            ("even", 0.03, 0),
            ("even", 0.9, 0),
            ("even", 0.6, 0.4),
            ("rare", 0.2, 0),
            ("mixed", 0.1, 0),
            ("five", 0.3, 0.3),
        ],
    ),
    Kind(
        "Effect of an edit",
        _effect,
        [
            (0.1, 0.1, 0),
            (0, 0.15, 0),
            (0, 0.002, 0.05),
            (0, 0.03, 0.1),
            (0, 0.03, 0.3),
            (0.1, 0.02, 0.1),
            (0, 0.02, 0.9),
        ],
    ),
    Kind(
        "Changed answers",
        _changed_answers,
        [(0.1, 0.02), (0.03, 0), (0.3, 0), (0.3, 0.3), (0.6, 0.1), (0.9, 0)],
    ),
    Kind(
        "Gap between subgroups",
        _gap,
        [("even", 0.85, 0.75), ("even", 0.5, 0.5), ("even", 0.99, 0.8), ("mixed", 0.8, 0.3, True)],
        patients=(10, 20, 100),
    ),
    Kind(
        "Gap to an external set",
        _external_gap,
        [("even", 0.85, 0.75), ("even", 0.9, 0.1), ("mixed", 0.6, 0.5)],
        patients=(5, 10, 50),
        effort=0.25,
    ),
    Kind(
        "Cross-validated AUC, attribute",
        _attribute,
        [(4, 0.6), (2, 0), (10, 0), (2, 0.3), (4, 2)],
        patients=(10, 30, 200),
        images=(("one", 1.0), ("ten", 0.05), ("unequal", 0.5), ("ten", 1.0)),
        effort=0.5,
    ),
    Kind(
        "Cross-validated AUC, probe",
        _probe,
        [(5, 1), (1, 0), (20, 0)],
        patients=(10, 40),
        images=(("one", 1.0), ("unequal", 0.5)),
        effort=0.25,
    ),
)


def simulate(
    kind: Kind, design: Design, case: tuple[object, ...], draws: int, seed: int = 0
) -> tuple[float, float]:
    """Return the share of intervals that hold the truth, and their mean width."""
    random = np.random.default_rng(seed)
    trials = [kind.trial(Study(design, random), *case) for _ in range(draws)]
    values, lows, highs = np.array([(e.value, e.low, e.high) for e, _ in trials if e]).T
    truths = np.array([values.mean() if truth is None else truth for e, truth in trials if e])
    held = (lows - 1e-9 <= truths) & (truths <= highs + 1e-9)
    return float(held.mean()), float((highs - lows).mean())


def row(kind: Kind, draws: int) -> str:
    """Return a kind's line of the table.

    The lowest of many noisy figures is too low, so the five worst settings are simulated afresh
    with twenty times the draws.
    """
    draws = round(draws * kind.effort)
    designs = [Design(count, *images) for count in kind.patients for images in kind.images]
    settings = list(itertools.product(designs, kind.cases))
    found = [simulate(kind, *each, draws, seed)[0] for seed, each in enumerate(settings)]
    again = {
        settings[at]: simulate(kind, *settings[at], 20 * draws, len(settings) + at)[0]
        for at in np.argsort(found)[:5]
    }
    design, case = worst = min(again, key=again.__getitem__)
    widths = [
        simulate(kind, many, kind.cases[0], 20)[1]
        for many in (Design(300, "one", 1), Design(300, "unequal", 0.5))
    ]
    return (
        f"| {kind.name} | {len(settings)} | {again[worst]:.1%} | {np.mean(found):.1%} "
        f"| {widths[0]:.3f} | {widths[1]:.3f} "
        f"| {design.patients}, {design.sizes}, {design.likeness}, {case} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="Run the rows whose names hold this text.")
    parser.add_argument("--draws", type=int, default=100, help="Studies for each setting.")
    options = parser.parse_args()
    print("| Interval | Settings | Worst | Mean | Width, one image | Width, unequal | Worst at |")
    print("| --- " * 7 + "|")
    for kind in KINDS:
        if options.only.lower() in kind.name.lower():
            print(row(kind, options.draws), flush=True)


if __name__ == "__main__":
    main()
