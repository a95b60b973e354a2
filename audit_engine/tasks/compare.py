"""Auditing several models on the same images and cues, and saving how they compare."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from audit_engine.auditing.inputs import AuditInputs
from audit_engine.auditing.output import REPORT_FILE, prepare_folder
from audit_engine.auditing.pipeline import run_audit
from audit_engine.base.errors import InputError
from audit_engine.base.files import write_atomically
from audit_engine.base.names import plain, quoted
from audit_engine.base.progress import Progress
from audit_engine.schema import COMPARISON_FILE, Comparison
from audit_engine.schema.settings import Settings
from audit_engine.workflows.compare.from_audits import Audited, rank_audits

Opener = Callable[[Progress], AuditInputs]
"""Loads one model. They are opened in turn, so that only one is in memory."""


def compare_models(
    models: Mapping[str, Opener], settings: Settings, out: Path | None, progress: Progress
) -> Comparison:
    """Each model's own audit goes in a folder of `out`. Maps rank nothing, so none is drawn."""
    if len({plain(name) for name in models} - {""}) < max(2, len(models)):
        raise InputError(
            "A comparison needs two models or more, each with a name of its own.", "Add a model."
        )
    title = title_of(settings)
    steps = tuple(step for step in settings.steps if step != "attribution")
    audits: dict[str, Audited] = {}
    for (name, opener), part in zip(
        models.items(), progress.split(*(("", 1) for _ in models)), strict=True
    ):
        loading, auditing = part.about(name).split(("", 3), ("", 97))
        try:
            inputs = opener(loading)
        except InputError as error:
            raise type(error)(f"“{name}”: {error.cause}", error.remedy) from error
        _check_classes(name, inputs.model.task.classes, audits)
        folder = f"{len(audits) + 1}-" + re.sub(r"\W+", "-", name)[:60].strip("-")
        if out:
            prepare_folder(out, inputs=inputs.folders())
        own = settings.changed(steps=steps, title=f"{title}: {name}")
        output = run_audit(inputs, own, auditing)
        if out:
            output.write(out / folder)
        audits[name] = Audited.of(output, folder if out else None)
    comparison = rank_audits(audits, title)
    if out:
        write_comparison(comparison, out, settings)
    return comparison


def title_of(settings: Settings) -> str:
    return "Comparison of models" if settings.title == Settings().title else settings.title


def write_comparison(comparison: Comparison, out: Path, settings: Settings) -> None:
    write_atomically(out / COMPARISON_FILE, comparison.as_json())
    if "report" in settings.steps:
        from audit_engine.report.pdf import render_comparison  # Slow to import.

        write_atomically(out / REPORT_FILE, render_comparison(comparison, settings.report))


def _check_classes(name: str, classes: Sequence[str], earlier: Mapping[str, Audited]) -> None:
    for other, audit in earlier.items():
        if set(map(plain, classes)) != set(map(plain, audit.result.classes)):
            raise InputError(
                f"“{name}” has the classes {quoted(classes)}, but “{other}” has "
                f"{quoted(audit.result.classes)}.",
                "Compare models that answer the same question, under the same class names.",
            )
