"""Opening a spec's model as a Predictor, along with the images that it is audited on.

The two go together: the model's classes tell which column holds the labels, and a model with no
card is set up on the images.
"""

import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from audit_engine.base.errors import InputError
from audit_engine.base.progress import Progress
from audit_engine.data.image_set import ImageSet
from audit_engine.data.task import Task, disease_number
from audit_engine.inference.cache import Cache
from audit_engine.inference.keys import key_of
from audit_engine.models import hub
from audit_engine.models.formats import detect_format, model_source, whole_model
from audit_engine.models.predictor import Predictor
from audit_engine.models.score_table import read_score_table
from audit_engine.schema.card import ModelCard, find_card, read_card
from audit_engine.schema.provenance import Source
from audit_engine.schema.settings import LabelRules
from audit_engine.schema.sources import ModelSource
from audit_engine.spec import AuditSpec
from audit_engine.stats.scores import ScoreReader
from audit_engine.workflows.audit.image_sets import read_test_set

if TYPE_CHECKING:
    from audit_engine.models.classifier import Classifier


def open_model_and_images(
    spec: AuditSpec, cache: Cache, progress: Progress
) -> tuple[Predictor, ImageSet]:
    """Return the predictor, and the audited images with their own labels. Raises InputError.

    What was settled about a model's file is cached, so that it need not be loaded to be known.
    """
    opening, reading, trying = progress.split(
        ("Loading the model", 1), ("Reading the images", 1), ("Trying ways to run the model", 1)
    )
    settings, source = spec.settings, spec.model
    if source.closed:
        images = read_test_set(spec, (), reading)
        return read_score_table(source.path, images, settings), images
    source = _located(source, opening)
    if source.card:
        Task.of_card(source.card, settings.labels).check_size()
    path = source.model if isinstance(source.model, Path) else None
    file_format, files = detect_format(path) if path else "module", model_source(path)
    content = files.sha256

    def predictor_of(
        card: ModelCard, load: Callable[[], "Classifier"], *, cached: bool
    ) -> Predictor:
        task = Task.of_card(card, settings.labels)
        task.check_size()
        digest = key_of(content, card.model_dump_json(), task.output, task.groups).hex()
        return Predictor(
            task,
            ScoreReader(disease_number(task.classes, settings.disease), settings.threshold),
            files,
            file_format,
            card,
            functools.cache(load),
            content=digest if cached else None,
            allow_reduced=settings.precision == "auto",
        )

    # Trust is part of the key, so that the cache never grants it.
    given = source.card and source.card.model_dump_json(exclude_unset=True)
    key = key_of("card", content, given, source.trusted, settings.labels.finding)
    if path and (saved := cache.get([key]).get(key)):
        card = ModelCard.model_validate_json(saved)
        load = functools.partial(_load, replace(source, card=card), files, settings.labels)
        images = read_test_set(spec, card.classes, reading)
        return predictor_of(card, load, cached=True), images.for_card(card)

    from audit_engine.models.load import settled_classifier  # These bring torch.
    from audit_engine.models.loaders import open_networks

    networks = open_networks(source)
    classes = source.card.classes if source.card else networks[0].classes or ()
    images = read_test_set(spec, classes, reading).for_card(source.card)
    classifier = settled_classifier(networks, source, images, settings.labels, trying)
    cached = not networks[0].has_outside_code
    # Only what was settled without these images holds for others.
    card = classifier.card
    by_images = card.guessed if source.card is None else card.guessed != source.card.guessed
    if cached and len(networks) == 1 and not by_images and "sigmoid" not in card.output:
        cache.put(key, card.model_dump_json(exclude_unset=True).encode())
    return predictor_of(card, lambda: classifier, cached=cached), images.for_card(card)


def _located(source: ModelSource, progress: Progress) -> ModelSource:
    """Download a model that is named on the hub, and find the card beside a file."""
    if isinstance(path := source.model, Path):
        if name := hub.hub_name(path):
            replace(progress, text="Downloading the model")(0)
            path = hub.download(name)
        path = whole_model(path)
        beside = None if source.card else find_card(path)
        source = replace(source, model=path, card=read_card(beside) if beside else source.card)
    progress(0)
    return source


def _load(source: ModelSource, files: Source, rules: LabelRules) -> "Classifier":
    from audit_engine.models.load import load_classifier  # Brings torch.

    assert source.card
    classifier = load_classifier(source.path, source.card, trusted=source.trusted, rules=rules)
    if model_source(source.path) != files:
        raise InputError(
            f"The model {source.path} changed during the audit.", "Run the audit again."
        )
    return classifier
