"""Training and test folders with a planted cue, a model that learned it, and its honest twin."""

import csv
import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from PIL import Image
from torch import nn

from audit_engine import ModelCard
from audit_engine.data.folders import load_images
from audit_engine.data.image import resized
from audit_engine.data.task import disease_number
from audit_engine.models.classifier import Classifier
from audit_engine.schema.settings import LabelRules
from benchmarks.known_answer import cues

SITE_RATES = {"north": (0.01, 0.99), "south": (0.09, 0.91)}
"""How often the cue is on healthy and on diseased images. It differs by site, as IRM needs."""
TEST_RATES = (0.1, 0.9)
STEPS = 220
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


@dataclass(frozen=True)
class Part:
    """Every image both without the cue and with it, and which of the two is on disk."""

    versions: np.ndarray
    labels: np.ndarray
    has_cue: np.ndarray

    @property
    def shown(self) -> np.ndarray:
        return self.versions[self.has_cue.astype(int), np.arange(len(self.labels))]


@dataclass(frozen=True)
class Planted:
    folder: Path
    card: ModelCard
    train: Part
    test: Part
    features: dict[bytes, torch.Tensor] = field(default_factory=dict)
    """Of the test images. Most repairs change only the last layer, and so share them."""

    def truth(self, model: Classifier) -> dict[str, float]:
        """Balanced accuracies on the true images, with no edit of CueCheck's."""
        test, network = self.test, model.network
        last, network.fc = network.fc, nn.Identity()
        below = hashlib.sha256(safetensors.torch.save(network.state_dict())).digest()
        with torch.no_grad():
            if below not in self.features:
                model.move_to(DEVICE)
                parts = np.array_split(np.concatenate(test.versions), len(test.labels) // 8)
                self.features[below] = torch.cat([network(model.as_batch(p)).cpu() for p in parts])
            right = last(self.features[below]).argmax(dim=1).numpy().reshape(2, -1) == test.labels
        everyone = np.arange(len(test.labels))
        classes = [test.labels == at for at in (0, 1)]

        def balanced(has_cue: np.ndarray) -> float:
            return float(np.mean([right[has_cue.astype(int), everyone][c].mean() for c in classes]))

        return {
            "given": balanced(test.has_cue),
            "reversed": balanced(test.labels == 0),
            "worst": float(min(side[c].mean() for side in right for c in classes)),
        }


def plant(source: Path, style: str, seed: int, side: int, folder: Path) -> Planted:
    """`source` has `train/`, `test/` and `metadata.csv`. Writes both parts, and their masks."""
    random, parts = np.random.default_rng(seed), {}
    for split in ("train", "test"):
        dataset = load_images(source, source / "metadata.csv", rules=LabelRules(split=split))
        classes = list(dataset.class_counts())
        classes = classes if disease_number(classes) else classes[::-1]
        labels = np.array([classes.index(case.label) for case in dataset.cases])
        clean = np.stack([dataset.pixels(at) for at in range(len(dataset))])
        cued, exact = cues.plant(style, clean, random)
        sites = random.choice(list(SITE_RATES), len(labels))
        rates = np.array([SITE_RATES[site] if split == "train" else TEST_RATES for site in sites])
        has_cue = random.random(len(labels)) < rates[np.arange(len(labels)), labels]
        rows = [("image", "label", "patient_id", "site")]
        for at, case in enumerate(dataset.cases):
            name = f"{split}-{at}.png"
            mask = cues.painted("loose", exact[at], random) if has_cue[at] else exact[at] & False
            _save(folder / split / name, (cued if has_cue[at] else clean)[at])
            _save(folder / f"{split}-masks" / name, mask)
            rows.append((name, case.label, case.patient, sites[at]))
        with (folder / f"{split}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        views = np.array([[resized(one, (side, side)) for one in each] for each in (clean, cued)])
        parts[split] = Part(views, labels, has_cue)
    spec = {"size": (side, side), "mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
    card = ModelCard(architecture="resnet18", classes=classes, input=spec)
    return Planted(folder, card, parts["train"], parts["test"])


def fine_tuned(planted: Planted, *, twin: bool, seed: int) -> Path:
    """A pretrained ResNet-18 with its last two stages trained, which is kept between runs.

    The twin sees the cue on both classes alike.
    """
    file = planted.folder / ("twin.safetensors" if twin else "shortcut.safetensors")
    file.with_suffix(".json").write_bytes(planted.card.as_json())
    if file.exists():
        return file
    import timm

    torch.manual_seed(seed)
    random, part = np.random.default_rng(seed), planted.train
    has_cue = random.random(len(part.labels)) < 0.5 if twin else part.has_cue
    views = Part(part.versions, part.labels, has_cue).shown
    network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=2)
    model = Classifier(network, planted.card)
    model.move_to(DEVICE)
    for name, weight in network.named_parameters():
        weight.requires_grad_(name.startswith(("layer3", "layer4", "fc")))
    network.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.train().parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-4, total_steps=STEPS)
    chances = 1 / np.bincount(part.labels)[part.labels] / 2
    for _ in range(STEPS):
        rows = random.choice(len(views), 32, p=chances)
        labels = torch.from_numpy(part.labels[rows]).to(DEVICE)
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(model.as_batch(views[rows])), labels).backward()
        optimiser.step()
        schedule.step()
    weights = {name: each.cpu().contiguous() for name, each in network.state_dict().items()}
    safetensors.torch.save_file(weights, file)
    return file


def _save(path: Path, array: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path, compress_level=1)
