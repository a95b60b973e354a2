import json
import pathlib
import socket
import sys
import types

import h5py
import numpy as np
import pytest
import timm
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch import nn

from audit_engine import InputError
from audit_engine.analyses.maps import MAPPERS
from audit_engine.data.decoding import decode
from audit_engine.data.image import Image as NativeImage
from audit_engine.models import catalogue
from audit_engine.models.classifier import normalised
from audit_engine.models.hub import display_name, hub_name
from audit_engine.models.load import load_classifier
from audit_engine.models.loaders import open_networks
from audit_engine.models.preprocess import model_view
from audit_engine.schema.predictions import read_predictions
from audit_engine.schema.sources import ModelSource
from tests.models import twins
from tests.models.test_loading import VIEW, expected, scores
from tests.scenes import SIDE, card, make_scene


@pytest.fixture(scope="module")
def resnet():
    return twins.resnet()


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return make_scene(tmp_path_factory.mktemp("few"), count=5)


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    for owner, name in ((socket.socket, "connect"), (socket, "getaddrinfo")):
        monkeypatch.setattr(owner, name, lambda *_, **__: pytest.fail("network use"))


@pytest.mark.parametrize("form", [*twins.SAFE, *twins.CODE])
def test_every_form_gives_the_same_predictions_offline(resnet, few, tmp_path, form):
    path, runs_code = twins.saved(resnet, tmp_path, form), form in twins.CODE
    if runs_code:
        with pytest.raises(InputError, match="--trust-model"):
            few.audit(path, steps=())
    described = None if path.is_dir() else card()
    few.audit(path, card=described, steps=(), trust_model=runs_code, out=tmp_path / "out")
    rows = list(read_predictions(tmp_path / "out"))
    images = torch.from_numpy(np.stack([decode(few.images / row.image) for row in rows]))
    truth = resnet(images.permute(0, 3, 1, 2) / 255).softmax(1).detach().numpy()
    assert np.ptp(truth[:, 0]) > 0.005
    assert np.array([row.scores for row in rows]) == pytest.approx(truth, abs=1e-4)


@pytest.mark.parametrize("form", ["m.pt2", "m.keras"])
def test_grad_cam_is_the_same_through_an_export_or_keras(resnet, tmp_path, form):
    def evidence(name):
        model = load_classifier(twins.saved(resnet, tmp_path, name), card(), trusted=True)
        return sum(MAPPERS["grad_cam"](model).evidence(VIEW, target) for target in (0, 1))

    plain, other = evidence("bare.pth"), evidence(form)
    assert plain.max() > 0
    assert other == pytest.approx(plain, abs=plain.max() / 100)


def test_a_function_is_audited_like_a_module(few):
    def predict(batch):
        return 1 / (1 + np.exp(-25 * (batch.numpy()[:, 1, 24, 24] - 0.6)))

    result = few.audit(predict, card=card(output="probabilities"), steps=("attribution",))
    assert result.baseline.auc.value > 0.8
    assert [m.method for m in result.attribution.methods if m.images] == ["occlusion"]


def reloaded(network, tmp_path, described=None, weights=None):
    torch.save(weights or network.state_dict(), tmp_path / "m.pth")
    return open_networks(ModelSource(tmp_path / "m.pth", described, trusted=False))


def test_old_densenet_keys_in_half_precision_are_recognised(tmp_path):
    network = torchvision.models.densenet121(num_classes=2).half().float()
    weights = {
        key.replace("norm1", "norm.1").replace("conv2", "conv.2"): value.half()
        for key, value in network.state_dict().items()
        if "num_batches" not in key
    }
    found = reloaded(network, tmp_path, weights=weights)[0]
    assert found.architecture == "densenet121"
    assert expected(found.module) == pytest.approx(expected(network))


def test_a_grey_stem_and_a_deeper_head_are_rebuilt(tmp_path):
    network = torchvision.models.resnet18()
    network.conv1 = nn.Conv2d(1, 64, 7, 2, 3, bias=False)
    network.fc = nn.Sequential(
        nn.Linear(512, 9), nn.BatchNorm1d(9), nn.GELU(), nn.Dropout(), nn.Linear(9, 2)
    )
    named = card(channels=1).changed(architecture="resnet18")
    found = {each.head_activation: each for each in reloaded(network, tmp_path, named)}
    assert not any(each.usual for each in found.values())
    image = torch.rand(1, 1, SIDE, SIDE)
    assert torch.equal(found["gelu"].module.eval()(image), network.eval()(image))
    assert not torch.equal(found["relu"].module.eval()(image), network(image))


