"""Weights under a stranger's names and wrappers give the scores of the model they came from."""

import copy
import re
from collections import OrderedDict

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision
from torch import nn

from audit_engine import InputError
from audit_engine.models.load import load_classifier
from audit_engine.models.loaders import open_networks
from audit_engine.schema.sources import ModelSource
from tests.models.test_loading import expected, scores
from tests.scenes import SIDE, card, make_scene


def settled(network):
    """Give each batch norm statistics of its own, so that mixing two up changes the scores."""
    torch.manual_seed(1)
    for layer in network.modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            layer.momentum = None
            nn.init.uniform_(layer.weight, 0.5, 1.5)
    with torch.no_grad():
        network.train()(torch.rand(6, 3, SIDE, SIDE) * torch.rand(6, 3, 1, 1))
    return network.eval()


def named(**parts):
    return nn.Sequential(OrderedDict(parts))


@pytest.fixture(scope="module")
def stock():
    torch.manual_seed(0)
    return torchvision.models.resnet18(num_classes=2)


@pytest.fixture
def resnet(stock):
    return copy.deepcopy(stock)


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return make_scene(tmp_path_factory.mktemp("few"), count=6)


def with_fc(resnet, head):
    resnet.fc = head
    return resnet


class BothPools(nn.Module):
    def forward(self, x):
        return torch.cat([x.amax((2, 3)), x.mean((2, 3))], 1)


class RegisteredOutOfOrder(nn.Module):
    def __init__(self, resnet):
        super().__init__()
        self.out, self.encoder = nn.Linear(24, 2), with_fc(resnet, nn.Identity())
        self.hidden, self.bn = nn.Linear(512, 24), nn.BatchNorm1d(24)

    def forward(self, x):
        return self.out(self.bn(self.hidden(self.encoder(x)).relu()))


def wide():
    return nn.Linear(512, 24)


WRAPPERS = {
    "backbone and classifier": lambda r: named(
        backbone=with_fc(r, nn.Identity()), classifier=nn.Linear(512, 2)
    ),
    "children in a Sequential": lambda r: named(
        features=nn.Sequential(*list(r.children())[:-1]), flat=nn.Flatten(), top=nn.Linear(512, 2)
    ),
    "named layers": lambda r: with_fc(r, named(fc1=wide(), relu=nn.ReLU(), fc2=nn.Linear(24, 2))),
    "norm before activation": lambda r: with_fc(
        r, nn.Sequential(wide(), nn.Dropout(), nn.BatchNorm1d(24), nn.ReLU(), nn.Linear(24, 2))
    ),
    "activation before norm": lambda r: with_fc(
        r, nn.Sequential(wide(), nn.ReLU(), nn.BatchNorm1d(24), nn.Dropout(), nn.Linear(24, 2))
    ),
    "registered out of order": RegisteredOutOfOrder,
    "as fastai builds it": lambda r: nn.Sequential(
        nn.Sequential(*list(r.children())[:-2]),
        nn.Sequential(
            BothPools(),
            nn.BatchNorm1d(1024),
            nn.Dropout(),
            nn.Linear(1024, 24, bias=False),
            nn.ReLU(),
            nn.BatchNorm1d(24),
            nn.Linear(24, 2, bias=False),
        ),
    ),
}


def loaded(tmp_path, saved, suffix="pth", **fields):
    path = tmp_path / f"m.{suffix}"
    (torch.save if suffix == "pth" else safetensors.torch.save_file)(saved, path)
    return load_classifier(path, card().changed(**fields), trusted=False)


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapper_is_matched_by_its_structure(resnet, tmp_path, wrapper):
    network = settled(WRAPPERS[wrapper](resnet))
    for suffix in ("pth", "safetensors"):  # The second loses the layers' order.
        found = loaded(
            tmp_path, network.state_dict(), suffix, head_activation="relu", architecture="resnet18"
        )
        assert scores(found) == pytest.approx(expected(network), abs=1e-5)
        assert found.card.unused_weights == ()


def test_foreign_names_are_matched_in_order_or_refused_where_that_is_lost(tmp_path):
    network = settled(timm.create_model("mobilenetv3_small_050", num_classes=2))
    names = {"conv": "c", "bn": "n", "blocks": "stages", "classifier": "class_layers.out"}
    weights = {
        re.sub("|".join(names), lambda found: names[found[0]], key): value
        for key, value in network.state_dict().items()
    }
    found = loaded(tmp_path, weights, architecture="mobilenetv3_small_050")
    assert scores(found) == pytest.approx(expected(network), abs=1e-5)
    assert found.card.matched_by_shape
    with pytest.raises(InputError, match="do not fit"):
        loaded(tmp_path, weights, "safetensors", architecture="mobilenetv3_small_050")


def test_monais_resnet_has_no_stride_in_its_stem(resnet, tmp_path):
    resnet.conv1.stride = (1, 1)
    for stage in (resnet.layer2, resnet.layer3, resnet.layer4):
        stage[0].downsample[0].bias = nn.Parameter(torch.rand(stage[0].conv1.out_channels))
    found = loaded(tmp_path, resnet.state_dict(), architecture="resnet18")
    assert scores(found) == pytest.approx(expected(resnet), abs=1e-5)


def other_than(resnet, seed):
    torch.manual_seed(seed)
    return with_fc(copy.deepcopy(resnet), nn.Linear(512, 2))


