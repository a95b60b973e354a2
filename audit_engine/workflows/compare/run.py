"""Comparing models, from their audits or their predictions, and saving the comparison."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from audit_engine.base.errors import InputError
from audit_engine.base.names import plain, quoted
from audit_engine.base.progress import Progress
from audit_engine.base.saving import Draft, new_result
from audit_engine.data.answer_table import read_answers
from audit_engine.inference.cache import Cache
from audit_engine.models import hub
from audit_engine.schema import COMPARISON_FILE, Comparison
from audit_engine.schema.card import ModelCard
from audit_engine.schema.settings import Settings
from audit_engine.spec import AuditSpec, Model, Place
from audit_engine.workflows import outputs
from audit_engine.workflows.audit.model import open_model_and_images
from audit_engine.workflows.audit.run import run_audit
from audit_engine.workflows.compare.from_audits import Audited, rank_audits
from audit_engine.workflows.compare.from_tables import rank_answers

Cards = Sequence[Place | ModelCard | None] | Place | ModelCard | None


def specs_for(
    spec: AuditSpec, models: Mapping[str, Model] | Sequence[Place], cards: Cards
) -> dict[str, AuditSpec]:
    """Return the audit of each model by its name. `cards` is one for all, or one for each."""
    if not isinstance(models, Mapping):
        models = dict(zip(hub.model_names([Path(m) for m in models]), models, strict=True))
    each = [cards] if cards is None or isinstance(cards, str | Path | ModelCard) else cards
    if len(each) not in (1, len(models)):
        raise InputError(
            f"There are {len(models)} models and {len(each)} cards.",
            "Give one card for all, one for each in the same order, or none.",
        )
    return {
        name: spec.with_model(model, each[at % len(each)])
        for at, (name, model) in enumerate(models.items())
    }


def compare_models(
    specs: Mapping[str, AuditSpec], draft: Draft | None, progress: Progress
) -> Comparison:
    """Audit each model in turn, in a subfolder of its own, and rank them."""
    if len({plain(name) for name in specs} - {""}) < max(2, len(specs)):
        raise InputError(
            "A comparison needs two models or more, each with a name of its own.", "Add a model."
        )
    settings = next(iter(specs.values())).settings
    title, audits = _title(settings), dict[str, Audited]()
    for (name, spec), part in zip(
        specs.items(), progress.split(*(("", 1) for _ in specs)), strict=True
    ):
        opening, auditing = part.about(name).split(("", 3), ("", 97))
        try:
            with Cache(persistent=settings.cache) as cache:
                opened = open_model_and_images(spec, cache, opening)
        except InputError as error:
            raise type(error)(f"“{name}”: {error.cause}", error.remedy) from error
        _check_classes(name, opened[0].task.classes, audits)
        folder = f"{len(audits) + 1}-" + re.sub(r"\W+", "-", name)[:60].strip("-")
        # The models are compared image by image, so each must see the same edits.
        own = (
            spec.without_maps()
            .with_settings(all_images=True)
            .printed_as(f"{title}: {name}", model_name=name)
        )
        output = run_audit(own, draft and draft.subfolder(folder), auditing, opened=opened)
        audits[name] = Audited.of(output, folder if draft else None)
    comparison = rank_audits(audits, title)
    if draft:
        _write(comparison, draft, settings)
    return comparison


def compare_tables(
    predictions: Place | Sequence[Place] | Mapping[str, Place],
    attributes: Path | None,
    shortcuts: Sequence[str],
    test_set: str | None,
    settings: Settings,
    out: Path | None,
) -> Comparison:
    """Rank models from tables of their answers, and save that in `out` if it is given."""
    tables: list[tuple[str | None, Path]]
    if isinstance(predictions, Mapping):
        tables = [(name, Path(table)) for name, table in predictions.items()]
    else:
        listed = [predictions] if isinstance(predictions, Place) else predictions
        tables = [(None, Path(table)) for table in listed]
    answers = [each for name, table in tables for each in read_answers(table, name, attributes)]
    if not answers:
        raise InputError("There are no predictions.", "Name a table that has some.")
    comparison = rank_answers(
        answers,
        shortcuts=shortcuts,
        shown=settings.labels.shown_columns,
        test_set=test_set,
        title=_title(settings),
        seed=settings.seed,
    )
    if out:
        inputs = [*(table for _, table in tables), *filter(None, [attributes])]
        expected = [outputs.REPORT_FILE] if "report" in settings.steps else []
        with new_result(out, outputs.COMPARISON, expected=expected, inputs=inputs) as draft:
            _write(comparison, draft, settings)
    return comparison


def _title(settings: Settings) -> str:
    return "Comparison of models" if settings.title == Settings().title else settings.title


def _write(comparison: Comparison, draft: Draft, settings: Settings) -> None:
    draft.write(COMPARISON_FILE, comparison.as_json())
    if "report" in settings.steps:
        from audit_engine.report.pdf import render_comparison  # Slow to import.

        draft.write(outputs.REPORT_FILE, render_comparison(comparison, settings.report))


def _check_classes(name: str, classes: Sequence[str], earlier: Mapping[str, Audited]) -> None:
    for other, audit in earlier.items():
        if set(map(plain, classes)) != set(map(plain, audit.result.classes)):
            raise InputError(
                f"“{name}” has the classes {quoted(classes)}, but “{other}” has "
                f"{quoted(audit.result.classes)}.",
                "Compare models that answer the same question, under the same class names.",
            )
