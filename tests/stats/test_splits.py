import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_engine.analyses.subgroups import examine, worst_group
from audit_engine.data.attributes import LeftOut, read_attribute
from audit_engine.stats.splits import Outcomes, reliance_by_split
from benchmarks.beyond.noise import raises_a_finding


def outcomes(right, labels=None):
    right = np.array(right, dtype=bool)
    labels = np.zeros(len(right), dtype=int) if labels is None else np.array(labels)
    return Outcomes(right, labels, np.arange(len(right)), ("well", "ill"))


def test_the_drop_and_its_bound_match_a_case_worked_by_hand():
    """Each class is right 90 times in 100 where the cue helps, and 10 in 20 where it misleads."""
    right = ([1] * 90 + [0] * 10 + [1] * 10 + [0] * 10) * 2
    has_cue = np.array([0] * 100 + [1] * 20 + [1] * 100 + [0] * 20, dtype=bool)
    split = reliance_by_split(outcomes(right, [0] * 120 + [1] * 120), [("on", has_cue, ~has_cue)])
    assert (split.points_to, split.helped_cases, split.splits_tried) == ("ill", 200, 1)
    assert split.relative_drop == pytest.approx(1 - 0.5 / 0.9)
    # The exact limits are 0.850 for 180 of 200, and 0.662 for 20 of 40.
    assert split.bound == pytest.approx(0.850 - 0.662, abs=0.01)


def test_a_side_that_only_holds_more_of_the_harder_class_has_no_gap():
    labels = np.array([1] * 80 + [0] * 20 + [1] * 20 + [0] * 80)
    right = np.where(labels, np.arange(200) % 2, 1)
    first = np.arange(200) < 100
    assert outcomes(right, labels).gap(~first, first).value == 0


def test_a_threshold_is_searched_for_and_paid_for_where_there_are_no_classes():
    distance = np.arange(400)
    attribute = read_attribute("distance", [str(number) for number in distance])
    split = reliance_by_split(
        outcomes((distance < 280) | (distance % 2 == 0)), list(attribute.splits())
    )
    assert (split.where, split.splits_tried, split.clear) == ("not above 279", 18, True)
    assert 0 < split.bound < split.helped.low - split.hindered.high


def test_the_worst_group_is_never_one_that_does_better():
    sex = read_attribute("sex", ["M"] * 200 + ["F"] * 20)
    found = examine(
        outcomes([1] * 190 + [0] * 10 + [1] * 17 + [0] * 3), [sex], confounding=False, seed=0
    )
    assert worst_group(found) is None


def test_noise_seldom_raises_a_finding():
    assert sum(map(raises_a_finding, range(60))) <= 3


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("site_id", [str(at % 12) for at in range(60)], tuple(map(str, range(12)))),
        ("Date", [f"20{10 + at % 2}-03-{1 + at % 28:02}" for at in range(60)], ("2010", "2011")),
        ("grade", ["1", "1.0", "2", ""] * 9, ("1", "2", "not recorded")),
        (
            "size",
            [f"{at},5" for at in range(12)],
            ("0.5 to 2.5", "3.5 to 5.5", "6.5 to 8.5", "9.5 to 11.5"),
        ),
        (
            "StudyDate",
            [f"20210{5 + at % 2}{1 + at % 28:02}" for at in range(60)],
            ("2021-05", "2021-06"),
        ),
        ("seen", ["28/01/2021", "03/11/2021"] * 9, ("2021-01", "2021-11")),
        ("ManufacturerModelName", ["A", "B"] * 9, ("A", "B")),
        ("dose", ["1,000", "1", "20"] * 9, ("1", "20", "1,000")),
        ("Hospital No", [str(at % 12) for at in range(60)], None),
        ("PtID", ["17", "23"] * 9, None),
        ("Patient Name", ["Ann", "Bo"] * 9, None),
        ("record no", [str(at) for at in range(60)], None),
        ("notes", [f"seen by doctor {at}" for at in range(60)], None),
        ("outcome", ["Ill", "well"] * 9, None),
    ],
)
def test_columns_become_groups_or_are_left_out(name, cells, values):
    attribute = read_attribute(name, cells, classes=("well", "ill"))
    assert getattr(attribute, "values", None) == values


NUMBERS = st.floats(width=32).map(str) | st.integers(-3, 30).map(str)


@given(st.lists(NUMBERS | st.just("") | st.text(max_size=3), min_size=1, max_size=60))
def test_every_case_falls_in_one_group_and_no_group_is_empty(cells):
    attribute = read_attribute("thing", cells)
    if not isinstance(attribute, LeftOut):
        assert sorted(set(attribute.codes)) == list(range(len(attribute.values)))
        assert len(attribute.codes) == len(cells)
        assert not any((side & rest).any() for _, side, rest in attribute.splits())
