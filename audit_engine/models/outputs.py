"""Finding out, on images of noise, which of a network's outputs are scores, and of what kind."""

from dataclasses import replace

import torch
from torch import nn

from audit_engine.models.classifier import (
    are_percentages,
    dimmed_noise_views,
    normalised,
    raw_scores,
)
from audit_engine.models.network import LIKELY_OUTPUTS, Network, named_outputs
from audit_engine.schema.card import InputSpec, Output


def by_output(network: Network, spec: InputSpec, classes: int | None) -> list[Network]:
    """Return the network once for each output that could score so many classes.

    Outputs that rank the classes alike, as logits and their softmax do, count as one.
    """
    with torch.no_grad():
        try:
            outputs = named_outputs(network.module(batch := _noise(spec)))
        except Exception:  # Running it for its scores gives the message.
            return [network]
    scores = {
        name: output.reshape(len(output), -1).double()
        for name, output in outputs.items()
        if len(output) == len(batch) and sum(side > 1 for side in output.shape[1:]) < 2
    }
    fitting: dict[str, torch.Tensor] = {}
    for name, output in sorted(scores.items(), key=lambda each: -each[1].shape[1]):
        fits = classes in (None, max(2, output.shape[1]))
        if fits and not any(is_same_score(output, other) for other in fitting.values()):
            fitting[name] = output
    if list(fitting) in ([], list(outputs)[:1]):
        return [network]
    names = [name for name in fitting if "aux" not in name.lower()] or list(fitting)
    names = [name for name in names if name in LIKELY_OUTPUTS] or names
    # Of outputs that have only numbers, the first is nearly always the answer.
    return [replace(network.reading(name), usual=name == "1") for name in names]


def probed_output(module: nn.Module, spec: InputSpec) -> tuple[Output, bool]:
    """Return what the module's outputs seem to be, and whether that is sure.

    A softmax is sure. So is a sigmoid that extreme inputs drive to both of its bounds.
    """
    batch = _noise(spec).to(next((p.device for p in module.parameters()), "cpu"))
    with torch.no_grad():
        raw = raw_scores(module, batch)
        if are_percentages(raw):
            return "probabilities", True
        if raw.min() < 0 or raw.max() > 1:
            return "logits", True
        rounding = 2e-3 if torch.equal(raw, raw.half().to(raw.dtype)) else 1e-5
        if raw.shape[1] > 1 and (raw.sum(dim=1) - 1).abs().max() < rounding:
            return "probabilities", True
        wild = torch.cat([raw, *(raw_scores(module, batch * gain) for gain in (20, -20))])
    if not (wild.min() >= 0 and wild.max() <= 1):
        return "logits", True
    is_sure = bool(wild.min() < 0.01 and wild.max() > 0.99)
    return "sigmoids" if raw.shape[1] > 1 else "probabilities", is_sure


def _noise(spec: InputSpec) -> torch.Tensor:
    return normalised(dimmed_noise_views(spec), spec, torch.device("cpu"))


def is_same_score(one: torch.Tensor, other: torch.Tensor) -> bool:
    """Return whether one output follows from the other, as a softmax does from its logits."""

    def follows(a: torch.Tensor, b: torch.Tensor) -> bool:
        forms: tuple[torch.Tensor, ...] = (
            a,
            a.sigmoid(),
            a.softmax(1),
            a.softmax(1)[:, -1:],
            a.log_softmax(1),
        )
        forms += tuple(each.amax(1, keepdim=True) for each in forms)  # Its confidence.
        return any(
            form.shape == b.shape and torch.allclose(form, b, atol=1e-4, rtol=1e-3)
            for form in forms
        )

    return follows(one, other) or follows(other, one)
