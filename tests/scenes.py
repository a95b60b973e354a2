"""Small image sets and models whose behaviour is known exactly.

A central disc is brighter in each later class. The cue is a red square near the edge.
"""

import csv
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

import audit_engine
from audit_engine import ModelCard, Settings

SIDE = 48
ROWS, COLUMNS = np.indices((SIDE, SIDE))
DISC = np.hypot(ROWS - 23.5, COLUMNS - 23.5) < 8


def card(classes=("well", "ill"), output="logits", **spec):
    spec = {"size": (SIDE, SIDE), "mean": 0, "std": 1, **spec}
    return ModelCard(classes=classes, output=output, input=spec)


class Reader(torch.nn.Module):
    """Adds `disc` times the evidence in the disc to `cue` times the presence of red."""

    def __init__(self, disc=1.0, cue=0.0, bias=0.0, temperature=1.0):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.tensor([disc, cue, bias]) / temperature)

    def forward(self, batch):
        disc = (batch[:, 1, 20:28, 20:28].mean(dim=(1, 2)) - 0.6) * 25
        red = (batch[:, 0] - batch[:, 1]).amax(dim=(1, 2)).clamp(0, 0.5) * 2
        score = self.weights[0] * disc + self.weights[1] * (red - 0.5) + self.weights[2]
        return torch.stack([-score, score], dim=1) / 2


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path)
    return path


def save_script(path, model):
    """On Windows, torch itself opens only paths in ASCII."""
    with warnings.catch_warnings(action="ignore"), path.open("wb") as file:
        torch.jit.save(
            torch.jit.trace(model, torch.rand(2, 3, SIDE, SIDE), check_trace=False), file
        )
    return path


def save_program(path, model):
    with path.open("wb") as file:
        torch.export.save(torch.export.export(model, (torch.rand(2, 3, SIDE, SIDE),)), file)


@dataclass
class Scene:
    root: Path
    classes: tuple
    names: list
    labels: np.ndarray
    has_cue: np.ndarray

    @property
    def images(self):
        return self.root / "images"

    @property
    def masks(self):
        return self.root / "masks"

    def table(self, patients):
        path = self.root / "labels.csv"
        with path.open("w", newline="", encoding="utf-8") as file:
            rows = zip(self.names, (self.classes[at] for at in self.labels), patients, strict=True)
            csv.writer(file).writerows([("image", "label", "patient_id"), *rows])
        return path

    def audit(self, model, *, steps=("ablation",), settings=None, **options):
        options = {
            "data": self.images,
            "card": card(self.classes),
            "cues": {"square": self.masks},
            **options,
        }
        chosen = Settings(steps=steps, **(settings or {}))
        return audit_engine.audit(model=model, settings=chosen, **options)


def make_scene(
    root,
    *,
    count=120,
    rates=(0.15, 0.85),
    classes=("well", "ill"),
    colours=None,
    seed=0,
    overlap=14,
):
    """Writes `images`, the same without cues in `clean`, `masks`, and the disc in `anatomy`."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % len(classes)
    has_cue = (np.arange(count) // len(classes) * 0.618 + 0.3) % 1 < np.take(rates, labels)
    names = [f"{classes[label]}/secret{at:04}.png" for at, label in enumerate(labels)]
    for name, label, cued in zip(names, labels, has_cue, strict=True):
        grey = random.normal(90, 2, (SIDE, SIDE))
        grey[DISC] += 63 + 40 * (label - 0.5) + random.normal(0, overlap)
        pixels = np.stack([grey.clip(0, 255).astype(np.uint8)] * 3, axis=2)
        save(root / "clean" / name, pixels)
        mask = np.zeros((SIDE, SIDE), dtype=bool)
        if cued:
            top, left = random.permutation([random.choice([3, 40]), random.integers(3, 41)])
            pixels[top : top + 5, left : left + 5] = colours[label] if colours else (240, 60, 60)
            mask[top - 2 : top + 7, left - 2 : left + 7] = True
        save(root / "images" / name, pixels)
        save(root / "masks" / name, mask)
        save(root / "anatomy" / name, DISC)
    return Scene(root, classes, names, labels, has_cue)


class Layered(torch.nn.Module):
    """A Reader whose evidence goes through a last layer, and so can be retrained."""

    def __init__(self, rows=((0.0, 0.0), (0.3, 8.0)), ending=None):
        super().__init__()
        self.last, self.ending = torch.nn.Linear(2, len(rows)), ending or torch.nn.Identity()
        self.last.weight.data, self.last.bias.data = torch.tensor(rows), torch.zeros(len(rows))

    def forward(self, batch):
        disc = (batch[:, 1, 20:28, 20:28].mean(dim=(1, 2)) - 0.6) * 25
        red = (batch[:, 0] - batch[:, 1]).amax(dim=(1, 2)).clamp(0, 0.5) * 2
        return self.ending(self.last(torch.stack([disc, red - 0.5], dim=1)))


def make_text_scene(root):
    """Sixteen images. The eight ill say PORTABLE, and five of the well have a name."""
    random, font = np.random.default_rng(0), ImageFont.load_default(22)
    for at in range(16):
        grey = random.normal(90, 2, (240, 240))
        grey[80:160, 80:160] += 63 + 40 * (at % 2 - 0.5)
        image = Image.fromarray(grey.astype(np.uint8))
        words = "PORTABLE" if at % 2 else "WINTERBOTTOM" if at < 10 else ""
        ImageDraw.Draw(image).text((10, 10), words, 255, font)
        save(root / ("well", "ill")[at % 2] / f"{at}.png", np.asarray(image))
    return root
