"""cuecheck compare"""

from pathlib import Path
from typing import Annotated

from audit_engine.base.errors import InputError
from audit_engine.cli import options
from audit_engine.cli.options import choices, given, label_rules, named_paths, option
from audit_engine.schema.settings import STEPS, Settings


def compare(
    out: options.Out,
    model: Annotated[list[Path] | None, option("A model. Repeat it for each.", "FILE")] = None,
    card: Annotated[list[Path] | None, option("One card for all, or one for each.", "FILE")] = None,
    predictions: Annotated[
        list[str] | None,
        option("A table of answers, in place of models and images. Repeatable.", "[NAME=]TABLE"),
    ] = None,
    shortcut: Annotated[
        list[str] | None, option("A column of that table to rank by. Repeatable.", "COLUMN")
    ] = None,
    home: Annotated[
        str | None, option("Which of that table's sets is not external.", "SET")
    ] = None,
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
    disease: options.Disease = None,
    threshold: options.Threshold = None,
    tolerance: options.Tolerance = None,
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
) -> None:
    """Rank several models by accuracy and by reliance, and say which to prefer."""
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
    values = given(
        steps=choices("--only", only, STEPS),
        disease=disease,
        threshold=threshold,
        tolerance=tolerance,
        title=title,
        seed=seed,
    )
    settings = Settings.checked(
        {**values, **options.pace_options(no_cache, precision, quick), "labels": rules},
        what="The options",
    )
    of_labels = rules.keys() - {"shown_columns"}
    of_images = (model, card, data, cue, anatomy, external, train, of_labels, disease, threshold)
    if any((*of_images, tolerance)) if predictions else (shortcut or home):
        raise InputError(
            "Some options are for a table of predictions, and some for models and images.",
            "--predictions goes with --labels, --shortcut and --home, and the last two need it.",
        )
    if not predictions and not (model and data):
        raise InputError(
            "There is nothing to compare.", "Give --data and several --model, or --predictions."
        )

    from audit_engine.base.progress import Progress  # Keeps --help quick.
    from audit_engine.cli.console import print_comparison, progress_bar
    from audit_engine.spec import AuditSpec
    from audit_engine.workflows import outputs
    from audit_engine.workflows.compare.run import compare_models, compare_tables, specs_for

    if model and data:
        spec = AuditSpec.of(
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
        specs = specs_for(spec, model, card or None)
        with (
            progress_bar() as report,
            outputs.saving(out, outputs.COMPARISON, *specs.values()) as draft,
        ):
            comparison = compare_models(specs, draft, Progress(report))
    else:
        tables = predictions or []
        is_named = any("=" in table and not Path(table).exists() for table in tables)
        named = named_paths("--predictions", tables) if is_named else tables
        comparison = compare_tables(named, labels, shortcut or (), home, settings, out)
    print_comparison(comparison, out, with_report="report" in settings.steps)
