"""The one interface to a model, whatever file it came from."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import nn

from audit_engine.arrays import Floats, Pixels
from audit_engine.card import ModelCard
from audit_engine.errors import InputError
from audit_engine.models.architectures import NOT_A_CLASSIFIER
from audit_engine.provenance import Source

_SMALLEST_PROBABILITY = 1e-12


class Classifier(nn.Module):
    """Maps normalised images to one logit per class, in the card's order."""

    def __init__(
        self, network: nn.Module, card: ModelCard, *, file_format: str, source: Source | None = None
    ) -> None:
        super().__init__()
        self.network = network
        self.card = card
        self.file_format = file_format
        self.source = source or Source.at(None, {})
        self.device = torch.device("cpu")
        self.eval().float()

    def move_to(self, device: torch.device) -> None:
        self.to(device)
        self.device = device

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        output = self._scores(self.network(batch))
        if self.card.output == "probabilities":
            output = self._checked_probabilities(output)
            if output.shape[1] == 1:
                output = torch.cat([1 - output, output], dim=1)
            logs = output.clamp_min(_SMALLEST_PROBABILITY).log()
            return logs - logs.mean(dim=1, keepdim=True)
        return torch.cat([-output, output], dim=1) / 2 if output.shape[1] == 1 else output

    def as_batch(self, views: Sequence[Pixels]) -> torch.Tensor:
        """Normalise images that `model_view` has already fitted."""
        spec = self.card.input
        stacked = torch.from_numpy(np.stack(views)[..., : spec.channels]).to(self.device)
        mean, std = (torch.tensor(v, device=self.device) for v in (spec.mean, spec.std))
        return ((stacked / 255 - mean) / std).permute(0, 3, 1, 2).contiguous()

    def log_scores(self, views: Sequence[Pixels]) -> Floats:
        """Log-probabilities, which keep their detail where probabilities round to 0 or 1."""
        try:
            with torch.no_grad():
                logits = self(self.as_batch(views))
        except (RuntimeError, AssertionError, ValueError, torch.jit.Error) as error:
            spec = self.card.input
            raise InputError(
                f"The model failed on images of {spec.size[0]} x {spec.size[1]} pixels with "
                f"{spec.channels} channels: {last_line(error)}",
                f"Check the input size and channels in the model card. {NOT_A_CLASSIFIER}",
            ) from error
        if len(logits) != len(views) or not logits.isfinite().all():
            raise InputError(
                "The model did not return a finite score for every image.",
                "Check the mean and std in the model card, or ask for a fresh copy of the model.",
            )
        return np.asarray(logits.cpu().double().log_softmax(dim=1).numpy())

    def _scores(self, output: object) -> torch.Tensor:
        """The class scores out of whatever the network returned, as images x outputs."""
        if isinstance(output, Mapping) and output:
            output = output.get("logits", next(iter(output.values())))
        elif isinstance(output, tuple | list) and output:
            output = output[0]
        if not isinstance(output, torch.Tensor) or output.ndim == 0:
            raise InputError("The model does not return class scores.", NOT_A_CLASSIFIER)
        if sum(side > 1 for side in output.shape[1:]) > 1:
            raise InputError(
                "The model returns a map for each image, as a segmentation model does.",
                NOT_A_CLASSIFIER,
            )
        scores = output.reshape(len(output), -1)
        outputs, classes = scores.shape[1], len(self.card.classes)
        if outputs != classes and (outputs, classes) != (1, 2):
            raise InputError(
                f"The model gives {outputs} scores per image, but its card names {classes} "
                "classes.",
                "List every class that the model was trained on, in the model's own order.",
            )
        return scores

    @staticmethod
    def _checked_probabilities(output: torch.Tensor) -> torch.Tensor:
        if output.min() < -1e-4 or output.max() > 1 + 1e-4:
            raise InputError(
                "The model card says that the outputs are probabilities, but some lie outside "
                "0 to 1.",
                'Set the output to raw scores ("logits").',
            )
        if output.shape[1] > 1 and (output.sum(dim=1) - 1).abs().max() > 0.02:
            raise InputError(
                "The model's probabilities do not add up to 1, as happens when it scores several "
                "findings independently.",
                "CueCheck audits models that choose one class for each image.",
            )
        return output


def last_line(error: BaseException) -> str:
    """torch puts a traceback in front of the message of an error inside TorchScript."""
    lines = str(error).strip().splitlines()
    return lines[-1][:300] if lines else type(error).__name__