def prefixed(**models):
    return {f"{p}.{k}": v for p, model in models.items() for k, v in model.state_dict().items()}


@pytest.mark.parametrize("layout", ["apart", "side by side"])
def test_a_moving_average_is_used_and_named_unless_the_card_chooses(resnet, few, tmp_path, layout):
    raw = other_than(resnet, 1)
    saved = {"model": raw.state_dict(), "ema": resnet.state_dict()}
    if layout == "side by side":
        saved = {"state_dict": prefixed(model=raw, ema=resnet) | {"ema.n_averaged": torch.ones(1)}}
    found = loaded(tmp_path, saved, architecture="resnet18")
    assert scores(found) == pytest.approx(expected(resnet), abs=1e-5)
    (other,) = found.card.unused_weights
    chosen = loaded(tmp_path, saved, architecture="resnet18", weights=(other,))
    assert scores(chosen) == pytest.approx(expected(raw), abs=1e-5)
    result = few.audit(tmp_path / "m.pth", steps=(), card=found.card)
    assert "a moving average" in next(f.text for f in result.findings if f.code == "weights_chosen")


def test_folds_are_averaged_and_other_models_asked_about(resnet, few, tmp_path):
    folds = [other_than(resnet, seed) for seed in range(2)]
    mean = np.mean([expected(fold) for fold in folds], axis=0)
    for saved in ([fold.state_dict() for fold in folds], nn.ModuleList(folds).state_dict()):
        found = loaded(tmp_path, saved, architecture="resnet18")
        assert scores(found) == pytest.approx(mean, abs=1e-5)
    described = card().changed(architecture="resnet18")
    for names in (("teacher", "student"), ("epoch_1", "epoch_2")):
        saved = {name: fold.state_dict() for name, fold in zip(names, folds, strict=True)}
        torch.save(saved, tmp_path / "m.pth")
        with pytest.raises(InputError, match=f'several models: "{names[0]}", "{names[1]}"'):
            few.audit(tmp_path / "m.pth", steps=(), card=described)


def test_a_head_is_chosen_by_its_width_and_strays_are_confirmed(resnet, few, tmp_path):
    described = card().changed(architecture="resnet18")
    heads = prefixed(body=resnet, age=nn.Linear(512, 7))
    found = loaded(tmp_path, heads, architecture="resnet18")
    assert scores(found) == pytest.approx(expected(resnet), abs=1e-5)
    assert found.card.unused_weights == ("age",)
    torch.save(prefixed(body=resnet, sex=nn.Linear(512, 2)), tmp_path / "m.pth")
    with pytest.raises(InputError, match=r'several outputs.*"body\.fc", "sex"'):
        few.audit(tmp_path / "m.pth", steps=(), card=described)
    torch.save(resnet.state_dict() | {"pool.p": torch.tensor([3.0])}, tmp_path / "m.pth")
    with pytest.raises(InputError, match=r'holds "pool\.p", which CueCheck cannot place'):
        few.audit(tmp_path / "m.pth", steps=(), card=described)
    result = few.audit(tmp_path / "m.pth", steps=(), card=described, accept_guess=True)
    assert "weights_unused" in [finding.code for finding in result.findings]
    with pytest.raises(InputError, match=r"attention\.weight is left over"):
        loaded(
            tmp_path,
            resnet.state_dict() | {"attention.weight": torch.ones(9, 512, 1, 1)},
            architecture="resnet18",
        )


def test_a_newer_pickle_needs_no_trust_and_runs_no_code(resnet, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    saved = {"state_dict": resnet.state_dict(), "note": Payload()}
    torch.save(saved, tmp_path / "m.pth", pickle_protocol=4)
    described = card().changed(architecture="resnet18")
    (found,) = open_networks(ModelSource(tmp_path / "m.pth", described))
    assert torch.equal(expected(found.module), expected(resnet))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("saver", ["torch_ema", "parameters only", "mmengine", "lightning"])
def test_an_average_is_found_as_each_library_saves_it(resnet, tmp_path, saver):
    raw, learned = other_than(resnet, 1).state_dict(), dict(resnet.named_parameters())
    saved = {
        "torch_ema": {"model": raw, "ema": {"decay": 0.9, "shadow_params": [*learned.values()]}},
        "parameters only": {"model": raw, "modelEMA": learned},
        "lightning": {"state_dict": resnet.state_dict(), "current_model_state": raw},
        "mmengine": {
            "state_dict": resnet.state_dict(),
            "ema_state_dict": {"steps": torch.tensor(9)} | raw,
        },
    }[saver]
    found = loaded(tmp_path, saved, architecture="resnet18")
    assert scores(found) == pytest.approx(expected(resnet), abs=1e-5)


def test_a_checkpoint_names_its_classes_and_a_vit_may_average_its_tokens(tmp_path):
    name = "vit_tiny_patch16_224"
    network = timm.create_model(name, num_classes=2, img_size=SIDE, global_pool="avg")
    saved = {"model": network.state_dict(), "class_to_idx": {"well": 1, "ill": 0}}
    torch.save(saved, tmp_path / "m.pth")
    (found,) = open_networks(ModelSource(tmp_path / "m.pth", card().changed(architecture=name)))
    assert found.classes == ("ill", "well")
    assert torch.equal(expected(found.module), expected(network))
