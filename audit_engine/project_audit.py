"""Auditing a saved project, with or without a window."""

import shutil
from pathlib import Path

from audit_engine.data.dataset import load_dataset
from audit_engine.errors import InputError
from audit_engine.files import write_atomically
from audit_engine.models.load import load_classifier
from audit_engine.output import prepare_folder
from audit_engine.pipeline import AuditInputs, run_audit
from audit_engine.progress import SILENT, Progress
from audit_engine.project.project import FINGERPRINT_FILE, Project
from audit_engine.result import AuditResult


def audit_project(
    project: Project, out: Path, *, trusted: bool, progress: Progress = SILENT
) -> AuditResult:
    """Write the audit to `out`. The project is only read, and never grants trust."""
    state = project.state
    if not state.model or not state.data:
        raise InputError(
            f"The project has no {'image folder' if state.model else 'model'} yet.",
            "Open it in the window and finish the Set up step.",
        )
    loading, auditing, writing = progress.split(
        ("Loading the images and the model", 3), ("", 92), ("Writing the report", 5)
    )
    data = project.locate(state.data)
    dataset = load_dataset(data, project.locate(state.labels) if state.labels else None, loading)
    classifier = load_classifier(project.locate(state.model), state.card, trusted=trusted)
    prepare_folder(out, inputs=[data, project.masks.folder])
    cues = [project.masks.source(cue) for cue in state.cues if cue.kind != "anatomy"]
    anatomy = next((project.masks.source(c) for c in state.cues if c.kind == "anatomy"), None)
    inputs = AuditInputs(classifier, dataset, cues, anatomy, state.synthetic)
    output = run_audit(inputs, state.settings, auditing)
    writing(0)
    output.write(out)
    return output.result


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
