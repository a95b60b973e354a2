"""A local model as an audit runs it: by the fastest safe path, and loaded only if it is needed."""

import os
import platform
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from audit_engine.base.arrays import Floats, Mask, Pixels
from audit_engine.base.threads import Outcome, cores
from audit_engine.data.image import ImageError
from audit_engine.data.image_set import ImageSet
from audit_engine.data.task import disease_number
from audit_engine.inference.cache import Cache
from audit_engine.inference.keys import key_of
from audit_engine.models.backends.choice import PLAIN, BackendChoice, DriftError
from audit_engine.models.local import LocalModel
from audit_engine.models.preprocess import in_view, model_view
from audit_engine.models.scoring import Pace
from audit_engine.schema import ModelInfo
from audit_engine.schema.settings import Settings
from audit_engine.stats.scores import ScoreReader

if TYPE_CHECKING:
    from audit_engine.models.backends.local import Runner
    from audit_engine.models.classifier import Classifier

_TRIAL_VIEWS = 24
_FEWEST_PASSES = 300
"""A trial takes about as long as a hundred passes, so it cannot pay for a smaller audit."""


class Engine:
    scores_later = False

    def __init__(self, model: LocalModel, settings: Settings, notes: Cache) -> None:
        """`notes` remembers the plan. It outlasts --no-cache, so that figures repeat exactly."""
        self.task, self.source, self.card = model.task, model.source, model.card
        self.plan = BackendChoice()
        self.head, self._file_format = model.head, model.file_format
        if model.backbone:  # Its outputs are no classes, so no error in them can be judged safe.
            model, settings = model.backbone, Settings(precision="float32")
        self._model, self._notes, self._settings = model, notes, settings
        self._reader = ScoreReader(
            disease_number(model.task.classes, settings.disease), settings.threshold
        )
        self._runner: Runner | None = None
        self._note: bytes | None = None

    def choose_plan(self, dataset: ImageSet, passes: float, earlier: ModelInfo | None) -> None:
        """`earlier` is the audit that this one repeats, whose path it takes."""

        def decide() -> bytes:
            from audit_engine.models.backends.autotune import best_runner  # Brings torch.

            wanted = (
                BackendChoice(path=earlier.path or PLAIN, error=earlier.path_error)
                if earlier
                else None
            )
            views = self._trial_views(dataset) if worth_trying and not wanted else []
            reduced = self._settings.precision == "auto"
            self._runner = best_runner(
                self._model, views, self._reader, reduced=reduced, wanted=wanted
            )
            return self._runner.plan.as_json()

        worth_trying = passes >= _FEWEST_PASSES
        if self._model.identity and not earlier:
            machine = (
                platform.node(),
                platform.machine(),
                cores(),
                os.environ.get("CUDA_VISIBLE_DEVICES"),
            )
            known = [
                key_of("plan", self._model.identity, machine, self._settings.precision, tried)
                for tried in (True, worth_trying)
            ]
            self._note = known[0] if self._notes.get(known[:1]) else known[1]
        self.plan = BackendChoice.model_validate_json(self._notes.remember(self._note, decide))
        self._notes.save()

    def safely(self, work: Callable[[], Outcome]) -> Outcome:
        """Do it all again on the plain path if a faster one strays."""
        try:
            return work()
        except DriftError as error:
            self._retreat(error)
            return work()

    def _retreat(self, error: DriftError) -> None:
        """Go back to the untouched model, now and in later audits."""
        from audit_engine.models.backends.autotune import best_runner

        self._runner = best_runner(self._model, [], self._reader, reduced=False, wanted=None)
        self.plan = self._runner.plan.changed(trouble=str(error))
        if self._note:
            self._notes.put(
                self._note, self.plan.changed(trouble=self._runner.plan.trouble).as_json()
            )

    @property
    def identity(self) -> str | None:
        """In reduced precision, the threshold decides which scores are made again in float32."""
        if self._model.identity is None:
            return None
        plan, reader = self.plan, self._reader
        rule = (plan.error, reader.disease, reader.threshold) if plan.precision != "float32" else ()
        return key_of(self._model.identity, plan.path, plan.device, rule).hex()

    @property
    def classifier(self) -> "Classifier":
        """The untouched model, on its device."""
        return self._ready().classifier

    def info(self) -> ModelInfo:
        return ModelInfo(
            file_format=self._file_format,
            sha256=self.source.sha256,
            card=self.card,
            device=self.plan.device,
            precision=self.plan.precision,
            path=self.plan.path,
            path_error=self.plan.error,
        )

    def view(self, pixels: Pixels) -> Pixels:
        return model_view(pixels, self.card.input)

    def sees(self, mask: Mask) -> bool:
        return in_view(mask, self.card.input)

    def pace(self) -> Pace:
        return self._ready().pace

    def log_scores(self, views: Sequence[Pixels]) -> Floats:
        return self._ready().log_scores(views)

    def _ready(self) -> "Runner":
        if self._runner is None:
            from audit_engine.models.backends.autotune import runner_for  # Brings torch.

            self._runner = runner_for(self._model, self.plan, self._reader)
        return self._runner

    def _trial_views(self, dataset: ImageSet) -> list[Pixels]:
        views = []
        for at in range(0, len(dataset), -(-len(dataset) // _TRIAL_VIEWS)):
            try:
                views.append(self.view(dataset.pixels(at)))
            except ImageError:  # The audit lists it, with its reason.
                continue
        return views
