"""From a model and its training images to a new model on disk. This needs torch."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from audit_engine.base.errors import InputError, UntrainableError
from audit_engine.base.progress import Progress
from audit_engine.models.local import LocalModel
from audit_engine.schema.settings import METHOD_NAMES, MethodName, Settings
from audit_engine.workflows.repair import regimes
from audit_engine.workflows.repair.backbone import backbone_of, on_backbone, own_copy
from audit_engine.workflows.repair.choice import Choice, choose
from audit_engine.workflows.repair.held_out import hold_out
from audit_engine.workflows.repair.last_layer import LastLayer
from audit_engine.workflows.repair.request import RepairRequest, why_untrainable
from audit_engine.workflows.repair.saving import save, saver_for
from audit_engine.workflows.repair.training_set import TrainingSet
from audit_engine.workflows.repair.versions import Versions

_PIXELS_FOR_LAST_LAYER, _FEWEST_OF_A_CLASS = 50e6, 300
_WORTH_FINE_TUNING: tuple[MethodName, ...] = ("augment", "group-dro", "plain")
_WITH_NO_CUE: tuple[MethodName, ...] = ("group-dro", "jtt", "lff", "plain")
"""Each takes long, so with no method named, only the likeliest are tried, and the control."""


@dataclass(frozen=True)
class Retrained:
    path: Path
    choice: Choice
    fine_tuned: bool
    trained_on: int
    held_out: int


class Retrainer:
    def __init__(self, model: LocalModel, request: RepairRequest, settings: Settings) -> None:
        """Raises UntrainableError, before any slow work."""
        self._model, self._request, self._settings = model, request, settings
        if why := why_untrainable(model.file_format):
            raise _untrainable(why)
        if not any(weight.ndim > 1 for weight in model.classifier().parameters()):
            raise _untrainable("Its weights are frozen or out of reach.")
        try:
            classifier = own_copy(model)
        except Exception as error:  # The user's own code can hold anything.
            raise _untrainable("It cannot be copied.") from error
        if not (saver := saver_for(classifier)):
            raise _untrainable("It cannot be saved in a form that gives the same scores.")
        self._saver = saver
        self._cut: tuple[LastLayer, LocalModel] | None = None
        if not request.fine_tune:
            if (layer := LastLayer.of(classifier)) is None:
                raise InputError(
                    "The model's scores do not come from one last layer that could be retrained "
                    "alone.",
                    "Retrain every layer instead.",
                    "--fine-tune",
                )
            self._cut = (layer, backbone_of(model, layer))

    def to_audit(self, model: LocalModel) -> LocalModel:
        """The old model or the new one, in the form that is quickest to audit."""
        return on_backbone(model, self._model, *self._cut) if self._cut else model

    def sample_of(self, training: TrainingSet) -> TrainingSet:
        """One layer needs only so many images, and each costs more the larger the model's input."""
        height, width = self._model.card.input.size
        most = int(np.clip(_PIXELS_FOR_LAST_LAYER / (height * width), 800, 4000))
        most = max(most, _FEWEST_OF_A_CLASS * len(training.classes))
        return training.sampled(most, self._settings.seed) if self._cut else training

    def retrain(
        self, training: TrainingSet, versions: Versions, out: Path, progress: Progress
    ) -> Retrained:
        model, request, settings = self._model, self._request, self._settings
        library, edits = training.library, versions.edits
        reading, learning = progress.split(
            ("Showing the model its training images", 1), ("", 0.15 if self._cut else 20)
        )
        names = METHOD_NAMES if self._cut else _WORTH_FINE_TUNING if edits else _WITH_NO_CUE
        if request.method:  # The control costs nothing on the last layer.
            names = tuple(dict.fromkeys([request.method, "plain" if self._cut else request.method]))
        if self._cut:
            regime = regimes.last_layer(model, *self._cut, library, edits, settings, reading)
        else:
            regime = regimes.every_layer(model, library, edits, settings, request.epochs, reading)
        held = hold_out(training, settings.seed)
        threads = torch.get_num_threads()
        try:  # One layer's steps are so small that threads only wait for each other.
            torch.set_num_threads(1 if self._cut else threads)
            choice = choose(
                names, request.method, training, versions, held, regime, settings.seed, learning
            )
        except torch.OutOfMemoryError as error:
            raise InputError(
                "The graphics card has too little memory to retrain every layer of this model.",
                "Retrain only the last layer, or set CUDA_VISIBLE_DEVICES to nothing.",
            ) from error
        finally:
            torch.set_num_threads(threads)
        path = save(self._saver, choice.network, model.card.changed(repaired=True), out)
        return Retrained(path, choice, request.fine_tune, int((~held).sum()), int(held.sum()))


def _untrainable(why: str) -> UntrainableError:
    return UntrainableError(f"This model cannot be trained here. {why}")
