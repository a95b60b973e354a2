"""python -m benchmarks.corner_patch

A teaching experiment: a square or a bar under noise, and a clean corner that agrees with the
class 95% of the time. The model turns to the corner only once the shape is hard to see. CueCheck
sees the agreeing test set alone, and must predict the accuracy on a reversed one.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

import audit_engine
from audit_engine.models.load import load_classifier

SIDE, CORNER = 16, 3
AUDITED, TRAINING, TRUTH = 3000, 10_000, 20_000
LOW, HIGH = -4.0, 5.0
"""The range of values that is stored in 8 bits."""

CARD = audit_engine.ModelCard(
    classes=("bar", "square"),
    input={
        "size": (SIDE, SIDE),
        "channels": 1,
        "mean": -LOW / (HIGH - LOW),
        "std": 1 / (HIGH - LOW),
    },
)


def draw(
    random: np.random.Generator, count: int, noise: float, agreement: float, *, inside: bool
) -> tuple[np.ndarray, np.ndarray]:
    """With `inside`, the cue is not the corner but the shape's size: one pixel larger, or not."""
    labels = random.integers(2, size=count)
    cues = np.where(random.random(count) < agreement, labels, 1 - labels)
    images = np.zeros((count, SIDE, SIDE))
    for image, label, cue in zip(images, labels, cues, strict=True):
        height, width = np.array((5, 5) if label else (2, 9)) + (cue if inside else 0)
        top, left = (SIDE - np.array([height, width])) // 2 + random.integers(-1, 2, 2)
        image[top : top + height, left : left + width] = 1
    images += random.normal(0, noise, images.shape)
    if not inside:
        images[:, :CORNER, :CORNER] = cues[:, None, None]
    return np.rint((images.clip(LOW, HIGH) - LOW) * 255 / (HIGH - LOW)).astype(np.uint8), labels


def as_batch(images: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(images)[:, None] / 255 * (HIGH - LOW) + LOW


def train(
    random: np.random.Generator, noise: float, agreement: float, *, inside: bool
) -> nn.Module:
    torch.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * 4 * 4, 2)),
    )
    optimiser = torch.optim.Adam(model.parameters(), 2e-3)
    for _ in range(300):
        images, labels = draw(random, 128, noise, agreement, inside=inside)
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(as_batch(images)), torch.from_numpy(labels)).backward()
        optimiser.step()
    return model.eval()


def accuracy(
    model: nn.Module, random: np.random.Generator, noise: float, agreement: float, *, inside: bool
) -> float:
    images, labels = draw(random, TRUTH, noise, agreement, inside=inside)
    with torch.no_grad():
        answers = torch.cat([model(part).argmax(dim=1) for part in as_batch(images).split(500)])
    return float((answers.numpy() == labels).mean())


def save(folder: Path, images: np.ndarray, labels: np.ndarray) -> None:
    for label in CARD.classes:
        (folder / label).mkdir(parents=True)
    for at, (image, label) in enumerate(zip(images, labels, strict=True)):
        Image.fromarray(image).save(folder / CARD.classes[label] / f"{at}.png")


def corner_mask(folder: Path) -> Path:
    corner = np.zeros((SIDE, SIDE), dtype=bool)
    corner[:CORNER, :CORNER] = True
    Image.fromarray(corner).save(folder / "corner.png")
    return folder / "corner.png"


def repaired(noise: float = 1.5) -> str:
    """The shortcut model, retrained in full from a folder in which the corner still agrees."""
    random = np.random.default_rng(0)
    model = train(random, noise, 0.95, inside=False)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name, count in (("test", AUDITED), ("train", TRAINING)):
            save(folder / name, *draw(random, count, noise, 0.95, inside=False))
        repair = audit_engine.repair_model(
            model=model,
            card=CARD,
            data=folder / "test",
            cues={"corner": corner_mask(folder)},
            train=folder / "train",
            method="augment",
            fine_tune=True,
            out=folder / "out",
            settings=audit_engine.Settings(steps=("ablation",)),
        )
        new = load_classifier(folder / "out" / repair.model, CARD, trusted=True)
    old, now = (
        " and ".join(f"{accuracy(each, random, noise, a, inside=False):.1%}" for a in (0.95, 0.05))
        for each in (model, new)
    )
    return f"Agreeing and reversed: {old}. Repaired: {now} ({repair.outcome})."


def row(name: str, noise: float, *, trained_with: float = 0.95, inside: bool = False) -> str:
    random = np.random.default_rng(0)
    model = train(random, noise, trained_with, inside=inside)
    truth = accuracy(model, random, noise, 0.05, inside=inside)

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        save(folder / "images", *draw(random, AUDITED, noise, 0.95, inside=inside))
        result = audit_engine.audit(
            model=model,
            card=CARD,
            data=folder / "images",
            cues={"corner": corner_mask(folder)},
            settings=audit_engine.Settings(steps=("ablation",)),
        )
    (cue,) = result.cues
    figures = (result.baseline.accuracy.value, truth, cue.reversed.accuracy.value)
    return f"| {name} | {' | '.join(f'{100 * value:.1f}' for value in figures)} | `{cue.verdict}` |"


def main() -> None:
    print("| Noise | Cue agrees | Reversed, truth | Reversed, predicted | Verdict on the corner |")
    print("| --- | --- | --- | --- | --- |")
    for noise in (0, 0.3, 0.6, 1.0, 1.5):
        print(row(str(noise), noise), flush=True)
    print(row("1.5, cue randomised in training", 1.5, trained_with=0.5), flush=True)
    print(row("1.5, cue inside the shape", 1.5, inside=True))
    print(f"\n{repaired()}")


if __name__ == "__main__":
    main()
