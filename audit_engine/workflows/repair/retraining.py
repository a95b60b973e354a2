"""From a model and its training images to a new model's files. This needs torch."""

from dataclasses import dataclass

import numpy as np
import torch

from audit_engine.base.errors import InputError, UntrainableError
from audit_engine.base.progress import Progress
from audit_engine.data.image_set import ImageSet
from audit_engine.inference.cache import Cache
from audit_engine.models.predictor import Predictor
from audit_engine.schema.settings import METHOD_NAMES, MethodName, Settings
from audit_engine.workflows.repair import regimes
from audit_engine.workflows.repair.backbone import backbone_of, on_backbone, own_copy
from audit_engine.workflows.repair.held_out import hold_out
from audit_engine.workflows.repair.last_layer import LastLayer
from audit_engine.workflows.repair.model_files import model_files, saver_for
from audit_engine.workflows.repair.options import RepairOptions, why_untrainable
from audit_engine.workflows.repair.plan import factors_of
from audit_engine.workflows.repair.selection import Selection, select_method
from audit_engine.workflows.repair.training_images import balanced_sample
from audit_engine.workflows.repair.versions import Versions

_PIXELS_FOR_LAST_LAYER, _FEWEST_OF_A_CLASS = 50e6, 300
_WORTH_FINE_TUNING: tuple[MethodName, ...] = ("augment", "group-dro", "plain")
_WITH_NO_CUE: tuple[MethodName, ...] = ("group-dro", "jtt", "lff", "plain")
"""Each takes long, so with no method named, only the likeliest are tried, and the control."""


@dataclass(frozen=True)
class Retrained:
    files: dict[str, bytes]
    """The model and its card, by their names in the repair's folder."""
    selection: Selection
    fine_tuned: bool
    trained_on: int
    held_out: int


class Retrainer:
    def __init__(self, model: Predictor, options: RepairOptions, settings: Settings) -> None:
        """Check that the model can be retrained and saved. Raises UntrainableError."""
        self._model, self._options, self._settings = model, options, settings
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
        self._cut: tuple[LastLayer, Predictor] | None = None
        if not options.fine_tune:
            if (layer := LastLayer.of(classifier)) is None:
                raise InputError(
                    "The model's scores do not come from one last layer that could be retrained "
                    "alone.",
                    "Retrain every layer instead.",
                    "--fine-tune",
                )
            self._cut = (layer, backbone_of(model, layer))

    def to_audit(self, model: Predictor) -> Predictor:
        """Return the old model or the new one, in the form that is quickest to audit."""
        return on_backbone(model, self._model, *self._cut) if self._cut else model

    def sample_of(self, training: ImageSet) -> ImageSet:
        """Return the images to train on.

        One layer needs only so many images, and each costs more the larger the model's input.
        """
        height, width = self._model.classifier().card.input.size
        most = int(np.clip(_PIXELS_FOR_LAST_LAYER / (height * width), 800, 4000))
        most = max(most, _FEWEST_OF_A_CLASS * len(training.classes))
        return balanced_sample(training, most, self._settings.seed) if self._cut else training

    def retrain(
        self, training: ImageSet, versions: Versions, cache: Cache, progress: Progress
    ) -> Retrained:
        model, options, settings = self._model, self._options, self._settings
        edits, factors = versions.edits, factors_of(training, options.site)
        reading, learning = progress.split(
            ("Showing the model its training images", 1), ("", 0.15 if self._cut else 20)
        )
        names = METHOD_NAMES if self._cut else _WORTH_FINE_TUNING if edits else _WITH_NO_CUE
        if options.method:  # The control costs nothing on the last layer.
            names = tuple(dict.fromkeys([options.method, "plain" if self._cut else options.method]))
        if self._cut:
            regime = regimes.linear_probe(
                model, *self._cut, training, edits, settings, cache, reading
            )
        else:
            regime = regimes.fine_tuning(model, training, edits, settings, options.epochs, reading)
        held = hold_out(training, settings.seed)
        threads = torch.get_num_threads()
        try:  # One layer's steps are so small that threads only wait for each other.
            torch.set_num_threads(1 if self._cut else threads)
            selection = select_method(
                names,
                options.method,
                training,
                factors,
                versions,
                held,
                regime,
                settings.seed,
                learning,
            )
        except torch.OutOfMemoryError as error:
            raise InputError(
                "The graphics card has too little memory to retrain every layer of this model.",
                "Retrain only the last layer, or set CUDA_VISIBLE_DEVICES to nothing.",
            ) from error
        finally:
            torch.set_num_threads(threads)
        card = model.classifier().card.changed(repaired=True)
        files = model_files(self._saver, selection.network, card)
        return Retrained(files, selection, options.fine_tune, int((~held).sum()), int(held.sum()))


def _untrainable(why: str) -> UntrainableError:
    return UntrainableError(
        f"This model cannot be trained here. {why}",
        "Send its developers the collection plan and an export instead.",
    )
