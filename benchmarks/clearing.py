"""python -m benchmarks.clearing: how often the rule is wrong about an effect right at its limit.

Each simulated cue moves the standard score, on average, by exactly the margin (for `no_reliance`
and `relies`) or the tolerance (for `small_at_most`). Any such verdict is then wrong.
"""

import argparse
import itertools
from collections.abc import Callable

import numpy as np

from audit_engine.schema import Evidence
from audit_engine.stats.limits import SCORE_MARGIN, TOLERANCE
from audit_engine.stats.paired_scores import PairedScores
from audit_engine.stats.scores import ScoreReader
from audit_engine.stats.verdict import VerdictRule
from benchmarks.coverage import Design, Study

MOVES = {
    "All move alike": (None, 0.05),
    "A few flip, the rest stay": (0.76, 0.002),
    "A few flip, the rest are jostled": (0.76, 0.03),
    "Some move by 25 points": (0.25, 0.01),
}
"""How far a moved image goes, where only some do, and the spread of the noise on all."""
CLAIMS: dict[str, tuple[float, Callable[[Evidence], bool]]] = {
    "no_reliance": (SCORE_MARGIN, lambda found: found.verdict == "no_reliance"),
    "small_at_most": (TOLERANCE, lambda found: found.answer == "small_at_most"),
    "relies": (SCORE_MARGIN, lambda found: found.reason == "score_moves"),
}
IMAGES = (("one", 1.0), ("ten", 1.0), ("unequal", 0.5))
PATIENTS = (5, 10, 30, 60, 100, 150, 300)
_START = 0.88


def decide(study: Study, effect: float, jump: float | None, noise: float) -> Evidence:
    """Return the rule's answer on a removal whose true mean effect is `effect`."""
    count = len(study.patients)
    moves = effect if jump is None else jump * (study.uniform() < effect / jump)
    start = np.full(count, _START)
    edited, sham = start - moves + noise * study.normal(), start + noise * study.normal()
    second = np.stack([start, edited, start, sham], axis=1).clip(1e-3, 1 - 1e-3)
    images, patients = np.arange(count), study.patients
    scores = PairedScores(
        "removal",
        np.log(np.stack([1 - second, second], axis=2)),
        np.ones(count, dtype=int),
        images,
        np.c_[patients, patients + study.design.patients],
        images,
    )
    return VerdictRule(("well", "ill"), ScoreReader(1)).decide([scores], 1)


def wrong_rate(claim: str, design: Design, moves: str, draws: int, seed: int = 0) -> float:
    """Return how often the claim is made of an effect at its limit."""
    random, (limit, is_made) = np.random.default_rng(seed), CLAIMS[claim]
    found = (decide(Study(design, random), limit, *MOVES[moves]) for _ in range(draws))
    return float(np.mean([is_made(each) for each in found]))


def worst_rate(claim: str, moves: str, draws: int) -> float:
    """Find the two worst designs, and simulate them afresh with ten times the draws."""
    designs = [Design(count, *images) for count, images in itertools.product(PATIENTS, IMAGES)]
    rates = [wrong_rate(claim, each, moves, draws, seed) for seed, each in enumerate(designs)]
    worst = np.argsort(rates)[-2:]
    return max(wrong_rate(claim, designs[at], moves, 10 * draws, len(designs)) for at in worst)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200, help="Studies for each setting.")
    draws = parser.parse_args().draws
    print(f"| Worst rate of a wrong | {' | '.join(CLAIMS)} |\n" + "| --- " * 4 + "|")
    for moves in MOVES:
        cells = (f"{worst_rate(claim, moves, draws):.1%}" for claim in CLAIMS)
        print(f"| {moves} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
