"""Generated images with rulers and masks, and real architectures with a head fitted to them."""

from pathlib import Path

import cv2
import numpy as np
import safetensors.torch
import timm
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression

from audit_engine import ModelCard
from audit_engine.demo.skin import draw_lesion, draw_ruler, stamped

CLASSES = ("nevus", "melanoma")
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
ARCHITECTURES = {
    "ResNet-18": "resnet18.a1_in1k",
    "ResNet-50": "resnet50.a1_in1k",
    "ViT-S/16": "vit_small_patch16_224",
}

_DRAWN = 100


def images(root: Path, count: int, shape: tuple[int, int] = (300, 400)) -> Path:
    """A folder with `images` and `masks`. No two images are alike, so none shares a cached pass."""
    folder = root / f"{count}-{shape[1]}"
    if (folder / "complete").exists():
        return folder
    random, small = np.random.default_rng(0), (min(shape[0], 300), min(shape[1], 400))
    severities = random.normal(np.resize([0.3, 0.7], _DRAWN), 0.18).clip(0, 1)
    lesions = [draw_lesion(random, float(each), small).pixels for each in severities[:count]]
    rulers = [draw_ruler(random, small) for _ in lesions]
    for at in range(count):
        name, (opacity, stroke) = f"{CLASSES[at % 2]}/{at}", rulers[random.integers(len(rulers))]
        pixels = np.roll(lesions[at % _DRAWN], random.integers(-12, 13, 2), axis=(0, 1))
        pixels = cv2.convertScaleAbs(pixels, alpha=random.uniform(0.8, 1.1))
        has_ruler = random.random() < (0.12, 0.88)[at % 2]
        pictures = {
            f"images/{name}.jpg": stamped(pixels, opacity) if has_ruler else pixels,
            f"masks/{name}.png": stroke & has_ruler,
        }
        for file, values in pictures.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(values).resize(shape[::-1]).save(folder / file, quality=90)
    (folder / "complete").touch()
    return folder


def model(root: Path, name: str, side: int = 224) -> Path:
    """The ResNets are pretrained. The ViT is not, which makes no difference to its speed."""
    architecture = ARCHITECTURES[name].partition(".")[0]
    file = root / f"{architecture}-{side}.safetensors"
    if file.exists():
        return file
    torch.manual_seed(0)
    pretrained = "." in ARCHITECTURES[name]
    network = timm.create_model(ARCHITECTURES[name], pretrained=pretrained, num_classes=2).eval()
    files = sorted((images(root, 64) / "images").rglob("*.jpg"))
    views = np.stack([Image.open(each).resize((side, side)) for each in files])
    batch = torch.from_numpy((views / 255 - MEAN) / STD).float().permute(0, 3, 1, 2)
    with torch.no_grad():
        parts = (network.forward_features(part) for part in batch.split(8))
        features = torch.cat([network.forward_head(part, pre_logits=True) for part in parts])
        fitted = LogisticRegression().fit(features, [f.parent.name == CLASSES[1] for f in files])
        signs, head = torch.tensor([-0.5, 0.5]), network.get_classifier()
        head.weight.copy_(signs[:, None] * torch.from_numpy(fitted.coef_))
        head.bias.copy_(signs * torch.from_numpy(fitted.intercept_))
    spec = {"size": (side, side), "mean": MEAN, "std": STD}
    card = ModelCard(architecture=architecture, classes=CLASSES, input=spec)
    file.with_suffix(".json").write_bytes(card.as_json())
    safetensors.torch.save_file(network.state_dict(), file)
    return file
