"""A small network that learns a cue from a few painted images, and finds it in the rest.

It starts from nothing, so it needs no download and owes nothing to the audited model. Ten images
are enough because each painted cue is also pasted, turned and rescaled, onto the other images.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import nn

from audit_engine.base.arrays import Mask, Pixels
from audit_engine.base.progress import SILENT, Progress
from audit_engine.cues.inpainting import inpaint
from audit_engine.cues.refined_mask import RefinedMask
from audit_engine.data.cue import Region
from audit_engine.data.image import resized, shape_within
from audit_engine.data.masks import encode_mask, fit_mask, grown, with_rim

_SHARE_OF_USUAL = 0.45
"""An image needs this much of the painted images' evidence to count as showing the cue."""
_UNREVIEWED, _SMALLER = 0.6, 0.65
_FEWEST_STEPS, _PIXELS_PER_STEP, _LATER_STEPS = 150, 100, 25
"""Larger images hold more that could be mistaken for the cue, and take longer to learn."""
_CROP, _BATCH, _STRIDE = 48, 40, 4


@dataclass
class _Example:
    pixels: Pixels
    mask: Mask
    area: float
    erased: Pixels
    """The same image with its cue painted out."""
    places: np.ndarray
    """Rows and columns inside the cue."""
    hard_negatives: np.ndarray
    """Rows and columns outside it that the network has mistaken for it."""


class PatchNetwork:
    def __init__(self, seed: int = 0) -> None:
        self._random = np.random.default_rng(seed)
        self._examples: dict[str, _Example] = {}
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self._network = _network().to(memory_format=torch.channels_last)
        self._optimiser = torch.optim.AdamW(self._network.parameters(), weight_decay=0.05)
        self._backgrounds: list[Pixels] = []
        self._trained, self._cut = False, 0.0

    def add_example(self, name: str, pixels: Pixels, mask: Mask | None) -> None:
        """Add or replace a reviewed image, at its working size. An empty mask means cue-free."""
        painted = (
            fit_mask(mask, pixels.shape) if mask is not None else np.zeros(pixels.shape[:2], bool)
        )
        erased, core = pixels, painted
        if painted.any():
            core = RefinedMask.of(pixels, Region((encode_mask(painted),))).hole(pixels.shape)
            erased = inpaint(pixels, core)
        places = np.argwhere(core if core.any() else painted)
        self._examples.pop(name, None)
        self._examples[name] = _Example(
            pixels, painted, float(painted.mean()), erased, places, places[:0]
        )

    def add_background(self, pixels: Pixels) -> None:
        """Add an unreviewed image.

        Nearly any spot of one is free of the cue, and they add variety.
        """
        self._backgrounds.append(pixels)

    def remove_example(self, name: str) -> None:
        self._examples.pop(name, None)

    def fit(self, progress: Progress = SILENT) -> None:
        """Train: at length the first time, and briefly after that."""
        size = int(np.median([example.mask.size for example in self._examples.values()]))
        first = _FEWEST_STEPS + size // _PIXELS_PER_STEP
        steps, peak = (_LATER_STEPS, 1e-3) if self._trained else (first, 8e-3)
        for step in range(steps):
            progress(step / steps)
            if step % 100 == 50 or (self._trained and step == 0):
                self._mine_hard_negatives()
            self._optimiser.param_groups[0]["lr"] = peak * min((step + 1) / 10, 1 - step / steps)
            crops, masks = zip(*(self._crop() for _ in range(_BATCH)), strict=True)
            logits = self._network.train()(_as_input(np.stack(crops)))
            wanted = nn.functional.avg_pool2d(
                torch.from_numpy(np.stack(masks)).float()[:, None], _STRIDE
            )
            loss = nn.functional.binary_cross_entropy_with_logits(logits, wanted)
            self._optimiser.zero_grad()
            loss.backward()
            self._optimiser.step()
        self._trained = True
        marked = [example.pixels for example in self._examples.values() if example.mask.any()]
        self._cut = max(
            0.0,
            _SHARE_OF_USUAL
            * float(np.median([self._evidence(self._logits(p)) for p in marked[-15:]])),
        )

    def predict(self, pixels: Pixels) -> tuple[float, Mask]:
        """Return a score from 0 to 1, and a mask that is empty unless the score is above a half.

        It also scores a smaller copy, in which a larger make of the cue has a familiar size.
        """
        shape = shape_within(pixels.shape, round(_SMALLER * max(pixels.shape[:2])))
        scales = [self._logits(version) for version in (pixels, resized(pixels, shape))]
        evidences = [self._evidence(each) for each in scales]
        chosen = int(evidences[0] <= self._cut)
        logits, own, evidence = scales[chosen], evidences[chosen], max(evidences)
        score = float(1 / (1 + np.exp((self._cut - evidence) / 2)))
        if evidence <= self._cut:
            return score, np.zeros(pixels.shape[:2], bool)
        full = cv2.resize(logits, pixels.shape[1::-1], interpolation=cv2.INTER_LINEAR)
        _, parts = cv2.connectedComponents((full > -1).astype(np.uint8))
        sure = np.unique(parts[full >= min(own / 2, full.max())])
        return score, with_rim(np.isin(parts, sure[sure > 0]))

    def _evidence(self, logits: np.ndarray) -> float:
        """Average the surest cells, as many as make up a fifth of the cue's usual size."""
        areas = [example.area for example in self._examples.values() if example.area]
        cells = max(3, round(0.2 * float(np.median(areas)) * logits.size))
        return float(np.sort(logits, axis=None)[-cells:].mean())

    def _logits(self, pixels: Pixels) -> np.ndarray:
        margin = 4 * _STRIDE  # In training, crops that reach past the edge are mirrored too.
        padded = np.pad(pixels, ((margin, margin), (margin, margin), (0, 0)), mode="reflect")
        with torch.no_grad():
            logits = self._network.eval()(_as_input(padded[None]))[0, 0, 4:-4, 4:-4]
        return np.ascontiguousarray(logits.numpy())

    def _mine_hard_negatives(self) -> None:
        for example in list(self._examples.values())[-40:]:
            logits = self._logits(example.pixels)
            outside = ~grown(fit_mask(example.mask, logits.shape), 2)
            cut = np.quantile(logits[outside], 0.99) if outside.any() else np.inf
            example.hard_negatives = np.argwhere(outside & (logits >= cut)) * _STRIDE

    def _crop(self) -> tuple[np.ndarray, Mask]:
        """Draw a cue in place, a cue pasted elsewhere, a cue painted out, or some other spot."""
        random, examples = self._random, list(self._examples.values())
        marked = [example for example in examples if len(example.places)]
        donor, host = (pool[random.integers(len(pool))] for pool in (marked, examples))
        draw = random.random()
        at_cue = self._placement(donor.places[random.integers(len(donor.places))])
        if self._backgrounds and random.random() < _UNREVIEWED:
            pixels = self._backgrounds[random.integers(len(self._backgrounds))]
            nowhere = donor.places[:0]
            host = _Example(pixels, np.zeros(pixels.shape[:2], bool), 0, pixels, nowhere, nowhere)
        if len(host.hard_negatives) and random.random() < 0.5:
            at_host = self._placement(
                host.hard_negatives[random.integers(len(host.hard_negatives))]
            )
        else:
            at_host = self._placement(random.random(2) * host.mask.shape)
        if draw < 0.2:
            crop, mask = _cut(donor.pixels, at_cue), _cut(donor.mask, at_cue)
        elif draw < 0.45:
            cue, below = _cut(donor.pixels, at_cue), _cut(donor.erased, at_cue)
            ground = _cut(host.pixels, at_host)
            change = (cue - below) * random.uniform(0.5, 1.2)
            # A dark mark scales with the light that falls on it.
            crop = ground + change * np.where(change < 0, (ground + 20) / (below + 20), 1)
            mask = np.maximum(_cut(donor.mask, at_cue), _cut(host.mask, at_host))
        elif draw < 0.5:
            crop, mask = _cut(donor.erased, at_cue), np.zeros((_CROP, _CROP))
        else:
            crop, mask = _cut(host.pixels, at_host), _cut(host.mask, at_host)
        gain = random.uniform(0.8, 1.2) * random.uniform(0.94, 1.06, 3)
        return (crop * gain).clip(0, 255).astype(np.float32), mask > 0.5

    def _placement(self, centre: np.ndarray) -> np.ndarray:
        """Return where each pixel of a crop comes from: near `centre`, turned, flipped and
        rescaled.
        """
        random = self._random
        angle = random.integers(4) * np.pi / 2 + random.uniform(-0.8, 0.8) * (random.random() < 0.5)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        turn *= np.exp(random.uniform(-0.3, 0.3)) * np.array([random.choice([-1, 1]), 1])
        middle = centre[::-1] + random.uniform(-0.3, 0.3, 2) * _CROP
        return np.column_stack([turn, middle - turn @ np.full(2, _CROP / 2)])


