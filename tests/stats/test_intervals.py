import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from audit_engine.stats.intervals import balanced_difference
from benchmarks.coverage import KINDS, Design, simulate


def test_a_paired_difference_is_that_of_the_balanced_accuracies():
    random = np.random.default_rng(0)
    labels = random.choice([0, 2, 3], 90, p=[0.6, 0.3, 0.1])
    first, second = (np.where(random.random(90) < p, labels, (labels == 0) * 2) for p in (0.9, 0.6))
    found = balanced_difference(first == labels, second == labels, labels, np.arange(90) // 2)
    assert found.value == pytest.approx(
        balanced_accuracy_score(labels, first) - balanced_accuracy_score(labels, second)
    )


def test_answers_that_never_differ_leave_room_for_an_unseen_patient():
    for count, least, most in ((6, 0.35, 0.6), (400, 0.007, 0.015)):
        right, patients = np.ones(count, dtype=bool), np.arange(count)
        found = balanced_difference(right, right, patients % 2, patients)
        assert found.value == 0
        assert found.high == pytest.approx(-found.low)
        assert least < found.high < most


@pytest.mark.parametrize(
    ("name", "design", "case"),
    [
        ("Rate", Design(5, "ten", 1.0), (0.85,)),
        ("Rate", Design(10, "unequal", 0.5), (0.7,)),
        ("AUC", Design(10, "ten", 1.0), ("even", 0.85)),
        ("AUC", Design(50, "ten", 1.0), ("rare", 0.95)),
        ("Effect of an edit", Design(30, "one", 1.0), (0, 0.002, 0.05)),
        ("Effect of an edit", Design(100, "unequal", 1.0), (0, 0.02, 0.9)),
        ("Changed answers", Design(10, "unequal", 1.0), (0.6, 0.1)),
        ("Gap to an external set", Design(10, "one large", 1.0), ("mixed", 0.6, 0.5)),
    ],
)
def test_an_interval_covers_the_truth_where_the_usual_one_fails(name, design, case):
    (kind,) = (kind for kind in KINDS if kind.name == name)
    assert simulate(kind, design, case, draws=300)[0] >= 0.93
