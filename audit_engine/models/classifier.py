"""A network as a torch module from normalised images to the logits of the audited task."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from audit_engine.base.arrays import Floats, Levels, Pixels
from audit_engine.base.errors import InputError, last_line
from audit_engine.data.task import Task, disease_number
from audit_engine.models.network import NOT_A_CLASSIFIER, main_output
from audit_engine.schema.card import InputSpec, ModelCard
from audit_engine.schema.settings import LabelRules

_SMALLEST_PROBABILITY = 1e-12
_PIXELS_PER_BATCH = 8 * 224 * 224
_LARGEST_BATCH = 32


class Classifier(nn.Module):
    """Maps normalised images to one logit for each class of its task."""

    def __init__(
        self, network: nn.Module, card: ModelCard, rules: LabelRules | None = None
    ) -> None:
        super().__init__()
        self.network = network
        self.card = card
        self.task = Task.of_card(card, rules or LabelRules())
        self.device = torch.device("cpu")
        self.eval().float()

    def with_network(self, network: nn.Module) -> "Classifier":
        """Return the same classifier around another way to compute the network's outputs."""
        return Classifier(network, self.card, self.task.rules)

    def with_card(self, card: ModelCard) -> "Classifier":
        """Return the same network, on the same device, under another card."""
        other = Classifier(self.network, card, self.task.rules)
        other.device = self.device
        return other

    @property
    def batch_size(self) -> int:
        """How many images suit the processor at once."""
        height, width = self.card.input.size
        return max(1, min(_LARGEST_BATCH, _PIXELS_PER_BATCH // (height * width)))

    def move_to(self, device: torch.device) -> None:
        self.to(device)
        self.device = device

    def as_batch(self, views: Sequence[Levels]) -> torch.Tensor:
        return normalised(views, self.card.input, self.device)

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        output = raw_scores(self.network, batch)
        outputs, classes = output.shape[1], len(self.card.classes)
        if outputs != classes and (outputs, classes) != (1, 2):
            raise InputError(
                f"The model gives {outputs} scores per image, but its card names {classes} "
                "classes.",
                "List every class that the model was trained on, in the model's own order.",
            )
        if self.card.output == "probabilities" and are_percentages(output):
            output = output / 100
        if self.task.output is not None:
            output = output[:, self.task.output, None]
        elif self.card.output == "disease sigmoid" and outputs == 2:
            own = output[:, disease_number(self.card.classes) or 0]
            sides = [1 - own, own] if disease_number(self.card.classes) else [own, 1 - own]
            output = torch.stack(sides, dim=1)
        if self.card.output != "logits":
            _check_probabilities(output, add_up=self.card.output == "probabilities")
            if output.shape[1] == 1:
                output = torch.cat([1 - output, output], dim=1)
            logs = output.clamp_min(_SMALLEST_PROBABILITY).log()
            output = logs - logs.mean(dim=1, keepdim=True)
        elif output.shape[1] == 1:
            output = torch.cat([-output, output], dim=1) / 2
        if self.task.groups:
            output = torch.stack([output[:, g].logsumexp(dim=1) for g in self.task.groups], dim=1)
        return output

    def log_scores(self, views: Sequence[Levels]) -> Floats:
        """Return log-probabilities, which keep their detail where probabilities round to 0 or 1."""
        with torch.no_grad():
            logits = self(self.as_batch(views))
        if not logits.isfinite().all():
            raise InputError(
                "The model did not return a finite score for every image.",
                "Check the mean and std in the model card, or ask for a fresh copy of the model.",
            )
        return np.asarray(logits.cpu().double().log_softmax(dim=1).numpy())


def noise_views(spec: InputSpec) -> list[Pixels]:
    """Return three fixed images of noise, to check a model on without any patient's image."""
    return list(np.random.default_rng(0).integers(0, 256, (3, *spec.size, 3), dtype=np.uint8))


def dimmed_noise_views(spec: InputSpec) -> list[Pixels]:
    """Return the images of noise, each darker than the last, so that a model tells them apart."""
    first, second, third = noise_views(spec)
    return [first, second // 2, third // 8]


def normalised(views: Sequence[Levels], spec: InputSpec, device: torch.device) -> torch.Tensor:
    """Return views as the model's input: images x channels x height x width."""
    stacked = torch.from_numpy(np.stack(views)[..., : spec.channels])
    if device.type == "cuda":
        stacked = stacked.contiguous().pin_memory()
    stacked = stacked.to(device, non_blocking=device.type == "cuda")
    stacked = stacked.flip(3) if spec.order == "bgr" else stacked
    mean, std = (torch.tensor(values, device=device) for values in (spec.mean, spec.std))
    values = _standardised(stacked / 255, spec.standardise) if spec.standardise else stacked / 255
    # `contiguous` would leave one channel with strides that break a model's `view`.
    return ((values - mean) / std).permute(0, 3, 1, 2).clone(memory_format=torch.contiguous_format)


def _standardised(values: torch.Tensor, how: str) -> torch.Tensor:
    over = (1, 2) if how == "channel" else (1, 2, 3)
    if how == "range":
        start = values.amin(over, keepdim=True)
        spread = values.amax(over, keepdim=True) - start
    else:
        spread, start = torch.std_mean(values, over, correction=0, keepdim=True)
    return (values - start) / spread.clamp_min(1e-6)


def raw_scores(network: nn.Module, batch: torch.Tensor) -> torch.Tensor:
    """Run the network, and return images x outputs out of whatever it gives."""
    try:
        output = main_output(network(batch))
    except (InputError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # Each library, and the user's own code, raises its own.
        channels, height, width = batch.shape[1:]
        raise InputError(
            f"The model failed on images of {height} x {width} pixels with {channels} channels: "
            f"{last_line(error)}",
            f"Check the input size and channels in the model card. {NOT_A_CLASSIFIER}",
        ) from error
    if len(batch) == 1 and output.ndim == 1:  # The model squeezed the batch away.
        output = output[None]
    if sum(side > 1 for side in output.shape[1:]) > 1:
        raise InputError(
            "The model returns a map for each image, as a segmentation model does.",
            NOT_A_CLASSIFIER,
        )
    if not output.is_floating_point():
        raise InputError(
            "The model returns whole numbers, such as a class or quantised scores.",
            "Ask its author for a version that returns its scores as decimal numbers.",
        )
    if len(output) != len(batch):
        raise InputError("The model does not return a score for each image.", NOT_A_CLASSIFIER)
    return output.reshape(len(output), -1).to(torch.promote_types(output.dtype, torch.float32))


def are_percentages(output: torch.Tensor) -> bool:
    return output.shape[1] > 1 and bool(((output.sum(dim=1) - 100).abs() < 0.1).all())


def _check_probabilities(output: torch.Tensor, *, add_up: bool) -> None:
    if output.min() < -1e-4 or output.max() > 1 + 1e-4:
        raise InputError(
            "The model card says that the outputs are probabilities, but some lie outside 0 to 1.",
            'Set the output to raw scores ("logits").',
        )
    if add_up and output.shape[1] > 1 and (output.sum(dim=1) - 1).abs().max() > 0.02:
        raise InputError(
            "The model's probabilities do not add up to 1, as happens when it scores several "
            "findings independently.",
            "Choose the one to audit, under “Classes” in the window. If instead the highest is its "
            "answer, say so in its description.",
            '--finding NAME, or "output": "sigmoids" in its card',
        )
