import json
import pathlib

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision
from PIL import Image
from torch import nn
from torchvision import transforms

from audit_engine import InputError
from audit_engine.data.image import Image as NativeImage
from audit_engine.data.task import disease_number
from audit_engine.models.backends.device import try_device
from audit_engine.models.classifier import Classifier
from audit_engine.models.load import checked, load_classifier
from audit_engine.models.preprocess import model_view
from audit_engine.schema.card import read_card
from tests.scenes import SIDE, Reader, card, save_script

VIEW = np.random.default_rng(0).integers(0, 255, (SIDE, SIDE, 3), np.uint8)


def expected(network):
    with torch.no_grad():
        return network.eval()(torch.from_numpy(VIEW).permute(2, 0, 1)[None] / 255).softmax(1)[0]


def scores(classifier):
    return np.exp(classifier.log_scores([VIEW])[0])


class Then(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.reader, self.function = Reader(0.3), function

    def forward(self, batch):
        return self.function(self.reader(batch))


@pytest.fixture(scope="module")
def resnet():
    torch.manual_seed(0)
    return torchvision.models.resnet18(num_classes=2)


@pytest.mark.parametrize("form", ["bare", "checkpoint", "safetensors", "dropout head"])
def test_torchvision_weights_predict_as_the_original(tmp_path, resnet, form):
    weights, path = resnet.state_dict(), tmp_path / "model.pt"
    if form == "safetensors":
        safetensors.torch.save_file(weights, path)
    elif form == "checkpoint":
        torch.save({"epoch": 3, "state_dict": {f"module.{k}": v for k, v in weights.items()}}, path)
    elif form == "dropout head":
        torch.save({key.replace("fc.", "fc.1."): value for key, value in weights.items()}, path)
    else:
        torch.save(weights, path)
    assert scores(
        load_classifier(path, card().changed(architecture="resnet18"), trusted=False)
    ) == pytest.approx(expected(resnet), abs=1e-5)


@pytest.mark.parametrize("name", ["efficientnet_b0", "test_vit"])
def test_timm_weights_load_even_where_torchvision_has_the_same_name(tmp_path, name):
    network = timm.create_model(
        name, num_classes=3, **({"img_size": SIDE} if "vit" in name else {})
    )
    torch.save(network.state_dict(), tmp_path / "m.pth")
    described = card(("a", "b", "c")).changed(architecture=name)
    loaded = load_classifier(tmp_path / "m.pth", described, trusted=False)
    assert scores(loaded) == pytest.approx(expected(network), abs=1e-5)


@pytest.mark.parametrize(
    ("architecture", "classes", "message"),
    [
        ("resnet34", "ab", "is missing"),
        ("resnet18", "abc", "have 2 outputs"),
        ("resnet_18", "ab", 'Did you mean "resnet18"'),
        ("fcn_resnet50", "ab", "Segmentation"),
    ],
)
def test_weights_are_never_loaded_loosely(tmp_path, resnet, architecture, classes, message):
    torch.save(resnet.state_dict(), tmp_path / "m.pt")
    described = card(tuple(classes)).changed(architecture=architecture)
    with pytest.raises(InputError, match=message):
        load_classifier(tmp_path / "m.pt", described, trusted=False)


def test_torchscript_needs_trust(tmp_path):
    path = save_script(tmp_path / "m.pt", Reader())
    with pytest.raises(InputError, match="--trust-model"):
        load_classifier(path, card(), trusted=False)
    assert scores(load_classifier(path, card(), trusted=True)) == pytest.approx(expected(Reader()))


def test_code_in_a_pickle_does_not_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return pathlib.Path.touch, (tmp_path / "ran",)

    torch.save({"state_dict": Payload()}, tmp_path / "m.pt")
    with pytest.raises(InputError, match="could run code"):
        load_classifier(tmp_path / "m.pt", card(), trusted=False)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("function", "output"),
    [
        (lambda logits: logits[:, 1] - logits[:, 0], "logits"),
        (lambda logits: logits.softmax(1), "probabilities"),
        (lambda logits: logits.softmax(1)[:, 1:], "probabilities"),
        (lambda logits: 100 * logits.softmax(1), "probabilities"),
        (lambda logits: {"features": logits * 0, "logits": logits}, "logits"),
        (lambda logits: (logits, None), "logits"),
    ],
)
def test_every_kind_of_output_gives_the_same_scores(function, output):
    classifier = checked(Classifier(Then(function), card(output=output)))
    assert scores(classifier) == pytest.approx(expected(Reader(0.3)), abs=1e-5)


@pytest.mark.parametrize(
    ("network", "output", "message"),
    [
        (nn.Conv2d(3, 2, 1), "logits", "segmentation"),
        (nn.Conv3d(1, 2, 1), "logits", "2D images"),
        (Then(lambda logits: logits.softmax(1)), "logits", "already probabilities"),
        (Then(lambda logits: logits), "probabilities", "outside 0 to 1"),
        (Then(lambda logits: logits.repeat(1, 2)), "logits", "gives 4 scores"),
        (Then(lambda logits: logits + torch.randn_like(logits)), "logits", "training mode"),
        (Then(lambda logits: logits / 0), "logits", "finite"),
    ],
)
def test_a_model_that_would_be_misread_is_refused(network, output, message):
    with pytest.raises(InputError, match=message):
        checked(Classifier(network, card(output=output)))


def test_a_device_that_fails_leaves_the_model_working_on_the_cpu():
    classifier = Classifier(Reader(), card())
    assert try_device(classifier, torch.device("cuda:99")) == "gpu_failed"
    assert scores(classifier) == pytest.approx(expected(Reader()))


@pytest.mark.parametrize("shape", [(301, 450), (450, 333)])
def test_cropping_matches_torchvision(shape):
    pixels = np.random.default_rng(0).integers(0, 255, (*shape, 3), np.uint8)
    usual = transforms.Compose([transforms.Resize(256), transforms.CenterCrop(224)])
    spec = card(size=(224, 224), resize="crop", crop_fraction=0.875).input
    assert np.array_equal(model_view(NativeImage(pixels), spec), usual(Image.fromarray(pixels)))


def test_padding_centres_the_image_on_black():
    view = model_view(
        NativeImage(np.full((10, 20, 3), 200, np.uint8)), card(size=(8, 8), resize="pad").input
    )
    assert view[:, 0, 0].tolist() == [0, 0, 200, 200, 200, 200, 0, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"clases": []}, '"clases" is not a known field'),
        ({"classes": ["A", "a"]}, "repeated"),
        ({"input": {"size": [9, 9], "mean": [123, 116, 103], "std": 58}}, "divide both by 255"),
    ],
)
def test_a_faulty_card_names_the_fault(tmp_path, change, message):
    (tmp_path / "c.json").write_text(json.dumps(card().model_dump() | change))
    with pytest.raises(InputError, match=message):
        read_card(tmp_path / "c.json")


def test_a_card_may_be_typed_loosely():
    assert card(output=" Logits", resize="Crop", channels="3") == card(resize="crop")


def test_the_disease_is_not_taken_to_be_the_healthy_class():
    assert disease_number(["melanoma", "nevus"]) == 0
    assert disease_number(["No Finding", "effusion"]) == 1
    for names in (["Parasitized", "Uninfected"], ["COVID", "NonCOVID"], ["benign", "normal"]):
        assert disease_number(names) == 0
    assert disease_number(["left", "right"]) == 1
    assert disease_number(["left", "right"], "Left") == 0
