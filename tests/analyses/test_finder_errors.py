import numpy as np
import pytest

from audit_engine.data.mask_origin import Origin
from audit_engine.data.masks import decode_mask
from audit_engine.report.sentences import is_there
from tests.scenes import Reader, make_scene


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    return make_scene(tmp_path_factory.mktemp("many"), count=300)


def audited(scene, folder, model, *, sampled, missed=0):
    """Every mask is the finder's, but for samples of each kind. Some cue-free ones were misses."""
    names = np.array(scene.names)
    found, free = names[scene.has_cue], names[~scene.has_cue]
    origins = dict.fromkeys(found[:sampled], Origin("queue", sampled="found"))
    origins |= dict.fromkeys(free[:sampled], Origin("queue", sampled="free"))
    origins |= dict.fromkeys(free[:missed], Origin("proposed", sampled="free"))
    for name in scene.names:
        mask = decode_mask((scene.masks / name).read_bytes())
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(origins.get(name, Origin("proposed")).stamped(mask))
    return scene.audit(model, cues={"square": folder}).cues[0]


def test_no_effect_is_called_small_on_the_finders_word_alone(many, tmp_path):
    cue = audited(many, tmp_path, Reader(cue=0.05), sampled=0)
    assert (cue.answer, cue.doubt, cue.confirmatory) == ("unsettled", "finder_errors", False)
    assert "absent from" not in is_there(cue)
    assert "was not measured" in is_there(cue)
    together = many.audit(Reader(cue=0.05), cues={"a": tmp_path, "b": many.masks}).together
    assert together.doubt == "finder_errors"


def test_samples_give_the_error_rates_widen_the_bound_and_confirm(many, tmp_path):
    reviewed = many.audit(Reader(cue=0.05)).cues[0]
    cue = audited(many, tmp_path, Reader(cue=0.05), sampled=60, missed=3)
    found, free = cue.finder.found, cue.finder.called_free
    assert (found.unchecked, found.sampled, found.wrong) == (cue.marked - 60, 60, 0)
    assert (free.unchecked, free.sampled, free.wrong) == (cue.free - 57, 60, 3)
    assert (free.error_rate.value, free.error_rate.high) == pytest.approx((0.05, 0.14), abs=0.02)
    assert cue.at_most / reviewed.at_most == pytest.approx(1.13, abs=0.03)
    assert (reviewed.finder, cue.answer, cue.confirmatory) == (None, "small_at_most", True)
    assert "and 3 showed it" in is_there(cue)


def test_a_finder_that_misses_most_clears_nothing(many, tmp_path):
    cue = audited(many, tmp_path, Reader(cue=0.05), sampled=30, missed=30)
    assert (cue.answer, cue.confirmatory) == ("unsettled", False)
    assert cue.at_most > 0.5
