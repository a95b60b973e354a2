"""Keras, ONNX, timm and Python models as their authors save them, and their preprocessing."""

import json
import sys
from dataclasses import replace

import h5py
import huggingface_hub.utils
import numpy as np
import onnx
import PIL.Image
import pytest
import timm
import timm.data
import torch
from torch import nn

from audit_engine import InputError, ModelCard
from audit_engine.base.progress import SILENT
from audit_engine.data.decoding import decode
from audit_engine.data.folders import load_images
from audit_engine.data.image import Image
from audit_engine.models import hub
from audit_engine.models.backends import device
from audit_engine.models.card_search import propose
from audit_engine.models.classifier import Classifier, normalised
from audit_engine.models.formats import model_source
from audit_engine.models.load import checked, load_classifier
from audit_engine.models.loaders import open_networks
from audit_engine.models.network import Network
from audit_engine.models.preprocess import model_view
from audit_engine.schema.card import read_card
from audit_engine.schema.predictions import read_predictions
from audit_engine.schema.recipes import SCALINGS, scaled, scaling_of
from audit_engine.schema.settings import LabelRules
from audit_engine.schema.sources import ModelSource
from tests.models import twins
from tests.models.test_loading import VIEW, Then, expected, scores
from tests.scenes import SIDE, Reader, card, make_scene, save

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return make_scene(tmp_path_factory.mktemp("few"), count=24, overlap=3)


def audited(scene, model, out, **options):
    result = scene.audit(model, steps=(), out=out, cues={}, **options)
    rows = list(read_predictions(out))
    batch = np.stack([decode(scene.images / row.image) for row in rows]) / 255
    found = np.array([row.scores[result.classes.index("ill")] for row in rows])
    return result, found, torch.tensor(batch).float().permute(0, 3, 1, 2)


def keras_2(kind, name, nodes=None, **config):
    layer = {"class_name": kind, "name": name, "config": {"name": name, **config}}
    return layer if nodes is None else layer | {"inbound_nodes": nodes}


def keras_2_file(path, config, groups):
    with h5py.File(path, "w") as file:
        file.attrs.update(model_config=json.dumps(config), keras_version="2.15.0")
        weights = file.create_group("model_weights")
        weights.attrs["layer_names"] = list(groups)
        for name, arrays in groups.items():
            group = weights.create_group(name)
            group.attrs["weight_names"] = [f"w{at}" for at in range(len(arrays))]
            for at, array in enumerate(arrays):
                group[f"w{at}"] = array
    return path


@pytest.mark.parametrize("outer", ["Sequential", "Functional"])
def test_keras_2_with_a_nested_base_and_arithmetic_between_layers(tmp_path, outer):
    random = np.random.default_rng(0)
    kernel, dense = random.normal(0, 1, (1, 1, 3, 4)), random.normal(0, 1, (4, 2))
    shape = {"batch_input_shape": [None, SIDE, SIDE, 3]}
    backwards = [{"class_name": "__ellipsis__"}, {"start": None, "stop": None, "step": -1}]
    inner = [
        keras_2("InputLayer", "in", [], **shape),
        keras_2(
            "SlicingOpLambda",
            "bgr",
            [["in", 0, 0, {"slice_spec": backwards}]],
            function="__operators__.getitem",
        ),
        keras_2(
            "TFOpLambda",
            "less",
            [["_CONSTANT_VALUE", -1, 1.0, {"y": ["bgr", 0, 0], "name": None}]],
            function="math.subtract",
        ),
        keras_2(
            "TFOpLambda", "half", [["less", 0, 0, {"y": [2.0, 3.0, 4.0]}]], function="math.truediv"
        ),
        keras_2("Conv2D", "c", [[["half", 0, 0, {}]]], filters=4, kernel_size=1, use_bias=False),
    ]
    ends = {"input_layers": [["in", 0, 0]], "output_layers": [["c", 0, 0]]}
    layers = [
        keras_2("InputLayer", "start", [], **shape),
        keras_2("RandomFlip", "flip", [[["start", 0, 0, {}]]], mode="horizontal", retired=1),
        keras_2(
            "Functional", "base", [[["flip", 0, 0, {"training": False}]]], layers=inner, **ends
        ),
        keras_2("GlobalAveragePooling2D", "pool", [[["base", 1, 0, {}]]]),
        keras_2(
            "Dense", "top", [[["pool", 0, 0, {}]]], units=2, use_bias=False, activation="softmax"
        ),
    ]
    ends = {"input_layers": [["start", 0, 0]], "output_layers": [["top", 0, 0]]}
    if outer == "Sequential":
        layers, ends = [{k: v for k, v in e.items() if k != "inbound_nodes"} for e in layers], {}
    config = keras_2(outer, "whole", layers=layers, **ends)
    path = keras_2_file(tmp_path / "m.h5", config, {"base": [kernel], "top": [dense]})
    logits = ((1 - VIEW[..., ::-1] / 255) / [2, 3, 4]).mean(axis=(0, 1)) @ kernel[0, 0] @ dense
    found = load_classifier(path, card(output="logits"), trusted=False)  # The file knows better.
    assert scores(found) == pytest.approx(torch.tensor(logits).softmax(0).numpy(), abs=1e-5)


