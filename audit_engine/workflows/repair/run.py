"""One repair from start to finish: audit, retrain, audit again, and set the two side by side."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from audit_engine.base.errors import InputError, UntrainableError
from audit_engine.base.progress import SILENT, Progress
from audit_engine.base.saving import Draft
from audit_engine.data.image_set import ImageSet
from audit_engine.data.task import Task
from audit_engine.inference.cache import Cache
from audit_engine.models.predictor import Predictor
from audit_engine.report.findings import worded
from audit_engine.schema import (
    AFTER,
    BEFORE,
    DATA_FOLDER,
    REPAIR_FILE,
    DataFix,
    Observation,
    Repair,
)
from audit_engine.schema.provenance import Source
from audit_engine.schema.settings import Settings
from audit_engine.schema.sources import ModelSource
from audit_engine.spec import AuditSpec
from audit_engine.version import VERSION
from audit_engine.workflows import outputs
from audit_engine.workflows.audit.image_sets import read_image_sets
from audit_engine.workflows.audit.model import open_model_and_images
from audit_engine.workflows.audit.run import run_audit
from audit_engine.workflows.compare.from_audits import Audited
from audit_engine.workflows.repair import side_by_side
from audit_engine.workflows.repair.exports import export_data_fix
from audit_engine.workflows.repair.fix_data import fix_training_images
from audit_engine.workflows.repair.held_out import check_classes
from audit_engine.workflows.repair.marking import complete_masks
from audit_engine.workflows.repair.model_files import model_name, unpacked
from audit_engine.workflows.repair.options import RepairOptions
from audit_engine.workflows.repair.overlap import kept_apart
from audit_engine.workflows.repair.pictures import write_pictures
from audit_engine.workflows.repair.retraining import Retrained, Retrainer
from audit_engine.workflows.repair.training_images import (
    decodable,
    read_training_images,
    sites_of,
    with_training_masks,
)
from audit_engine.workflows.repair.versions import Editor


def repair_into(spec: AuditSpec, options: RepairOptions, out: Path, progress: Progress) -> Repair:
    """Repair the model and save that in `out`. For one that cannot be trained, save the plan."""
    try:
        with outputs.saving(out, outputs.REPAIR, spec) as draft:
            return run_repair(spec, options, draft, progress)
    except UntrainableError as error:
        with Cache(persistent=spec.settings.cache) as cache:
            card = open_model_and_images(spec, cache, SILENT)[0].card
        folder = out / DATA_FOLDER
        fix_training_images(spec.with_model(spec.model.model, card), options, folder, progress)
        raise UntrainableError(
            error.cause,
            error.remedy,
            f"the plan and tables are in {folder}, and cuecheck fix-data makes edited copies.",
        ) from error


def run_repair(spec: AuditSpec, options: RepairOptions, draft: Draft, progress: Progress) -> Repair:
    """Retrain `spec.model` on `spec.training`, and audit both models on `spec.images`.

    Whatever can be refused is refused before the slow steps.
    """
    title = "Model repair" if spec.settings.title == Settings().title else spec.settings.title
    spec = spec.without_maps().with_settings(sample=None)
    settings = spec.settings
    opening, reading, first, marking, editing, learning, second = progress.split(
        ("", 2),
        ("Checking the training images", 4),
        ("", 25),
        ("", 5),
        ("Preparing the edits", 2),
        ("", 400 if options.fine_tune else 45),
        ("", 25 if options.fine_tune else 8),
    )

    def audited(predictor: Predictor, folder: str, name: str, progress: Progress) -> Audited:
        # The new model goes by its own file's name.
        model_name = settings.report.model_name if folder == BEFORE else ""
        own = spec.printed_as(f"{title}: {name.lower()}", model_name=model_name)
        own = own.with_settings(all_images=True)  # The two are compared image by image.
        opened = (retrainer.to_audit(predictor), as_read)
        output = run_audit(own, draft.subfolder(folder), progress.about(name), opened=opened)
        return Audited.of(output, folder)

    with Cache(persistent=settings.cache) as cache:
        model, as_read = open_model_and_images(spec, cache, opening)
        retrainer = Retrainer(model, options, settings)
        training, test_set, notes = _training_images(
            spec, options, as_read, model.task, cache, reading
        )
        cache.save()
        old = audited(model, BEFORE, "Old model", first)

        anatomy = {cue.name for cue in old.result.cues if cue.includes_anatomy}
        training = replace(training, cues=tuple(c for c in training.cues if c.name not in anatomy))
        training, cues, more = complete_masks(training, test_set, settings.seed, cache, marking)
        check_classes(training)
        data = draft.subfolder(DATA_FOLDER)
        fix = export_data_fix(training, cues, [*notes, *more], spec, options, data, cache)

        training = retrainer.sample_of(training)
        versions = Editor(training, settings.seed, cache, editing).randomised()
        made = retrainer.retrain(training, versions, cache, learning)
        for name, content in made.files.items():
            draft.write(name, content)
        pictures = write_pictures(training, versions, draft)
        new = audited(_as_saved(made, spec, draft.folder, cache), AFTER, "New model", second)

    result = _record(title, old, new, made, fix).changed(pictures=pictures)
    findings = (
        *(each for each in new.result.findings if each.code in side_by_side.PASSED_ON),
        *worded(side_by_side.about_the_cues(result, old.result, new.result)),
        *fix.findings,
        *worded(side_by_side.about_the_limits(result, model.task, settings.threshold)),
    )
    result = result.changed(findings=findings)
    draft.write(REPAIR_FILE, result.as_json())
    if "report" in settings.steps:
        from audit_engine.report.pdf import render_repair  # Slow to import.

        draft.write(outputs.REPORT_FILE, render_repair(result, settings.report))
    return result


def _training_images(
    spec: AuditSpec,
    options: RepairOptions,
    as_read: ImageSet,
    task: Task,
    cache: Cache,
    progress: Progress,
) -> tuple[ImageSet, ImageSet, list[Observation]]:
    """Return the training images with their masks so far, the test set, and the findings."""
    listing, reading, comparing = progress.split(("", 1), ("", 4), ("", 2))
    sets = read_image_sets(spec.with_settings(steps=()), as_read, task, listing)
    training = read_training_images(spec, as_read, task, cache, reading)
    parts = comparing.split(*(("", len(images)) for images in sets))
    sets = [decodable(images, cache, part) for images, part in zip(sets, parts, strict=True)]
    training, notes = kept_apart(training, sets, cache, leave_out=options.leave_out_overlap)
    check_classes(training)
    if (
        not sites_of(training, options.site) and options.method == "irm"
    ):  # It checks the column too.
        raise InputError(
            'The method "irm" needs to know the site of each training image.',
            "Give them a label table with such a column, and name it with --site.",
        )
    return with_training_masks(training, spec, sets), sets[0], notes


def _as_saved(made: Retrained, spec: AuditSpec, out: Path, cache: Cache) -> Predictor:
    """Open the new model from its files, which CueCheck wrote and so may trust."""
    with unpacked(made.files) as path:
        predictor, _ = open_model_and_images(
            replace(spec, model=ModelSource(path, trusted=True)), cache, SILENT
        )
        predictor.classifier()  # It must be loaded before its files go.
    return replace(predictor, source=Source.at(out / path.name, predictor.source.files))


def _record(title: str, old: Audited, new: Audited, made: Retrained, fix: DataFix) -> Repair:
    changes = tuple(side_by_side.changes(old, new))
    retests = tuple(side_by_side.retests(old.result, new.result))
    return Repair(
        version=VERSION,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        title=title,
        outcome=side_by_side.outcome(new.result, retests, changes),
        model=model_name(made.files),
        method=made.selection.method,
        fine_tuned=made.fine_tuned,
        trained_on=made.trained_on,
        held_out=made.held_out,
        attempts=made.selection.attempts,
        disease=new.result.disease,
        old=old.result.baseline,
        new=new.result.baseline,
        changes=changes,
        retests=retests,
        data=fix,
    )
