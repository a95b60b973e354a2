"""Auditing a saved project, with or without a window."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from audit_engine.auditing.inputs import AuditInputs, Extras
from audit_engine.auditing.output import Export, prepare_folder
from audit_engine.auditing.pipeline import run_audit
from audit_engine.base.errors import InputError
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.cue import MaskSource
from audit_engine.data.image_set import ImageSet, load_dataset
from audit_engine.data.sets import SetSource
from audit_engine.data.task import Task, task_from_labels
from audit_engine.loading.preparation import prepare
from audit_engine.models.loaders.score_table import read_score_table
from audit_engine.models.local import LocalModel
from audit_engine.models.scoring import Scoring
from audit_engine.project.project import Project
from audit_engine.schema import TRAINING_SET, AuditResult, DataFix
from audit_engine.schema.project import RivalEntry
from audit_engine.schema.settings import CopyKind, Settings
from audit_engine.tasks.compare import compare_models
from audit_engine.workflows.closed import export_edits
from audit_engine.workflows.repair.fix_data import fix_beside
from audit_engine.workflows.repair.request import RepairRequest

_REMEDY = "Open it in the window and finish the Set up step."


def audit_project(
    project: Project,
    out: Path,
    *,
    trusted: bool,
    accept_guess: bool = False,
    progress: Progress = SILENT,
) -> AuditResult:
    """Write the audit to `out`. The project is only read, and never grants trust."""
    state = project.state
    loading, auditing, writing = progress.split(
        ("Reading the images", 3), ("", 92), ("Writing the report", 5)
    )
    model: Scoring | LocalModel
    if state.closed and state.scores:
        dataset = _dataset(project, loading)
        model = read_score_table(project.locate(state.scores), dataset, state.settings)
    elif state.model and not state.closed:
        model, dataset = prepare(
            project.locate(state.model),
            state.card,
            *_data_and_table(project),
            state.settings,
            trusted=trusted,
            accept_guess=accept_guess,
            progress=loading,
        )
    else:
        raise InputError(
            f"The project has no {'scores' if state.closed else 'model'} yet.", _REMEDY
        )
    inputs = AuditInputs(model, dataset, extras_of(project))
    prepare_folder(out, inputs=[*inputs.folders(), project.masks.folder])
    output = run_audit(inputs, state.settings, auditing)
    writing(0)
    output.write(out)
    return output.result


def export_project(project: Project, out: Path, progress: Progress = SILENT) -> Export:
    loading, editing = progress.split(("Reading the images", 3), ("", 97))
    dataset = _dataset(project, loading)
    return export_edits(dataset, extras_of(project), project.state.settings, out, editing)


def add_run(project: Project, *, trusted: bool, progress: Progress = SILENT) -> Path:
    """Audit into a new folder under `runs/`, which appears only once it is complete."""
    with project.new_run() as (draft, run):
        audit_project(project, draft, trusted=trusted, progress=progress)
    return run


def add_comparison(
    project: Project,
    models: Mapping[str, RivalEntry],
    trusted: Collection[Path],
    progress: Progress,
) -> Path:
    """The same under `comparisons/`."""
    settings = project.state.settings.changed(title=Settings().title)

    def opened(entry: RivalEntry, loading: Progress) -> AuditInputs:
        path = project.locate(entry.model)
        found = prepare(
            path,
            entry.card,
            *_data_and_table(project),
            settings,
            trusted=path in trusted,
            progress=loading,
        )
        return AuditInputs(*found, extras_of(project))

    openers = {name: partial(opened, entry) for name, entry in models.items()}
    with project.new_run("comparisons") as (draft, run):
        compare_models(openers, settings, draft, progress)
    return run


def add_repair(
    project: Project, *, trusted: bool, fine_tune: bool, leave_out: bool, progress: Progress
) -> Path:
    """The same under `repairs/`."""
    from audit_engine.workflows.repair.run import repair  # Brings torch.

    state, (loading, repairing) = project.state, progress.split(("", 2), ("", 98))
    if not state.model:
        raise InputError("The project has no model yet.", _REMEDY)
    settings = state.settings.changed(title=Settings().title)
    path, folders = project.locate(state.model), _data_and_table(project)
    found = prepare(path, state.card, *folders, settings, trusted=trusted, progress=loading)
    source, request = _training(project)
    request = replace(request, fine_tune=fine_tune, leave_out_overlap=leave_out)
    with project.new_run("repairs") as (draft, run):
        repair(AuditInputs(*found, extras_of(project)), source, request, settings, draft, repairing)
    return run


def fix_project_data(
    project: Project, copy: CopyKind | None, out: Path | None, progress: Progress
) -> DataFix:
    loading, fixing = progress.split(("Reading the images", 3), ("", 97))
    state, rules = project.state, project.state.settings.labels
    card = None if state.closed else state.card
    classes = card.classes if card else ()
    home = load_dataset(*_data_and_table(project), loading, rules=rules, classes=classes)
    task = Task.of_card(card, rules) if card else task_from_labels(home, rules)
    extras = extras_of(project)
    return fix_beside(home, task, extras, *_training(project), copy, state.settings, out, fixing)


def _training(project: Project) -> tuple[SetSource, RepairRequest]:
    """With none chosen, the training images are that part of the audited folder."""
    state, own = project.state, SetSource(TRAINING_SET, _data_and_table(project)[0])
    masks = [
        MaskSource.at(cue.name, project.locate(state.training_masks[cue.id]))
        for cue in state.cues
        if cue.id in state.training_masks
    ]
    return project.set_source(state.training) if state.training else own, RepairRequest(masks)


def _data_and_table(project: Project) -> tuple[Path, Path | None]:
    state = project.state
    if not state.data:
        raise InputError("The project has no image folder yet.", _REMEDY)
    return project.locate(state.data), project.locate(state.labels) if state.labels else None


def _dataset(project: Project, progress: Progress) -> ImageSet:
    return load_dataset(*_data_and_table(project), progress, rules=project.state.settings.labels)


def extras_of(project: Project) -> Extras:
    state, masks = project.state, project.masks
    return Extras(
        [masks.source(cue) for cue in state.cues if cue.kind != "anatomy"],
        next((masks.source(cue) for cue in state.cues if cue.kind == "anatomy"), None),
        [project.set_source(entry) for entry in state.external],
        project.set_source(state.training) if state.training else None,
        state.synthetic,
    )
