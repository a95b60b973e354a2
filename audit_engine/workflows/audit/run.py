"""Running one audit: spec -> image sets and predictor -> predictions -> result -> report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from audit_engine.analyses import baseline, findings, subgroups
from audit_engine.analyses.attributes import break_down
from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.criteria import judged
from audit_engine.analyses.external import compare_with_test_set
from audit_engine.analyses.mistakes import tagged_groups
from audit_engine.analyses.roc import with_curves
from audit_engine.base.errors import InputError, MissingScoreError
from audit_engine.base.progress import SILENT, Progress
from audit_engine.base.saving import Draft
from audit_engine.data.image_set import ImageSet
from audit_engine.data.sets import naming
from audit_engine.data.task import disease_number
from audit_engine.inference.backend_choice import choose_backend, fall_back
from audit_engine.inference.cache import Cache
from audit_engine.models.backends.choice import PLAIN, BackendChoice, DriftError
from audit_engine.models.predictor import Predictor
from audit_engine.report.cases import KEY_FILE, case_key
from audit_engine.report.findings import worded
from audit_engine.report.overall import first_figures
from audit_engine.schema import RESULT_FILE, TEST_SET, AuditResult, LabelChanges, UnchangedCue
from audit_engine.schema.predictions import (
    PREDICTIONS_FILE,
    Prediction,
    as_text,
    external_condition,
    predictions_csv,
    spreadsheet,
)
from audit_engine.schema.provenance import MANIFEST_FILE, Manifest, library_versions
from audit_engine.schema.settings import Settings
from audit_engine.spec import AuditSpec
from audit_engine.version import VERSION
from audit_engine.workflows.audit.analyses import ANALYSES, Analysis, Sets, features_to_prefetch
from audit_engine.workflows.audit.image_sets import read_image_sets, sampled
from audit_engine.workflows.audit.manifest import manifest_of, model_name
from audit_engine.workflows.audit.model import open_model_and_images
from audit_engine.workflows.outputs import ATTRIBUTES_FILE, REPORT_FILE

MAX_CUES = 40
_LEGIBLE_SIDE = 50
"""An image with fewer pixels than this across has no room for a name."""


@dataclass(frozen=True)
class AuditOutput:
    """A result, with what is saved beside it."""

    result: AuditResult
    predictions: Sequence[Prediction]
    pictures: Mapping[str, bytes]
    manifest: Manifest
    sets: Mapping[str, ImageSet]
    """The scored ones, by name."""


def run_audit(
    spec: AuditSpec,
    draft: Draft | None = None,
    progress: Progress = SILENT,
    *,
    opened: tuple[Predictor, ImageSet] | None = None,
) -> AuditOutput:
    """Run the audit, and write its files to `draft` if there is one. Raises InputError.

    `opened` is what `open_model_and_images` returned, if the caller has called it already.
    """
    changed = bool(spec.settings.corrected_labels or spec.settings.excluded)
    opening, working, undoing, writing = progress.split(
        ("", 3), ("", 94), ("", 15 * changed), ("Writing the report", 3)
    )
    if len(spec.cues) > MAX_CUES:
        raise InputError(
            f"There are {len(spec.cues)} cues, and one audit can test at most {MAX_CUES}.",
            "Keep those that you suspect most, or join similar ones. Each further cue makes the "
            "test of every other stricter.",
        )
    with Cache(persistent=spec.settings.cache) as cache:
        predictor, as_read = opened or open_model_and_images(spec, cache, opening)
        _check_settings(spec.settings, predictor.task.classes)
        output = _read_and_analyse(spec, predictor, as_read, cache, working, tune=True)
        if changes := _label_changes(spec, output.result, predictor, as_read, cache, undoing):
            output = replace(output, result=output.result.changed(label_changes=changes))
        if draft and "report" in spec.settings.steps:
            output = replace(output, result=_with_text_found(output, cache, writing))
    if draft:
        writing(1)
        _write(output, draft)
    return output


def _read_and_analyse(
    spec: AuditSpec,
    predictor: Predictor,
    as_read: ImageSet,
    cache: Cache,
    progress: Progress,
    *,
    tune: bool,
) -> AuditOutput:
    reading, tuning, working = progress.split(
        ("", 2), ("Finding the fastest way to run the model", 0), ("", 92)
    )
    sets = read_image_sets(spec, as_read, predictor.task, reading)
    size, sampled_from = spec.settings.sample, None
    if size and size < len(sets[0]):
        sampled_from = len(sets[0])
        sets, spec = sampled(sets, size, spec.settings.seed), spec.without_maps()
    if predictor.card and tune:
        tuning(0)
        _choose_backend(spec, predictor, sets, cache)
    missing = None
    while True:  # Each cause for starting again can arise only once.
        try:
            return _analyse(spec, predictor, sets, as_read, sampled_from, cache, working)
        except DriftError as error:
            fall_back(predictor, error, cache)
        except MissingScoreError as error:
            if missing:
                raise missing from None
            # The export may be from version 0.4.0, which made other images.
            missing = error
            sets = [replace(images, as_in_0_4=True) for images in sets]


def _label_changes(
    spec: AuditSpec,
    result: AuditResult,
    predictor: Predictor,
    as_read: ImageSet,
    cache: Cache,
    progress: Progress,
) -> LabelChanges | None:
    """Test the cues again with no label corrected and no image excluded, if any was.

    The audit from before the changes has usually left every pass in the cache.
    """
    names = set(spec.settings.excluded)
    excluded = sum(case.name in names for case in as_read.cases)
    corrected = sum(bool(c.label_as_read) and c.name not in names for c in as_read.cases)
    if not (excluded or corrected) or (spec.repeats and not spec.repeats.label_changes):
        return None
    steps = tuple(step for step in spec.settings.steps if step in ("ablation", "probe"))
    changes = LabelChanges(corrected=corrected, excluded=excluded)
    try:
        found = _read_and_analyse(
            spec.with_settings(corrected_labels={}, excluded=(), steps=steps),
            predictor,
            as_read.with_corrections({}),
            cache,
            replace(progress.about("Without your changes"), listener=None),
            tune=False,
        ).result
    except InputError:  # A label or mask cannot be used as it was. The report says so.
        return changes
    cues = (
        UnchangedCue(name=c.name, answer=c.answer, as_given=c.as_given, without_cue=c.without_cue)
        for c in found.cues
    )
    unchanged = result.changed(baseline=found.baseline, cues=found.cues, together=found.together)
    return changes.changed(baseline=found.baseline, cues=tuple(cues), criteria=judged(unchanged))


def _check_settings(settings: Settings, classes: Sequence[str]) -> None:
    binary = disease_number(classes, settings.disease) is not None
    if not binary and (settings.disease or settings.prevalence or settings.threshold != 0.5):
        raise InputError(
            f"A disease class, threshold or prevalence needs a model with two classes, and this "
            f"one has {len(classes)}.",
            "Leave those settings out: the model's answer is then its highest score.",
        )


def _choose_backend(spec: AuditSpec, predictor: Predictor, sets: Sets, cache: Cache) -> None:
    if spec.repeats:
        saved = spec.repeats.model
        predictor.restore(BackendChoice(name=saved.path or PLAIN, error=saved.path_error))
        return
    settings = spec.without_maps().settings  # Maps always use the untouched model.
    edits = sum(analysis.cost(sets, settings) for analysis in _analyses(settings))
    choose_backend(predictor, sets, edits + sum(map(_baseline_cost, sets)), cache)


def _analyses(settings: Settings) -> list[Analysis]:
    return [each for each in ANALYSES if each.step in (None, *settings.steps)]


def _baseline_cost(images: ImageSet) -> float:
    """Return the passes that a set's untouched images cost. Training images are only hashed."""
    return len(images) / 50 if images.role == "training" else len(images)


