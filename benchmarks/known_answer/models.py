"""The audited models: small CNNs, and linear heads on pretrained ResNet and ViT features."""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import nn

from audit_engine import ModelCard
from audit_engine.data.image import resized
from audit_engine.demo import training
from audit_engine.models.small_cnn import small_cnn

SIDES = {"cnn": 96, "resnet": 112, "vit": 98}
_features: dict[bytes, torch.Tensor] = {}


def card_for(family: str, classes: Sequence[str], side: int | None = None) -> ModelCard:
    small = family == "cnn"
    spec = {
        "size": (side or SIDES[family],) * 2,
        "mean": training.MEAN if small else (0.485, 0.456, 0.406),
        "std": training.STD if small else (0.229, 0.224, 0.225),
    }
    return ModelCard.model_validate({"classes": classes, "input": spec})


class Backbone(nn.Module):
    """Frozen features, remembered by input, since several heads see the same edited images."""

    def __init__(self, family: str) -> None:
        super().__init__()
        self.family = family

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        batch = batch.cpu()
        keys = [hashlib.sha1(image.contiguous().numpy()).digest() for image in batch]
        new = [at for at, key in enumerate(keys) if key not in _features]
        if new:
            inputs = batch[new].contiguous(memory_format=torch.channels_last)
            output = _pretrained(self.family)(inputs)
            output = output if self.family == "resnet" else output.pooler_output
            _features.update(zip((keys[at] for at in new), output, strict=True))
        return torch.stack([_features[key] for key in keys])


class Tempered(nn.Module):
    def __init__(self, model: nn.Module, factor: float) -> None:
        super().__init__()
        self.model, self.factor = model, factor

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        return self.model(batch) * self.factor


def forget_features() -> None:
    _features.clear()


def outputs(model: nn.Module, card: ModelCard, pixels: np.ndarray) -> torch.Tensor:
    """Run a model without the audit's own code, so that the truth is independent of it."""
    mean, std = torch.tensor(card.input.mean), torch.tensor(card.input.std)
    views = torch.from_numpy(_views(pixels, card))
    with torch.no_grad():
        batches = (((part / 255 - mean) / std).permute(0, 3, 1, 2) for part in views.split(32))
        return torch.cat([model(batch) for batch in batches])


def trained(
    file: Path,
    family: str,
    card: ModelCard,
    versions: tuple[np.ndarray, np.ndarray],
    labels: np.ndarray,
    cue_rates: Sequence[float],
    seed: int,
) -> nn.Module:
    """Train on clean and cued `versions` of the images, or load what an earlier run trained."""
    classes = len(card.classes)
    model: nn.Module = small_cnn(classes)
    if family != "cnn":
        width = 512 if family == "resnet" else 384
        model = nn.Sequential(Backbone(family), nn.Linear(width, classes))
    if not file.exists():
        if family == "cnn":
            clean, cued = (_views(pixels, card) for pixels in versions)
            model = training.train(clean, cued, labels, cue_rates=cue_rates, steps=300, seed=seed)
            weights = model.state_dict()
        else:
            weights = _fit_head(family, card, versions, labels, cue_rates)
        file.parent.mkdir(parents=True, exist_ok=True)
        torch.save(weights, file)
    model.load_state_dict(torch.load(file))
    return model.eval()


def _fit_head(
    family: str,
    card: ModelCard,
    versions: tuple[np.ndarray, np.ndarray],
    labels: np.ndarray,
    cue_rates: Sequence[float],
) -> dict[str, torch.Tensor]:
    features = torch.cat([outputs(Backbone(family), card, pixels) for pixels in versions]).numpy()
    centre, scale = features.mean(axis=0), features.std(axis=0) + 1e-2
    rates = np.asarray(cue_rates)[labels]
    fitted = LogisticRegression(C=0.02, max_iter=500)
    fitted.fit((features - centre) / scale, np.tile(labels, 2), np.r_[1 - rates, rates])
    weight = fitted.coef_ / scale
    bias = fitted.intercept_ - weight @ centre
    if len(weight) == 1:
        weight, bias = np.r_[-weight, weight] / 2, np.r_[-bias, bias] / 2
    return {"1.weight": torch.tensor(weight).float(), "1.bias": torch.tensor(bias).float()}


def _views(pixels: np.ndarray, card: ModelCard) -> np.ndarray:
    return np.stack([resized(image, card.input.size) for image in pixels])


@cache
def _pretrained(family: str) -> nn.Module:
    if family == "resnet":
        import timm

        network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0)
        return network.eval().to(memory_format=torch.channels_last)
    from transformers import AutoModel

    return AutoModel.from_pretrained("facebook/dinov2-small").eval()