def test_keras_3_with_preprocessing_inside(tmp_path):
    keras = twins.import_keras()
    start = keras.Input((SIDE, SIDE, 3))
    inside = keras.applications.resnet50.preprocess_input(start) / 50
    inside = keras.layers.Lambda(keras.applications.mobilenet.preprocess_input)(inside * 99)
    model = keras.Model(start, keras.layers.Dense(2)(keras.layers.GlobalMaxPooling2D()(inside)))
    model.save(tmp_path / "m.h5")
    truth = model(VIEW[None].astype("float32")).softmax(1)[0].detach().numpy()
    found = load_classifier(tmp_path / "m.h5", card(std=1 / 255), trusted=False)
    assert scores(found) == pytest.approx(truth, abs=1e-5)


@pytest.mark.parametrize(("shift", "output"), [(0.01, "disease sigmoid"), (3, "sigmoids")])
def test_two_sigmoids_give_their_authors_answers(few, tmp_path, shift, output):
    def model(batch):
        return (3 * Reader(0.3)(batch.view(-1, 3, SIDE, SIDE)) + shift).sigmoid()

    for described in (card(output="probabilities"), None)[: 1 + (shift < 1)]:
        result, found, batch = audited(few, model, tmp_path, card=described, accept_guess=True)
        spec = result.model.card.input
        mean, std = (torch.tensor(each)[:, None, None] for each in (spec.mean, spec.std))
        own = model(((batch - mean) / std).contiguous()).detach().numpy()
        assert result.model.card.output == output
        assert ((found > 0.5) == own.argmax(axis=1)).all()
        wanted = own[:, 1] / (own.sum(axis=1) if output == "sigmoids" else 1)
        assert found == pytest.approx(wanted, abs=1e-4)


def test_a_sigmoid_that_the_card_calls_raw_is_not_squashed_again():
    with pytest.raises(InputError, match="already probabilities"):
        checked(Classifier(Then(lambda logits: logits[:, 1:].sigmoid()), card(output="logits")))


class Outputs(nn.Module):
    def __init__(self, make, takes=torch.float32):
        super().__init__()
        self.reader, self.make, self.takes = Reader(0.3), make, takes

    def forward(self, batch):
        batch = batch.float() / (255 if self.takes == torch.uint8 else 1)
        return self.make(self.reader(batch), batch.mean(dim=(2, 3)))


