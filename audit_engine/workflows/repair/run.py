"""One repair from start to finish: audit, retrain, audit again, and set the two side by side."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from audit_engine.analyses.pictures import PICTURE_FOLDER
from audit_engine.auditing.inputs import AuditInputs
from audit_engine.auditing.material import read_material
from audit_engine.auditing.output import REPORT_FILE, prepare_folder
from audit_engine.auditing.pipeline import run_audit
from audit_engine.base.errors import InputError, UntrainableError
from audit_engine.base.files import refuse_to_replace, write_atomically
from audit_engine.base.progress import Progress
from audit_engine.data.sets import SetSource
from audit_engine.inference.cache import Cache
from audit_engine.inference.library import Library
from audit_engine.loading.preparation import prepare
from audit_engine.models.local import LocalModel
from audit_engine.schema import (
    AFTER,
    BEFORE,
    DATA_FOLDER,
    REPAIR_FILE,
    RESULT_FILE,
    TEST_SET,
    DataFix,
    Repair,
)
from audit_engine.schema.settings import Settings
from audit_engine.version import VERSION
from audit_engine.workflows.compare.from_audits import Audited
from audit_engine.workflows.repair import side_by_side
from audit_engine.workflows.repair.exports import check_folder, export
from audit_engine.workflows.repair.fix_data import fix_beside, write_data_fix
from audit_engine.workflows.repair.held_out import check_classes
from audit_engine.workflows.repair.marking import Painted, completed
from audit_engine.workflows.repair.notes import repair_findings
from audit_engine.workflows.repair.overlap import kept_apart
from audit_engine.workflows.repair.pictures import save_pictures
from audit_engine.workflows.repair.reading import read_training, with_masks
from audit_engine.workflows.repair.request import RepairRequest
from audit_engine.workflows.repair.retraining import Retrained, Retrainer
from audit_engine.workflows.repair.saving import SAVED_NAMES, STEM
from audit_engine.workflows.repair.training_set import TrainingSet
from audit_engine.workflows.repair.versions import Editor


def repair(
    inputs: AuditInputs,
    source: SetSource,
    request: RepairRequest,
    settings: Settings,
    out: Path,
    progress: Progress,
) -> Repair:
    """Whatever can be refused is refused first. Maps prove nothing, so none is drawn."""
    model, given, extras = inputs.model, inputs.dataset, inputs.extras
    assert isinstance(model, LocalModel)
    title = "Model repair" if settings.title == Settings().title else settings.title
    steps = tuple(step for step in settings.steps if step != "attribution")
    settings = settings.changed(steps=steps, sample=None)
    inputs = replace(inputs, extras=replace(extras, training=source))
    _prepare(out, inputs, request)
    try:
        retrainer = Retrainer(model, request, settings)
    except UntrainableError as error:
        folder = out / DATA_FOLDER
        fix_beside(given, model.task, extras, source, request, None, settings, folder, progress)
        raise UntrainableError(
            error.cause,
            "Send its developers the collection plan and an export instead.",
            f"the plan and tables are in {folder}, and cuecheck fix-data makes edited copies.",
        ) from error
    reading, first, marking, cutting, learning, second = progress.split(
        ("Checking the training images", 4),
        ("", 25),
        ("", 5),
        ("Preparing the edits", 2),
        ("", 400 if request.fine_tune else 45),
        ("", 25 if request.fine_tune else 8),
    )

    def audited(model: LocalModel, folder: str, name: str, progress: Progress) -> Audited:
        own = settings.changed(title=f"{title}: {name.lower()}")
        output = run_audit(
            replace(inputs, model=retrainer.to_audit(model)), own, progress.about(name)
        )
        output.write(out / folder)
        return Audited.of(output, folder)

    with Cache(lasting=settings.cache) as store:
        training, painted = _training_set(inputs, source, request, settings, store, reading)
        for name in (REPAIR_FILE, REPORT_FILE):  # An earlier repair's, which no longer hold.
            (out / name).unlink(missing_ok=True)
        old = audited(model, BEFORE, "Old model", first)
        anatomy = {cue.name for cue in old.result.cues if cue.includes_anatomy}
        training = replace(training, cues=[c for c in training.cues if c.name not in anatomy])
        training = completed(training, painted, settings.seed, marking)
        check_classes(training)
        fix = export(training, out / DATA_FOLDER, None, settings.seed, Progress())
        fix = fix.changed(synthetic=extras.synthetic)
        write_data_fix(fix, out / DATA_FOLDER, settings)
        training = retrainer.sample_of(training)
        versions = Editor(training, settings.seed, cutting).randomised()
        made = retrainer.retrain(training, versions, out, learning)
        pictures = save_pictures(training, versions, out)

    # It is audited as it was saved. CueCheck wrote that file, so it needs no further trust.
    saved, _ = prepare(
        made.path, None, given.folder, given.table, settings, trusted=True, progress=Progress()
    )
    new = audited(saved, AFTER, "New model", second)
    result = _record(title, old, new, made, fix).changed(pictures=pictures)
    result = result.changed(findings=repair_findings(result, old.result, new.result, model.task))
    write_atomically(out / REPAIR_FILE, result.as_json())
    if "report" in settings.steps:
        from audit_engine.report.pdf import render_repair  # Slow to import.

        write_atomically(out / REPORT_FILE, render_repair(result, settings.report))
    return result


def _record(title: str, old: Audited, new: Audited, made: Retrained, fix: DataFix) -> Repair:
    changes = tuple(side_by_side.changes(old, new))
    retests = tuple(side_by_side.retests(old.result, new.result))
    return Repair(
        version=VERSION,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        title=title,
        outcome=side_by_side.outcome(new.result, retests, changes),
        model=made.path.name,
        method=made.choice.method,
        fine_tuned=made.fine_tuned,
        trained_on=made.trained_on,
        held_out=made.held_out,
        attempts=made.choice.attempts,
        disease=new.result.disease,
        old=old.result.baseline,
        new=new.result.baseline,
        changes=changes,
        retests=retests,
        data=fix,
    )


def _prepare(out: Path, inputs: AuditInputs, request: RepairRequest) -> None:
    folders = [*inputs.folders(), *(each.path for each in request.masks if each.path)]
    if place := inputs.model.source.path:
        if Path(place).stem == STEM and Path(place).parent == out.resolve():
            raise InputError(
                "The new model would be saved over the one that is being repaired.",
                "Choose another output folder.",
            )
        folders.append(Path(place))
    for name in (BEFORE, AFTER, DATA_FOLDER, PICTURE_FOLDER):
        prepare_folder(out / name, inputs=folders, create=False)
    refuse_to_replace(
        out, (REPORT_FILE, REPAIR_FILE, *SAVED_NAMES), unless=f"{BEFORE}/{RESULT_FILE}"
    )
    sets = (*inputs.extras.external, inputs.extras.training)
    check_folder(out / DATA_FOLDER, None, [inputs.dataset.table, *(s.table for s in sets if s)])
    prepare_folder(out, inputs=folders)


def _training_set(
    inputs: AuditInputs,
    source: SetSource,
    request: RepairRequest,
    settings: Settings,
    store: Cache,
    progress: Progress,
) -> tuple[TrainingSet, list[Painted]]:
    """With its masks as far as they go, and the audited images' masks to learn the rest from."""
    listing, reading, comparing = progress.split(("", 1), ("", 4), ("", 2))
    material = read_material(inputs, settings.changed(steps=()), listing)
    sets = {
        name: each.dataset for name, each in {TEST_SET: material.home, **material.external}.items()
    }
    libraries = {name: Library(dataset, store) for name, dataset in sets.items()}
    training = read_training(source, inputs.dataset, inputs.model.task, request, store, reading)
    training = kept_apart(
        training, libraries, leave_out=request.leave_out_overlap, progress=comparing
    )
    check_classes(training)
    if not training.sites and request.method == "irm":  # A wrong column is refused here too.
        raise InputError(
            'The method "irm" needs to know the site of each training image.',
            "Give them a label table with such a column, and name it with --site.",
        )
    home = material.home.narrowed_to(libraries[TEST_SET].dataset)
    training = with_masks(training, request.masks, inputs.extras.cues, sets)
    return training, [(libraries[TEST_SET], cue) for cue in home.cues]
