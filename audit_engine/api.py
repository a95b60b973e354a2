"""The audit, the comparisons and the repairs, each as one function call."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from audit_engine.auditing.inputs import AuditInputs, Extras
from audit_engine.auditing.output import prepare_folder
from audit_engine.auditing.pipeline import run_audit
from audit_engine.base.errors import InputError
from audit_engine.base.names import plain, quoted
from audit_engine.base.progress import Progress, ProgressCallback
from audit_engine.data.answer_table import read_answers
from audit_engine.data.sets import SetSource
from audit_engine.loading.preparation import prepare
from audit_engine.models import hub
from audit_engine.schema import TRAINING_SET, AuditResult, Comparison, DataFix, Repair
from audit_engine.schema.card import ModelCard, read_card
from audit_engine.schema.settings import COPY_KINDS, EPOCHS, METHOD_NAMES, Settings
from audit_engine.tasks.compare import compare_models, title_of, write_comparison
from audit_engine.workflows.compare.from_tables import rank_answers
from audit_engine.workflows.repair.fix_data import fix_folder
from audit_engine.workflows.repair.request import RepairRequest

Place = str | Path
Model = Place | Callable[..., Any]
Card = Place | ModelCard
Name = TypeVar("Name", bound=str)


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
    """Audit a model on a folder of images. Raises InputError for anything the user can mend.

    `model` is a file, a folder, a hub name, or a module or function that takes a batch of images.
    `cues` maps each name to a folder of masks, or to one mask for a fixed region. `anatomy` is
    the same for the outlines of the lesion or organ. `external` names folders of images from
    elsewhere, and `train` is checked for leaks. With `out`, the audit's files are written there.
    `progress` receives a text and the share done, and may raise to cancel. `first_results`
    receives a sentence as each early result is known.

        result = audit(model="model.safetensors", data="images", cues={"ruler": "masks"})
        print(result.cues[0].verdict)
    """
    settings = settings or Settings()
    extras = Extras.named(cues, anatomy, external, external_labels, train, train_labels)
    loading, auditing, writing = Progress(progress, listener=first_results).split(
        ("", 3), ("", 94), ("Saving the results", 3)
    )
    inputs = _opened(
        model, card, data, labels, extras, settings, trust_model, accept_guess, loading
    )
    if out is not None:
        prepare_folder(Path(out), inputs=inputs.folders())
    output = run_audit(inputs, settings, auditing)
    if out is not None:
        writing(0)
        output.write(Path(out))
    return output.result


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

    `cards` is one card for all, or one for each model in turn. The rest is as for `audit`.

        print(compare(models=["a.onnx", "b.onnx"], data="images", cues={"ruler": "masks"}).reason)
    """
    settings = settings or Settings()
    if not isinstance(models, Mapping):
        models = dict(zip(hub.model_names([Path(m) for m in models]), models, strict=True))
    each: Sequence[Card | None]
    each = [cards] if cards is None or isinstance(cards, str | Path | ModelCard) else cards
    if len(each) not in (1, len(models)):
        raise InputError(
            f"There are {len(models)} models and {len(each)} cards.",
            "Give one card for all, one for each in the same order, or none.",
        )
    extras = Extras.named(cues, anatomy, external, external_labels, train, train_labels)
    shared = (data, labels, extras, settings, trust_model, accept_guess)
    openers = {
        name: partial(_opened, model, each[at % len(each)], *shared)
        for at, (name, model) in enumerate(models.items())
    }
    return compare_models(openers, settings, _path(out), Progress(progress))


