"""What the help with marking hands to the window. Importing this does not import torch."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from audit_engine.base.arrays import Pixels

TextGroupKind = Literal["all", "rest", "terms", "numbers", "words"]


@dataclass(frozen=True)
class Opinion:
    answer: str
    score: float
    """For the class that the model gave the untouched image."""


@dataclass(frozen=True)
class ModelAnswer:
    answer: str
    score: float
    right: bool


@dataclass(frozen=True)
class Proposals:
    masks: dict[str, bytes]
    scores: dict[str, float]
    """Also of the images whose mask stays as it was."""
    unreadable: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class TextGroup:
    """Lines of burnt-in text that say the same, all of them, or all but the commonest."""

    kind: TextGroupKind
    terms: str
    """What they say, if that is only standard terms such as R or PORTABLE."""
    counts: dict[str, int]
    """By label, the images that have it."""
    masks: dict[str, bytes]
    """A proposal for every image."""
    pictures: list[Pixels]


@dataclass(frozen=True)
class FoundText:
    groups: list[TextGroup]
    totals: dict[str, int]
    """By label, the images that were read."""
    unreadable: int


@dataclass(frozen=True, eq=False)
class Overlay:
    method: str
    colours: np.ndarray
    """RGBA."""
    box: tuple[float, float, float, float]
    """Left, top, width and height of what the model sees, as shares of the image."""


@dataclass(frozen=True)
class WhatIf:
    before: Opinion
    after: Opinion | None
    picture: Pixels | None
    overlay: Overlay | None


@dataclass(frozen=True)
class Suspect:
    """A hypothesis: something that recurs, or a place, which may be a shortcut."""

    name: str
    fixed: bool
    in_the_middle: bool
    reaction: float
    """How far taking it away moves the model's standard score."""
    label_auc: float
    """How well it tells the labels apart, for the class that it suits best."""
    goes_with: str | None
    share: float
    """Of the sample's images, those that have it."""
    area: float
    """The share of an image that it covers."""
    masks: dict[str, bytes]
    """Its clearest examples, by image."""
    pictures: list[Pixels]


@dataclass(frozen=True)
class Suspects:
    ranked: list[Suspect]
    sample: tuple[str, ...]
    """The images that suggested them, which therefore cannot confirm them."""
