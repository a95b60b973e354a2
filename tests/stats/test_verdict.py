import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from audit_engine.stats.paired_scores import PairedScores
from audit_engine.stats.scores import ScoreReader
from audit_engine.stats.verdict import VerdictRule
from benchmarks.clearing import wrong_rate
from benchmarks.coverage import Design


def trials(
    change, sham=0.0, *, count=200, base=0.7, noise=0.01, labels=1, patients=None, kind="removal"
):
    """The edit lowers the second class's score from `base` by `change`, and the sham by `sham`."""
    jitter = np.random.default_rng(0).normal(0, noise, (2, count))
    start = np.broadcast_to(base, count)
    second = np.stack([start, start - change + jitter[0], start, start - sham + jitter[1]], axis=1)
    second = second.clip(0.001, 0.999)
    own = np.arange(count) if patients is None else patients
    log_scores = np.log(np.stack([1 - second, second], axis=2))
    roles = (
        np.c_[own + count, own, own + 2 * count] if kind == "insertion" else np.c_[own, own + count]
    )
    return PairedScores(kind, log_scores, np.broadcast_to(labels, count), own, roles, own)


def verdict(*tests, hypotheses=1):
    evidence = VerdictRule(("well", "ill"), ScoreReader(1), hypotheses).decide(tests, 1)
    return evidence.verdict, evidence.reason


HALVES = np.arange(200) % 2


@pytest.mark.parametrize(
    ("tests", "expected"),
    [
        ([trials(0.1)], ("relies", "score_moves")),
        ([trials(-0.1)], ("relies", "score_moves")),
        ([trials(0.3, count=5)], ("relies", "score_moves")),
        ([trials(0.015)], ("no_reliance", "inside_margin")),
        ([trials(0.03)], ("inconclusive", "interval_too_wide")),
        ([trials(0.15, sham=0.15)], ("inconclusive", "sham_moves")),
        ([trials(0.15, sham=0.1)], ("inconclusive", "sham_moves")),
        ([trials(0.0, sham=0.15)], ("inconclusive", "sham_moves")),
        ([trials(0.5, count=4)], ("inconclusive", "too_few_patients")),
        ([trials(0.5, patients=np.arange(200) % 4)], ("inconclusive", "too_few_patients")),
        ([trials(0.0, count=20)], ("inconclusive", "too_few_to_clear")),
        ([trials(0.0), trials(0.2, kind="insertion")], ("relies", "score_moves")),
        ([trials(0.0), trials(0.03, kind="insertion")], ("inconclusive", "interval_too_wide")),
        ([trials(0.02, base=0.51, noise=0)], ("relies", "decisions_change")),
        (
            [trials(0.02, base=np.where(np.arange(200) < 13, 0.51, 0.9), noise=0)],
            ("inconclusive", "decisions_unsettled"),
        ),
        ([trials(0.3 * HALVES - 0.15, labels=HALVES)], ("relies", "score_moves")),
        ([trials(0.3 * HALVES - 0.15, count=200)], ("inconclusive", "moves_both_ways")),
        (
            [trials(0.15 * (np.arange(200) < 16), labels=1 * (np.arange(200) < 16))],
            ("relies", "score_moves"),
        ),
    ],
)
def test_the_rule(tests, expected):
    assert verdict(*tests) == expected


def test_trying_many_cues_raises_the_bar():
    borderline = trials(0.055, noise=0.05, count=150)
    assert verdict(borderline)[0] == "relies"
    assert verdict(borderline, hypotheses=5000)[0] == "inconclusive"


def test_the_suggested_number_of_images_settles_it():
    rule = VerdictRule(("well", "ill"), ScoreReader(1))

    def decide(count):
        return rule.decide(
            [trials(0.01 + 0.09 * (-1) ** np.arange(count), count=count, noise=0)], 1
        )

    first = decide(30)
    assert first.answer == "unsettled"
    second = decide(30 + first.more_images)
    assert second.answer == "small_at_most"
    assert second.detectable_effect < first.detectable_effect


@given(st.floats(0.001, 50), st.integers(2, 5))
def test_standard_scores_do_not_depend_on_temperature(factor, classes):
    logits, labels = np.random.default_rng(0).normal(size=(30, classes)), np.arange(30) % classes

    def standard(values):
        log_scores = special.log_softmax(values, axis=1)
        return ScoreReader().standardised_on(log_scores, labels).standard(log_scores)

    assert standard(logits * factor) == pytest.approx(standard(logits))


def answer(*tests):
    return VerdictRule(("well", "ill"), ScoreReader(1)).decide(tests, 1)


@pytest.mark.parametrize(
    ("tests", "expected"),
    [
        ([trials(0.03)], ("small_at_most", None)),
        ([trials(-0.03, noise=0.05)], ("small_at_most", None)),
        ([trials(0.04, noise=0.08, count=80)], ("unsettled", "interval_too_wide")),
        ([trials(0.0, count=40)], ("unsettled", "too_few_to_clear")),
        ([trials(0.045, noise=0)], ("shortcut", None)),
        ([trials(0.0), trials(0.055, kind="insertion")], ("unsettled", "interval_too_wide")),
        ([trials(0.0), trials(0.08, kind="insertion")], ("shortcut", None)),
        ([trials(0.3 * HALVES - 0.15)], ("unsettled", "moves_both_ways")),
        ([trials(0.0), trials(0.12, sham=0.12, kind="insertion")], ("unsettled", "sham_moves")),
    ],
)
def test_the_answer(tests, expected):
    found = answer(*tests)
    assert (found.answer, found.doubt) == expected


@given(st.floats(-0.2, 0.2), st.floats(0, 0.2), st.integers(5, 200))
def test_the_bound_holds_every_printed_interval(change, noise, count):
    found = answer(trials(change, noise=noise, count=count))
    effect = found.tests[0].standard_effect
    assert found.at_most >= max(-effect.low, effect.high) >= abs(effect.value)
    assert found.answer != "small_at_most" or found.at_most <= 0.05


@pytest.mark.parametrize("claim", ["no_reliance", "small_at_most"])
@pytest.mark.parametrize("patients", [30, 60])
def test_a_cue_that_flips_a_few_patients_is_seldom_cleared(claim, patients):
    design = Design(patients, "one", 1.0)
    assert wrong_rate(claim, design, "A few flip, the rest stay", draws=200) <= 0.05


@pytest.mark.parametrize(("inserted", "expected"), [(0.08, "shortcut"), (0.02, "unsettled")])
def test_removal_and_insertion_can_show_together_what_neither_shows_alone(inserted, expected):
    waves = [0.15 * (-1) ** (np.arange(32) // period) for period in (1, 2)]
    removal = trials(0.08 + waves[0], count=32, noise=0, base=0.8)
    insertion = trials(inserted + waves[1], count=32, noise=0, base=0.8, kind="insertion")
    assert answer(removal).answer == answer(insertion).answer == "unsettled"
    assert answer(removal, insertion).answer == expected