def as_onnx(tmp_path, module, names=("out",), **notes):
    example, path = torch.zeros(1, 3, SIDE, SIDE, dtype=module.takes), tmp_path / "m.onnx"
    twins.save_onnx(module, path, example, output_names=list(names), dynamo=False)
    graph = onnx.load(path)
    onnx.helper.set_model_props(graph, notes)
    onnx.save(graph, path)
    return path


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_of_several_outputs_the_one_that_fits_the_classes_is_read(few, tmp_path):
    module = Outputs(lambda logits, colours: (colours, logits, logits.softmax(1)))
    for model in (module, as_onnx(tmp_path, module, ("embedding", "a", "b"))):
        _, found, batch = audited(few, model, tmp_path / "out")
        assert found == pytest.approx(module(batch)[2][:, 1].detach().numpy(), abs=1e-5)
    for make in (
        lambda logits, colours: {"aux_logits": colours[:, :2], "dx": logits},
        lambda logits, _: {"score": logits.softmax(1).amax(1), "dx": logits},
    ):
        result, found, batch = audited(few, Outputs(make), tmp_path / "out")
        assert found == pytest.approx(module(batch)[2][:, 1].detach().numpy(), abs=1e-5)
        assert "output_chosen" in [finding.code for finding in result.findings]
    rivals = Outputs(lambda logits, colours: {"sex_logits": colours[:, :2], "dx": logits})
    with pytest.raises(InputError, match='could be its answer: "sex_logits", "dx"'):
        audited(few, rivals, tmp_path / "out")
    _, found, batch = audited(few, rivals, tmp_path / "out", card=card().changed(output_name="dx"))
    assert found == pytest.approx(module(batch)[2][:, 1].detach().numpy(), abs=1e-5)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("takes", [torch.uint8, torch.float16])
def test_onnx_takes_bytes_or_half_precision_and_stays_on_the_processor(
    tmp_path, takes, monkeypatch
):
    path = as_onnx(tmp_path, Outputs(lambda logits, _: logits, takes))
    described = card(mean=0.4, std=0.2) if takes == torch.uint8 else card()
    found = load_classifier(path, described, trusted=False)
    assert scores(found) == pytest.approx(expected(Reader(0.3)), abs=1e-3)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert (device.use_best_device(found), found.device) == (None, CPU)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("names", ["{1: 'well', 0: 'ill'}", '["ill", "well"]', "ill, well"])
def test_onnx_class_names_are_believed_though_the_labels_disagree(few, tmp_path, names):
    module = Outputs(lambda logits, _: logits.softmax(1))
    path = as_onnx(
        tmp_path, module, names=("out",), task="classify", imgsz="[48, 48]", labels=names
    )
    result, found, batch = audited(few, path, tmp_path / "out", card=None)
    assert result.classes == ("ill", "well")
    assert found == pytest.approx(module(batch)[:, 0].detach().numpy(), abs=1e-5)


def test_a_side_file_is_part_of_the_checksum(tmp_path):
    twins.save_onnx(nn.Sequential(nn.Flatten(), nn.Linear(3 * SIDE**2, 2)), tmp_path / "m.onnx")
    before = model_source(tmp_path / "m.onnx").sha256
    with (tmp_path / "m.onnx.data").open("r+b") as file:
        file.write(b"\1\2\3\4")
    assert model_source(tmp_path / "m.onnx").sha256 != before


BUILDER = "from tests.scenes import Reader\ndef load_model(): return Reader(0.3)\n"


@pytest.mark.parametrize(
    ("predict", "disc", "is_module"),
    [
        ("def predict(batch): return 2 * load_model()(batch)", 0.6, False),
        ("def predict(model, images): return 2 * model(images)", 0.6, False),
        ("def predict(batch): return load_model()(batch).softmax(1)", 0.3, True),
        ("def predict(file): return open(file).read()", 0.3, True),
        ("def predict(batch): return load_model()(batch).softmax(1).max(1)", 0.3, True),
        ("def predict(batch): return (load_model()(batch) > 0).float()", 0.3, True),
        ("def predict(batch): return load_model()((batch - 0.5) * 4)", 0.3, True),
    ],
)
def test_predict_overrides_load_model_if_it_takes_a_batch(tmp_path, predict, disc, is_module):
    (tmp_path / "model.py").write_text(BUILDER + predict)
    found = load_classifier(tmp_path / "model.py", card(), trusted=True)
    assert scores(found) == pytest.approx(expected(Reader(disc)), abs=1e-5)
    assert isinstance(found.network, Reader) == is_module


