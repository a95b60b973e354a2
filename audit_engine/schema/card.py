"""The model card: what cannot be read from the model file."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BeforeValidator, Field, field_validator, model_validator

from audit_engine.base.files import read_bytes
from audit_engine.base.names import plain
from audit_engine.schema.record import Record, read_json

MAX_CARD_BYTES, MAX_CLASSES = 5_000_000, 25_000
LOAD_MODEL, PREDICT = "load_model", "predict"
"""The outputs of a model.py that has both functions."""


def _listed(value: object) -> object:
    return [value] if isinstance(value, int | float | str) else value


def _square(value: object) -> object:
    return [value, value] if isinstance(value, int | str) else value


def _optional(default: Any) -> Any:
    """Return a field that is saved only where it has been given another value."""
    return Field(default=default, exclude_if=lambda value: value == default)


def _tidied(value: object) -> object:
    if isinstance(value, str):
        return int(value) if value.strip().isdecimal() else plain(value)
    return value


Tidied = BeforeValidator(_tidied)
Activation = Literal["relu", "gelu", "silu", "tanh", "none"]
Side = Annotated[int, Field(ge=4, le=4096)]
Numbers = Annotated[tuple[float, ...], BeforeValidator(_listed)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
HeadOrder = Literal["activation first", "norm first"]
Output = Literal["logits", "probabilities", "sigmoids", "disease sigmoid"]


class Window(Record):
    """The values that are shown from black to white. In CT they are Hounsfield units."""

    centre: float = Field(validation_alias=AliasChoices("centre", "center", "level"))
    width: float = Field(gt=0)
    offset: float = _optional(0)
    """What a PNG or TIFF has had added to its values, such as 32768."""


WindowChoice = Window | Literal["first", "table", "range"]
"""One window for every image, or each file's first window, its lookup table or its own range."""


class InputSpec(Record):
    """How an image becomes the model's input. `mean` and `std` apply to pixels in 0..1."""

    size: Annotated[tuple[Side, Side], BeforeValidator(_square)]
    """Height, width."""
    channels: Annotated[Literal[1, 3], Tidied] = 3
    resize: Annotated[Literal["stretch", "crop", "pad", "stretch crop"], Tidied] = "stretch"
    interpolation: Annotated[Literal["bilinear", "bicubic", "nearest", "lanczos"], Tidied] = (
        "bilinear"
    )
    crop_fraction: float = Field(default=1.0, ge=0.25, le=1)
    """With `crop`, the part that is kept: 0.875 resizes to 256 before a crop of 224."""
    padding: Annotated[Literal["black", "mean"], Tidied] = _optional("black")
    """With `pad`. `mean` fills with that colour and applies `crop_fraction`, as timm does."""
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
    window: Annotated[WindowChoice | None, Tidied] = _optional(None)
    """For DICOM and deep grey files. None leaves it to the files."""
    standardise: Annotated[Literal["image", "channel", "range"] | None, Tidied] = _optional(None)
    """Before `mean` and `std`: to mean 0 and spread 1, whole or by channel, or to fill 0..1."""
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
    head_order: Annotated[HeadOrder | None, Tidied] = _optional(None)
    """Where such a head has a norm beside its activation."""
    weights: Names = _optional(())
    """The ones to use, where the file holds several sets. More than one are averaged."""
    output_name: str | None = _optional(None)
    """The one to read, where the model has several outputs or heads."""
    classes: tuple[str, ...]
    output: Annotated[Output, Tidied] = "logits"
    """With `sigmoids` the highest wins. Of two, `disease sigmoid` reads only the disease's."""
    multi_label: bool = False
    """Each class is a finding that is scored independently."""
    input: InputSpec
    guessed: bool = False
    """Found by trying cards on a sample, not stated by the model's author."""
    repaired: bool = False
    """Retrained by CueCheck, which every audit of it then says."""
    unused_weights: Names = _optional(())
    """What the file holds beside the model that is run. CueCheck fills it in."""
    matched_by_shape: bool = _optional(False)
    """The weights' names are not the architecture's. CueCheck fills it in."""

    @field_validator("classes", mode="before")
    @classmethod
    def _named(cls, names: object) -> object:
        """Take numbers as names, and name the outputs that are left blank."""
        names = in_output_order(names) if isinstance(names, dict) else names
        if not isinstance(names, list | tuple):
            return names
        if len(names) > MAX_CLASSES:
            raise ValueError(f"has more than {MAX_CLASSES:,} names")
        texts = (str(name) if isinstance(name, int) else name for name in names)
        return [
            f"output {at}" if name is None or not str(name).strip() else name
            for at, name in enumerate(texts, 1)
        ]

    @field_validator("classes")
    @classmethod
    def _distinct(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(names) < 2:
            raise ValueError("needs at least two names, even for a model with one output")
        if len({plain(name) for name in names} - {""}) < len(names):
            raise ValueError("has a repeated name")
        return tuple(name.strip() for name in names)


def for_another_model(card: ModelCard) -> ModelCard:
    """Return the classes and preprocessing, without what holds only for this model's file."""
    kept = ("classes", "output", "multi_label", "input", "guessed")
    return ModelCard(**{name: getattr(card, name) for name in kept})


def in_output_order(names: dict[Any, Any]) -> list[Any]:
    """List the names of a mapping from positions to names, or from names to positions."""
    for positions, values in ((names.keys(), names.values()), (names.values(), names.keys())):
        by_position = dict(zip(map(str, positions), values, strict=True))
        if by_position.keys() == set(map(str, range(len(names)))):
            return [by_position[str(at)] for at in range(len(names))]
    raise ValueError("must be a list, or number its names from 0")


def read_card(path: Path) -> ModelCard:
    remedy = "Correct the file, or describe the model in the window's form."
    values = read_json(path, what="model card", remedy=remedy, most=MAX_CARD_BYTES)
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
