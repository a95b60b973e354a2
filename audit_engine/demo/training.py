"""Training a small network on images that exist both with and without a cue."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from audit_engine.base.arrays import Ints, Pixels
from audit_engine.base.progress import SILENT, Progress
from audit_engine.models.small_cnn import small_cnn

MEAN, STD = 0.5, 0.25
_BATCH = 32


def train(
    clean: Pixels,
    cued: Pixels,
    labels: Ints,
    *,
    cue_rates: Sequence[float],
    steps: int,
    seed: int,
    steadiness: float = 0.0,
    progress: Progress = SILENT,
) -> nn.Module:
    """Show each class with its cue at the rate in `cue_rates`.

    `steadiness` also penalises any difference between the two versions of an image, which makes
    a model ignore the cue on every machine rather than on most.
    """
    random = np.random.default_rng(seed)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = small_cnn(len(cue_rates)).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=steps)
    versions = np.stack([clean, cued])
    for step in range(steps):
        progress(step / steps)
        images = random.integers(len(labels), size=_BATCH // 2 if steadiness else _BATCH)
        shown = (random.random(len(images)) < np.asarray(cue_rates)[labels[images]]).astype(int)
        if steadiness:
            images, shown = np.tile(images, 2), np.r_[shown, 1 - shown]
        batch = versions[shown, images][:, :, :: random.choice([1, -1])].copy()
        logits = network((torch.from_numpy(batch).permute(0, 3, 1, 2) / 255 - MEAN) / STD)
        loss = nn.functional.cross_entropy(logits, torch.from_numpy(labels[images]))
        if steadiness:
            loss = loss + steadiness * nn.functional.mse_loss(*logits.chunk(2))
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()
    trained: nn.Module = network.to(memory_format=torch.contiguous_format).eval()
    return trained
