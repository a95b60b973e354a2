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
            image_column, label_column, patient_column, split, class_map, merge, finding
        ),
    )
    settings = Settings.checked(values, what="The options")
    paths = named_paths("--cue", cue or [])
    sets = named_paths("--external", external or [])
    tables = named_paths("--external-labels", external_labels or [])

    from audit_engine.auditing.inputs import Extras
    from audit_engine.base.progress import Progress
    from audit_engine.cli.console import progress_bar
    from audit_engine.data.image_set import load_dataset
    from audit_engine.workflows import closed

    extras = Extras.named(paths, anatomy, sets, tables)
    with progress_bar() as report:
        dataset = load_dataset(data, labels, rules=settings.labels)
        export = closed.export_edits(dataset, extras, settings, out, Progress(report))
    scores = out / closed.SCORES_FILE
    print(f"Saved {export.images:,} images in {out / closed.IMAGE_FOLDER}.")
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
    prevalence: options.Prevalence = None,
    title: options.Title = None,
    data: options.MovedData = None,
    labels: options.MovedLabels = None,
    cue: options.MovedCues = None,
    anatomy: options.MovedAnatomy = None,
    external: options.MovedSets = None,
) -> None:
    """Audit a closed model from its scores for the exported images."""
    changes = given(disease=disease, threshold=threshold, prevalence=prevalence, title=title)
    Settings.checked(changes, what="The options")

    from audit_engine.auditing.saved_inputs import Moved
    from audit_engine.base.progress import Progress
    from audit_engine.cli.console import print_result, progress_bar
    from audit_engine.workflows import closed

    sets = named_paths("--external", external or [])
    moved = Moved(None, data, labels, named_paths("--cue", cue or []), anatomy, sets)
    with progress_bar() as report:
        result = closed.import_scores(export, scores, out, moved, changes, Progress(report))
    print_result(result, out)
