"""The words for each finding. An analysis gives only its code and figures, as an Observation."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from audit_engine.base.names import quoted
from audit_engine.report import data_sentences
from audit_engine.report.numbers import counted, joined, named, percent
from audit_engine.report.repair_sentences import retest_name
from audit_engine.report.sentences import stopped_early
from audit_engine.schema import (
    Finding,
    LabelChanges,
    Observation,
    Retest,
    RivalSetup,
    SubgroupTest,
    TrainingCue,
)
from audit_engine.schema.card import LOAD_MODEL, PREDICT
from audit_engine.schema.recipes import FITS, is_moving_average, scaling_of, window_name

_MOST_LISTED = 8
_ON_THE_PROCESSOR = "The model {} on the graphics card, so it ran on the processor instead."
_MADE_AGAIN = "A faster way to run the model {}, so the audit was made again without it."
_BACKEND_TROUBLES = {
    "gpu_differs": _ON_THE_PROCESSOR.format("gave different scores"),
    "gpu_failed": _ON_THE_PROCESSOR.format("could not run"),
    "strayed": _MADE_AGAIN.format("strayed from its exact answers"),
    "failed": _MADE_AGAIN.format("failed"),
    "unavailable": "The model could not be run as it was before, so it ran the plain way.",
}
_MAP_OBSTACLES = {
    "no_gradients": "This model does not give gradients.",
    "torchscript": "A TorchScript file does not expose its layers.",
    "no_feature_map": "This model has no layer that keeps the image's layout.",
    "no_token_grid": "This model's tokens do not lie on one grid.",
}


def worded(observations: Iterable[Observation]) -> tuple[Finding, ...]:
    """Return each observation as a finding with its text."""
    findings = []
    for each in observations:
        words = TEXTS[each.code]
        if isinstance(words, str):
            text = words.format(subject=each.subject, **each.facts)
        else:
            text = words(**each.facts)
        findings.append(Finding(code=each.code, subject=each.subject, text=text))
    return tuple(findings)


def why_no_map(obstacle: str) -> str:
    """Word why an attribution method is unavailable, from its code or the model's own error."""
    return _MAP_OBSTACLES.get(obstacle, f"It failed on this model: {obstacle}")


def _images_changed(changes: Mapping[str, LabelChanges]) -> str:
    first = next(iter(changes.values()))
    images = counted(first.corrected + first.excluded, "image")
    text = f"The auditor relabelled or excluded {images}."
    if first.only_seen:
        text = f"The comparison leaves out {images} found among the training images or patients."
    before = [
        f"{percent(each.baseline.balanced_accuracy.value)} for {named(name)}"
        for name, each in changes.items()
        if each.baseline and each.baseline.balanced_accuracy
    ]
    if before:
        images = "them left in" if first.only_seen else "every image as it was"
        text += f" With {images}, balanced accuracy is {joined(before)}."
    return text


def _labels_mapped(renamed: Mapping[str, str]) -> str:
    pairs = [f"{named(label)} as {named(name)}" for label, name in renamed.items()]
    rest = f", and {len(pairs) - _MOST_LISTED} more" if pairs[_MOST_LISTED:] else ""
    return f"Labels were read as the model's classes: {', '.join(pairs[:_MOST_LISTED])}{rest}."


def _setup_changes_answer(name: str, rival: RivalSetup) -> str:
    outcome = "relies on" if rival.answer == "shortcut" else "is hardly moved by"
    pixels = scaling_of(rival.input) or "scaled as before"
    return (
        f"The answer depends on how the model is run, which was guessed. It does about as well with"
        f" images {FITS[rival.input.resize]} and pixels {pixels}, and then it {outcome} "
        f"{named(name)}. Ask its author which is right."
    )


def _reliance_in_subgroup(name: str, group: SubgroupTest) -> str:
    return (
        f"The model relies on {named(name)} where {named(group.attribute)} is "
        f"{named(group.value)}, much more than in the other images. Figures for the whole set "
        "hide how much it matters there."
    )


def _weights_chosen(used: Sequence[str], others: Sequence[str]) -> str:
    rest = f" Not used: {quoted(others, most=4)}." if others else ""
    if len(used) > 1:
        return (
            f"The file holds {len(used)} models, such as folds, whose scores were averaged.{rest}"
        )
    kind = ", a moving average" if is_moving_average(used[0]) else ""
    return f"Of the weights in the file, those called {named(used[0])} were used{kind}.{rest}"


def _output_chosen(name: str) -> str:
    if name in (LOAD_MODEL, PREDICT):
        other = PREDICT if name == LOAD_MODEL else LOAD_MODEL
        return f"The scores come from the file's {name}(), and are not those of its {other}()."
    return f"Of the model's outputs, {named(name)} was read. Its description can choose another."


