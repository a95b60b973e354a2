"""Which things the reader should know, as codes and figures. `report/findings.py` words them."""

from collections.abc import Iterator, Sequence

from audit_engine.analyses.anatomy import NOTABLE_SHARE
from audit_engine.analyses.baseline import setup_fault
from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.external import class_that_falls, shared_gap
from audit_engine.base.names import plain, quoted
from audit_engine.data.attributes import MOST_EXAMINED
from audit_engine.data.image_set import ImageSet
from audit_engine.data.table import ENCODINGS
from audit_engine.data.task import Task
from audit_engine.schema import TOO_MANY, AttributeResult, AuditResult, Observation
from audit_engine.schema.queries import (
    confounded,
    contrary_rival,
    is_cut_off,
    is_telltale,
    leans_on,
    links_that,
)
from audit_engine.stats.limits import FEWEST_FOR_RELIANCE, SCORE_MARGIN

_STILL_TELLING_AUC = 0.7


def observe(context: AuditContext, result: AuditResult, as_read: ImageSet) -> Iterator[Observation]:
    """Yield a finished audit's findings, the gravest first. `as_read` has its original labels."""
    yield from about_confounding(result.attributes, len(result.classes))
    if result.stopped:
        yield Observation("stopped_early", "audit", result=result)
    elif result.sampled_from:
        yield Observation(
            "quick_look", "images", taken=result.baseline.images, of=result.sampled_from
        )
    if corrected := [at for at, case in enumerate(context.images.cases) if case.label_as_read]:
        agreed = int(context.outcomes.right[corrected].sum())
        yield Observation("labels_corrected", "labels", count=len(corrected), agreed=agreed)
    if (fewest := _fewest_patients(context)) < FEWEST_FOR_RELIANCE:
        yield Observation("few_patients", "images", count=fewest, least=FEWEST_FOR_RELIANCE)
    if fault := setup_fault(context, result.baseline):
        yield fault
    yield from _about_cues(result)
    yield from _about_other_sets(result)
    yield from about_subgroups(result.attributes)
    if result.anatomy and (auc := result.anatomy.hidden.auc) and auc.low > _STILL_TELLING_AUC:
        yield Observation("works_without_anatomy", "anatomy", auc=auc.value)
    yield from about_the_set_up(context)
    yield from _about_the_labels(as_read, context.predictor.task)
    if count := sum(each.left_out == TOO_MANY for each in result.attributes):
        kept = MOST_EXAMINED
        yield Observation("attributes_left_out", "labels", count=count + kept, kept=kept)
    yield from _about_unmatched(context.images)
    if trouble := context.predictor.choice.trouble:
        yield Observation("device_fallback", "model", trouble=trouble)
    if context.cache.trouble or context.cache.was_damaged:
        yield Observation("cache_unusable", "cache", trouble=context.cache.trouble)


def about_confounding(attributes: Sequence[AttributeResult], classes: int) -> Iterator[Observation]:
    for attribute in confounded(attributes):
        yield Observation("label_confounded", attribute.name, attribute=attribute, classes=classes)


def about_subgroups(attributes: Sequence[AttributeResult]) -> Iterator[Observation]:
    for attribute in attributes:
        name = attribute.name
        if attribute.split and attribute.split.clear:
            yield Observation("split_reliance", name, name=name, split=attribute.split)
        if behind := [group for group in attribute.subgroups if group.clear]:
            worst = max(behind, key=lambda group: group.gap.value if group.gap else 0)
            yield Observation("subgroup_gap", name, name=name, group=worst)


def _fewest_patients(context: AuditContext) -> int:
    """Return the patients of the smallest class that occurs."""
    classes = context.labels_of(context.everyone)
    return min(len(set(context.patients[context.labels == at])) for at in classes)


