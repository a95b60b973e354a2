import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_engine.stats.intervals import proportion
from audit_engine.stats.sampling import Strata, seeded_turns


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=1), st.floats(0, 1))
def test_the_first_images_have_each_class_in_proportion(images, turn):
    labels, patients = np.array(images).T
    turns = seeded_turns(labels, patients, np.random.default_rng(0))
    assert np.abs(np.bincount(labels, turns < turn) - turn * np.bincount(labels)).max() <= 1


def test_every_image_is_as_likely_to_come_early_and_patients_are_not_repeated():
    patients = np.r_[np.repeat(0, 20), np.repeat([1, 2, 3, 4], 5), np.arange(5, 65)]
    labels, random = np.zeros_like(patients), np.random.default_rng(0)
    early = np.array([seeded_turns(labels, patients, random) < 0.1 for _ in range(1000)])
    for members in (slice(20), slice(20, 40), slice(40, None)):
        assert early[:, members].mean() == pytest.approx(0.1, abs=0.008)
    assert (early[:, 20:25].sum(axis=1) > 1).mean() < 0.01


def sampled(outcomes, scores, error):
    count = len(scores)
    strata = Strata.of(np.zeros(count, dtype=int), scores, np.full(count, 1 / count))
    edited = np.zeros(count, dtype=bool)
    while len(due := strata.wanted(edited, outcomes & edited, error)):
        edited[due] = True
    return edited, *strata.stand_ins(edited)


def test_edits_go_where_answers_vary_and_the_estimate_is_as_sharp_as_asked():
    random, errors, shares = np.random.default_rng(0), [], []
    for _ in range(100):
        scores = random.normal(size=2000)
        outcomes = scores + 0.4 * random.normal(size=2000) > 0
        edited, stand_ins, _ = sampled(outcomes, scores, 0.015)
        assert edited[stand_ins].all()
        errors.append(outcomes[stand_ins].mean() - outcomes.mean())
        shares.append([edited[abs(scores) < 0.3].mean(), edited[abs(scores) > 1.2].mean()])
    near, far = np.mean(shares, axis=0)
    assert 0.3 > near > 2 * far  # A plain random sample would need 36% of them.
    assert np.sqrt(np.mean(np.square(errors))) < 0.017


def test_an_image_edited_out_of_turn_stands_for_no_other():
    strata = Strata.of(np.zeros(10, dtype=int), np.arange(10.0), np.ones(10))
    assert set(strata.stand_ins(np.isin(np.arange(10), (0, 1, 7)))[0]) == {0, 1}


def test_a_sample_with_no_miss_leaves_room_for_as_many_as_it_could_hide():
    images = np.arange(10_000)
    rate = proportion(images >= 0, np.c_[images, images % 100, images >= 100])
    assert rate.low == pytest.approx(0.025 ** (1 / 100), abs=0.003)


@pytest.mark.parametrize("images_each", [1, 20])
def test_the_interval_of_a_sampled_rate_covers_the_truth(images_each):
    random, covered = np.random.default_rng(1), []
    for _ in range(150):
        patients = random.permutation(1200) // images_each
        scores = random.normal(size=1200)
        outcomes = scores + 2 * random.normal(size=1200)[patients] > 0
        _, stand_ins, strata = sampled(outcomes, scores, 0.03)
        reused = np.where(stand_ins == np.arange(1200), 0, strata + 1)
        rate = proportion(outcomes[stand_ins], np.c_[patients, patients[stand_ins], reused])
        covered.append(rate.low < 0.5 < rate.high)
    assert 0.91 <= np.mean(covered) < 1