@pytest.mark.parametrize("chosen", ["model.py", "whole.pt"])
def test_a_notebooks_class_is_found_in_model_py(tmp_path, monkeypatch, chosen):
    notebook = type("Net", (Reader,), {"__module__": "__main__"})
    with monkeypatch.context() as patch:
        patch.setattr(sys.modules["__main__"], "Net", notebook, raising=False)
        torch.save(notebook(0.3), tmp_path / "whole.pt")
    (tmp_path / "model.py").write_text(
        "import torch\nfrom tests.scenes import Reader\nclass Net(Reader): pass\n"
        "def load_model(): return torch.load('whole.pt', weights_only=False)\n"
        "if __name__ == '__main__': raise SystemExit('training')\n"
    )
    found = load_classifier(tmp_path / chosen, card(), trusted=True)
    assert scores(found) == pytest.approx(expected(Reader(0.3)), abs=1e-5)


def test_a_grey_model_may_use_view():
    conv = nn.Conv2d(1, 2, 3)
    batch = normalised([VIEW, VIEW], card(channels=1).input, CPU)
    assert conv(batch).view(2, -1).shape == (2, 2 * 46 * 46)


def test_a_timm_folder_with_names_by_number_a_border_and_one_channel(tmp_path):
    network = timm.create_model("test_resnet", num_classes=2, in_chans=1)
    twins.save_timm(network, tmp_path / "m")
    usual = {"input_size": [3, SIDE, SIDE], "crop_pct": 0.9, "crop_mode": "border"}
    usual |= {"mean": [0.4] * 3, "std": [0.2] * 3}
    config = {"architecture": "test_resnet", "num_classes": 2, "pretrained_cfg": usual}
    config["label_names"] = {"1": "ill", "0": "well"}
    (tmp_path / "m/config.json").write_text(json.dumps(config))
    (found,) = open_networks(ModelSource(tmp_path / "m"))
    assert found.classes == ("well", "ill")
    picture = PIL.Image.fromarray(VIEW[:31]).convert("L")
    theirs = timm.data.create_transform(
        **usual | {"input_size": (1, SIDE, SIDE), "mean": [0.4], "std": [0.2]}
    )
    spec = found.preprocessing
    ours = normalised([model_view(Image(np.asarray(picture.convert("RGB"))), spec)], spec, CPU)
    assert ours[0].numpy() == pytest.approx(theirs(picture).numpy(), abs=1e-5)


@pytest.mark.parametrize("how", ["image", "channel", "range"])
def test_each_image_can_be_standardised(how):
    values = VIEW // [2, 3, 4] + 3.0
    wanted = {
        "image": (values - values.mean()) / values.std(),
        "channel": (values - values.mean(axis=(0, 1))) / values.std(axis=(0, 1)),
        "range": (values - values.min()) / np.ptp(values),
    }[how]
    batch = normalised([values.astype(np.uint8), VIEW], card(standardise=how).input, CPU)
    assert batch[0].permute(1, 2, 0).numpy() == pytest.approx(wanted, abs=1e-4)


