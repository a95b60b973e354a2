"""Auditing a model that only its vendor can run: export the images, then import their scores."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from audit_engine.base.errors import InputError
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.task import task_from_labels
from audit_engine.models.backends.closed import ImageExporter
from audit_engine.models.predictor import Predictor
from audit_engine.schema.predictions import as_text, spreadsheet
from audit_engine.schema.provenance import MANIFEST_FILE
from audit_engine.schema.record import read_json
from audit_engine.schema.settings import Settings
from audit_engine.spec import AuditSpec
from audit_engine.workflows import outputs
from audit_engine.workflows.audit.image_sets import read_test_set
from audit_engine.workflows.audit.manifest import saved_spec
from audit_engine.workflows.audit.run import run_audit
from audit_engine.workflows.outputs import IMAGE_FOLDER, SCORES_FILE, SETTINGS_FILE, Export


def export_images(spec: AuditSpec, out: Path, progress: Progress = SILENT) -> Export:
    """Save every image that the audit could ask about, with a blank table for their scores."""
    reading, editing = progress.split(("Reading the images", 3), ("", 97))
    with outputs.saving(out, outputs.EXPORT, spec) as draft:
        images = read_test_set(spec, (), reading)
        task = task_from_labels(images, spec.settings.labels)
        exporter = ImageExporter(len(task.classes), draft.subfolder(IMAGE_FOLDER))
        steps = tuple(step for step in spec.settings.steps if step in ("ablation", "probe"))
        opened = (Predictor.closed(task, exporter), images)
        output = run_audit(spec.with_settings(steps=steps), progress=editing, opened=opened)
        draft.write(MANIFEST_FILE, output.manifest.saved_in(out).as_json())
        draft.write(SETTINGS_FILE, spec.settings.as_json())
        header = ["image", *(as_text(f"p_{name}") for name in task.classes)]
        rows = ([name, *[""] * len(task.classes)] for name in sorted(exporter.names))
        draft.write(SCORES_FILE, spreadsheet([header, *rows], for_excel=False))
    return Export(out, len(exporter.names), len(output.result.skipped))


def exported_spec(export: Path, scores: Path, moved: Mapping[str, Any]) -> AuditSpec:
    """Return the audit that an export and its scores describe. `moved` is as for `saved_spec`."""
    remedy = "Name the folder that export-edits wrote."
    values = read_json(export / SETTINGS_FILE, what="export's file", remedy=remedy)
    settings = Settings.checked(values, what=f"The export {export}", remedy=remedy)
    if not scores.is_file():
        raise InputError(f"The table of scores {scores} does not exist.", "Check its name.")
    spec = saved_spec(export, settings, model=scores, **moved)
    return replace(spec, model=replace(spec.model, closed=True))
