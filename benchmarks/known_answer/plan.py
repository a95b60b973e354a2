"""Which models and cues a run covers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Setup:
    source: str
    style: str
    family: str
    rare: bool = False
    temperatures: bool = False
    """Also audit each model with its logits multiplied by 0.02 and by 8."""
    decoys: tuple[str, ...] = ()
    side: int | None = None
    """The model's input size, in place of its family's."""

    @property
    def name(self) -> str:
        return f"{self.source}-{self.style}-{self.family}" + "-rare" * self.rare


RELIANCE = {"strong": (0.03, 0.97), "mild": (0.25, 0.75), "innocent": (0.5, 0.5)}
"""How often the cue is on the other classes, and on the favoured one, in training."""

INNOCENT_LIMIT, CLEAR_EFFECT = 0.03, 0.10
"""Of the true effect on the model's own score."""
TEST_RATES = (0.12, 0.88)
SEEDS = {"tune": 1, "measure": 3, "tune-real": 5, "real": 7, "cases": 9, "early": 11}
MARKS = {"tune-real": "even", "real": "odd", "cases": "all", "early": "all"}
"""The half of the real marks that each plan uses."""
_BLOBS = ("background", "anatomy")
ON_THE_LESION = ("outline", "edge", "no calipers", "darkest spot")

_REAL = (
    Setup("skin", "real ruler", "resnet", decoys=("background",)),
    Setup("skin", "real ink", "resnet", decoys=("anatomy",)),
    Setup("ultrasound", "calipers", "resnet", decoys=ON_THE_LESION),
    Setup("skin", "real ruler", "cnn"),
    Setup("skin", "real ink", "cnn"),
    Setup("ultrasound", "calipers", "cnn"),
)

PLANS = {
    "tune": (
        Setup("skin", "ruler", "cnn", temperatures=True, decoys=_BLOBS),
        Setup("skin", "ruler", "resnet"),
        Setup("skin", "ink", "resnet", decoys=_BLOBS),
        Setup("skin", "ink", "vit"),
        Setup("skin", "band", "resnet"),
        Setup("skin", "sticker", "cnn", rare=True),
        Setup("chest", "text", "resnet", decoys=_BLOBS),
        Setup("chest", "band", "cnn"),
        Setup("chest", "sticker", "vit"),
        Setup("skin", "stain", "resnet"),
        Setup("skin", "tag", "resnet"),
        Setup("skin", "drape", "cnn"),
        Setup("chest", "wire", "resnet"),
        Setup("chest", "date", "cnn"),
        Setup("outlined", "ruler", "resnet", decoys=("outline",)),
    ),
    "measure": (
        Setup("skin", "calliper", "vit", decoys=_BLOBS),
        Setup("chest", "side", "vit"),
        Setup("skin", "electrode", "resnet", decoys=_BLOBS),
        Setup("skin", "iodine", "resnet", temperatures=True),
        Setup("chest", "calliper", "resnet", decoys=_BLOBS),
        Setup("chest", "shield", "resnet"),
        Setup("skin", "iodine", "cnn", decoys=_BLOBS),
        Setup("skin", "shield", "cnn"),
        Setup("chest", "side", "cnn", temperatures=True, decoys=_BLOBS),
        Setup("chest", "electrode", "cnn", rare=True),
        Setup("three-class", "electrode", "cnn"),
        Setup("outlined", "electrode", "resnet", decoys=("outline",)),
        Setup("outlined", "electrode", "cnn", decoys=("outline",)),
    ),
    "tune-real": _REAL,
    "real": (Setup("skin", "real ink", "vit"), Setup("skin", "real ruler", "vit"), *_REAL),
    "early": (
        Setup("skin", "real ink", "cnn", decoys=("background",), side=64),
        Setup("chest", "side", "cnn", decoys=("background",), side=64),
        Setup("skin", "sticker", "cnn", decoys=("anatomy",), side=64),
        Setup("chest", "electrode", "cnn", decoys=("anatomy",), side=64),
    ),
    "cases": (
        Setup("skin", "real ruler", "resnet", side=160),
        Setup("skin", "real ink", "resnet", side=160),
        Setup("ultrasound", "calipers", "resnet", side=160),
    ),
}
