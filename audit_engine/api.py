"""The audit, the comparisons and the repairs, each as one function call."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from audit_engine.base.progress import Progress, ProgressCallback
from audit_engine.schema import AuditResult, Comparison, DataFix, Repair
from audit_engine.schema.card import ModelCard
from audit_engine.schema.settings import Settings
from audit_engine.spec import AuditSpec, Model, Place
from audit_engine.workflows import outputs
from audit_engine.workflows.audit.run import run_audit
from audit_engine.workflows.compare.run import compare_models, compare_tables, specs_for
from audit_engine.workflows.repair.fix_data import fix_folder
from audit_engine.workflows.repair.options import RepairOptions

Card = Place | ModelCard


def audit(
    *,
    model: Model,
    data: Place,
    card: Card | None = None,
    labels: Place | None = None,
    cues: Mapping[str, Place] | None = None,
    anatomy: Place | None = None,
    external: Mapping[str, Place] | None = None,
    external_labels: Mapping[str, Place] | None = None,
    train: Place | None = None,
    train_labels: Place | None = None,
    out: Place | None = None,
    settings: Settings | None = None,
    trust_model: bool = False,
    accept_guess: bool = False,
    progress: ProgressCallback | None = None,
    first_results: Callable[[str], None] | None = None,
) -> AuditResult:
    """Audit a model on a folder of images.

    Args:
        model: A file, a folder or a hub name. Or a module or function that maps a float tensor of
            images x channels x height x width to scores of images x classes.
        data: The images, in one subfolder for each class unless there are `labels`.
        card: The model card or its file, if that is not beside the model.
        labels: A table of labels, patient ids and attributes.
        cues: By name, a folder of masks, or one mask for a fixed region.
        anatomy: The outlines of the lesion or organ, in the same form.
        external: By name, folders of images from elsewhere.
        external_labels: By the same names, their own label tables.
        train: The model's training images, to check for leaks.
        train_labels: Their own label table.
        out: The folder for the report and its data. Without it, only the cache is written.
        settings: The steps to run, the seed, the threshold and so on.
        trust_model: Allow a model file that can run code.
        accept_guess: With no card, use the set-up that scores best on a sample.
        progress: Receives a text and the share done. Raise from it to cancel.
        first_results: Receives a sentence as each early result is known.

    Returns:
        Every figure, as in audit.json.

    Raises:
        InputError: For anything that the user can mend, with its cause and remedy.

    Example:
        result = audit(model="model.safetensors", data="images", cues={"ruler": "masks"})
        print(result.cues[0].answer)
    """
    spec = AuditSpec.of(
        model=model,
        card=card,
        data=data,
        labels=labels,
        cues=cues,
        anatomy=anatomy,
        external=external,
        external_labels=external_labels,
        train=train,
        train_labels=train_labels,
        settings=settings,
        trust_model=trust_model,
        accept_guess=accept_guess,
    )
    with outputs.saving_if_asked(out, outputs.AUDIT, spec) as draft:
        return run_audit(spec, draft, Progress(progress, listener=first_results)).result


def compare(
    *,
    models: Mapping[str, Model] | Sequence[Place],
    data: Place,
    cards: Sequence[Card | None] | Card | None = None,
    labels: Place | None = None,
    cues: Mapping[str, Place] | None = None,
    anatomy: Place | None = None,
    external: Mapping[str, Place] | None = None,
    external_labels: Mapping[str, Place] | None = None,
    train: Place | None = None,
    train_labels: Place | None = None,
    out: Place | None = None,
    settings: Settings | None = None,
    trust_model: bool = False,
    accept_guess: bool = False,
    progress: ProgressCallback | None = None,
) -> Comparison:
    """Audit several models on the same images and cues, rank them, and recommend one or none.

    Args:
        models: Their files, or by name, anything that `audit` takes as a model.
        cards: One card for all, or one for each model in turn.
        out: The folder for the comparison, with each model's own audit in a subfolder.

    The other arguments, and the errors, are those of `audit`.

    Returns:
        The rankings and the recommendation, as in comparison.json.

    Example:
        print(compare(models=["a.onnx", "b.onnx"], data="images", cues={"ruler": "masks"}).reason)
    """
    spec = AuditSpec.of(
        data=data,
        labels=labels,
        cues=cues,
        anatomy=anatomy,
        external=external,
        external_labels=external_labels,
        train=train,
        train_labels=train_labels,
        settings=settings,
        trust_model=trust_model,
        accept_guess=accept_guess,
    )
    specs = specs_for(spec, models, cards)
    with outputs.saving_if_asked(out, outputs.COMPARISON, *specs.values()) as draft:
        return compare_models(specs, draft, Progress(progress))


def compare_predictions(
    predictions: Place | Sequence[Place] | Mapping[str, Place],
    *,
    attributes: Place | None = None,
    shortcuts: Sequence[str] = (),
    home: str | None = None,
    out: Place | None = None,
    settings: Settings | None = None,
) -> Comparison:
    """Find subgroups, reliance by split and rankings in tables of predictions, with no model.

    Args:
        predictions: One table, a list of them, or one for each model by its name. A table has a
            row for each case, with `label` and `predicted`, or `correct`.
        attributes: A further table, joined by each case's id.
        shortcuts: The columns to rank by. By default, those that some model clearly follows.
        home: The set that is not external.
        out: The folder for the comparison.
        settings: Its `title`, `seed`, `steps`, `report` and `labels.shown_columns` are used.

    Returns:
        The rankings and the recommendation, as in comparison.json.

    Example:
        print(compare_predictions("answers.csv", shortcuts=["overlap"]).rankings)
    """
    return compare_tables(
        predictions, _path(attributes), shortcuts, home, settings or Settings(), _path(out)
    )


def repair_model(
    *,
    model: Model,
    data: Place,
    train: Place,
    out: Place,
    card: Card | None = None,
    labels: Place | None = None,
    cues: Mapping[str, Place] | None = None,
    anatomy: Place | None = None,
    external: Mapping[str, Place] | None = None,
    external_labels: Mapping[str, Place] | None = None,
    train_labels: Place | None = None,
    train_cues: Mapping[str, Place] | None = None,
    site: str | None = None,
    method: str | None = None,
    fine_tune: bool = False,
    epochs: int | None = None,
    leave_out_overlap: bool = False,
    settings: Settings | None = None,
    trust_model: bool = False,
    accept_guess: bool = False,
    progress: ProgressCallback | None = None,
) -> Repair:
    """Retrain a model, save it, and audit the old and the new on the same images.

    Args:
        data: The images that test the repair, and never train it.
        train: The images to retrain on.
        out: The folder for the new model, its card, both audits and the report.
        train_cues: By cue, the training images' masks. Any that are missing are proposed.
        site: The column that names each training image's site.
        method: One of those in docs/repair.md. By default, the best on held-out images.
        fine_tune: Retrain every layer, and not only the last.
        epochs: With `fine_tune`. By default 5.
        leave_out_overlap: Skip training images of audited patients, which are otherwise refused.

    The other arguments, and the errors, are those of `audit`.

    Returns:
        The old model beside the new, as in repair.json.

    Example:
        done = repair_model(model="a.pth", data="test", cues=masks, train="train", out="new")
        print(done.outcome, done.model)
    """
    from audit_engine.workflows.repair.run import repair_into  # Brings torch.

    options = RepairOptions.of(
        site=site,
        method=method,
        fine_tune=fine_tune,
        epochs=epochs,
        leave_out_overlap=leave_out_overlap,
    )
    spec = AuditSpec.of(
        model=model,
        card=card,
        train_cues=train_cues,
        data=data,
        labels=labels,
        cues=cues,
        anatomy=anatomy,
        external=external,
        external_labels=external_labels,
        train=train,
        train_labels=train_labels,
        settings=settings,
        trust_model=trust_model,
        accept_guess=accept_guess,
    )
    return repair_into(spec, options, Path(out), Progress(progress))


def fix_data(
    *,
    data: Place,
    labels: Place | None = None,
    cues: Mapping[str, Place] | None = None,
    site: str | None = None,
    copy: str | None = None,
    out: Place | None = None,
    settings: Settings | None = None,
    progress: ProgressCallback | None = None,
) -> DataFix:
    """Plan which training images to collect, and export weights and a balanced subset.

    Args:
        data: The training images, which are only read.
        labels: Their label table.
        cues: By name, their masks.
        site: The column that names each image's site.
        copy: Also copy the images: `balanced`, or with the cues `removed` or `randomised`.
        out: The folder for the plan, the tables and any copy. Without it, only the plan is made.
        settings: Its `labels`, `seed`, `cache`, `steps` and `report` are used.
        progress: Receives a text and the share done. Raise from it to cancel.

    Returns:
        The collection plan, as in data.json.

    Example:
        print(fix_data(data="train", cues={"ruler": "masks"}).plan[0].rows)
    """
    options = RepairOptions.of(site=site, copy=copy)
    spec = AuditSpec.of(data=data, labels=labels, train_cues=cues, settings=settings)
    return fix_folder(spec, options, _path(out), Progress(progress))


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place)
