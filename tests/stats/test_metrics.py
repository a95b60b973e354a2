import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics as reference

from audit_engine.stats import metrics
from audit_engine.stats.intervals import jackknife_variance, mean_of, proportion
from audit_engine.stats.probe import probe
from audit_engine.stats.scores import ScoreReader, log_odds

seeds = st.integers(0, 10_000)


def figures(log_scores, labels, patients=None, threshold=0.5, **options):
    classes = "abcde"[: log_scores.shape[1]]
    reader = ScoreReader(1 if len(classes) == 2 else None, threshold)
    patients = np.arange(len(labels)) if patients is None else patients
    return metrics.performance(
        "k", log_scores, labels, patients, classes=classes, reader=reader, **options
    )


def sample(seed, classes, count=60):
    random = np.random.default_rng(seed)
    labels = np.r_[np.arange(classes), random.integers(classes, size=count)]
    logits = random.normal(size=(len(labels), classes)) + np.eye(classes)[labels]
    return special.log_softmax(logits, axis=1), labels


@given(st.integers(10, 200), st.floats(0, 1))
def test_a_rate_of_independent_images_has_nearly_the_exact_interval(count, share):
    hits = round(share * count)
    rate = proportion(np.arange(count) < hits, np.arange(count))
    exact = stats.binomtest(hits, count).proportion_ci(method="exact")
    assert (rate.low, rate.high) == pytest.approx(tuple(exact), abs=0.4 / count)


@given(seeds, st.integers(2, 5))
def test_figures_agree_with_scikit_learn(seed, classes):
    log_scores, labels = sample(seed, classes)
    found, scores, answers = figures(log_scores, labels), np.exp(log_scores), log_scores.argmax(1)
    average = "binary" if classes == 2 else "macro"
    ranked = scores[:, 1] if classes == 2 else scores
    assert found.accuracy.value == pytest.approx(reference.accuracy_score(labels, answers))
    assert found.balanced_accuracy.value == pytest.approx(
        reference.balanced_accuracy_score(labels, answers)
    )
    assert found.sensitivity.value == pytest.approx(
        reference.recall_score(labels, answers, average=average)
    )
    assert found.auc.value == pytest.approx(
        reference.roc_auc_score(labels, ranked, multi_class="ovr")
    )
    assert np.array_equal(found.confusion, reference.confusion_matrix(labels, answers))
    if classes == 2:
        assert found.specificity.value == pytest.approx(
            reference.recall_score(labels, answers, pos_label=0)
        )
        assert found.brier.value == pytest.approx(reference.brier_score_loss(labels, ranked))


@given(seeds)
def test_a_mean_has_students_interval(seed):
    values = np.random.default_rng(seed).normal(0, 0.1, 12)
    found = mean_of(values, np.arange(12)).estimate()
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )


@pytest.mark.parametrize(
    ("change", "bounds"), [(1, (0.445, 1)), (0, (-0.278, 0.278)), (-1, (-1, -0.445))]
)
def test_ten_patients_who_agree_leave_room_for_exceptions(change, bounds):
    found = mean_of(np.full(10, float(change)), np.arange(10)).net_rate(10)
    assert (found.low, found.high) == pytest.approx(bounds, abs=1e-3)


@pytest.mark.parametrize(("up", "down"), [(0.95, 0), (0.5, 0.1), (0.03, 0)])
def test_a_net_rate_covers_the_truth_among_twenty_patients(up, down):
    draws = np.random.default_rng(0).choice([1.0, -1, 0], (400, 20), p=[up, down, 1 - up - down])
    found = (mean_of(draw, np.arange(20)).net_rate(20) for draw in draws)
    assert np.mean([each.low <= up - down <= each.high for each in found]) >= 0.93


@given(seeds)
def test_the_jackknife_equals_leaving_each_patient_out(seed):
    random = np.random.default_rng(seed)
    values, patients = random.normal(size=30), np.r_[0:6, random.integers(6, size=24)]
    left_out = np.array([values[patients != patient].mean() for patient in range(6)])
    assert jackknife_variance(values, patients) == pytest.approx(
        5 / 6 * ((left_out - values.mean()) ** 2).sum()
    )


