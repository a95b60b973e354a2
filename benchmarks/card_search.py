"""python -m benchmarks.card_search DIR...: how often set-up finds a model's true preprocessing.

Each folder holds `train` and `test`, with a subfolder per class. A small network is trained under
each scaling in turn, and set-up then searches on the test images with no card.
"""

import argparse
import itertools
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from torch import nn

from audit_engine.base.progress import SILENT
from audit_engine.data.folders import load_images
from audit_engine.models.card_search import propose
from audit_engine.models.classifier import normalised
from audit_engine.models.network import Network
from audit_engine.models.preprocess import model_view
from audit_engine.models.small_cnn import small_cnn
from audit_engine.schema.card import InputSpec
from audit_engine.schema.recipes import scaled, scaling_of, scalings_for
from audit_engine.schema.settings import LabelRules

SIZE, TRAINED_ON, STEPS = (64, 64), 600, 250


def trained(batch: torch.Tensor, labels: torch.Tensor, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    network = small_cnn(2)
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=STEPS)
    for _ in range(STEPS):
        rows = torch.randint(len(batch), (32,))
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(batch[rows]), labels[rows]).backward()
        optimiser.step()
        schedule.step()
    return network.eval()


def measure(folder: Path, seeds: range, counts: Counter[str]) -> None:
    train = load_images(folder / "train").in_review_order()
    train, test = train.take(range(min(TRAINED_ON, len(train)))), load_images(folder / "test")
    images = [train.read(at) for at in range(len(train))]
    classes = sorted(train.class_counts())
    labels = torch.tensor([classes.index(case.label) for case in train.cases])
    for scaling, seed in itertools.product(scalings_for(colour=images[0].has_colour), seeds):
        spec = scaled(InputSpec(size=SIZE, mean=0, std=1), scaling)
        batch = normalised([model_view(i, spec) for i in images], spec, torch.device("cpu"))
        network = Network(trained(batch, labels, seed), size=SIZE, channels=3)
        sample = test.take(np.random.default_rng(seed).permutation(len(test))[:200])
        proposal = propose([network], None, sample, LabelRules(), SILENT)
        found = proposal.card.input
        close = [scaling_of(each.card.input) for each in proposal.ranked if each.close]
        counts["models"] += 1
        counts["scaling proposed"] += scaling_of(found) == scaling
        counts["scaling proposed or too close to call"] += scaling in (scaling_of(found), *close)
        counts["crop or padding wrongly proposed"] += found.resize != "stretch"
        print(
            f"{folder.name}, {scaling}, seed {seed}: {scaling_of(found)}, {found.resize}; {close}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 2), metavar=("FIRST", "END"))
    arguments, totals = parser.parse_args(), Counter[str]()
    for each in arguments.folders:
        measure(each, range(*arguments.seeds), totals)
    for name, count in totals.items():
        print(f"{name}: {count}")
