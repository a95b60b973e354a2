"""Auditing a saved project, with or without a window."""

import shutil
from pathlib import Path

from audit_engine.closed_audit import export_edits
from audit_engine.cues.cue import CueSource
from audit_engine.data.dataset import Dataset, load_dataset
from audit_engine.errors import InputError
from audit_engine.files import write_atomically
from audit_engine.models.score_table import read_score_table
from audit_engine.models.scoring import Scoring
from audit_engine.output import Export, prepare_folder
from audit_engine.pipeline import AuditInputs, run_audit
from audit_engine.preparation import prepare
from audit_engine.progress import SILENT, Progress
from audit_engine.project.project import FINGERPRINT_FILE, Project
from audit_engine.result import AuditResult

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
    model: Scoring
    if state.closed and state.scores:
        dataset = _dataset(project, loading)
        model = read_score_table(project.locate(state.scores), dataset, state.settings)
    elif state.model and not state.closed:
        model, dataset = prepare(
            project.locate(state.model),
            state.card,
            *_data_and_table(project),
            state.settings.labels,
            trusted=trusted,
            accept_guess=accept_guess,
            progress=loading,
        )
    else:
        raise InputError(
            f"The project has no {'scores' if state.closed else 'model'} yet.", _REMEDY
        )
    prepare_folder(out, inputs=[dataset.folder, project.masks.folder])
    inputs = AuditInputs(model, dataset, *_masks(project), state.synthetic)
    output = run_audit(inputs, state.settings, auditing)
    writing(0)
    output.write(out)
    return output.result


def export_project(project: Project, out: Path, progress: Progress = SILENT) -> Export:
    loading, editing = progress.split(("Reading the images", 3), ("", 97))
    dataset = _dataset(project, loading)
    return export_edits(dataset, *_masks(project), project.state.settings, out, editing)


def add_run(project: Project, *, trusted: bool, progress: Progress = SILENT) -> Path:
    """Audit into a new folder under `runs/`, which appears only once it is complete."""
    run = project.new_run_folder()
    draft = run.with_name(".unfinished")
    shutil.rmtree(draft, ignore_errors=True)  # What a killed run left.
    fingerprint = project.fingerprint(project.masks.summaries())
    try:
        audit_project(project, draft, trusted=trusted, progress=progress)
        write_atomically(draft / FINGERPRINT_FILE, fingerprint.encode())
        draft.rename(run)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return run


def _data_and_table(project: Project) -> tuple[Path, Path | None]:
    state = project.state
    if not state.data:
        raise InputError("The project has no image folder yet.", _REMEDY)
    return project.locate(state.data), project.locate(state.labels) if state.labels else None


def _dataset(project: Project, progress: Progress) -> Dataset:
    return load_dataset(*_data_and_table(project), progress, rules=project.state.settings.labels)


def _masks(project: Project) -> tuple[list[CueSource], CueSource | None]:
    cues = project.state.cues
    anatomy = next((project.masks.source(cue) for cue in cues if cue.kind == "anatomy"), None)
    return [project.masks.source(cue) for cue in cues if cue.kind != "anatomy"], anatomy
