"""Running a saved audit again, and saying whether its inputs and figures still match."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from audit_engine.base.errors import InputError
from audit_engine.base.progress import SILENT, Progress
from audit_engine.project.project import Project
from audit_engine.report.repeat import RepeatOutcome, compare_audits
from audit_engine.schema import AuditResult
from audit_engine.schema.provenance import MANIFEST_FILE, Manifest
from audit_engine.schema.settings import EVERY_COLUMN
from audit_engine.version import is_before_0_5
from audit_engine.workflows.audit.manifest import saved_spec
from audit_engine.workflows.audit.run import run_audit


def repeat_audit(
    folder: Path, moved: Mapping[str, Any], *, trusted: bool, progress: Progress = SILENT
) -> RepeatOutcome:
    """Make every pass afresh, and compare. `moved` has keywords of `saved_spec`.

    Nothing is written, and the saved audit never grants trust.
    """
    saved = AuditResult.load(folder)
    folder = folder if folder.is_dir() else folder.parent
    if not (folder / MANIFEST_FILE).is_file():
        raise InputError(
            f"The audit in {folder} has no {MANIFEST_FILE} to say what its inputs were.",
            "Run the audit again. The new one can then be repeated.",
        )
    settings = saved.settings.changed(cache=False)
    if is_before_0_5(saved.version):  # It named every subgroup. A repeat prints none.
        settings = settings.changed(labels=settings.labels.changed(shown_columns=(EVERY_COLUMN,)))
    if "all_images" not in saved.settings.model_fields_set:  # No audit stopped early then.
        settings = settings.changed(all_images=True)
    home = folder.resolve().parent.parent
    try:
        project = Project.open(home).spec()
    except InputError:  # It lies in no usable project. An input that is then missing is reported.
        project = None
    spec, card = saved_spec(folder, settings, project=project, **moved), saved.model.card
    model = replace(spec.model, card=card, trusted=trusted, closed=card is None)
    spec = replace(spec, model=model, synthetic=saved.synthetic, repeats=saved, stop=saved.stopped)
    output = run_audit(spec, progress=progress)
    changed = list(Manifest.load(folder).differences(output.manifest))
    rounded = any(s.as_in_0_4 and case.deep for s in output.sets.values() for case in s.cases)
    return compare_audits(saved, output.result, changed, rounded=rounded)
