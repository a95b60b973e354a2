"""The plain words for attributes, other sets, leaks, and the qualities of whole images."""

from audit_engine.report.numbers import NONE, counted, joined, named, percent, points
from audit_engine.schema import (
    TEST_SET,
    TRAINING_SET,
    AttributeResult,
    CueLink,
    ExternalSet,
    LinkStatus,
    Overlap,
    Quality,
    SplitReliance,
    Subgroup,
    WholeImageCue,
)
from audit_engine.schema.queries import coincides, links_that

QUALITY_NAMES: dict[Quality, str] = {
    "colour": "colour cast",
    "brightness": "brightness",
    "contrast": "contrast",
    "sharpness": "sharpness",
    "noise": "noise",
    "resolution": "resolution",
}


def attribute_name(attribute: AttributeResult) -> str:
    return f"the files' {attribute.name}" if attribute.source == "file" else named(attribute.name)


def cannot_validate(attribute: AttributeResult) -> str:
    name = attribute_name(attribute)
    if attribute.origin:
        return f"These images cannot validate the model: the label and {name} are confounded."
    return (
        f"The label and {name} are confounded. Unless that merely restates the diagnosis, these "
        "images cannot validate the model."
    )


def confounding(attribute: AttributeResult, classes: int) -> str:
    found, name = attribute.confounding, attribute_name(attribute)
    if found is None:
        return ""
    what = f"whether an image is {found.clearest_class}" if classes > 2 else "the label"
    alone = f"predicts {what} with an AUC of {found.clearest_auc:.2f}, where guessing gives 0.5."
    if coincides(attribute):
        return f"{cannot_validate(attribute)} Alone, it {alone}"
    consequence = (
        "A model can score well here by recognising where or how an image was made."
        if attribute.origin
        else "A model can score well here by reading that instead of the disease."
    )
    return f"Alone, {name} {alone} {consequence}"


def split_reliance(name: str, split: SplitReliance) -> str:
    helped, hindered = percent(split.helped.value), percent(split.hindered.value)
    if split.points_to is None:
        where = f"where {named(name)} is {split.where}"
        return f"The model is {helped} right {where}, and {hindered} elsewhere."
    return (
        f"The model is {helped} right where {named(name)} alone would give the right answer, and "
        f"{hindered} where it would mislead. It may follow that, or something that goes with it."
    )


def subgroup_gap(name: str, group: Subgroup) -> str:
    gap = group.gap
    size = (
        f" by {100 * gap.value:.0f} points ({100 * gap.low:.0f} to {100 * gap.high:.0f})"
        if gap
        else ""
    )
    return (
        f"Where {named(name)} is {group.value}, the model's accuracy trails the other cases'{size}."
    )


def quality(cue: WholeImageCue) -> str:
    name = QUALITY_NAMES[cue.name]
    verb = "relies on" if cue.verdict == "relies" else "is sensitive to"
    text = f"The model {verb} the {name} of the whole image."
    if cue.tests:
        changed = 100 * abs(cue.tests[0].decisions.value)
        text += (
            f" Changing it, within the range seen here, changes a net {changed:.0f} of 100 answers."
        )
    if cue.verdict != "relies" and cue.tests:
        effect = cue.tests[0].standard_effect
        low, high = sorted(100 * abs(end) for end in (effect.low, effect.high))
        text += f" It moves the model's score by {low:.0f} to {high:.0f} points out of 100."
    if cue.linked and cue.link:
        return f"{text} It goes with the label in these images (AUC {cue.link.value:.2f})."
    return f"{text} Another camera or scanner could change the model's answers."


def link_name(link: CueLink) -> str:
    names: dict[str, str] = {key: f"the {name}" for key, name in QUALITY_NAMES.items()}
    return names[link.cue] if link.whole_image else named(link.cue)


def worth(external: ExternalSet) -> str:
    """Return what a result on this set can show."""
    parts = []
    outcomes: dict[LinkStatus, str] = {
        "shares": "{set} {probably}keeps the link between {cues} and the label, so a good result "
        "there proves nothing about that shortcut.",
        "breaks": "{set} {probably}breaks the link between {cues} and the label, so it is a real "
        "test of that shortcut.",
        "unclear": "It is unclear whether {set} breaks the link between {cues} and the label.",
        "unknown": "It is not known whether {set} breaks the link between {cues} and the label.",
    }
    for status, sentence in outcomes.items():
        if links := links_that(external, status):
            probably = "probably " if any(link.source == "finder" for link in links) else ""
            cues = joined([link_name(link) for link in links])
            parts.append(sentence.format(set=named(external.name), probably=probably, cues=cues))
    return " ".join(parts) or "No cue is known here whose link with the label it could break."


def gap(external: ExternalSet, missed: str | None = None) -> str:
    """Say how a set fares. `missed` is a class that falls, though the whole does not clearly."""
    name, gap = named(external.name), external.gap
    if rate := next((c.sensitivity for c in external.per_class if c.name == missed), None):
        return (
            f"On {name}, the model finds {percent(rate.value)} of the {missed} cases, which is "
            "clearly fewer than in the audited images."
        )
    if gap is None or external.balanced_accuracy is None:
        right = percent(external.accuracy.value) if external.accuracy else NONE
        return f"On {name}, the model is {right} right. A gap needs two classes in both sets."
    side = "below" if gap.value >= 0 else "above"
    return (
        f"On {name}, balanced accuracy is {percent(external.balanced_accuracy.value)}: "
        f"{100 * abs(gap.value):.1f} points {side} the audited images (95% interval of the gap "
        f"{points(gap.low)} to {points(gap.high)})."
    )


def set_name(name: str) -> str:
    return {TEST_SET: "the audited images", TRAINING_SET: "the training images"}.get(
        name, named(name)
    )


def copies(overlap: Overlap) -> str:
    first, second = set_name(overlap.first), set_name(overlap.second)
    kinds = {"exact": overlap.exact, "resized, cropped or saved again": overlap.near}
    count = joined([f"{number:,} {kind}" for kind, number in kinds.items() if number])
    if overlap.first == overlap.second:
        text = f"Images that are copies of others within {first}: {count}."
    elif overlap.second == TRAINING_SET:
        text = f"Of {first}, copies were found among {second}: {count}. They flatter the model."
    else:
        text = f"Of {first}, copies were found in {second}: {count}. The sets are not independent."
    return text + (
        f" Copies whose labels differ: {overlap.labels_differ:,}." if overlap.labels_differ else ""
    )


def patients(overlap: Overlap) -> str:
    count = counted(overlap.patients or 0, "patient or lesion id")
    if overlap.first == overlap.second:
        return f"Found in both the training part and another part of the images: {count}."
    text = f"Found in both {set_name(overlap.first)} and {set_name(overlap.second)}: {count}."
    if overlap.second == TRAINING_SET:
        return f"{text} Having seen a patient flatters the model."
    return f"{text} Unless each place numbers its own, the sets are not independent."
