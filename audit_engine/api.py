"""The audit and the comparisons, each as one function call."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from audit_engine.audit_inputs import AuditInputs, Extras
from audit_engine.card import ModelCard, read_card
from audit_engine.errors import InputError
from audit_engine.model_comparison import compare_models, title_of, write_comparison
from audit_engine.models import hub
from audit_engine.output import prepare_folder
from audit_engine.pipeline import run_audit
from audit_engine.preparation import prepare
from audit_engine.progress import Progress, ProgressCallback
from audit_engine.ranking.answer_table import read_answers
from audit_engine.ranking.from_tables import rank_answers
from audit_engine.result import AuditResult, Comparison
from audit_engine.settings import Settings

Place = str | Path
Model = Place | Callable[..., Any]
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
