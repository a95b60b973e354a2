"""The model card: what cannot be read from the model file."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from audit_engine.base.files import read_bytes
from audit_engine.base.names import plain
from audit_engine.schema.record import Record, read_json


def _listed(value: object) -> object:
    return [value] if isinstance(value, int | float) else value


def _tidied(value: object) -> object:
    if isinstance(value, str):
        return int(value) if value.strip().isdecimal() else plain(value)
    return value


Tidied = BeforeValidator(_tidied)
Activation = Literal["relu", "gelu", "silu", "tanh", "none"]
Side = Annotated[int, Field(ge=4, le=4096)]
Numbers = Annotated[tuple[float, ...], BeforeValidator(_listed)]


class InputSpec(Record):
    """How an image becomes the model's input. `mean` and `std` apply to pixels in 0..1."""

    size: tuple[Side, Side]
    """Height, width."""
    channels: Annotated[Literal[1, 3], Tidied] = 3
    resize: Annotated[Literal["stretch", "crop", "pad", "stretch crop"], Tidied] = "stretch"
    interpolation: Annotated[Literal["bilinear", "bicubic", "nearest", "lanczos"], Tidied] = (
        "bilinear"
    )
    crop_fraction: float = Field(default=1.0, ge=0.25, le=1)
    """With `crop`, the part that is kept: 0.875 resizes to 256 before a crop of 224."""
    resampler: Annotated[Literal["pillow", "torch"], Tidied] = "pillow"
    """They round differently, which can move a score by 0.01."""
    centre: Annotated[Literal["round", "floor"], Tidied] = "round"
    """Where a crop starts if the margin is odd: as in torchvision, or as in transformers."""
    order: Annotated[Literal["rgb", "bgr"], Tidied] = "rgb"
    """The model's order of colours, which `mean` and `std` follow."""
    bits: Annotated[int | None, Tidied] = Field(
        default=None, ge=8, le=16, exclude_if=lambda bits: bits is None
    )
    """For 16-bit PNG and TIFF: 1 stands for `2**bits - 1`. None takes the depth that they use."""
    mean: Numbers
    std: Numbers

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if any(len(values) not in (1, self.channels) for values in (self.mean, self.std)):
            raise ValueError(f"needs one mean and one std for each of {self.channels} channels")
        if min(self.std) <= 0:
            raise ValueError("needs every std to be above zero")
        if max(self.mean) > 1 or max(self.std) > 4:
            raise ValueError("has a mean or std for pixels in 0..255: divide both by 255")
        return self


class ModelCard(Record):
    """Classes in the model's order, the kind of output, and the preprocessing.

    >>> spec = {"size": (96, 96), "mean": 0.5, "std": 0.25}
    >>> ModelCard(classes=("nevus", "melanoma"), input=spec).input.channels
    3
    """

    architecture: str | None = None
    """A torchvision or timm name. Bare weights are recognised without it."""
    head_activation: Annotated[Activation | None, Tidied] = None
    """Between the layers of a replaced head, which weights cannot show."""
    classes: tuple[str, ...]
    output: Annotated[Literal["logits", "probabilities"], Tidied] = "logits"
    multi_label: bool = False
    """Each class is a finding that is scored independently."""
    input: InputSpec
    guessed: bool = False
    """Found by trying cards on a sample, not stated by the model's author."""
    repaired: bool = False
    """Retrained by CueCheck, which every audit of it then says."""

    @field_validator("classes", mode="before")
    @classmethod
    def _numbers_as_names(cls, names: object) -> object:
        if isinstance(names, list):
            return [str(name) if isinstance(name, int) else name for name in names]
        return names

    @field_validator("classes")
    @classmethod
    def _distinct(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(names) < 2:
            raise ValueError("needs at least two names, even for a model with one output")
        if len({plain(name) for name in names} - {""}) < len(names):
            raise ValueError("has a blank or repeated name")
        return tuple(name.strip() for name in names)


def read_card(path: Path) -> ModelCard:
    remedy = "Correct the file, or describe the model in the window's form."
    values = read_json(path, what="model card", remedy=remedy)
    return ModelCard.checked(values, what=f"The model card {path}", remedy=remedy)


def find_card(model: Path) -> Path | None:
    """Return `<model name>.json` or `card.json` beside the model, or inside its folder."""
    folder = model if model.is_dir() else model.parent
    names = (f"{model.stem}.json", f"{model.name}.json", "card.json")
    files = [folder / name for name in names if (folder / name).is_file()]
    # A training log is often named after the model too.
    cards = (
        f
        for f in files
        if f.name == "card.json" or b"classes" in read_bytes(f, "model card").replace(b"\0", b"")
    )
    return next(cards, None)
