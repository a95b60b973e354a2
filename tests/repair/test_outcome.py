from types import SimpleNamespace

import pytest

from audit_engine.schema import Change, CueState, Estimate, Retest
from audit_engine.workflows.repair.side_by_side import outcome


def retest(old, new, kind="cue"):
    old, new = (CueState(verdict=verdict, reliance=size) for verdict, size in (old, new))
    return Retest(name="ruler", kind=kind, old=old, new=new)


RELIES, CLEAR = ("relies", 0.6), ("no_reliance", 0.01)


@pytest.mark.parametrize(
    ("tests", "least_gain", "expected"),
    [
        ([retest(RELIES, CLEAR)], 0.3, "repaired"),
        ([retest(RELIES, ("inconclusive", 0.04))], 0.3, "improved"),
        ([retest(RELIES, ("inconclusive", 0.04))], -0.1, "unproven"),
        ([retest(RELIES, ("inconclusive", 0.4))], 0.02, "unproven"),
        ([retest(RELIES, ("not_tested", None))], 0.3, "unproven"),
        ([retest(RELIES, CLEAR), retest(RELIES, RELIES, "together")], 0.3, "still_relies"),
        ([retest(RELIES, CLEAR), retest(CLEAR, RELIES, "whole_image")], 0.3, "new_shortcut"),
        ([retest(CLEAR, CLEAR)], 0.3, "nothing_to_repair"),
        ([retest(("not_tested", None), ("not_tested", None))], 0.3, "unproven"),
    ],
)
def test_only_a_cleared_cue_counts_as_repaired(tests, least_gain, expected):
    gain = Estimate(value=least_gain + 0.05, low=least_gain, high=least_gain + 0.1)
    change = Change(condition="with “ruler” reversed", old=gain, new=gain, difference=gain)
    assert outcome(SimpleNamespace(attributes=(), findings=()), tests, [change]) == expected
