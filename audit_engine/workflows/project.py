"""Adding a finished audit, comparison or repair to a project."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from audit_engine.base.errors import InputError
from audit_engine.base.progress import SILENT, Progress
from audit_engine.base.saving import Draft
from audit_engine.models.predictor import Predictor
from audit_engine.project.project import FINGERPRINT_FILE, FINISH_SET_UP, Project, RunKind
from audit_engine.schema.project import RivalEntry
from audit_engine.schema.settings import Settings, criteria_of
from audit_engine.schema.sources import ModelSource
from audit_engine.spec import AuditSpec
from audit_engine.workflows import outputs
from audit_engine.workflows.audit.run import run_audit
from audit_engine.workflows.compare.run import compare_models
from audit_engine.workflows.repair.options import RepairOptions

_KINDS = {"runs": outputs.AUDIT, "comparisons": outputs.COMPARISON, "repairs": outputs.REPAIR}


def add_run(
    project: Project,
    *,
    trusted: bool,
    progress: Progress = SILENT,
    ready: Predictor | None = None,
) -> Path:
    """Audit the project, and return the new folder under `runs/`."""
    spec = require_model(project.spec(trusted=trusted))
    spec = replace(spec, first_criteria=spec.first_criteria or criteria_of(spec.settings))
    with _new_run(project, "runs", spec) as draft:
        run_audit(spec, draft, progress, ready=ready)
    return draft.folder


def add_comparison(
    project: Project,
    models: Mapping[str, RivalEntry],
    trusted: Collection[Path],
    progress: Progress,
) -> Path:
    """Compare these models, and return the new folder under `comparisons/`."""
    spec, specs = project.spec().with_settings(title=Settings().title), {}
    for name, entry in models.items():
        path = project.locate(entry.model)
        specs[name] = replace(spec, model=ModelSource(path, entry.card, path in trusted))
    with _new_run(project, "comparisons", spec) as draft:
        compare_models(specs, draft, progress)
    return draft.folder


def add_repair(
    project: Project, options: RepairOptions, *, trusted: bool, progress: Progress
) -> Path:
    """Repair the project's model, and return the new folder under `repairs/`."""
    from audit_engine.workflows.repair.run import run_repair  # Brings torch.

    spec = require_model(project.training_spec(trusted=trusted))
    with _new_run(project, "repairs", spec) as draft:
        run_repair(spec.with_settings(title=Settings().title), options, draft, progress)
    return draft.folder


def require_model(spec: AuditSpec) -> AuditSpec:
    """Return a project's spec, or raise InputError if its set-up is not finished."""
    if spec.model.model is None:
        missing = "scores" if spec.model.closed else "model"
        raise InputError(f"The project has no {missing} yet.", FINISH_SET_UP)
    return spec


@contextmanager
def _new_run(project: Project, kind: RunKind, spec: AuditSpec) -> Iterator[Draft]:
    fingerprint = project.fingerprint(project.masks.summaries(), kind)
    with outputs.saving(project.next_run(kind), _KINDS[kind], spec) as draft:
        draft.write(FINGERPRINT_FILE, fingerprint.encode())
        yield draft