def _about_cues(result: AuditResult) -> Iterator[Observation]:
    for cue in result.cues:
        if is_telltale(cue):
            yield Observation("cue_gives_away_label", cue.name)
        if (cue.anatomy_overlap or 0) >= NOTABLE_SHARE and not cue.foreign:
            yield Observation("cue_overlaps_anatomy", cue.name, share=cue.anatomy_overlap)
        if is_cut_off(cue):
            yield Observation("cue_outside_crop", cue.name, share=cue.outside_crop)
        if rival := contrary_rival(cue):
            yield Observation("setup_changes_answer", cue.name, name=cue.name, rival=rival)
        if cue.subgroup and cue.subgroup.test.convicts and cue.verdict == "relies":
            yield Observation("reliance_in_subgroup", cue.name, name=cue.name, group=cue.subgroup)
    none_alone = all(cue.verdict != "relies" for cue in result.cues)
    if result.together and result.together.verdict == "relies" and none_alone:
        yield Observation("cues_hide_each_other", "cues")
    for quality in result.whole_image:
        if quality.verdict == "relies":
            yield Observation("whole_image_shortcut", quality.name, cue=quality)
        elif quality.reason == "weak_link" or leans_on(quality, result.settings.tolerance / 100):
            yield Observation("whole_image_sensitive", quality.name, cue=quality)


def _about_other_sets(result: AuditResult) -> Iterator[Observation]:
    for each in result.external:
        if links_that(each, "shares"):
            yield Observation("external_shares_cue", each.name, external=each)
        if (gap := each.gap or shared_gap(result.baseline, each)) and gap.low > SCORE_MARGIN:
            yield Observation("external_gap", each.name, external=each)
        elif name := class_that_falls(result.baseline, each, result.disease):
            yield Observation("external_gap", each.name, external=each, missed=name)
    for overlap in result.leakage.overlaps if result.leakage else ():
        subject = overlap.second or "images"
        if overlap.exact or overlap.near:
            yield Observation("duplicate_images", subject, overlap=overlap)
        if overlap.patients:
            yield Observation("patient_overlap", subject, overlap=overlap)


def about_the_set_up(context: AuditContext) -> Iterator[Observation]:
    """Yield what was assumed in running the model and in decoding its images."""
    card, images = context.predictor.card, context.images
    if card and card.repaired:
        yield Observation("repaired_model", "model")
    if card and card.guessed:
        yield Observation("setup_guessed", "model")
    if card and card.input.bits is None and images.deep and 8 <= images.bits < 16:
        yield Observation("depth_assumed", "images", bits=images.bits, white=2**images.bits - 1)
    if card and card.weights:
        yield Observation("weights_chosen", "model", used=card.weights, others=card.unused_weights)
    elif card and card.unused_weights:
        yield Observation("weights_unused", "model", names=quoted(card.unused_weights, most=4))
    if card and card.output_name:
        yield Observation("output_chosen", "model", name=card.output_name)
    if card and card.matched_by_shape:
        yield Observation("weights_matched", "model", architecture=card.architecture)
    if card and card.output == "sigmoids" and context.predictor.task.output is None:
        yield Observation("sigmoids_compared", "model")
    own = images.own_window
    if images.chosen_window is None and own.hounsfield_offset:
        yield Observation("window_needed", "images")
    elif images.chosen_window is None and own.is_open and not images.as_in_0_4:
        yield Observation("window_assumed", "images", window=own.choice)


def _about_the_labels(images: ImageSet, task: Task) -> Iterator[Observation]:
    if not task.rules.finding:
        matches = task.matches(list(images.class_counts())).items()
        if renamed := {a: b for a, b in matches if b and plain(a) != plain(b)}:
            yield Observation("labels_mapped", "labels", renamed=renamed)
    if len(images.like_ids) == 1:
        yield Observation("patients_guessed", "labels", columns=quoted(images.like_ids))
    elif images.like_ids:
        yield Observation("patients_unclear", "labels", columns=quoted(images.like_ids))
    if images.keyed_by:
        yield Observation("labels_by_id", "labels", kind=images.keyed_by)
    if images.guessed_encoding:
        yield Observation("encoding_guessed", "labels", kind=ENCODINGS.get(images.guessed_encoding))
    if images.training_images:
        yield Observation("training_images", "images", count=images.training_images)
    elif images.other_splits:
        yield Observation("one_split", "images", split=images.split, count=len(images.other_splits))


def _about_unmatched(images: ImageSet) -> Iterator[Observation]:
    if images.unmatched_rows:
        yield Observation("unmatched_rows", "labels", count=images.unmatched_rows)
    for cue in (*images.cues, images.anatomy):
        if cue and cue.unmatched_masks:
            yield Observation("unmatched_masks", cue.name, count=cue.unmatched_masks)
        if cue and cue.background != "black":
            yield Observation("mask_background", cue.name, background=cue.background)
        if cue and cue.assumed_label:
            yield Observation("mask_label_assumed", cue.name, label=cue.assumed_label)
