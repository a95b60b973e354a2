"""Printing a saved audit again, with its tables and figures."""

from pathlib import Path

from audit_engine.analyses.criteria import judged
from audit_engine.analyses.roc import with_curves
from audit_engine.base.saving import new_result
from audit_engine.report.export import exported_files
from audit_engine.report.pdf import render_pdf
from audit_engine.schema import AuditResult, LabelChanges
from audit_engine.schema.predictions import PREDICTIONS_FILE, read_predictions
from audit_engine.schema.provenance import MANIFEST_FILE, Manifest
from audit_engine.schema.queries import subjects_of
from audit_engine.workflows import outputs
from audit_engine.workflows.audit.manifest import model_name


def load_for_printing(audit: Path) -> AuditResult:
    """Read a saved audit. What an earlier release did not record comes from its other files."""
    result, folder = AuditResult.load(audit), audit if audit.is_dir() else audit.parent
    if result.criteria:
        return result
    if (folder / MANIFEST_FILE).is_file():
        name = model_name(Manifest.load(folder), result.model.card)
        result = result.changed(model=result.model.changed(name=name))
    if (folder / PREDICTIONS_FILE).is_file():
        result = with_curves(result, read_predictions(folder))
    if subjects_of("labels_corrected", result):
        count = len(result.settings.corrected_labels)
        result = result.changed(label_changes=LabelChanges(corrected=count, excluded=0))
    return result.changed(criteria=judged(result))


def save_report(result: AuditResult, audit: Path, out: Path, *, brief: bool = False) -> None:
    """Save the PDF in `out`, and unless it is the brief, `tables/` and `figures/`.

    `audit` is the folder with the pictures. In that folder itself they join the audit's files, so
    that a later audit there replaces them too.
    """
    is_own_folder = out.resolve() == audit.resolve()
    kind = outputs.AUDIT if is_own_folder else outputs.REPORT
    with new_result(out, kind, expected=[outputs.REPORT_FILE], extend=is_own_folder) as draft:
        for name, content in () if brief else exported_files(result):
            draft.write(name, content)
        draft.write(outputs.REPORT_FILE, render_pdf(result, audit, brief=brief))