def test_copies_of_a_patients_image_do_not_narrow_an_interval():
    log_scores, labels = sample(0, 2)
    rows = np.repeat(np.arange(len(labels)), 8)
    once, copied = figures(log_scores, labels), figures(log_scores[rows], labels[rows], rows)
    for name in ("accuracy", "balanced_accuracy", "sensitivity", "auc", "brier"):
        assert getattr(copied, name).low == pytest.approx(getattr(once, name).low, abs=0.01)


def test_a_reused_sham_image_counts_once():
    hosts = np.arange(400) % 4
    values = np.array([0.1, -0.1, 0.2, -0.2])[hosts]
    assert mean_of(values, np.arange(400)).half_width() < 0.02
    assert mean_of(values, np.arange(400), (hosts, values)).half_width() > 0.25


def test_intervals_cover_the_truth_with_clustered_patients():
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        patients = np.repeat(np.arange(60), random.integers(1, 6, 60))
        labels = patients % 2
        score = (
            2 * labels
            - 1
            + 0.8 * random.normal(size=60)[patients]
            + 0.6 * random.normal(size=len(labels))
        )
        found = figures(special.log_softmax(np.c_[0 * score, score], axis=1), labels, patients)
        pairs = ((found.balanced_accuracy, special.ndtr(1)), (found.auc, special.ndtr(2**0.5)))
        covered.append([estimate.low <= truth <= estimate.high for estimate, truth in pairs])
    assert np.mean(covered, axis=0).min() > 0.91


def test_a_perfect_small_set_still_has_an_interval():
    labels = np.arange(10) % 2
    found = figures(np.log(np.eye(2)[labels] * 0.8 + 0.1), labels)
    assert found.auc.value == found.balanced_accuracy.value == 1
    assert max(found.auc.low, found.balanced_accuracy.low) < 0.75


def test_what_is_undefined_is_none():
    found = figures(sample(0, 2)[0][:5], np.zeros(5, dtype=int))
    assert (found.sensitivity, found.balanced_accuracy, found.auc) == (None, None, None)


def test_the_threshold_and_prevalence_set_the_predictive_values():
    labels = np.repeat([1, 1, 0, 0], [9, 1, 2, 8])
    scores = np.repeat([0.03, 0.01, 0.02, 0.01], [9, 1, 2, 8])
    found = figures(np.log(np.c_[1 - scores, scores]), labels, threshold=0.015, prevalence=0.1)
    assert found.ppv.value == pytest.approx(0.09 / (0.09 + 0.18))
    assert found.npv.value == pytest.approx(0.72 / (0.72 + 0.01))


def test_the_probe_cannot_score_by_recognising_patients():
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(40), 5)
    features, labels = random.normal(size=(40, 20))[patients], patients % 2
    assert probe(features, labels, patients, "ab", random).p_value > 0.05
    assert probe(features, labels, np.arange(200), "ab", random).auc.value > 0.95


def test_a_cue_that_gives_away_one_class_of_many_is_found():
    random, labels = np.random.default_rng(0), np.arange(210) % 7
    present = random.random(210) < np.where(labels == 4, 0.9, 0.2)
    found = probe(1.0 * present[:, None], labels, np.arange(210), "abcdefg", random)
    assert (found.clearest_class, found.p_value) == ("e", 0.005)
    assert found.auc.value < 0.65 < 0.75 < found.clearest_auc


def test_shuffled_labels_are_at_chance_when_one_class_has_more_images_per_patient():
    patients = np.r_[0:60, np.repeat(np.arange(60, 80), 4)]
    labels = (patients >= 60).astype(int)
    random = np.random.default_rng(0)
    found = probe(labels[:, None] + random.normal(0, 0.2, (140, 3)), labels, patients, "ab", random)
    assert found.auc.value > 0.98
    assert found.shuffled_auc == pytest.approx(0.5, abs=0.1)


def test_log_odds_keep_their_detail_where_a_probability_rounds_to_one():
    logits = np.array([[80.0, 1.0, 0.0], [0.0, 0.0, 0.0]])
    found = log_odds(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
    assert found[0] == pytest.approx([80 - np.log(1 + np.e), -79, -80])
    assert found[1] == pytest.approx([-np.log(2)] * 3)
