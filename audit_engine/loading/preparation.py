"""From what the user names to a checked model and a dataset, with nothing left open.

What was settled about a model's file is cached, so that it need not be loaded to be known.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from audit_engine.base.errors import InputError
from audit_engine.base.progress import Progress
from audit_engine.data.image_set import ImageSet, load_dataset
from audit_engine.data.task import Task
from audit_engine.inference.cache import Cache
from audit_engine.inference.keys import key_of
from audit_engine.models.formats import detect_format, model_source, side_files, whole_model
from audit_engine.models.local import LocalModel
from audit_engine.schema.card import ModelCard, find_card, read_card
from audit_engine.schema.provenance import Source, file_digest
from audit_engine.schema.settings import Settings

if TYPE_CHECKING:
    from audit_engine.models.classifier import Classifier

_WHOLE_PROGRAMS = ("torchscript", "export")
"""They run code, but all of it is in the file."""


def prepare(
    model: Path | Callable[..., Any],
    card: ModelCard | None,
    data: Path,
    table: Path | None,
    settings: Settings,
    *,
    trusted: bool,
    accept_guess: bool = False,
    progress: Progress,
) -> tuple[LocalModel, ImageSet]:
    opening, reading, trying = progress.split(
        ("Loading the model", 1), ("Reading the images", 1), ("Trying ways to run the model", 1)
    )
    opening(0)
    rules, path = settings.labels, whole_model(model) if isinstance(model, Path) else None
    if path and card is None and (beside := find_card(path)):
        card = read_card(beside)
    file_format = detect_format(path) if path else "module"
    source = model_source(path)
    sides = side_files(path) if path and file_format == "onnx" else []
    content = (source.sha256, [file_digest(file) for file in sides if file.exists()])

    def described(card: ModelCard, load: Callable[[], "Classifier"], *, whole: bool) -> LocalModel:
        task = Task.of_card(card, rules)
        identity = key_of(content, card.model_dump_json(), task.output, task.groups).hex()
        return LocalModel(card, task, file_format, source, identity if whole else None, cache(load))

    # Trust is part of the key, so that the cache never grants it.
    key = key_of(
        "card", content, card and card.model_dump_json(exclude_unset=True), trusted, rules.finding
    )
    with Cache(lasting=settings.cache and path is not None) as store:
        if path and (saved := store.get([key]).get(key)):
            settled = ModelCard.model_validate_json(saved)
            dataset = load_dataset(data, table, reading, rules=rules, classes=settled.classes)
            load = partial(_load, path, source, settled, settings, trusted)
            return described(settled, load, whole=True), dataset

        from audit_engine.loading.opening import networks_of, settled_classifier
        from audit_engine.models.network import ModelFile  # These bring torch.

        file = ModelFile(whole_model(model), card, trusted) if isinstance(model, Path) else model
        networks = networks_of(file)
        classes = card.classes if card else networks[0].classes or ()
        dataset = load_dataset(data, table, reading, rules=rules, classes=classes)
        classifier = settled_classifier(
            networks, card, path, dataset, rules, accept_guess=accept_guess, progress=trying
        )
        whole = isinstance(file, ModelFile) and (
            not file.reasons_for_trust or file_format in _WHOLE_PROGRAMS
        )
        # Only what was settled without a look at these images holds for others.
        if whole and len(networks) == 1 and (card or not classifier.card.guessed):
            store.put(key, classifier.card.model_dump_json(exclude_unset=True).encode())
        return described(classifier.card, lambda: classifier, whole=whole), dataset


def _load(
    path: Path, source: Source, card: ModelCard, settings: Settings, trusted: bool
) -> "Classifier":
    from audit_engine.models.load import load_classifier  # Brings torch.

    classifier = load_classifier(path, card, trusted=trusted, rules=settings.labels)
    if model_source(path) != source:
        raise InputError(f"The model {path} changed during the audit.", "Run the audit again.")
    return classifier