def _cut(values: np.ndarray, placement: np.ndarray) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    source = values.view(np.uint8)
    crop = cv2.warpAffine(
        source, placement, (_CROP, _CROP), flags=flags, borderMode=cv2.BORDER_REFLECT_101
    )
    return crop.astype(np.float32)


def _as_input(images: np.ndarray) -> torch.Tensor:
    """Return the colours, and each pixel against its neighbourhood, in which faint
    marks stand out.
    """
    colours = torch.from_numpy(np.ascontiguousarray(images)).permute(0, 3, 1, 2) / 255
    grey = (colours.mean(dim=1, keepdim=True) + 0.1).log()
    around = nn.functional.avg_pool2d(grey, 7, 1, 3, count_include_pad=False)
    parts = [(colours - 0.5) * 2, torch.tanh((grey - around) * 10)]
    return torch.cat(parts, dim=1).contiguous(memory_format=torch.channels_last)


def _network() -> nn.Sequential:
    def layer(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
        size = 4 if stride == 2 else 3  # An even size keeps the output centred on its pixels.
        convolution = nn.Conv2d(inputs, outputs, size, stride, dilation, dilation, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))

    return nn.Sequential(
        layer(4, 16, stride=2),
        layer(16, 32, stride=2),
        layer(32, 32),
        layer(32, 32, dilation=2),
        layer(32, 32, dilation=3),
        nn.Conv2d(32, 1, 1),
    )
