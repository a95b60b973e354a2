"""The two ways to retrain: a linear probe on cached features, or fine-tuning every layer."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import special
from torch import nn

from audit_engine.base.arrays import Floats, Ints
from audit_engine.base.errors import InputError
from audit_engine.base.folders import cache_folder
from audit_engine.base.progress import Progress
from audit_engine.base.threads import prefetched
from audit_engine.cues.edits import Chain
from audit_engine.data.image_set import ImageSet
from audit_engine.data.task import Task, disease_number
from audit_engine.inference.backend_choice import choose_backend, fall_back
from audit_engine.inference.cache import Cache
from audit_engine.inference.scorer import Request, Scorer
from audit_engine.models.backends.choice import DriftError
from audit_engine.models.backends.device import use_best_device
from audit_engine.models.classifier import Classifier
from audit_engine.models.predictor import Predictor
from audit_engine.models.preprocess import model_view
from audit_engine.schema.settings import Settings
from audit_engine.workflows.repair.backbone import features_in, own_copy
from audit_engine.workflows.repair.last_layer import LastLayer
from audit_engine.workflows.repair.loop import Schedule, detached_copy

_DECAYS = (0.003, 0.03, 0.3)
_HEAD = Schedule(steps=400, batch=128, rate=0.02, decay=0, optimiser=torch.optim.Adam)
_FEWEST_STEPS = 100

Edits = Sequence[Sequence[Chain]]
"""By version, then by image."""


@dataclass(frozen=True)
class Regime:
    fresh: Callable[[], nn.Module]
    inputs: Callable[[int, Ints], torch.Tensor]
    schedules: Sequence[Schedule]
    """Each method is tried with each."""
    finished: Callable[[nn.Module], nn.Module]
    """From what was trained to the whole network, on the processor."""


class _AtThreshold(nn.Module):
    """Training parts the classes at 0.5, and this moves that point to the clinic's threshold."""

    def __init__(self, inner: nn.Module, task: Task, settings: Settings) -> None:
        super().__init__()
        self.inner, self.offset = inner, torch.zeros(len(task.classes))
        if (disease := disease_number(task.classes, settings.disease)) is not None:
            self.offset[disease] = float(special.logit(settings.threshold))

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        return torch.sub(self.inner(batch), self.offset.to(batch.device))


def linear_probe(
    model: Predictor,
    layer: LastLayer,
    backbone: Predictor,
    training: ImageSet,
    edits: Edits,
    settings: Settings,
    cache: Cache,
    progress: Progress,
) -> Regime:
    features = _features(backbone, training, edits, cache, progress)
    has_bias = layer.bias is not None
    centre = features.mean(axis=(0, 1)) * has_bias
    spread = np.sqrt(np.square(features - centre).mean(axis=(0, 1)))
    scale = spread + 0.1 * spread.mean() + 1e-9  # A feature that is nearly dead is not blown up.
    standard = torch.from_numpy(((features - centre) / scale).astype(np.float32))
    at_threshold = _AtThreshold(nn.Identity(), model.task, settings)

    def fresh() -> nn.Module:
        head = nn.Linear(layer.width, len(model.task.classes), bias=has_bias)
        for each in head.parameters():
            nn.init.zeros_(each)
        return head if has_bias else _AtThreshold(head, model.task, settings)

    def finished(head: nn.Module) -> nn.Module:
        weight, *bias = (each.detach().double() for each in head.parameters())
        weight = weight / torch.from_numpy(scale)
        shift = sum(bias) - weight @ torch.from_numpy(centre) + at_threshold.offset
        classifier = own_copy(model)
        layer.fill(classifier, weight.float(), shift.float())
        return classifier.network

    schedules = [replace(_HEAD, decay=decay) for decay in _DECAYS]
    return Regime(fresh, lambda version, images: standard[version, images], schedules, finished)


def fine_tuning(
    model: Predictor,
    training: ImageSet,
    edits: Edits,
    settings: Settings,
    epochs: int,
    progress: Progress,
) -> Regime:
    classifier = own_copy(model)
    use_best_device(classifier)
    views = _views(classifier, training, edits, progress)
    weights = sum(each.numel() for each in classifier.parameters())
    batch = max(16, classifier.batch_size)
    schedule = Schedule(
        steps=max(_FEWEST_STEPS, epochs * len(training) // batch),
        batch=batch,
        rate=float(np.clip(0.4 / np.sqrt(weights), 2e-5, 2e-3)),  # Larger networks need gentler.
        decay=0.1,
        optimiser=torch.optim.AdamW,
    )

    def fresh() -> nn.Module:
        network = _AtThreshold(detached_copy(classifier), model.task, settings)
        for each in network.parameters():
            each.requires_grad_(each.is_floating_point())
        return network

    def inputs(version: int, images: Ints) -> torch.Tensor:
        return classifier.as_batch(list(views[version, images]))

    def finished(trained: nn.Module) -> nn.Module:
        return trained.get_submodule("inner.network").cpu()

    return Regime(fresh, inputs, [schedule], finished)


def _features(
    backbone: Predictor, training: ImageSet, edits: Edits, cache: Cache, progress: Progress
) -> Floats:
    """Return the last layer's inputs: versions x images x features."""
    first, rest = progress.split(("", 1), ("", 1.3 * len(edits)))

    def score() -> Floats:
        scorer = Scorer(backbone, training, cache, first)
        requests = {str(n): [Request(*pair) for pair in enumerate(e)] for n, e in enumerate(edits)}
        rows = [np.arange(len(training)), *scorer.score(requests, rest).values()]
        return features_in(np.array([scorer.log_scores(each) for each in rows]))

    choose_backend(backbone, [training], len(training) * (1 + len(edits)), cache)
    try:
        return score()
    except DriftError as error:
        fall_back(backbone, error, cache)
        return score()


def _views(
    classifier: Classifier, training: ImageSet, edits: Edits, progress: Progress
) -> np.ndarray:
    """Return the views: versions x images, in a nameless file that goes when it is closed."""
    spec, dtype = classifier.card.input, np.dtype(np.float32 if training.deep else np.uint8)
    shape = (1 + len(edits), len(training), *spec.size, 3)

    def versions(at: int) -> bytes:
        image = training.read(at)
        every = [image, *(each[at].apply(image, training) for each in edits)]
        return np.array([model_view(each, spec) for each in every], dtype).tobytes()

    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache_folder()) as file:
            for at, content in enumerate(prefetched(versions, range(shape[1]), training.threads)):
                progress(at / shape[1])
                file.write(content)
            file.flush()
            return np.memmap(file, dtype, "r", shape=(shape[1], shape[0], *shape[2:])).swapaxes(
                0, 1
            )
    except OSError as error:
        raise InputError(
            f"The edited training images need {np.prod(shape) * dtype.itemsize / 1e9:.1f} GB in "
            f"{cache_folder()}, which could not be written.",
            "Make room on the disk, or retrain only the last layer.",
        ) from error
