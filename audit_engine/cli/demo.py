"""cuecheck demo"""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    out: Annotated[Path, typer.Option(help="The folder for the reports.", metavar="DIR")],
) -> None:
    """Audit the built-in example without a window."""
    from audit_engine.base.progress import Progress
    from audit_engine.cli.console import print_result, progress_bar  # Keeps --help quick.
    from audit_engine.demo import HONEST_MODEL, MODEL_NAMES, SHORTCUT_MODEL
    from audit_engine.demo.build import ensure_demo
    from audit_engine.workflows import outputs
    from audit_engine.workflows.audit.run import run_audit

    folders = {SHORTCUT_MODEL: out, HONEST_MODEL: out / "model-b"}
    results = {}
    with progress_bar() as report:
        building, *auditing = Progress(report).split(("", 2), ("", 1), ("", 1))
        project = ensure_demo(out / "project", building)
        for (model, folder), part in zip(folders.items(), auditing, strict=True):
            spec = project.spec().with_model(project.locate(model), project.state.card)
            spec = spec.with_settings(title=f"Demo: {MODEL_NAMES[model]}")
            with outputs.saving(folder, outputs.AUDIT, spec) as draft:
                results[model] = run_audit(spec, draft, part).result
    print("This demo is synthetic: its images are drawn, and show no patient.")
    for model, result in results.items():
        print(f"\n{MODEL_NAMES[model]}")
        print_result(result, folders[model])
