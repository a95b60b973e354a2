"""cuecheck export-edits, and cuecheck import-scores"""

from pathlib import Path
from typing import Annotated

import typer

from audit_engine.cli import options
from audit_engine.cli.options import choices, given, label_rules, named_paths, option
from audit_engine.schema.settings import FILL_NAMES, STEPS, Settings


def export_edits(
    data: Annotated[Path, option("The folder of images.", "DIR")],
    out: Annotated[Path, option("A new folder for the edited images.", "DIR")],
    labels: options.Labels = None,
    cue: options.Cues = None,
    anatomy: options.Anatomy = None,
    external: options.External = None,
    external_labels: options.ExternalLabels = None,
    only: options.Only = None,
    cross_check: options.CrossCheck = None,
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
) -> None:
    """Save the images that a closed model must score, under neutral names."""
    values = given(
        steps=choices("--only", only, STEPS),
        cross_checks=choices("--cross-check", cross_check, FILL_NAMES),
        seed=seed,
        labels=label_rules(
            image_column,
            label_column,
            patient_column,
            split,
            class_map,
            merge,
            finding,
            show_column,
            encoding,
        ),
    )
    settings = Settings.checked(values, what="The options")
    from audit_engine.base.progress import Progress  # Keeps --help quick.
    from audit_engine.cli.console import progress_bar
    from audit_engine.spec import AuditSpec
    from audit_engine.workflows import outputs
    from audit_engine.workflows.closed import export_images

    spec = AuditSpec.of(
        data=data,
        labels=labels,
        cues=named_paths("--cue", cue or []),
        anatomy=anatomy,
        external=named_paths("--external", external or []),
        external_labels=named_paths("--external-labels", external_labels or []),
        settings=settings,
    )
    with progress_bar() as report:
        export = export_images(spec, out, Progress(report))
    scores = out / outputs.SCORES_FILE
    print(f"Saved {export.images:,} images in {out / outputs.IMAGE_FOLDER}.")
    if export.skipped:
        print(f"Left out {export.skipped:,} files, which the report will list.")
    print(f"Run them through the model, put its scores in {scores}, and then run:")
    print(f"  cuecheck import-scores {out} --scores {scores} --out DIR")


def import_scores(
    export: Annotated[Path, typer.Argument(help="The folder that export-edits wrote.")],
    scores: Annotated[Path, option("The model's scores for the exported images.", "TABLE")],
    out: options.Out,
    disease: options.Disease = None,
    threshold: options.Threshold = None,
    tolerance: options.Tolerance = None,
    prevalence: options.Prevalence = None,
    title: options.Title = None,
    data: options.MovedData = None,
    labels: options.MovedLabels = None,
    cue: options.MovedCues = None,
    anatomy: options.MovedAnatomy = None,
    external: options.MovedSets = None,
) -> None:
    """Audit a closed model from its scores for the exported images."""
    changes = given(
        disease=disease,
        threshold=threshold,
        prevalence=prevalence,
        tolerance=tolerance,
        title=title,
    )
    Settings.checked(changes, what="The options")

    from audit_engine.base.progress import Progress  # Keeps --help quick.
    from audit_engine.cli.console import print_result, progress_bar
    from audit_engine.workflows import outputs
    from audit_engine.workflows.audit.run import run_audit
    from audit_engine.workflows.closed import exported_spec

    moved = given(
        data=data,
        labels=labels,
        cues=named_paths("--cue", cue or []),
        anatomy=anatomy,
        external=named_paths("--external", external or []),
    )
    spec = exported_spec(export, scores, moved).with_settings(**changes)
    with progress_bar() as report, outputs.saving(out, outputs.AUDIT, spec) as draft:
        output = run_audit(spec, draft, Progress(report))
    print_result(output.result, out)
