"""Each method's objective on four images, against arithmetic done here without torch."""

from dataclasses import replace
from math import exp, log

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from audit_engine.base.progress import SILENT
from audit_engine.stats import balance
from audit_engine.workflows.repair.loop import Course, Schedule, Score, UnsuitableError, train
from audit_engine.workflows.repair.methods import METHODS

LABELS = np.array([0, 0, 0, 1])
EVERY = np.arange(4)
INPUTS = torch.tensor([[-2.0, -1.0, 1.0, 0.5], [-1.0, -1.0, 0.0, 2.5], [0.0, -1.0, 2.0, 1.5]])
"""Versions x images. With a slope of 1, each is the log-odds of class 1."""


def line(slope=1.0):
    network = torch.nn.Linear(1, 2, bias=False)
    network.weight.data = torch.tensor([[0.0], [slope]])
    return network


COURSE = Course(
    fresh=line,
    inputs=lambda version, images: INPUTS[version, images][:, None],
    versions=3,
    labels=LABELS,
    groups=np.array([0, 0, 1, 2]),
    sites=np.array([0, 1, 1, 1]),
    schedule=Schedule(steps=10, batch=4, rate=0.0, decay=0.0, optimiser=torch.optim.Adam),
    seed=0,
)


def surprise(version=0, slope=1.0):
    odds = [slope * x for x in INPUTS[version].tolist()]
    return [log(1 + exp(-z if label else z)) for z, label in zip(odds, LABELS, strict=True)]


def loss(method, done=0.5):
    return method.loss(line(), EVERY, done).item()


def test_plain_training_is_the_mean_cross_entropy_of_even_draws():
    method = METHODS["plain"](COURSE)
    assert loss(method) == pytest.approx((0.126928 + 0.313262 + 1.313262 + 0.474077) / 4, abs=1e-6)
    assert method.chances(SILENT) is None


def test_augmenting_learns_from_the_edits_and_penalises_their_spread():
    method = METHODS["augment"](COURSE)
    # Three images have log-odds 1 apart, with a variance of 2/3, half of it in each of two logits.
    spread = (3 / 4) * (2 / 3) / 2
    assert loss(method) == pytest.approx(np.mean(surprise(1) + surprise(2)) + 4 * spread)
    assert method.chances(SILENT) == pytest.approx([1 / 6, 1 / 6, 1 / 6, 1 / 2])


def test_balancing_draws_each_group_equally_often():
    method = METHODS["balance"](COURSE)
    assert method.chances(SILENT) == pytest.approx([1 / 6, 1 / 6, 1 / 3, 1 / 3])
    assert loss(method) == pytest.approx(np.mean(surprise()))


def test_group_dro_moves_its_weight_to_the_worst_group():
    method, (a, b, c, d) = METHODS["group-dro"](COURSE), surprise()
    groups = [(a + b) / 2, c, d]
    for step in (1, 2):
        weights = [exp(0.05 * step * each) for each in groups]
        assert loss(method) == pytest.approx(np.dot(weights, groups) / sum(weights))
    assert [loss(method) for _ in range(300)][-1] == pytest.approx(c, abs=1e-4)


def test_training_twice_draws_the_first_mistakes_as_often_as_all_the_rest():
    # At a learning rate of 0 the first network stays as it began, wrong on the third image.
    assert METHODS["jtt"](COURSE).chances(SILENT) == pytest.approx([1 / 6, 1 / 6, 1 / 2, 1 / 6])


def test_learning_from_failure_weighs_what_the_biased_network_finds_hard():
    method, network = METHODS["lff"](replace(COURSE, fresh=lambda: line(3.0))), line()
    easy, own = np.array(surprise(slope=3)), np.array(surprise())
    right, weights = np.exp(-easy), easy / (easy + own)
    total = method.loss(network, EVERY, 0.5)
    assert total.item() == pytest.approx(np.mean((1 - right**0.7) / 0.7 + weights * own))
    # The weights pass no gradient: each network gets the plain one, scaled image by image.
    total.backward()
    x = INPUTS[0].numpy()
    for each, slope, scale in ((network, 1, weights), (method.biased, 3, right**0.7)):
        plain = (1 / (1 + np.exp(-slope * x)) - LABELS) * x
        assert each.weight.grad[1].item() == pytest.approx(np.mean(scale * plain), rel=1e-5)


def test_invariant_risk_adds_the_squared_slope_of_each_site():
    def risks(slope):
        first, *rest = surprise(slope=slope)
        return np.array([first, np.mean(rest)])

    penalty = np.mean(((risks(1 + 1e-5) - risks(1 - 1e-5)) / 2e-5) ** 2)
    method = METHODS["irm"](COURSE)
    assert loss(method, 0.1) == pytest.approx(risks(1).mean() + penalty, rel=1e-5)
    assert loss(method, 0.9) == pytest.approx(risks(1).mean() + 10 * penalty, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "lack"),
    [("augment", {"versions": 1}), ("group-dro", {"groups": None}), ("irm", {"sites": None})],
)
def test_a_method_says_what_it_lacks(name, lack):
    with pytest.raises(UnsuitableError, match="It needs"):
        METHODS[name](replace(COURSE, **lack))


def test_training_keeps_the_network_as_it_was_at_its_best():
    seen = []

    def validate(network):
        seen.append(network.weight.detach().clone())
        return Score(0.9 if len(seen) == 3 else 0.5, 0.5)

    course = replace(COURSE, schedule=replace(COURSE.schedule, rate=0.1))
    trained = train(METHODS["plain"](course), validate)
    assert (trained.steps, trained.score.worst_group) == (3, 0.9)
    assert trained.network.weight.equal(seen[2])
    assert not seen[2].equal(seen[-1])


def test_the_shortfall_gives_each_group_the_mix_of_the_whole():
    assert balance.shortfall(np.array([[10, 250], [290, 50]])).tolist() == [[240, 0], [0, 240]]
    assert balance.shortfall(np.array([[90, 0], [0, 10]])).tolist() == [[0, 10], [90, 0]]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), min_size=1, max_size=60))
def test_weights_and_the_subset_untie_the_group_from_the_label(cases):
    groups, labels = np.array(cases).T
    subset = balance.balanced_subset(groups, labels, np.random.default_rng(0))
    weights = balance.sample_weights(groups, labels)
    for each in (weights, subset):
        table = np.zeros((4, 3))
        np.add.at(table, (groups, labels), each)
        assert table * table.sum() == pytest.approx(np.outer(table.sum(1), table.sum(0)))
    full = [{c for g, c in cases if g == group} == set(labels) for group in groups]
    assert (weights > 0).tolist() == full
    assert set(groups[subset]) == set(groups[full])
