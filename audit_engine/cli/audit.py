"""cuecheck audit"""

from pathlib import Path
from typing import Annotated

import typer

from audit_engine.base.errors import InputError
from audit_engine.cli import options
from audit_engine.cli.options import choices, given, label_rules, named_paths, option
from audit_engine.schema.settings import FILL_NAMES, MAP_NAMES, STEPS, Settings


def audit(
    out: options.Out,
    project: Annotated[
        Path | None, typer.Argument(help="A saved project, in place of --model and --data.")
    ] = None,
    model: Annotated[Path | None, option("A model's file, folder or hub name.", "FILE")] = None,
    card: Annotated[Path | None, option("The model card, if not beside the model.", "FILE")] = None,
    trust_model: options.TrustModel = False,
    accept_guess: options.AcceptGuess = False,
    data: options.Data = None,
    labels: options.Labels = None,
    cue: options.Cues = None,
    anatomy: options.Anatomy = None,
    external: options.External = None,
    external_labels: options.ExternalLabels = None,
    train: options.Train = None,
    train_labels: options.TrainLabels = None,
    only: options.Only = None,
    cross_check: options.CrossCheck = None,
    attribution: Annotated[
        str | None, option(f"Any of: {', '.join(MAP_NAMES)}. Default: all.", "METHOD,...")
    ] = None,
    disease: options.Disease = None,
    threshold: options.Threshold = None,
    tolerance: options.Tolerance = None,
    prevalence: options.Prevalence = None,
    min_sensitivity: Annotated[float | None, option("The lowest that is acceptable.", "P")] = None,
    min_specificity: Annotated[float | None, option("The lowest that is acceptable.", "P")] = None,
    intended_use: options.IntendedUse = None,
    model_name: options.ModelName = None,
    data_name: options.DataName = None,
    title: options.Title = None,
    seed: options.Seed = None,
    image_column: options.ImageColumn = None,
    label_column: options.LabelColumn = None,
    patient_column: options.PatientColumn = None,
    show_column: options.ShowColumn = None,
    encoding: options.Encoding = None,
    split: options.Split = None,
    class_map: options.ClassMap = None,
    merge: options.Merge = None,
    finding: options.Finding = None,
    no_cache: options.NoCache = False,
    precision: options.PrecisionOption = None,
    quick: options.Quick = False,
    all_images: Annotated[
        bool, typer.Option("--all-images", help="Edit every image, even once the answer is known.")
    ] = False,
) -> None:
    """Audit a saved project, or a model and a folder of images."""
    changes = given(
        steps=choices("--only", only, STEPS),
        cross_checks=choices("--cross-check", cross_check, FILL_NAMES),
        attribution=choices("--attribution", attribution, tuple(MAP_NAMES)),
        disease=disease,
        threshold=threshold,
        tolerance=tolerance,
        prevalence=prevalence,
        min_sensitivity=min_sensitivity,
        min_specificity=min_specificity,
        title=title,
        seed=seed,
        all_images=all_images or None,
        **options.pace_options(no_cache, precision, quick),
    )
    rules = label_rules(
        image_column,
        label_column,
        patient_column,
        split,
        class_map,
        merge,
        finding,
        show_column,
        encoding,
    )
    settings = Settings.checked({**changes, "labels": rules}, what="The options")
    if project and any((model, card, data, labels, cue, anatomy, external, train)):
        raise InputError(
            "A project already names its model, images and cues.",
            "Give either a project or --model and --data, not both.",
        )

    from audit_engine.base.progress import Progress
    from audit_engine.cli.console import (  # Keeps --help quick.
        print_early,
        print_result,
        progress_bar,
    )
    from audit_engine.project.project import Project
    from audit_engine.spec import AuditSpec
    from audit_engine.workflows import outputs
    from audit_engine.workflows.audit.run import run_audit
    from audit_engine.workflows.project import require_model

    if project:
        spec = require_model(
            Project.open(project).spec(trusted=trust_model, accept_guess=accept_guess)
        )
        spec = spec.with_settings(**changes, labels=spec.settings.labels.changed(**rules))
    elif model and data:
        spec = AuditSpec.of(
            model=model,
            card=card,
            data=data,
            labels=labels,
            cues=named_paths("--cue", cue or []),
            anatomy=anatomy,
            external=named_paths("--external", external or []),
            external_labels=named_paths("--external-labels", external_labels or []),
            train=train,
            train_labels=train_labels,
            settings=settings,
            trust_model=trust_model,
            accept_guess=accept_guess,
        )
    else:
        raise InputError("There is nothing to audit.", "Give a project, or --model and --data.")
    named = given(model_name=model_name, data_name=data_name, intended_use=intended_use)
    spec = spec.printed_as(spec.settings.title, **named)
    with progress_bar() as report, outputs.saving(out, outputs.AUDIT, spec) as draft:
        report("Starting", 0)
        output = run_audit(spec, draft, Progress(report, listener=print_early))
    print_result(output.result, out)
