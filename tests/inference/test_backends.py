"""The fast backends, on a small network that is let into autotuning."""

import numpy as np
import pytest
import safetensors.torch
import timm
import torch

from audit_engine.data.decoding import decode
from audit_engine.demo import training
from audit_engine.models.backends import autotune, builders
from audit_engine.models.backends.device import use_best_device
from audit_engine.models.backends.local import PlainBackend
from audit_engine.models.backends.winograd import Winograd
from audit_engine.models.classifier import Classifier
from audit_engine.models.small_cnn import ARCHITECTURE
from audit_engine.schema.predictions import read_predictions
from tests.scenes import Reader, card, save_script

CARD = card(mean=training.MEAN, std=training.STD).changed(architecture=ARCHITECTURE)


@pytest.fixture(autouse=True)
def on_the_processor(monkeypatch):
    """A graphics card always takes the plain backend."""
    monkeypatch.setattr(autotune, "use_best_device", lambda _classifier: None)


@pytest.fixture(scope="module")
def models(scene, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    pixels = np.stack([decode(scene.images / name) for name in scene.names])
    network = training.train(pixels, pixels, scene.labels, cue_rates=(0, 0), steps=40, seed=0)
    safetensors.torch.save_file(network.state_dict(), folder / "weights.safetensors")
    return {
        "weights": folder / "weights.safetensors",
        "script": save_script(folder / "s.pt", network),
    }


@pytest.fixture
def only(monkeypatch):
    """Lets one backend win, however slow it is here."""

    def allow(name, builder=None):
        monkeypatch.setattr(autotune, "BUILDERS", {name: builder or builders.BUILDERS[name]})
        monkeypatch.setattr(autotune, "is_worth_trying", lambda _name: True)
        monkeypatch.setattr(builders, "_LEAST_WORK", 0)
        monkeypatch.setattr(autotune, "_LIKELY_SAVING", 1e6)
        monkeypatch.setattr(autotune, "_LEAST_SPEED_UP", 1e-6)

    return allow


def audited(scene, model, out, **settings):
    result = scene.audit(model, card=CARD, trust_model=True, out=out, settings=settings)
    rows = [row for row in read_predictions(out) if not row.condition.endswith("_corrected")]
    return result, [row.predicted for row in rows], np.array([row.scores for row in rows])


@pytest.mark.parametrize("form", ["weights", "script"])
def test_every_backend_gives_the_answers_of_the_untouched_model(
    scene, models, form, only, tmp_path, monkeypatch
):
    plain, answers, scores = audited(scene, models[form], tmp_path / "plain")
    assert plain.model.path == "plain"
    for name in builders.BUILDERS.keys() - ({"winograd"} if form == "script" else set()):
        only(name)
        monkeypatch.setenv("CUECHECK_HOME", str(tmp_path / name))
        result, fast_answers, fast_scores = audited(scene, models[form], tmp_path / name / "out")
        assert (result.model.path, fast_answers) == (name, answers)
        assert np.abs(fast_scores - scores).max() <= (0.02 if name == "bfloat16" else 1e-4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize("form", ["weights", "script"])
def test_a_graphics_card_gives_the_processors_answers(scene, models, form, tmp_path, monkeypatch):
    _, answers, scores = audited(scene, models[form], tmp_path / "cpu")
    monkeypatch.setattr(autotune, "use_best_device", use_best_device)
    monkeypatch.setenv("CUECHECK_HOME", str(tmp_path / "home"))
    result, its_answers, its_scores = audited(scene, models[form], tmp_path / "cuda")
    assert (result.model.device, its_answers) == ("cuda", answers)
    assert its_scores == pytest.approx(scores, abs=1e-4)


def test_reduced_precision_is_repeated_and_can_be_ruled_out(
    scene, models, only, tmp_path, cuecheck
):
    only("bfloat16")
    assert audited(scene, models["weights"], tmp_path / "out")[0].model.precision == "bfloat16"
    printed = cuecheck("repeat", tmp_path / "out")[1]
    assert printed.startswith("Match")
    assert "The backend was" not in printed
    exact = audited(scene, models["weights"], tmp_path / "exact", precision="float32")[0]
    assert exact.model.precision == "float32"


def test_reduced_precision_must_beat_an_exact_backend(scene, models, only, tmp_path, monkeypatch):
    only("bfloat16")
    autotune.BUILDERS["onnxruntime"] = builders.folded
    shares = {"bfloat16": 0.5, "onnxruntime": 0.3}
    monkeypatch.setattr(autotune, "_LEAST_SPEED_UP", 1.15)
    monkeypatch.setattr(
        autotune,
        "_calibrate",
        lambda backend, _v, _e, plain, _r: plain * shares[backend.choice.name],
    )
    assert audited(scene, models["weights"], tmp_path)[0].model.path == "onnxruntime"


def test_a_backend_that_is_wrong_in_autotuning_is_not_taken(scene, models, only, tmp_path):
    only("folded", lambda network, _: lambda batch: network(batch) + torch.tensor([0, 0.3]))
    assert audited(scene, models["weights"], tmp_path)[0].model.path == "plain"


def test_a_backend_that_drifts_later_is_given_up_and_leaves_no_trace(
    scene, models, only, tmp_path, monkeypatch
):
    tuned = []

    def drifting(network, _example):
        return lambda batch: network(batch) * (0 if tuned else 1)

    _, answers, scores = audited(scene, models["weights"], tmp_path / "plain", precision="float32")
    only("folded", drifting)
    monkeypatch.setattr(autotune, "_release_memory", lambda: tuned.append(True))  # Its last step.
    result, later_answers, later_scores = audited(scene, models["weights"], tmp_path / "out")
    assert (result.model.path, later_answers) == ("plain", answers)
    assert later_scores == pytest.approx(scores, abs=1e-6)
    assert "strayed" in result.findings[-1].text


class Cramped(Reader):
    def forward(self, batch):
        if len(batch) > 3:
            raise torch.OutOfMemoryError
        return super().forward(batch)


def test_a_device_that_runs_out_of_memory_gets_smaller_batches(scene):
    views = [decode(scene.images / name) for name in scene.names[:20]]
    cramped, roomy = (Classifier(kind(), card()) for kind in (Cramped, Reader))
    backend = PlainBackend(cramped)
    assert backend.predict(views) == pytest.approx(roomy.log_scores(views))
    assert backend.batch_size == 2


@pytest.mark.parametrize("shape", [(1, 1), (7, 10), (56, 56)])
def test_winograd_gives_the_convolution_at_any_size(shape):
    torch.manual_seed(0)
    layer, batch = torch.nn.Conv2d(32, 40, 3, padding=1), torch.randn(5, 32, *shape)
    with torch.no_grad():
        assert torch.allclose(Winograd(layer)(batch), layer(batch), atol=1e-4)


@pytest.mark.parametrize("name", ["resnet18", "vit_tiny_patch16_224"])
def test_reduced_precision_does_not_round_the_pixels(name):
    torch.manual_seed(0)
    network, batch = timm.create_model(name, num_classes=2).eval(), torch.randn(2, 3, 224, 224)
    with torch.no_grad():
        run = builders.reduced(network, batch)
        assert torch.allclose(run(batch), network(batch), atol=0.05)
        assert not torch.equal(run(batch), run(batch.bfloat16().float()))


def test_no_trial_is_made_that_costs_more_than_it_can_save(
    scene, models, only, tmp_path, monkeypatch
):
    built = []
    only("folded", lambda *given: built.append(0) or builders.folded(*given))
    monkeypatch.setattr(autotune, "BUILD_SECONDS", {"folded": 1e12})
    assert (audited(scene, models["weights"], tmp_path)[0].model.path, built) == ("plain", [])
