"""Printing a saved audit again, with its tables and figures."""

from pathlib import Path

from audit_engine.base.saving import new_result
from audit_engine.report.export import exported_files
from audit_engine.report.pdf import render_pdf
from audit_engine.schema import AuditResult
from audit_engine.workflows import outputs


def save_report(result: AuditResult, audit: Path, out: Path) -> None:
    """Save the PDF, `tables/` and `figures/` in `out`. `audit` is the folder with the pictures.

    In the audit's own folder they join its files, so that a later audit there replaces them too.
    """
    is_own_folder = out.resolve() == audit.resolve()
    kind = outputs.AUDIT if is_own_folder else outputs.REPORT
    with new_result(out, kind, expected=[outputs.REPORT_FILE], extend=is_own_folder) as draft:
        for name, content in exported_files(result):
            draft.write(name, content)
        draft.write(outputs.REPORT_FILE, render_pdf(result, audit))
