import numpy as np
import pytest
import timm
import torch
import torchvision
from torch import nn

from audit_engine.analyses.maps import MAPPERS
from audit_engine.models.classifier import Classifier
from tests.scenes import Reader, card, make_scene, save_script


def test_a_telling_cue_gives_the_label_away_whatever_the_model_does(scene):
    result = scene.audit(Reader(), steps=("probe",))
    probe = result.cues[0].cue_only
    assert probe.gives_away_label
    assert probe.presence.auc.value == pytest.approx(0.85, abs=0.05)
    assert probe.shuffled_auc == pytest.approx(0.5, abs=0.06)
    assert probe.model.auc.value == 0.5
    assert result.cues[0].verdict == "not_tested"


def test_a_cue_that_is_spread_evenly_does_not(tmp_path):
    scene = make_scene(tmp_path, rates=(0.5, 0.5))
    assert scene.audit(Reader(), steps=("probe",)).cues[0].cue_only.gives_away_label is False


def test_the_pixel_probe_reads_a_cue_wherever_it_lies(tmp_path):
    scene = make_scene(tmp_path, rates=(1, 1), colours=[(200, 60, 60), (200, 60, 90)])
    probe = scene.audit(Reader(), steps=("probe",)).cues[0].cue_only
    assert probe.auc.value > 0.98
    assert probe.shape.auc.value < 0.65
    assert probe.presence is None


class RedDetector(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, 1, 1, bias=False), nn.ReLU(), nn.AvgPool2d(2))
        self.features[0].weight.data = torch.tensor([1.0, -1.0, 0.0]).reshape(1, 3, 1, 1)

    def forward(self, batch):
        return 1000 * self.features(batch).mean(dim=(2, 3)) - 3


def test_every_method_finds_the_cue_that_the_model_reads(scene):
    result = scene.audit(RedDetector(), steps=("attribution",))
    for method in result.attribution.methods:
        (share,) = method.shares
        assert share.area == pytest.approx(81 / 48**2)
        assert share.attribution > 6 * share.area, method.method
    assert result.attribution.methods[0].layer == "features"


def test_maps_that_do_not_depend_on_the_weights_are_flagged(scene):
    class Unmoved(RedDetector):
        def __init__(self):
            super().__init__()
            self.features.requires_grad_(False)
            self.features[0].weight.data = torch.ones(1, 3, 1, 1)

        def forward(self, batch):
            return self.features(batch).square().mean(dim=(2, 3))

    methods = scene.audit(Unmoved(), steps=("attribution",)).attribution.methods
    assert [method.depends_on_model for method in methods] == [False] * 3


def test_torchscript_is_not_offered_grad_cam(scene, tmp_path):
    path = save_script(tmp_path / "m.pt", RedDetector())
    methods = scene.audit(path, trust_model=True, steps=("attribution",)).attribution.methods
    assert [method.unavailable is None for method in methods] == [False, True, True]


def _swin():
    return timm.models.SwinTransformer(
        img_size=64, embed_dim=16, depths=(2, 2), num_heads=(2, 2), window_size=4, num_classes=2
    )


@pytest.mark.parametrize(
    ("build", "layer"),
    [
        (lambda: torchvision.models.resnet18(num_classes=2), "layer4"),
        (lambda: torchvision.models.DenseNet(8, (1, 1), 8, num_classes=2), "features"),
        (lambda: timm.create_model("test_vit", img_size=64, num_classes=2), "blocks.5.norm1"),
        (
            lambda: torchvision.models.VisionTransformer(64, 8, 1, 2, 16, 16, num_classes=2),
            "encoder.layers.encoder_layer_0.ln_1",
        ),
        (_swin, "layers.1.blocks.1.norm1"),
    ],
)
def test_grad_cam_chooses_its_layer(build, layer):
    classifier = Classifier(build(), card(size=(64, 64)))
    mapper = MAPPERS["grad_cam"](classifier)
    assert mapper.layer == layer
    assert mapper.evidence(np.full((64, 64, 3), 90, np.uint8), 1).shape == (64, 64)


@pytest.mark.parametrize(
    "build",
    [
        lambda: timm.create_model("test_vit", img_size=64, patch_size=8, depth=1, num_classes=2),
        _swin,
    ],
)
def test_grad_cam_on_a_trained_transformer_points_at_the_cue(build):
    torch.manual_seed(0)
    network, random = build(), np.random.default_rng(0)

    def image(cued, top=None, left=None):
        pixels = random.integers(80, 120, (64, 64, 3), np.uint8)
        top, left = random.integers(0, 48, 2) if top is None else (top, left)
        if cued:
            pixels[top : top + 16, left : left + 16] = (250, 20, 20)
        return pixels

    classifier = Classifier(network, card(size=(64, 64), mean=0.4, std=0.25))
    optimiser, labels = torch.optim.Adam(network.parameters(), 2e-3), torch.arange(8) % 2
    for _ in range(40):
        optimiser.zero_grad()
        batch = classifier.as_batch([image(label) for label in labels])
        nn.functional.cross_entropy(classifier(batch), labels).backward()
        optimiser.step()
    evidence = MAPPERS["grad_cam"](classifier).evidence(image(True, 8, 40), 1)
    assert evidence[8:24, 40:56].sum() / evidence.sum() > 3 * 16**2 / 64**2
