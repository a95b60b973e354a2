import shutil
import subprocess
import sys

import numpy as np
import pytest

from audit_engine.analyses.maps import MAPPERS
from audit_engine.data.decoding import decode
from audit_engine.inference.cache import Cache, cache_size
from audit_engine.models.classifier import Classifier
from tests.scenes import DISC, Reader, card, make_scene, save, save_script

EVERY_STEP = ("ablation", "probe", "attribution", "data")


@pytest.fixture
def passes(monkeypatch):
    """The size of every batch that a model is given from now on."""
    sizes, forward = [], Classifier.forward
    monkeypatch.setattr(Classifier, "forward", lambda s, b: sizes.append(len(b)) or forward(s, b))
    return sizes


@pytest.fixture
def scene(tmp_path):
    made = make_scene(tmp_path, count=40)
    save_script(tmp_path / "model.pt", Reader(cue=8))
    return made


def audit(scene, **options):
    result = scene.audit(scene.root / "model.pt", trust_model=True, **options)
    return result.changed(created="", settings=None)


def test_an_audit_made_twice_neither_runs_the_model_nor_imports_torch(scene, passes):
    first = audit(scene, steps=EVERY_STEP)
    passes.clear()
    assert audit(scene, steps=EVERY_STEP) == first
    assert not passes
    (scene.root / "card.json").write_bytes(card().as_json())
    code = (
        "import sys, audit_engine; audit_engine.audit(model='model.pt', data='images', "
        f"cues={{'square': 'masks'}}, trust_model=True, "
        f"settings=audit_engine.Settings(steps={EVERY_STEP}));"
        "sys.exit('torch' in sys.modules)"
    )
    audit(scene, steps=(), card=scene.root / "card.json")
    assert subprocess.run([sys.executable, "-c", code], cwd=scene.root).returncode == 0


def test_a_repainted_mask_costs_only_its_own_edits_and_gives_the_fresh_result(scene, passes):
    audit(scene)
    passes.clear()
    name = np.array(scene.names)[scene.has_cue][0]
    save(scene.masks / name, np.roll(decode(scene.masks / name)[..., 0] > 0, 4, axis=1))
    cached = audit(scene)
    assert 0 < sum(passes) <= 4 + 7  # Two edits and their shams, and the check on loading.
    fresh = audit(scene, settings={"cache": False})
    assert sum(passes) > 100
    assert cached.cues[0].effect.value == pytest.approx(fresh.cues[0].effect.value, abs=1e-6)


@pytest.mark.parametrize("change", ["image", "model", "card", "donor"])
def test_nothing_stale_is_served(scene, change):
    before, options = audit(scene), {}
    if change in ("image", "donor"):
        name = np.array(scene.names)[scene.has_cue][0]
        pixels = decode(scene.images / name).copy()
        pixels[DISC if change == "image" else pixels[..., 0] > 230] = (160, 90, 90)
        save(scene.images / name, pixels)
    elif change == "model":
        save_script(scene.root / "model.pt", Reader(cue=2))
    else:
        options = {"card": card(mean=0.05)}
    cached, fresh = audit(scene, **options), audit(scene, **options, settings={"cache": False})
    effects = [
        [test.effect.value for test in each.cues[0].tests] for each in (before, cached, fresh)
    ]
    assert effects[1] == pytest.approx(effects[2], abs=1e-6)
    assert effects[1] != pytest.approx(effects[0], abs=1e-6)


def test_a_program_whose_weights_lie_elsewhere_is_never_cached(scene):
    (scene.root / "model.py").write_text("import torch\nmodel = torch.jit.load('model.pt')")
    accuracies = []
    for disc in (1, -1):
        save_script(scene.root / "model.pt", Reader(disc=disc))
        result = scene.audit(scene.root / "model.py", trust_model=True, steps=())
        accuracies.append(result.baseline.accuracy.value)
    assert accuracies[0] == pytest.approx(1 - accuracies[1])


def test_a_cancelled_audit_resumes(scene, passes):
    def cancel(text, done):
        if text.startswith("Editing") and sum(passes) > 80:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        audit(scene, progress=cancel)
    passes.clear()
    audit(scene)
    resumed = sum(passes)
    audit(scene, settings={"cache": False})
    assert resumed <= sum(passes) - resumed - 40


def test_the_cache_grants_no_trust_and_a_repeat_does_not_use_it(scene, passes, cuecheck):
    audit(scene, out=scene.root / "out")
    with pytest.raises(Exception, match="could run code"):
        scene.audit(scene.root / "model.pt")
    passes.clear()
    assert cuecheck("repeat", scene.root / "out", "--trust-model")[1].startswith("Match")
    assert sum(passes) > 100


def test_a_damaged_cache_costs_only_time_and_can_be_cleared(scene, home, cuecheck):
    expected = audit(scene).cues
    shutil.rmtree(home / "cache")
    (home / "cache").mkdir()
    (home / "cache" / "cache.sqlite").write_bytes(b"not a database" * 100)
    damaged = audit(scene)
    assert (damaged.cues, damaged.findings[-1].code) == (expected, "cache_unusable")
    assert cuecheck("cache", "--clear")[0] == 0
    assert not audit(scene).findings


def test_the_cache_is_bounded_and_drops_the_oldest_first(cuecheck):
    keys = [bytes([at]) for at in range(100)]
    with Cache(persistent=True, most_bytes=400_000) as cache:
        for key in keys:
            cache.put(key, key * 10_000)
            cache.save()
        kept = cache.get(keys)
    assert 20 < len(kept) < 40
    assert sorted(kept) == keys[-len(kept) :]
    assert cache_size() < 450_000
    cuecheck("cache", "--clear")
    assert cache_size() < 50_000


def test_a_quick_look_is_labelled_and_keeps_the_few_painted_images(tmp_path):
    scene = make_scene(tmp_path, count=200)
    for name in scene.names[24:]:
        (scene.masks / name).unlink()
    heard = []
    result = scene.audit(Reader(cue=8), settings={"sample": 40}, first_results=heard.append)
    (cue,) = result.cues
    assert (result.sampled_from, result.findings[0].code) == (200, "quick_look")
    assert 40 <= result.baseline.images <= 64
    assert (cue.marked + cue.free, cue.verdict, cue.confirmatory) == (24, "relies", False)
    assert [text[:19] for text in heard] == ["As given, the model", "The model relies on"]


def test_a_map_that_failed_is_tried_again(scene, tmp_path, monkeypatch):
    def audit():
        options = {"steps": ("attribution",), "settings": {"attribution": ("occlusion",)}}
        return scene.audit(model, trust_model=True, **options).attribution.methods[0]

    def no_room(*_):
        raise RuntimeError("not enough memory")

    model = save_script(tmp_path / "model.pt", Reader(cue=4))
    with monkeypatch.context() as patch:
        patch.setattr(MAPPERS["occlusion"], "evidence", no_room)
        assert "not enough memory" in audit().unavailable
    assert audit().images == 8
