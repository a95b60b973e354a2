"""Running one audit: spec -> image sets and predictor -> predictions -> result -> report."""

from collections.abc import Sequence
from dataclasses import replace

from audit_engine.base.errors import InputError
from audit_engine.base.progress import SILENT, Progress
from audit_engine.base.saving import Draft
from audit_engine.data.image_set import ImageSet
from audit_engine.data.task import disease_number
from audit_engine.inference.cache import Cache
from audit_engine.models.predictor import Predictor
from audit_engine.report.cases import KEY_FILE, case_key
from audit_engine.schema import (
    RESULT_FILE,
    TEST_SET,
    AuditResult,
)
from audit_engine.schema.predictions import (
    PREDICTIONS_FILE,
    as_text,
    predictions_csv,
    spreadsheet,
)
from audit_engine.schema.provenance import MANIFEST_FILE
from audit_engine.schema.settings import Settings
from audit_engine.spec import AuditSpec
from audit_engine.workflows.audit.model import open_model_and_images
from audit_engine.workflows.audit.stages import AuditOutput, Stages
from audit_engine.workflows.audit.stopping import StoppedError
from audit_engine.workflows.outputs import ATTRIBUTES_FILE, REPORT_FILE

MAX_CUES = 40
_LEGIBLE_SIDE = 50
"""An image with fewer pixels than this across has no room for a name."""


def run_audit(
    spec: AuditSpec,
    draft: Draft | None = None,
    progress: Progress = SILENT,
    *,
    opened: tuple[Predictor, ImageSet] | None = None,
    ready: Predictor | None = None,
) -> AuditOutput:
    """Run the audit, and write its files to `draft` if there is one. Raises InputError.

    `opened` is what `open_model_and_images` returned, if the caller has called it already.
    `ready` is a predictor in memory, which is used if it turns out to be the same model.
    """
    changed = bool(spec.settings.corrected_labels or spec.settings.excluded)
    opening, working, undoing, writing = progress.split(
        ("", 3), ("", 94), ("", 15 * changed), ("Writing the report", 3)
    )
    if len(spec.cues) > MAX_CUES:
        raise InputError(
            f"There are {len(spec.cues)} cues, and one audit can test at most {MAX_CUES}.",
            "Keep those that you suspect most, or join similar ones. Each further cue makes the "
            "test of every other stricter.",
        )
    with Cache(persistent=spec.settings.cache) as cache:
        predictor, as_read = opened or open_model_and_images(spec, cache, opening)
        _check_settings(spec.settings, predictor.task.classes)
        predictor.take_over(ready)
        stages = Stages(spec, predictor, as_read, cache)
        try:
            output = stages.output(*map(stages.course.following, (working, undoing)))
        except StoppedError:
            keeping = working.about("Keeping what is known").unheard()
            output = Stages(stages.stopped(), predictor, as_read, cache).output(keeping, keeping)
        if draft and "report" in spec.settings.steps:
            output = replace(output, result=_with_text_found(output, cache, writing))
    if draft:
        writing(1)
        _write(output, draft)
    return output


def _check_settings(settings: Settings, classes: Sequence[str]) -> None:
    binary = disease_number(classes, settings.disease) is not None
    if not binary and (settings.disease or settings.prevalence or settings.threshold != 0.5):
        raise InputError(
            f"A disease class, threshold or prevalence needs a model with two classes, and this "
            f"one has {len(classes)}.",
            "Leave those settings out: the model's answer is then its highest score.",
        )


def _with_text_found(output: AuditOutput, cache: Cache, progress: Progress) -> AuditResult:
    images = output.sets[TEST_SET]
    if all(max(case.shape) < _LEGIBLE_SIDE for case in images.cases):
        return output.result.changed(text_boxes=dict.fromkeys(output.pictures, ()))
    from audit_engine.workflows.cover_text import with_text_boxes  # Slow to import.

    return with_text_boxes(output.result, output.pictures, cache, progress, images=images)


def _write(output: AuditOutput, draft: Draft) -> None:
    result, images = output.result, output.sets[TEST_SET]
    for name, content in output.pictures.items():
        draft.write(name, content)
    draft.write(PREDICTIONS_FILE, predictions_csv(output.predictions, result.classes))
    if names := images.attribute_names():
        rows = ([c.name, *(c.attributes.get(name, "") for name in names)] for c in images.cases)
        cells = (list(map(as_text, row)) for row in (["image", *names], *rows))
        draft.write(ATTRIBUTES_FILE, spreadsheet(cells, for_excel=False))
    draft.write(MANIFEST_FILE, output.manifest.saved_in(draft.folder).as_json())
    draft.write(RESULT_FILE, result.as_json())
    if "report" in result.settings.steps:
        from audit_engine.report.pdf import render_pdf  # Slow to import, and often unused.

        draft.write(REPORT_FILE, render_pdf(result, output.pictures))
        draft.write(KEY_FILE, case_key(result))