@pytest.fixture(scope="module")
def oblong(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("oblong"), np.random.default_rng(0)
    for at in range(40):
        pixels = random.normal([150, 90, 40], 6, (SIDE, 2 * SIDE, 3)) * random.uniform(0.6, 1.2)
        pixels[14:34, 28:68, 0] += 40 * (at % 2)
        save(folder / ("well", "ill")[at % 2] / f"{at}.png", pixels.clip(0, 255).astype(np.uint8))
    return load_images(folder)


class Nearest(nn.Module):
    """Answers with the class whose training images lie nearest, and is unsure far from them."""

    def __init__(self, batch, labels):
        super().__init__()
        self.known, self.labels = batch.flatten(1), labels
        self.scale = torch.cdist(self.known, self.known).mean()

    def forward(self, batch):
        near = (-4 * torch.cdist(batch.flatten(1), self.known) / self.scale).exp()
        return 6 * torch.stack([near[:, self.labels == at].amax(1) for at in (0, 1)], dim=1)


@pytest.mark.parametrize("scaling", list(SCALINGS)[5:])
def test_set_up_finds_the_rarer_scalings(oblong, scaling):
    spec = scaled(card().input, scaling)
    batch = normalised([model_view(oblong.read(at), spec) for at in range(40)], spec, CPU)
    labels = np.array([case.label == "ill" for case in oblong.cases])
    network = Network(Nearest(batch, labels), size=(SIDE, SIDE), channels=3)
    found = propose([network], None, oblong, LabelRules(), SILENT).card
    assert (scaling_of(found.input), found.classes) == (scaling, ("well", "ill"))


def test_set_up_prefers_no_crop_on_noise_and_shows_it_as_close(oblong):
    for seed in range(6):
        labels = np.random.default_rng(seed).permutation(["well", "ill"] * 20).tolist()
        cases = (replace(c, label=label) for c, label in zip(oblong.cases, labels, strict=True))
        torch.manual_seed(seed)
        module = nn.Sequential(nn.Flatten(), nn.Linear(3 * SIDE**2, 2))
        network, images = Network(module, size=(SIDE, SIDE)), replace(oblong, cases=tuple(cases))
        best, *rest = propose([network], None, images, LabelRules(), SILENT).ranked
        others = [each for each in rest if each.card.input.resize != "stretch"]
        assert best.card.input.resize == "stretch"
        assert any(each.close for each in others)
        assert len({each.picture for each in (best, *others)}) == 3


def test_a_card_may_leave_outputs_unnamed_and_number_the_rest():
    spec = {"size": 9, "mean": 0, "std": 1, "window": {"center": 40, "width": 80}}
    assert ModelCard(classes=["a", "", None], input=spec).classes == ("a", "output 2", "output 3")
    for classes in ({"1": "b", "0": "a"}, {"b": 1, "a": 0}):
        assert ModelCard(classes=classes, input=spec).classes == ("a", "b")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lambda: "[" * 100_000, "nested too deeply"),
        (lambda: " " * 6_000_000, "limit of 5 MB"),
        (lambda: json.dumps({"classes": list(range(30_000))}), "more than 25,000 names"),
    ],
)
def test_a_card_beyond_a_limit_is_refused(tmp_path, text, message):
    (tmp_path / "c.json").write_text(text())
    with pytest.raises(InputError, match=message):
        read_card(tmp_path / "c.json")


def test_too_many_classes_or_cues_are_refused_before_the_model_is_opened(few, tmp_path):
    with pytest.raises(InputError, match="5,000 classes, and an audit can have at most 1,001"):
        few.audit(tmp_path / "none.pt", card=card(tuple(map(str, range(5000)))))
    with pytest.raises(InputError, match="41 cues"):
        few.audit(tmp_path / "none.pt", cues={f"cue {at}": few.masks for at in range(41)})


def test_a_hub_models_own_code_is_fetched_with_it(tmp_path, monkeypatch):
    def snapshot(_name, allow_patterns, token):
        on_the_hub = ["config.json", "model.safetensors", "modeling_own.py", "optimizer.pt"]
        for name in huggingface_hub.utils.filter_repo_objects(
            on_the_hub, allow_patterns=allow_patterns
        ):
            (tmp_path / name).touch()
        return tmp_path

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot)
    names = {file.name for file in hub.download("clinic/model").iterdir()}
    assert names == {"config.json", "model.safetensors", "modeling_own.py"}