@pytest.mark.parametrize("name", ["convnext_atto", "vit_tiny_patch16_224", "mobilenetv3_small_050"])
def test_timm_architectures_are_recognised(tmp_path, name):
    size = {"img_size": SIDE} if name.startswith("vit") else {}
    network = timm.create_model(name, num_classes=2, **size)
    (found,) = (each for each in reloaded(network, tmp_path) if each.architecture == name)
    assert expected(found.module) == pytest.approx(expected(network))


def test_weights_that_fit_two_architectures_are_not_guessed_at(few, tmp_path):
    network = timm.create_model("tf_efficientnet_b0", num_classes=2)
    for _ in range(30):
        network(torch.rand(2, 3, SIDE, SIDE))
    assert {"efficientnet_b0", "tf_efficientnet_b0"} <= set(
        catalogue.candidates(network.state_dict())
    )
    torch.save(network.state_dict(), tmp_path / "m.pth")
    with pytest.raises(
        InputError, match=r"(?s)predict differently.*tf_efficientnet_b0.*--accept-guess"
    ):
        few.audit(tmp_path / "m.pth", steps=())


def test_a_missing_class_is_named_with_a_message_for_the_author(tmp_path, monkeypatch):
    module = types.ModuleType("their_code")
    module.Net = type("Net", (nn.Linear,), {"__module__": "their_code"})
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "their_code", module)
        torch.save(module.Net(1, 1), tmp_path / "m.pt")
    with pytest.raises(InputError, match=r'needs "their_code".*Send the author'):
        load_classifier(tmp_path / "m.pt", card(), trusted=True)


def test_code_beside_the_weights_of_a_checkpoint_does_not_run(resnet, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"state_dict": resnet.state_dict(), "note": Payload()}, tmp_path / "m.pt")
    loaded = load_classifier(tmp_path / "m.pt", card(), trusted=False)
    assert scores(loaded) == pytest.approx(expected(resnet), abs=1e-5)
    assert not (tmp_path / "ran").exists()


def test_a_missing_onnx_side_file_is_named(tmp_path):
    twins.save_onnx(nn.Sequential(nn.Flatten(), nn.Linear(3 * SIDE**2, 2)), tmp_path / "m.onnx")
    (tmp_path / "m.onnx.data").unlink()
    with pytest.raises(InputError, match=r'"m\.onnx\.data", which is not beside it'):
        load_classifier(tmp_path / "m.onnx", card(), trusted=False)


def small_keras(first):
    keras = twins.import_keras()
    rest = (keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(1, "sigmoid"))
    return keras.Sequential([keras.Input((SIDE, SIDE, 3)), first, *rest])


@pytest.mark.parametrize("suffix", ["h5", "keras"])
def test_a_keras_lambda_needs_trust(tmp_path, suffix):
    double = twins.import_keras().layers.Lambda(lambda x: 2 * x, output_shape=(SIDE, SIDE, 3))
    model, described = small_keras(double), card(output="probabilities")
    model.save(tmp_path / f"m.{suffix}")
    with pytest.raises(InputError, match=r"Lambda.*--trust-model"):
        load_classifier(tmp_path / f"m.{suffix}", described, trusted=False)
    loaded = load_classifier(tmp_path / f"m.{suffix}", described, trusted=True)
    assert scores(loaded)[1] == pytest.approx(model(VIEW[None] / 255).item(), abs=1e-5)


def test_keras_2_arguments_and_names_are_brought_up_to_date(tmp_path):
    model = small_keras(twins.import_keras().layers.DepthwiseConv2D(3, name="conv1"))
    model.save(tmp_path / "m.h5")
    with h5py.File(tmp_path / "m.h5", "r+") as file:
        old = '"name": "conv1/conv", "groups": 1'
        file.attrs["model_config"] = file.attrs["model_config"].replace('"name": "conv1"', old)
    loaded = load_classifier(tmp_path / "m.h5", card(output="probabilities"), trusted=False)
    assert scores(loaded)[1] == pytest.approx(model(VIEW[None] / 255).item(), abs=1e-5)


