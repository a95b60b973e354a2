"""An audit's stages in order: the sets, first answers, the baseline, and the analyses."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from audit_engine.analyses import baseline, findings, subgroups
from audit_engine.analyses.attributes import break_down
from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.criteria import judged
from audit_engine.analyses.external import compare_with_test_set
from audit_engine.analyses.looks import Schedule
from audit_engine.analyses.mistakes import tagged_groups
from audit_engine.analyses.roc import with_curves
from audit_engine.base.errors import InputError, MissingScoreError
from audit_engine.base.progress import Progress
from audit_engine.data.image_set import ImageSet
from audit_engine.data.sets import naming
from audit_engine.inference.backend_choice import choose_backend, fall_back
from audit_engine.inference.cache import Cache
from audit_engine.models.backends.choice import PLAIN, BackendChoice, DriftError
from audit_engine.models.predictor import Predictor
from audit_engine.report.findings import worded
from audit_engine.report.overall import first_figures
from audit_engine.schema import (
    TEST_SET,
    AuditResult,
    LabelChanges,
    Stage,
    UnchangedCue,
)
from audit_engine.schema.predictions import (
    Prediction,
    external_condition,
)
from audit_engine.schema.provenance import Manifest, library_versions
from audit_engine.spec import AuditSpec
from audit_engine.stats.limits import SMALL_SET
from audit_engine.version import VERSION
from audit_engine.workflows.audit.analyses import (
    Sets,
    analyses_for,
    baseline_cost,
    features_to_prefetch,
    passes_in,
)
from audit_engine.workflows.audit.first_answers import MOST_MASKS, give_first_answers, sample_for
from audit_engine.workflows.audit.image_sets import read_image_sets, sampled
from audit_engine.workflows.audit.manifest import manifest_of, model_name
from audit_engine.workflows.audit.stopping import Course


@dataclass(frozen=True)
class AuditOutput:
    """A result, with what is saved beside it."""

    result: AuditResult
    predictions: Sequence[Prediction]
    pictures: Mapping[str, bytes]
    manifest: Manifest
    sets: Mapping[str, ImageSet]
    """The scored ones, by name."""


@dataclass
class Stages:
    """One pass through an audit whose model and images are open. `output` runs it."""

    spec: AuditSpec
    predictor: Predictor
    as_read: ImageSet
    cache: Cache
    course: Course = field(default_factory=Course)
    planned: list[Stage] = field(default_factory=list)
    """The analyses that have work to do, once the sets are read."""

    def __post_init__(self) -> None:
        if self.predictor.card is None:  # Its export was made before any score was known.
            self.spec = self.spec.with_settings(all_images=True)

    def output(self, working: Progress, undoing: Progress) -> AuditOutput:
        output = self._read_and_analyse(working)
        changes = self._label_changes(output.result, undoing)
        return replace(output, result=output.result.changed(label_changes=changes))

    def stopped(self) -> AuditSpec:
        """Return the spec of the audit up to where this one has come."""
        cues = [cue.name for cue in self.spec.cues]
        stages = self.planned or [each.stage for each in analyses_for(self.spec.settings)]
        stages = [*stages, "label_changes"] if any(self._changed_labels()) else stages
        can_sample = self._is_large or bool(self.spec.external)
        return replace(self.spec, stop=self.course.stop(cues, stages, can_sample=can_sample))

    @property
    def _is_large(self) -> bool:
        return len(self.as_read) > SMALL_SET and not self.spec.settings.sample

    def _read_and_analyse(self, progress: Progress) -> AuditOutput:
        spec, predictor, stop = self.spec, self.predictor, self.spec.stop
        on_sample, is_heard = stop and stop.on_sample, progress.listener or progress.watcher
        answers_first = is_heard and "ablation" in spec.settings.steps and predictor.card
        opening, first, reading, working = progress.split(
            ("", 2),
            ("", 10 * bool(answers_first) * min(1, MOST_MASKS / len(self.as_read))),
            ("", 2 * (len(self.as_read) > MOST_MASKS)),
            ("", 84),
        )
        sets = self._read(opening, in_part=bool(on_sample or (answers_first and self._is_large)))
        sampled_from, size = None, spec.settings.sample
        if size and size < len(sets[0]):
            sampled_from = len(sets[0])
            sets = sampled(sets, size, spec.settings.seed)
            self.spec = spec.without_maps()
        self.planned = [a.stage for a in analyses_for(spec.settings) if a.cost(sets, spec.settings)]
        schedules = self._schedules(sets[0], watched=bool(progress.watcher))
        self._choose_backend(sets, replace(opening, start=opening.end))
        if on_sample:
            sampled_from, sets = len(sets[0]), [sample_for(sets[0], schedules, fair=True)]

        missing = None
        while True:  # Each cause for starting again can arise only once.
            try:
                if answers_first:
                    self._answer_first(sets[0], schedules, first)
                if sets[0].most_masks and not on_sample:
                    sets = self._read(reading, in_part=False)
                    schedules = self._schedules(sets[0], watched=bool(progress.watcher))
                    self._choose_backend(sets, replace(reading, start=reading.end))
                return self._analyse(sets, schedules, sampled_from, working)
            except DriftError as error:
                fall_back(predictor, error, self.cache)
            except MissingScoreError as error:
                if missing:
                    raise missing from None
                # The export may be from version 0.4.0, which made other images.
                missing = error
                sets = [replace(images, as_in_0_4=True) for images in sets]

    def _read(self, progress: Progress, *, in_part: bool) -> Sets:
        spec, task = self.spec, self.predictor.task
        if in_part and len(self.as_read) > MOST_MASKS:
            with suppress(InputError):  # Reading all of them either reports it, or makes sense.
                return read_image_sets(spec, self.as_read, task, progress, most_masks=MOST_MASKS)
        return read_image_sets(spec, self.as_read, task, progress)

    def _schedules(self, images: ImageSet, *, watched: bool) -> dict[str, Schedule]:
        limits = self.spec.stop.looks if self.spec.stop else {}
        all_images = self.spec.settings.all_images
        watched &= self.predictor.card is not None
        return {
            cue.name: Schedule.of(
                cue, all_images=all_images, watched=watched, limit=limits.get(cue.name)
            )
            for cue in images.cues
        }

    def _answer_first(
        self, images: ImageSet, schedules: Mapping[str, Schedule], progress: Progress
    ) -> None:
        """In a small set, only give every cue its first look, so that none waits for another."""
        given = (self.predictor, images, self.spec.settings, schedules, self.cache, progress)
        if self._is_large and not self.spec.settings.all_images:
            give_first_answers(*given)
        elif progress.watcher and images.cues[1:] and not self._is_large:
            give_first_answers(*given, most_looks=1)

    def _choose_backend(self, sets: Sets, progress: Progress) -> None:
        if self.predictor.card is None:
            return
        if saved := self.spec.repeats and self.spec.repeats.model:
            if not self.predictor.has_backend:
                self.predictor.restore(
                    BackendChoice(name=saved.path or PLAIN, error=saved.path_error)
                )
        else:
            passes = passes_in(sets, self.spec.settings)
            choose_backend(self.predictor, sets, passes, self.cache, progress)

    def _analyse(
        self,
        sets: Sets,
        schedules: Mapping[str, Schedule],
        sampled_from: int | None,
        progress: Progress,
    ) -> AuditOutput:
        spec, predictor, settings = self.spec, self.predictor, self.spec.settings
        analyses = analyses_for(settings if predictor.card else spec.without_maps().settings)
        analyses = [a for a in analyses if not (spec.stop and a.stage in spec.stop.left_out)]
        stages = progress.split(
            *((_scoring_text(images), baseline_cost(images)) for images in sets),
            *((analysis.text, analysis.cost(sets, settings)) for analysis in analyses),
        )
        contexts, training = {}, None
        for images, stage in zip(sets, stages, strict=False):
            with naming(images.name):
                if images.role == "training":
                    training = images.with_checksums(stage)
                else:
                    prefetch = features_to_prefetch(images, settings)
                    contexts[images.name] = AuditContext(
                        predictor, images, settings, stage, cache=self.cache, prefetch=prefetch
                    )
        self.course.has_baseline = True
        scored = {name: each.images for name, each in contexts.items()}
        context = contexts.pop(TEST_SET)
        context.external, context.training, context.schedules = contexts, training, schedules
        read = [*scored.values(), *filter(None, [training])]
        manifest = manifest_of(spec, predictor.source, read)

        result = _baseline(context, manifest).changed(
            synthetic=spec.synthetic,
            sampled_from=sampled_from,
            stopped=spec.stop,
            first_criteria=spec.first_criteria,
        )
        progress.announce(first_figures(result))
        for analysis, stage in zip(analyses, stages[len(sets) :], strict=True):
            result = analysis.run(context, result, stage)
            self.course.finished.add(analysis.stage)
        result = result.changed(
            findings=worded(findings.observe(context, result, self.as_read)),
            criteria=judged(result),
        )

        rows = list(context.predictions())
        for name, other in context.external.items():
            rows += [replace(p, condition=external_condition(name)) for p in other.predictions()]
        return AuditOutput(with_curves(result, rows), rows, context.pictures, manifest, scored)

    def _changed_labels(self) -> tuple[int, int]:
        """Count the images whose label the user corrected, and those that they excluded."""
        names, cases = set(self.spec.settings.excluded), self.as_read.cases
        corrected = sum(bool(case.label_as_read) and case.name not in names for case in cases)
        return corrected, sum(case.name in names for case in cases)

    def _label_changes(self, result: AuditResult, progress: Progress) -> LabelChanges | None:
        """Test the cues again with no label corrected and no image excluded, if any was.

        The audit from before the changes has usually left every pass in the cache.
        """
        spec, (corrected, excluded) = self.spec, self._changed_labels()
        if not (excluded or corrected) or (spec.repeats and not spec.repeats.label_changes):
            return None
        steps = tuple(step for step in spec.settings.steps if step in ("ablation", "probe"))
        only_seen = not corrected and {*spec.settings.excluded} <= {*spec.settings.seen_in_training}
        changes = LabelChanges(corrected=corrected, excluded=excluded, only_seen=only_seen)
        if spec.stop:
            return changes
        spec = spec.with_settings(corrected_labels={}, excluded=(), steps=steps)
        run = Stages(spec, self.predictor, self.as_read.with_corrections({}), self.cache)
        try:
            found = run._read_and_analyse(progress.about("Without your changes").unheard()).result
        except InputError:  # A label or mask cannot be used as it was. The report says so.
            return changes
        cues = (
            UnchangedCue(
                name=c.name, answer=c.answer, as_given=c.as_given, without_cue=c.without_cue
            )
            for c in found.cues
        )
        result = result.changed(baseline=found.baseline, cues=found.cues, together=found.together)
        return changes.changed(baseline=found.baseline, cues=tuple(cues), criteria=judged(result))


def _scoring_text(images: ImageSet) -> str:
    if images.role == "external":
        return f"Scoring “{images.name}”"
    return "Scoring the images" if images.role == "audited" else "Noting the training images"


def _baseline(context: AuditContext, manifest: Manifest) -> AuditResult:
    """Start the result, with all that the untouched images tell."""
    as_given, breakdown = context.performance("baseline", context.everyone), break_down(context)
    disease = context.reader.disease
    return AuditResult(
        version=VERSION,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        settings=context.settings,
        model=context.predictor.info().changed(name=model_name(manifest, context.predictor.card)),
        classes=context.classes,
        disease=None if disease is None else context.classes[disease],
        grouped_by=context.images.grouped_by,
        window=None if context.images.as_in_0_4 else context.images.reading.window,
        baseline=as_given,
        reliability=baseline.calibration(context),
        external=tuple(
            compare_with_test_set(name, other, f"external{number}", as_given)
            for number, (name, other) in enumerate(context.external.items(), 1)
        ),
        groups=breakdown.groups,
        attributes=breakdown.attributes,
        worst_group=subgroups.worst_group(breakdown.attributes),
        tagged_groups=tagged_groups(context),
        skipped=context.images.skipped,
        checksums=manifest.checksums(),
        libraries=library_versions(),
    )
