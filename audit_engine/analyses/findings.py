"""Things that the reader should know, drawn from the finished analyses."""

from collections.abc import Iterator, Sequence

from audit_engine.analyses.anatomy import NOTABLE_SHARE
from audit_engine.base.names import plain
from audit_engine.data.cue import Cue
from audit_engine.data.image_set import ImageSet
from audit_engine.data.task import Task
from audit_engine.schema import Anatomy, AuditResult, CueResult, Finding, ModelInfo, Together

_STILL_TELLING_AUC = 0.7


def about_cues(results: Sequence[CueResult], together: Together | None) -> Iterator[Finding]:
    for cue in results:
        if cue.cue_only.gives_away_label and not cue.lies_on_anatomy:
            yield Finding(
                code="cue_gives_away_label",
                subject=cue.name,
                text=f"“{cue.name}” gives the label away in these images, so a model can score "
                "well here without reading the disease.",
            )
        if cue.anatomy_overlap and cue.anatomy_overlap >= NOTABLE_SHARE:
            yield Finding(
                code="cue_overlaps_anatomy",
                subject=cue.name,
                text=f"“{cue.name}” overlaps the outlined anatomy in {cue.anatomy_overlap:.0%} of "
                "its images that have an outline. Editing it there also changes what the model "
                "should look at.",
            )
    if together and together.verdict == "relies" and all(c.verdict != "relies" for c in results):
        yield Finding(
            code="cues_hide_each_other",
            subject="cues",
            text="No cue was shown to matter alone, but removing all of them together moves the "
            "model. It may fall back on one when another is missing.",
        )


def about_anatomy(anatomy: Anatomy | None) -> Iterator[Finding]:
    if anatomy and anatomy.hidden.auc and anatomy.hidden.auc.low > _STILL_TELLING_AUC:
        yield Finding(
            code="works_without_anatomy",
            subject="anatomy",
            text="With the anatomy covered by a box, the model still tells the classes apart "
            f"(AUC {anatomy.hidden.auc.value:.2f}). It reads something else, or the box's size.",
        )


def about_model(model: ModelInfo) -> Iterator[Finding]:
    if model.card and model.card.repaired:
        yield Finding(
            code="repaired_model",
            subject="model",
            text="CueCheck retrained this model. It is evidence for the model's developers, not a "
            "cleared medical device.",
        )
    if model.card and model.card.guessed:
        yield Finding(
            code="setup_guessed",
            subject="model",
            text="How to run this model was guessed, by trying the usual ways on a sample of these "
            "images. Ask its author to confirm the preprocessing and the order of its classes.",
        )


def about_labels(dataset: ImageSet, task: Task) -> Iterator[Finding]:
    """For a dataset that still has its own labels."""
    if not task.rules.finding:
        matches = task.matches(list(dataset.class_counts())).items()
        renamed = [f"“{a}” as “{b}”" for a, b in matches if b and plain(a) != plain(b)]
        if renamed:
            rest = f", and {len(renamed) - 8} more" * (len(renamed) > 8)
            text = f"Labels were read as the model's classes: {', '.join(renamed[:8])}{rest}."
            yield Finding(code="labels_mapped", subject="labels", text=text)
    if trained_on := dataset.training_images:
        yield Finding(
            code="training_images",
            subject="images",
            text=f"Images filed as training data are included: {trained_on:,}. If the model was "
            "trained on them, the figures flatter it.",
        )
    elif dataset.other_splits:
        yield Finding(
            code="one_split",
            subject="images",
            text=f"Only the part called “{dataset.split}” was audited. Images in the other parts: "
            f"{len(dataset.other_splits):,}.",
        )


def about_inputs(dataset: ImageSet, cues: Sequence[Cue]) -> Iterator[Finding]:
    if dataset.unmatched_rows:
        yield Finding(
            code="unmatched_rows",
            subject="labels",
            text=f"Rows of the label table that name no image in the folder were ignored: "
            f"{dataset.unmatched_rows:,}.",
        )
    for cue in cues:
        if cue.unmatched_masks:
            yield Finding(
                code="unmatched_masks",
                subject=cue.name,
                text=f"Masks for “{cue.name}” that belong to no image in the folder were ignored: "
                f"{cue.unmatched_masks:,}.",
            )


def about_sample(result: AuditResult) -> Iterator[Finding]:
    if result.sampled_from:
        yield Finding(
            code="quick_look",
            subject="images",
            text=f"Only a sample of {result.baseline.images:,} of the "
            f"{result.sampled_from:,} images was audited, with extra ones of rare classes and "
            "marked cues. Run the full audit before acting on it.",
        )


def about_the_run(model_trouble: str | None, cache_trouble: str | None) -> Iterator[Finding]:
    if model_trouble:
        yield Finding(code="device_fallback", subject="model", text=model_trouble)
    if cache_trouble:
        yield Finding(
            code="cache_unusable",
            subject="cache",
            text=f"The cache could not be used ({cache_trouble}). That cost only time. Clear it, "
            "and check that the disk has room.",
        )