def tiny_vit(folder, kind="ViTForImageClassification"):
    import transformers

    sizes = {"hidden_size": 8, "intermediate_size": 8, "image_size": 32}
    config = transformers.ViTConfig(num_hidden_layers=1, num_attention_heads=1, **sizes)
    getattr(transformers, kind)(config).save_pretrained(folder)
    return transformers


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("ConvNextImageProcessor", {"size": {"shortest_edge": 32}, "crop_pct": 0.8}),
        ("DeiTImageProcessor", {"size": 41, "crop_size": 32}),
        ("BitImageProcessor", {"size": {"shortest_edge": 39}, "crop_size": 32}),
    ],
)
def test_preprocessing_is_that_of_the_folders_own_processor(tmp_path, kind, options):
    processor = getattr(tiny_vit(tmp_path), kind)(**options)
    processor.save_pretrained(tmp_path)
    spec = open_networks(ModelSource(tmp_path, None, trusted=False))[0].preprocessing
    for size in ((90, 61), (50, 77)):
        image = Image.fromarray(VIEW[:12, :12]).resize(size)
        theirs = processor(image, return_tensors="pt")["pixel_values"]
        ours = normalised(
            [model_view(NativeImage(np.asarray(image)), spec)], spec, torch.device("cpu")
        )
        assert (ours - theirs).abs().max() < 0.04


def test_a_backbone_is_not_given_a_random_head_nor_a_folders_code_run(tmp_path):
    tiny_vit(tmp_path, "ViTModel")
    with pytest.raises(InputError, match="no weights for"):
        open_networks(ModelSource(tmp_path, None, trusted=False))
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"auto_map": {"AutoConfig": "a.B"}}))
    with pytest.raises(InputError, match="--trust-model"):
        open_networks(ModelSource(tmp_path, None, trusted=False))


def test_a_config_that_names_a_kernel_on_the_hub_is_run_without_it(tmp_path):
    tiny_vit(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    kernel = dict.fromkeys(("attn_implementation", "_attn_implementation"), "stranger/kernel")
    (tmp_path / "config.json").write_text(json.dumps(config | kernel))
    (network,) = open_networks(ModelSource(tmp_path, None, trusted=False))
    assert network.module.config._attn_implementation == "sdpa"


def test_a_mistyped_path_is_not_taken_for_a_hub_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    assert [hub_name(text) for text in ("models/vit", "a/b.onnx", "/a/b", "model", "a/b/c")] == [
        None
    ] * 5
    assert hub_name("microsoft/resnet-50") == "microsoft/resnet-50"
    assert hub_name("https://huggingface.co/models/vit") == "models/vit"
    assert hub_name("resnet18.a1_in1k") == "timm/resnet18.a1_in1k"
    assert display_name(pathlib.Path("hub/models--a--b-1/snapshots/0f")) == "a/b-1"


@given(
    st.sampled_from(
        [b"\x80\x02", b"\x08\x07", b"PK\3\4", b"\x89HDF\r\n\x1a\n", b"\2\0\0\0\0\0\0\0{"]
    ),
    st.binary(max_size=40),
)
def test_any_model_file_gives_a_message(few, start, rest):
    (few.root / "fuzzed").write_bytes(start + rest)
    with pytest.raises(InputError):
        load_classifier(few.root / "fuzzed", card(), trusted=False)


def test_a_model_py_is_never_audited_with_untrained_weights(tmp_path):
    builder = "from torch import nn\ndef build_model(): return nn.Linear(1, 1)\n"
    (tmp_path / "model.py").write_text(builder)
    with pytest.raises(InputError, match="not the trained ones"):
        open_networks(ModelSource(tmp_path / "model.py", None, trusted=True))
    (tmp_path / "model.py").write_text(builder + "model = build_model()\nmodel.bias.data[:] = 7")
    assert open_networks(ModelSource(tmp_path / "model.py", None, trusted=True))[0].module.bias == 7


def test_an_inception_is_tried_with_its_input_transform(tmp_path):
    network = torchvision.models.googlenet(num_classes=2, transform_input=True, init_weights=False)
    first, second = reloaded(network, tmp_path)
    assert (first.usual, second.architecture) == (False, "googlenet")
    assert torch.equal(expected(first.module), expected(network))


def test_a_convnext_keeps_its_norm_when_its_head_gains_dropout(tmp_path):
    network = torchvision.models.convnext_tiny()
    network.classifier = nn.Sequential(*network.classifier[:2], nn.Dropout(), nn.Linear(768, 2))
    weights = twins.renamed(network, "model.") | {"class_weights": torch.ones(2)}
    assert torch.equal(
        expected(reloaded(network, tmp_path, weights=weights)[0].module), expected(network)
    )
