"""Running a saved audit again, and saying whether its inputs and figures still match."""

from pathlib import Path

from audit_engine.auditing.inputs import AuditInputs
from audit_engine.auditing.pipeline import run_audit
from audit_engine.auditing.saved_inputs import Moved, SavedInputs
from audit_engine.base.errors import InputError
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.image_set import load_dataset
from audit_engine.loading.preparation import prepare
from audit_engine.models.loaders.score_table import read_score_table
from audit_engine.models.local import LocalModel
from audit_engine.models.scoring import Scoring
from audit_engine.report.repeat import RepeatOutcome, compare
from audit_engine.schema import AuditResult
from audit_engine.schema.provenance import MANIFEST_FILE, Manifest


def repeat_audit(
    folder: Path, moved: Moved, *, trusted: bool, progress: Progress = SILENT
) -> RepeatOutcome:
    """Every pass is made afresh. Nothing is written, and the saved audit never grants trust."""
    saved = AuditResult.load(folder)
    folder = folder if folder.is_dir() else folder.parent
    if not (folder / MANIFEST_FILE).is_file():
        raise InputError(
            f"The audit in {folder} has no {MANIFEST_FILE} to say what its inputs were.",
            "Run the audit again. The new one can then be repeated.",
        )
    found = SavedInputs(Manifest.load(folder), folder, moved)
    loading, auditing = progress.split(("Reading the images", 3), ("", 97))
    data, table, rules = found.data(), found.table(), saved.settings.labels
    settings = saved.settings.changed(cache=False)
    model: Scoring | LocalModel
    if saved.model.card:
        model, dataset = prepare(
            found.model(),
            saved.model.card,
            data,
            table,
            settings,
            trusted=trusted,
            progress=loading,
        )
    else:
        dataset = load_dataset(data, table, loading, rules=rules)
        model = read_score_table(found.model(), dataset, saved.settings)
    inputs = AuditInputs(model, dataset, found.extras(synthetic=saved.synthetic))
    output = run_audit(inputs, settings, auditing, earlier=saved.model)
    return compare(saved, output.result, list(found.manifest.differences(output.manifest)))