def _cache_unusable(trouble: str | None) -> str:
    if trouble is None:
        return "The cache was damaged, so what it held was worked out again. That cost only time."
    return (
        f"The cache could not be used ({trouble}). That cost only time. Clear it, and check that "
        "the disk has room."
    )


def _unscored_cases(set_name: str, count: int) -> str:
    cases = f"Cases of {named(set_name)}" if set_name else "Cases"
    return f"{cases} left out, as not every model was scored on them: {count:,}."


def _cue_not_marked(cue: TrainingCue, all_reviewed: bool) -> str:
    name = named(cue.name)
    if all_reviewed:
        return f"{name} is on none of the training images, so it was left as it is."
    why = "It is painted on too few images to be found in the others"
    if cue.finder_accuracy is not None:
        why = f"CueCheck finds it unreliably ({cue.finder_accuracy:.0%} of images right)"
    if cue.used:
        return f"Only the training images with a mask for {name} were used. {why}."
    return f"{name} could not be marked on the training images. {why}. Give them their own masks."


def _uses_anatomy(name: str, is_new: bool) -> str:
    if not is_new:
        return f"{named(name)} includes anatomy, so it was left as it is."
    return (
        f"The new model uses {named(name)}. That is right if the region shows the disease, and a "
        "new shortcut if not."
    )


def _reliance_grew(retest: Retest, before: float, after: float) -> str:
    return (
        f"Changing {retest_name(retest)} moves the new model more than the old: by "
        f"{100 * after:.0f} points against {100 * before:.0f}. That may be a sign of the disease, "
        "or the next shortcut."
    )


