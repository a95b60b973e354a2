"""What a loader returns, and helpers that several loaders use."""

import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import torch
from torch import nn

from audit_engine.base.errors import InputError
from audit_engine.base.names import quoted
from audit_engine.schema.card import Activation, HeadOrder, InputSpec, ModelCard, Output

NOT_A_CLASSIFIER = (
    "CueCheck audits classifiers of 2D images. Segmentation, detection and volume models are "
    "outside its scope."
)
ASK_FOR_ONNX = (
    "Ask the model's author for an ONNX file, or for a model.py whose load_model() returns the "
    "trained model."
)
SIDES = (32, 64, 96, 128, 160, 224, 256, 299, 384, 512)
_RARER = (28, 48, 150, 180, 192, 200, 240, 260, 300, 320, 380, 448, 456, 480, 528, 600, 1024)
LIKELY_OUTPUTS = ("logits", "logit", "scores", "probs", "out", "output", "pred")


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
    head_order: HeadOrder | None = None
    output: Output | None = None
    """What it returns, where its file shows that."""
    output_name: str | None = None
    takes_bytes: bool = False
    """It scales the pixels itself, and can take only whole numbers from 0 to 255."""
    weights: tuple[str, ...] = ()
    """The ones that it runs, among the `sets` of a file that holds several."""
    sets: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()
    doubtful: bool = False
    """Some of the unused weights may have shaped the author's scores."""
    matched_by_shape: bool = False

    def reading(self, name: str | None) -> "Network":
        """Return the network that gives only the output of this name."""
        if name in (None, self.output_name):
            return self
        return replace(self, module=OneOutput(self.module, str(name)), output_name=name)

    def described(self, card: ModelCard) -> ModelCard:
        """Return the card with what the file itself tells, which outranks what was typed."""
        spec = card.input
        if self.takes_bytes:
            spec = spec.changed(mean=(0.0,), std=(1 / 255,), standardise=None)
        if self.output and not (self.output == "sigmoids" and card.output == "disease sigmoid"):
            card = card.changed(output=self.output)
        return card.changed(
            architecture=self.architecture or card.architecture,
            head_activation=self.head_activation,
            head_order=self.head_order,
            weights=self.weights,
            output_name=self.output_name or card.output_name,
            unused_weights=self.unused,
            matched_by_shape=self.matched_by_shape,
            multi_label=card.multi_label or self.multi_label,
            input=spec,
        )


class OneOutput(nn.Module):
    """Gives one output of a module that has several."""

    def __init__(self, network: nn.Module, name: str) -> None:
        super().__init__()
        self.network, self._name = network, name

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        outputs = named_outputs(self.network(images))
        if len(outputs) > 1 and self._name not in outputs:
            raise InputError(
                f'The model has no output called "{self._name}".', f"It has {quoted(outputs)}."
            )
        return outputs.get(self._name, next(iter(outputs.values())))


class Frozen(nn.Module):
    """Wraps what is not an ordinary module: it has no training mode, and may fix its batch."""

    def __init__(
        self,
        run: Callable[[torch.Tensor], object],
        *,
        batch: int | None = None,
        channels_last: bool = False,
        processor_only: bool = False,
    ) -> None:
        super().__init__()
        self.processor_only = processor_only
        self.run, self._batch, self.channels_last = run, batch, channels_last

    def train(self, _mode: bool = True) -> "Frozen":
        return self

    def forward(self, images: torch.Tensor) -> torch.Tensor | dict[str, torch.Tensor]:
        images = images.permute(0, 2, 3, 1).contiguous() if self.channels_last else images
        size, parts = self._batch or len(images), defaultdict(list)
        for part in images.split(size):
            padding = part[-1:].expand(size - len(part), *part.shape[1:])
            for name, output in named_outputs(self.run(torch.cat([part, padding]))).items():
                output = output[None] if size == 1 and output.ndim == 1 else output  # Squeezed.
                parts[name].append(output[: len(output) - len(padding)])
        joined = {name: torch.cat(each) for name, each in parts.items()}
        return joined if len(joined) > 1 else next(iter(joined.values()))


def named_outputs(output: object) -> dict[str, torch.Tensor]:
    """Return the tensors in a tensor, array, list, tuple or dictionary, the likeliest first.

    Those of a list or tuple are named by their place, from 1.
    """
    output = getattr(output, "logits", output)
    is_several = isinstance(output, tuple) or (
        isinstance(output, list) and any(getattr(each, "ndim", 0) >= 2 for each in output)
    )
    if isinstance(output, Mapping):
        parts = {str(name): output[name] for name in sorted(output, key=_unlikeliness)}
    else:
        listed = enumerate(cast(list[object], output) if is_several else [output], 1)
        parts = {str(at): each for at, each in listed}
    found = {}
    for name, part in parts.items():
        with suppress(TypeError, ValueError, RuntimeError):  # It is no array of numbers.
            found[name] = torch.atleast_1d(torch.as_tensor(part))
    if not found:
        raise InputError("The model does not return class scores.", NOT_A_CLASSIFIER)
    return {name: each for name, each in found.items() if each.is_floating_point()} or found


def main_output(output: object) -> torch.Tensor:
    """Return the likeliest class scores out of whatever a model gives."""
    return next(iter(named_outputs(output).values()))


def _is_named_as_scores(name: object) -> bool:
    return bool(re.search("logit|prob|score", str(name).lower()))


def _unlikeliness(name: object) -> tuple[bool, int]:
    place = LIKELY_OUTPUTS.index(name) if name in LIKELY_OUTPUTS else len(LIKELY_OUTPUTS)
    return not _is_named_as_scores(name), place


def trial_inputs(network: Network) -> Iterator[InputSpec]:
    """Yield the sizes and channels that a network may take, the commonest first."""
    sizes = [network.size] if network.size else [(side, side) for side in (224, *SIDES, *_RARER)]
    for size, channels in itertools.product(
        sizes, [network.channels] if network.channels else (3, 1)
    ):
        yield InputSpec.model_validate({"size": size, "channels": channels, "mean": 0, "std": 1})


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
