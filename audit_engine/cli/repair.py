"""cuecheck repair and cuecheck fix-data"""

from pathlib import Path
from typing import Annotated

import typer

from audit_engine.cli import options
from audit_engine.cli.options import choices, given, label_rules, named_paths, option
from audit_engine.schema.settings import COPY_KINDS, EPOCHS, METHOD_NAMES, STEPS, Settings

Site = Annotated[str | None, option("The column that names each training image's site.", "NAME")]


def repair(
    model: Annotated[Path, option("A model's file, folder or hub name.", "FILE")],
    data: Annotated[Path, option("Images that test the repair, and never train it.", "DIR")],
    train: Annotated[Path, option("The images to retrain on.", "DIR")],
    out: Annotated[Path, option("The folder for the new model and its audit.", "DIR")],
    train_cue: Annotated[
        list[str] | None,
        option("Their masks. Any that are missing are proposed. Repeatable.", "NAME=MASKS"),
    ] = None,
    train_labels: options.TrainLabels = None,
    method: Annotated[
        str | None, option(f"One of: {', '.join(METHOD_NAMES)}. Default: the best.", "NAME")
    ] = None,
    fine_tune: Annotated[
        bool, typer.Option("--fine-tune", help="Retrain every layer, not only the last.")
    ] = False,
    epochs: Annotated[int | None, option(f"With --fine-tune. Default: {EPOCHS}.", "N")] = None,
    site: Site = None,
    leave_out_overlap: Annotated[
        bool,
        typer.Option("--leave-out-overlap", help="Skip training images of audited patients."),
    ] = False,
    card: Annotated[Path | None, option("The model card, if not beside the model.", "FILE")] = None,
    trust_model: options.TrustModel = False,
    accept_guess: options.AcceptGuess = False,
    labels: options.Labels = None,
    cue: options.Cues = None,
    anatomy: options.Anatomy = None,
    external: options.External = None,
    external_labels: options.ExternalLabels = None,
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
) -> None:
    """Retrain a model without its shortcut, and prove it by auditing again."""
    values = given(
        steps=choices("--only", only, STEPS),
        disease=disease,
        threshold=threshold,
        tolerance=tolerance,
        title=title,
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
        **options.pace_options(no_cache, precision, quick=False),
    )
    settings = Settings.checked(values, what="The options")

    from audit_engine.base.progress import Progress  # Keeps --help quick.
    from audit_engine.cli.console import print_repair, progress_bar
    from audit_engine.spec import AuditSpec
    from audit_engine.workflows.repair.options import RepairOptions
    from audit_engine.workflows.repair.run import repair_into

    asked = RepairOptions.of(
        site=site,
        method=method,
        fine_tune=fine_tune,
        epochs=epochs,
        leave_out_overlap=leave_out_overlap,
    )
    spec = AuditSpec.of(
        model=model,
        card=card,
        data=data,
        labels=labels,
        cues=named_paths("--cue", cue or []),
        anatomy=anatomy,
        external=named_paths("--external", external or []),
        external_labels=named_paths("--external-labels", external_labels or []),
        train_cues=named_paths("--train-cue", train_cue or []),
        train=train,
        train_labels=train_labels,
        settings=settings,
        trust_model=trust_model,
        accept_guess=accept_guess,
    )
    with progress_bar() as report:
        report("Starting", 0)
        result = repair_into(spec, asked, out, Progress(report))
    print_repair(result, out, with_report="report" in settings.steps)


def fix_data(
    data: Annotated[Path, option("The training images, which are only read.", "DIR")],
    out: Annotated[Path, option("The folder for the plan, the tables and any copy.", "DIR")],
    labels: options.Labels = None,
    cue: options.Cues = None,
    site: Site = None,
    copy: Annotated[
        str | None, option(f"Also copy the images: {', '.join(COPY_KINDS)}.", "KIND")
    ] = None,
    seed: options.Seed = None,
    image_column: options.ImageColumn = None,
    label_column: options.LabelColumn = None,
    patient_column: options.PatientColumn = None,
    encoding: options.Encoding = None,
    split: Annotated[str | None, option("The part to take. Default: train.", "NAME")] = None,
    class_map: options.ClassMap = None,
    merge: options.Merge = None,
    finding: options.Finding = None,
    no_cache: options.NoCache = False,
) -> None:
    """Plan which images to collect, and export weights, a balanced subset or an edited copy."""
    rules = label_rules(
        image_column,
        label_column,
        patient_column,
        split,
        class_map,
        merge,
        finding,
        None,
        encoding,
    )
    settings = Settings.checked(
        given(seed=seed, labels=rules, cache=not no_cache), what="The options"
    )

    from audit_engine.base.progress import Progress  # Keeps --help quick.
    from audit_engine.cli.console import print_data_fix, progress_bar
    from audit_engine.spec import AuditSpec
    from audit_engine.workflows.repair.fix_data import fix_folder
    from audit_engine.workflows.repair.options import RepairOptions

    masks = named_paths("--cue", cue or [])
    spec = AuditSpec.of(data=data, labels=labels, train_cues=masks, settings=settings)
    with progress_bar() as report:
        fix = fix_folder(spec, RepairOptions.of(site=site, copy=copy), out, Progress(report))
    print_data_fix(fix, out)
