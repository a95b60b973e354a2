"""What a loader returns, and helpers that several loaders use."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from audit_engine.base.errors import InputError
from audit_engine.schema.card import Activation, InputSpec

NOT_A_CLASSIFIER = (
    "CueCheck audits classifiers of 2D images. Segmentation, detection and volume models are "
    "outside its scope."
)


@dataclass(frozen=True)
class Network:
    """A module that takes normalised images, channels first, with what its file tells of it."""

    module: nn.Module
    architecture: str | None = None
    head_activation: Activation | None = None
    usual: bool = False
    """So much commoner than others that fit the same weights that it needs no asking."""
    size: tuple[int, int] | None = None
    """Height and width, where no other will do."""
    channels: int | None = None
    classes: tuple[str, ...] | None = None
    multi_label: bool = False
    preprocessing: InputSpec | None = None
    has_outside_code: bool = False
    """Its scores depend on code that can change while its file does not."""


class Frozen(nn.Module):
    """Wraps what is not an ordinary module: it has no training mode, and may fix its batch."""

    def __init__(
        self,
        run: Callable[[torch.Tensor], object],
        *,
        batch: int | None = None,
        channels_last: bool = False,
    ) -> None:
        super().__init__()
        self.run, self._batch, self.channels_last = run, batch, channels_last

    def train(self, _mode: bool = True) -> "Frozen":
        return self

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        images = images.permute(0, 2, 3, 1).contiguous() if self.channels_last else images
        outputs = []
        for part in images.split(self._batch or len(images)):
            padding = part[-1:].expand((self._batch or len(part)) - len(part), *part.shape[1:])
            outputs.append(main_output(self.run(torch.cat([part, padding])))[: len(part)])
        return torch.cat(outputs)


def main_output(output: object) -> torch.Tensor:
    """Return the class scores out of a tensor, array, list, tuple or dictionary."""
    output = getattr(output, "logits", output)
    if isinstance(output, dict) and output:
        likely = (
            output[key]
            for key in ("logits", "logit", "scores", "probs", "out", "output", "pred")
            if key in output
        )
        output = next(likely, next(iter(output.values())))
    if isinstance(output, tuple) and output:
        output = output[0]
    if isinstance(output, list) and output and getattr(output[0], "ndim", 0) == 2:
        output = output[0]
    try:
        scores = torch.as_tensor(output)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError("The model does not return class scores.", NOT_A_CLASSIFIER) from error
    return scores.reshape(1) if scores.ndim == 0 else scores


def image_layout(shape: tuple[object, ...]) -> tuple[bool, int | None, tuple[int, int] | None]:
    """Read from an input's shape whether channels come last, their number, and any fixed size."""
    sides = [side if isinstance(side, int) and side > 0 else None for side in shape]
    if len(sides) != 4:
        raise InputError(f"The model takes input of shape {list(shape)}.", NOT_A_CLASSIFIER)
    last = sides[3] in (1, 3) and sides[1] not in (1, 3)
    channels, height, width = (sides[3], *sides[1:3]) if last else sides[1:]
    if channels not in (1, 3, None):
        raise InputError(f"The model takes images of {channels} channels.", NOT_A_CLASSIFIER)
    return last, channels, (height, width) if height and width else None


@contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """Let trusted code import its neighbours. They come last, so that they hide no package."""
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
