"""Auditing a model that only its vendor can run: export the images, then import their scores."""

from pathlib import Path

from audit_engine.auditing.inputs import AuditInputs, Extras
from audit_engine.auditing.output import Export, prepare_folder
from audit_engine.auditing.pipeline import run_audit
from audit_engine.auditing.saved_inputs import Moved, SavedInputs
from audit_engine.base.errors import InputError
from audit_engine.base.files import write_atomically
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.image_set import ImageSet, load_dataset
from audit_engine.data.task import task_from_labels
from audit_engine.models.backends.closed import ImageWriter
from audit_engine.models.loaders.score_table import read_score_table
from audit_engine.schema import AuditResult
from audit_engine.schema.predictions import as_text, spreadsheet
from audit_engine.schema.provenance import MANIFEST_FILE, Manifest
from audit_engine.schema.record import read_json
from audit_engine.schema.settings import Settings

IMAGE_FOLDER, SCORES_FILE, SETTINGS_FILE = "images", "scores.csv", "settings.json"


def export_edits(
    dataset: ImageSet,
    extras: Extras,
    settings: Settings,
    out: Path,
    progress: Progress = SILENT,
) -> Export:
    """Save every image that the audit could ask about, with a blank table for their scores."""
    if (out / SCORES_FILE).exists():
        raise InputError(
            f"{out} already holds an export, whose {SCORES_FILE} may have been filled in.",
            "Choose a new folder.",
        )
    writer = ImageWriter(task_from_labels(dataset, settings.labels), out / IMAGE_FOLDER)
    inputs = AuditInputs(writer, dataset, extras)
    prepare_folder(out, inputs=inputs.folders())
    steps = tuple(step for step in settings.steps if step in ("ablation", "probe"))
    output = run_audit(inputs, settings.changed(steps=steps), progress)
    write_atomically(
        out / MANIFEST_FILE, output.manifest.changed(folder=str(out.resolve())).as_json()
    )
    write_atomically(out / SETTINGS_FILE, settings.as_json())
    header = ["image", *(as_text(f"p_{name}") for name in writer.task.classes)]
    rows = ([name, *[""] * len(writer.task.classes)] for name in sorted(writer.names))
    write_atomically(out / SCORES_FILE, spreadsheet([header, *rows], for_excel=False))
    return Export(out, len(writer.names), len(output.result.skipped))


def import_scores(
    export: Path,
    scores: Path,
    out: Path,
    moved: Moved,
    changes: dict[str, object],
    progress: Progress = SILENT,
) -> AuditResult:
    """`changes` are to settings that alter no edit, such as the threshold."""
    remedy = "Name the folder that export-edits wrote."
    values = read_json(export / SETTINGS_FILE, what="export's file", remedy=remedy)
    settings = Settings.checked(values, what=f"The export {export}", remedy=remedy).changed(
        **changes
    )
    found = SavedInputs(Manifest.load(export), export, moved)
    loading, auditing, writing = progress.split(
        ("Reading the images", 3), ("", 92), ("Saving the results", 5)
    )
    dataset = load_dataset(found.data(), found.table(), loading, rules=settings.labels)
    inputs = AuditInputs(read_score_table(scores, dataset, settings), dataset, found.extras())
    if out.resolve() == export.resolve():
        raise InputError("The audit cannot be saved over its export.", "Choose another folder.")
    prepare_folder(out, inputs=inputs.folders())
    output = run_audit(inputs, settings, auditing)
    writing(0)
    output.write(out)
    return output.result