def _analyse(
    spec: AuditSpec,
    predictor: Predictor,
    sets: Sets,
    as_read: ImageSet,
    sampled_from: int | None,
    cache: Cache,
    progress: Progress,
) -> AuditOutput:
    settings = spec.settings
    analyses = _analyses(settings if predictor.card else spec.without_maps().settings)
    stages = progress.split(
        *((_scoring_text(images), _baseline_cost(images)) for images in sets),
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
                    predictor, images, settings, stage, cache=cache, prefetch=prefetch
                )
    scored = {name: each.images for name, each in contexts.items()}
    context = contexts.pop(TEST_SET)
    context.external, context.training = contexts, training
    manifest = manifest_of(spec, predictor.source, [*scored.values(), *filter(None, [training])])

    result = _baseline(context, manifest).changed(
        synthetic=spec.synthetic, sampled_from=sampled_from, first_criteria=spec.first_criteria
    )
    progress.announce(first_figures(result))
    for analysis, stage in zip(analyses, stages[len(sets) :], strict=True):
        result = analysis.run(context, result, stage)
    result = result.changed(
        findings=worded(findings.observe(context, result, as_read)), criteria=judged(result)
    )

    predictions = list(context.predictions())
    for name, other in context.external.items():
        predictions += [replace(p, condition=external_condition(name)) for p in other.predictions()]
    return AuditOutput(
        with_curves(result, predictions), predictions, context.pictures, manifest, scored
    )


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


def _with_text_found(output: AuditOutput, cache: Cache, progress: Progress) -> AuditResult:
    images = output.sets[TEST_SET]
    if all(max(case.shape) < _LEGIBLE_SIDE for case in images.cases):
        return output.result.changed(text_boxes=dict.fromkeys(output.pictures, ()))
    from audit_engine.workflows.cover_text import with_text_boxes  # Slow to import.

    return with_text_boxes(output.result, output.pictures, cache, progress, images=images)


def _write(output: AuditOutput, draft: Draft) -> None:
    result, images = output.result, output.sets[TEST_SET]
    for name, content in output.pictures.items():
        draft.write(name, content)
    draft.write(PREDICTIONS_FILE, predictions_csv(output.predictions, result.classes))
    if names := images.attribute_names():
        rows = ([c.name, *(c.attributes.get(name, "") for name in names)] for c in images.cases)
        cells = (list(map(as_text, row)) for row in (["image", *names], *rows))
        draft.write(ATTRIBUTES_FILE, spreadsheet(cells, for_excel=False))
    draft.write(MANIFEST_FILE, output.manifest.saved_in(draft.folder).as_json())
    draft.write(RESULT_FILE, result.as_json())
    if "report" in result.settings.steps:
        from audit_engine.report.pdf import render_pdf  # Slow to import, and often unused.

        draft.write(REPORT_FILE, render_pdf(result, output.pictures))
        draft.write(KEY_FILE, case_key(result))
