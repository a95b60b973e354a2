import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from audit_engine.stats.intervals import balanced_difference


def test_a_paired_difference_is_that_of_the_balanced_accuracies():
    random = np.random.default_rng(0)
    labels = random.choice([0, 2, 3], 90, p=[0.6, 0.3, 0.1])
    first, second = (np.where(random.random(90) < p, labels, (labels == 0) * 2) for p in (0.9, 0.6))
    found = balanced_difference(first == labels, second == labels, labels, np.arange(90) // 2)
    assert found.value == pytest.approx(
        balanced_accuracy_score(labels, first) - balanced_accuracy_score(labels, second)
    )


def test_answers_that_never_differ_leave_room_for_an_unseen_patient():
    for count, least, most in ((6, 0.4, 0.6), (400, 0.007, 0.015)):
        right, patients = np.ones(count, dtype=bool), np.arange(count)
        found = balanced_difference(right, right, patients % 2, patients)
        assert found.value == 0
        assert found.high == pytest.approx(-found.low)
        assert least < found.high < most
