"""cuecheck audit"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from audit_engine.cli.options import TrustModel, choices, named_paths, option
from audit_engine.errors import InputError
from audit_engine.settings import FILL_NAMES, MAP_NAMES, STEPS, Settings


def audit(
    out: Annotated[Path, option("The folder for the report and its data.", "DIR")],
    project: Annotated[
        Path | None, typer.Argument(help="A saved project, in place of --model and --data.")
    ] = None,
    model: Annotated[Path | None, option("Weights or TorchScript.", "FILE")] = None,
    card: Annotated[Path | None, option("The model card, if not beside the model.", "FILE")] = None,
    trust_model: TrustModel = False,
    data: Annotated[Path | None, option("The folder of images.", "DIR")] = None,
    labels: Annotated[Path | None, option("Labels, if not from folder names.", "TABLE")] = None,
    cue: Annotated[
        list[str] | None,
        option("A folder of masks, or one mask for a fixed region. Repeatable.", "NAME=PATH"),
    ] = None,
    anatomy: Annotated[Path | None, option("Outlines of the lesion or organ.", "PATH")] = None,
    only: Annotated[str | None, option(f"Any of: {', '.join(STEPS)}.", "STEP,...")] = None,
    cross_check: Annotated[
        str | None, option(f"Also fill cues with: {', '.join(FILL_NAMES)}.", "FILL,...")
    ] = None,
    attribution: Annotated[
        str | None, option(f"Any of: {', '.join(MAP_NAMES)}. Default: all.", "METHOD,...")
    ] = None,
    disease: Annotated[str | None, option("The positive one of two classes.", "CLASS")] = None,
    threshold: Annotated[
        float | None, option("The score that calls the disease. Default: 0.5.", "P")
    ] = None,
    prevalence: Annotated[
        float | None, option("The disease's share of your patients, such as 0.05.", "P")
    ] = None,
    title: Annotated[str | None, option("The report's title.", "TEXT")] = None,
    seed: Annotated[int | None, option("Fixes every random choice. Default: 0.", "N")] = None,
    # Every audit is computed afresh in float32, so what these two ask for always holds.
    _no_cache: Annotated[bool, typer.Option("--no-cache", hidden=True)] = False,
    _precision: Annotated[
        Literal["auto", "float32"], typer.Option("--precision", hidden=True)
    ] = "auto",
) -> None:
    """Audit a saved project, or a model and a folder of images."""
    given = {
        "steps": choices("--only", only, STEPS),
        "cross_checks": choices("--cross-check", cross_check, FILL_NAMES),
        "attribution": choices("--attribution", attribution, tuple(MAP_NAMES)),
        "disease": disease,
        "threshold": threshold,
        "prevalence": prevalence,
        "title": title,
        "seed": seed,
    }
    changes = {name: value for name, value in given.items() if value is not None}
    settings = Settings.checked(changes, what="The options")
    cues = named_paths("--cue", cue or [])
    if project and any((model, card, data, labels, cues, anatomy)):
        raise InputError(
            "A project already names its model, images and cues.",
            "Give either a project or --model and --data, not both.",
        )
    if not project and not (model and data):
        raise InputError("There is nothing to audit.", "Give a project, or --model and --data.")

    from audit_engine.cli.console import print_result, progress_bar  # Keeps --help quick.

    with progress_bar() as report:
        report("Starting", 0)
        if model and data:
            from audit_engine import api

            result = api.audit(
                model=model,
                card=card,
                data=data,
                labels=labels,
                cues=cues,
                anatomy=anatomy,
                out=out,
                settings=settings,
                trust_model=trust_model,
                progress=report,
            )
        elif project:
            from audit_engine.progress import Progress
            from audit_engine.project.project import Project
            from audit_engine.project_audit import audit_project

            saved = Project.open(project)
            saved.state = saved.state.changed(settings=saved.state.settings.changed(**changes))
            result = audit_project(saved, out, trusted=trust_model, progress=Progress(report))
    print_result(result, out)
