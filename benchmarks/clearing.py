"""python -m benchmarks.clearing: how often the rule is wrong about an effect right at its limit.

Each simulated cue moves the standard score, on average, by exactly the margin (for `no_reliance`
and `relies`) or the tolerance (for `small_at_most`). Any such verdict is then wrong.
"""

import argparse
import itertools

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


def wrong(design: Design, moves: str, draws: int, seed: int = 0) -> tuple[float, float, float]:
    """Return the rates of a wrong `no_reliance`, `small_at_most` and move of the score."""
    random = np.random.default_rng(seed)
    at_margin, at_tolerance = (
        [decide(Study(design, random), effect, *MOVES[moves]) for _ in range(draws)]
        for effect in (SCORE_MARGIN, TOLERANCE)
    )
    return (
        float(np.mean([each.verdict == "no_reliance" for each in at_margin])),
        float(np.mean([each.answer == "small_at_most" for each in at_tolerance])),
        float(np.mean([each.reason == "score_moves" for each in at_margin])),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000, help="Studies for each setting.")
    draws = parser.parse_args().draws
    designs = [Design(count, *images) for count, images in itertools.product(PATIENTS, IMAGES)]
    print("| Worst rate of a wrong | `no_reliance` | `small_at_most` | `relies` |")
    print("| --- " * 4 + "|")
    for moves in MOVES:
        rates = np.array([wrong(each, moves, draws, seed) for seed, each in enumerate(designs)])
        cells = (f"{each.max():.1%} ({designs[each.argmax()].patients})" for each in rates.T)
        print(f"| {moves} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