def compare_predictions(
    predictions: Place | Sequence[Place] | Mapping[str, Place],
    *,
    attributes: Place | None = None,
    shortcuts: Sequence[str] = (),
    home: str | None = None,
    out: Place | None = None,
    settings: Settings | None = None,
) -> Comparison:
    """Subgroups, reliance by split and rankings from tables of predictions, with no model.

    `attributes` is a further table, joined by each case's id. `shortcuts` names the columns to
    rank by, and `home` the set that is not external.

        print(compare_predictions("answers.csv", shortcuts=["overlap"]).rankings)
    """
    settings = settings or Settings()
    tables: list[tuple[str | None, Place]]
    if isinstance(predictions, Mapping):
        tables = list(predictions.items())
    else:
        tables = [
            (None, t) for t in ([predictions] if isinstance(predictions, Place) else predictions)
        ]
    answers = [
        a for name, table in tables for a in read_answers(Path(table), name, _path(attributes))
    ]
    if not answers:
        raise InputError("There are no predictions.", "Name a table that has some.")
    title = title_of(settings)
    comparison = rank_answers(
        answers, shortcuts=shortcuts, home=home, title=title, seed=settings.seed
    )
    if out is not None:
        prepare_folder(Path(out), inputs=[])
        write_comparison(comparison, Path(out), settings)
    return comparison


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
    """Retrain a model on `train`, save it in `out`, and audit old and new on `data`.

    `train_cues` has the training images' masks; any that are missing are proposed. `site` is the
    column that names their sites. With no `method`, the best on held-out images is taken. Only the
    last layer is retrained, unless `fine_tune`. The rest is as for `audit`.

        done = repair_model(model="a.pth", data="test", cues=masks, train="train", out="new")
        print(done.outcome, done.model)
    """
    from audit_engine.workflows.repair.run import repair  # Brings torch.

    if epochs is not None and (epochs < 1 or not fine_tune):
        raise InputError(
            "Epochs are for retraining every layer.", "Give --fine-tune, and 1 or more."
        )
    settings = settings or Settings()
    request = RepairRequest(
        Extras.named(train_cues).cues,
        site,
        _one_of("method", method, METHOD_NAMES),
        fine_tune,
        epochs or EPOCHS,
        leave_out_overlap,
    )
    extras = Extras.named(cues, anatomy, external, external_labels)
    loading, repairing = Progress(progress).split(("", 2), ("", 98))
    inputs = _opened(
        model, card, data, labels, extras, settings, trust_model, accept_guess, loading
    )
    source = SetSource(TRAINING_SET, Path(train), _path(train_labels))
    return repair(inputs, source, request, settings, Path(out), repairing)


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
    """Plan which training images to collect. `out` also gets sample weights and a balanced subset.

    `copy` adds a copy of the images: `balanced`, or with the cues `removed` or `randomised`.

        print(fix_data(data="train", cues={"ruler": "masks"}).plan[0].rows)
    """
    kind = _one_of("kind of copy", copy, COPY_KINDS)
    if kind and out is None:
        raise InputError("A copy of the images needs a folder to go in.", "Give `out`.")
    source, request = (
        SetSource(TRAINING_SET, Path(data), _path(labels)),
        RepairRequest(Extras.named(cues).cues, site),
    )
    return fix_folder(source, request, kind, settings or Settings(), _path(out), Progress(progress))


def _one_of(what: str, name: str | None, valid: Sequence[Name]) -> Name | None:
    found = next((each for each in valid if plain(each) == plain(name or "")), None)
    if name is not None and found is None:
        raise InputError(f'There is no {what} called "{name}".', f"Use {quoted(valid)}.")
    return found


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place)


def _opened(
    model: Model,
    card: Card | None,
    data: Place,
    labels: Place | None,
    extras: Extras,
    settings: Settings,
    trusted: bool,
    accept_guess: bool,
    progress: Progress,
) -> AuditInputs:
    fetching, loading = progress.split(("Downloading the model", 0), ("", 1))
    if isinstance(model, str | Path) and (name := hub.hub_name(model)):
        fetching(0)
        model = hub.download(name)
    classifier, dataset = prepare(
        Path(model) if isinstance(model, str) else model,
        read_card(Path(card)) if isinstance(card, str | Path) else card,
        Path(data),
        _path(labels),
        settings,
        trusted=trusted,
        accept_guess=accept_guess,
        progress=loading,
    )
    return AuditInputs(classifier, dataset, extras)