TEXTS: dict[str, str | Callable[..., str]] = {
    # About a cue
    "cue_gives_away_label": (
        "“{subject}” gives the label away in these images, so a model can score well here without"
        " reading the disease."
    ),
    "cue_overlaps_anatomy": (
        "“{subject}” overlaps the outlined anatomy in {share:.0%} of its images that have an "
        "outline. Editing it there also changes what the model should look at."
    ),
    "cue_outside_crop": (
        "The model is given only the middle of each image, which cuts off {share:.0%} of the marks"
        " of “{subject}”. Tests say little about marks that it never sees. Ask its author to "
        "confirm that crop."
    ),
    "setup_changes_answer": _setup_changes_answer,
    "reliance_in_subgroup": _reliance_in_subgroup,
    "cues_hide_each_other": (
        "No cue was shown to matter alone, but removing all of them together moves the model. It "
        "may fall back on one when another is missing."
    ),
    "works_without_anatomy": (
        "With the anatomy covered by a box, the model still tells the classes apart (AUC "
        "{auc:.2f}). It reads something else, or the box's size."
    ),
    "whole_image_shortcut": data_sentences.quality,
    "whole_image_sensitive": data_sentences.quality,
    # About an attribute or a set
    "label_confounded": data_sentences.confounding,
    "split_reliance": data_sentences.split_reliance,
    "subgroup_gap": data_sentences.subgroup_gap,
    "external_shares_cue": data_sentences.worth,
    "external_gap": data_sentences.gap,
    "duplicate_images": data_sentences.copies,
    "patient_overlap": data_sentences.patients,
    # About the inputs
    "one_class_only": (
        "Every image has the same label, so most measures of accuracy cannot be given. Add images"
        " of the other classes."
    ),
    "patients_guessed": (
        "The column {columns} was taken for the patient id, because its values look like ids. If "
        "it is not, choose the table's columns yourself."
    ),
    "patients_unclear": (
        "Any of the columns {columns} could be the patient id, so none was used, and the intervals "
        "may be too narrow. Choose the table's patient column."
    ),
    "few_patients": (
        "The smallest class has fewer than {least} patients: only {count}. That is too few for its "
        "95% intervals to be relied on."
    ),
    "labels_mapped": _labels_mapped,
    "training_images": (
        "Images filed as training data are included: {count:,}. If the model was trained on them,"
        " the figures flatter it."
    ),
    "one_split": (
        "Only the part called “{split}” was audited. Images in the other parts: {count:,}."
    ),
    "unmatched_rows": (
        "Rows of the label table that name no image in the folder were ignored: {count:,}."
    ),
    "unmatched_masks": (
        "Masks for “{subject}” that belong to no image in the folder were ignored: {count:,}."
    ),
    "mask_background": (
        "The masks for “{subject}” have a {background} background, so what stands out from that "
        "was taken for the region."
    ),
    "mask_label_assumed": (
        "“{subject}” was taken to be what the annotations call “{label}”, their only label."
    ),
    "labels_by_id": (
        "The table was matched to the images by {kind}, so each of its rows labels every image "
        "that has that {kind}."
    ),
    "encoding_guessed": (
        "The table is not in Unicode, and its letters were read as {kind}. If accents look wrong, "
        "choose its encoding."
    ),
    "attributes_left_out": (
        "Of {count:,} attributes, only the {kept} that go most with the label or with the model's "
        "errors were examined."
    ),
    "window_assumed": lambda window: (
        f"The images were given to the model in {window_name(window)}. If it was trained in "
        "another, choose that in the model's description."
    ),
    "window_needed": (
        "The images seem to be CT, in Hounsfield units plus 32,768, which is nearly one flat grey "
        "without a window. Choose the model's window in its description."
    ),
    "unscored_cases": _unscored_cases,
    "depth_assumed": (
        "The 16-bit files use only {bits} of their bits, so the model was given {white:,} as "
        "white. If its author divided by 65,535 instead, set the bit depth in the model's "
        "description."
    ),
    # About the model
    "constant_model": (
        'The model answers "{answer}" for every image. Check its preprocessing and its threshold '
        "before relying on anything else here."
    ),
    "classes_swapped": (
        "The model is wrong more often than chance. Its classes may be listed in the wrong order."
    ),
    "at_chance": (
        "On these images the model is not clearly better than guessing. Check its preprocessing, "
        "and that these are the kind of images it was made for."
    ),
    "answers_at_chance": (
        "The model's scores do tell the classes apart, but its answers are not clearly better "
        "than guessing. Check the size and pixel values in its description, and the threshold "
        "in the audit's options. If those are right, it is simply poor on these images."
    ),
    "weights_chosen": _weights_chosen,
    "weights_unused": "The model's file also holds weights that were not used: {names}.",
    "weights_matched": (
        "The weights have names of their own, and were matched to {architecture} by their shapes. "
        "If the accuracy is lower than its author's, ask for an ONNX file."
    ),
    "output_chosen": _output_chosen,
    "sigmoids_compared": (
        "The model scores each class separately. The highest was taken for its answer, and the "
        "scores were scaled to add up to 1."
    ),
    "repaired_model": (
        "CueCheck retrained this model. It is evidence for the model's developers, not a cleared "
        "medical device."
    ),
    "setup_guessed": (
        "How to run this model was guessed, by trying the usual ways on a sample of these images."
        " Ask its author to confirm the preprocessing and the order of its classes."
    ),
    "images_changed": _images_changed,
    "labels_corrected": (
        "Labels that were corrected in CueCheck: {count:,}. The model agrees with {agreed:,} of "
        "the new ones. Correcting only where a model disagrees flatters it."
    ),
    # About the run
    "quick_look": (
        "Only a sample of {taken:,} of the {of:,} images was audited, with extra ones of rare "
        "classes and marked cues. Run the full audit before acting on it."
    ),
    "stopped_early": stopped_early,
    "device_fallback": lambda trouble: _BACKEND_TROUBLES[trouble],
    "cache_unusable": _cache_unusable,
    # About the training images
    "other_parts": (
        "Images filed under another part, such as the test set, were left out: {count:,}."
    ),
    "held_out_images": (
        "Images filed as test or validation data were taken as training data: {count:,}."
    ),
    "overlap_left_out": (
        "The repair left out training images that are audited too, or show an audited patient: "
        "{count:,}. If they trained the old model, both models' figures are flattered."
    ),
    "patients_unchecked": (
        "No image that was used is among the audited ones, but a patient could be in both sets: "
        "patient ids are missing for some, or are of different kinds."
    ),
    "cue_not_marked": _cue_not_marked,
    "cannot_balance": (
        "No weights or subset can untie everything from the label, since some cue or site lacks a"
        " whole class. Only new images can."
    ),
    "cue_may_be_anatomy": (
        "“{subject}” covers the middle of the image. Look at the copy: if that region shows the "
        "disease, the disease was edited out with it."
    ),
    # About a repair
    "uses_anatomy": _uses_anatomy,
    "reliance_grew": _reliance_grew,
    "cue_not_retested": (
        "“{subject}” was not tested on the audited images, so nothing shows whether the model now"
        " ignores it."
    ),
    "proposals_unchecked": (
        "The masks that CueCheck proposed for “{subject}” were not checked. Confirm them, or "
        "propose them again from 15 painted and 15 cue-free images."
    ),
    "own_threshold": (
        "The new model is tuned to call the disease at a score of {threshold:g}, as the old one "
        "was audited. Use it at that threshold only."
    ),
    "irm_caution": (
        "Invariant risk minimisation often loses to plain training. It sees a shortcut only where"
        " the sites differ in it."
    ),
    "one_question_only": (
        "It was retrained only to tell “{disease}” from “{other}”. Do not use its other answers."
    ),
}
"""By code: a format string for the subject and facts, or a function that takes the facts."""
