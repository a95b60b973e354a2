"""The cues that cannot be painted: colour, light, detail, and texture against shape."""

from collections.abc import Iterator

from audit_engine.report import data_sentences as words
from audit_engine.report import tables
from audit_engine.report.blocks import (
    Block,
    Callout,
    Cell,
    Heading,
    Link,
    Pictures,
    Section,
    Table,
    Text,
)
from audit_engine.report.cases import Cases
from audit_engine.report.numbers import NONE, capitalised, decimal_cell, points_cell, rate_cell
from audit_engine.report.sections.cue import example_pictures
from audit_engine.report.sentences import ANSWERS, at_most
from audit_engine.schema import AuditResult, Reason, WholeImageCue
from audit_engine.stats.limits import WHOLE_IMAGE_MARGIN

_WHY: dict[Reason, str] = {
    "does_not_vary": "it hardly varies",
    "closed_model": "the model is closed",
}


def sections(result: AuditResult) -> Iterator[Section]:
    if result.whole_image:
        yield Section("Whole-image cues", list(_blocks(result)))


def callout(result: AuditResult) -> Iterator[Callout]:
    if lines := [words.quality(cue) for cue in result.whole_image if cue.verdict == "relies"]:
        caution = "This is a shortcut unless that quality is itself a sign of the disease."
        yield Callout("alarm", "Relies on a quality of the whole image", "", [*lines, caution])


def _blocks(result: AuditResult) -> Iterator[Block]:
    yield from callout(result)
    header = ["Quality", "Link with the label, AUC", "Effect, standard points"]
    header += ["Right as given", "Right once changed", "Answer"]
    yield Table(
        header, list(map(_row, result.whole_image)), "Each quality, and the model's response"
    )
    yield Text(
        "Each image was given the level of another from the far end of this set's range, and as a "
        "sham, of one from its own end. That also changes how the disease looks, so only an effect "
        f"clearly above {100 * WHOLE_IMAGE_MARGIN:.0f} points is called reliance, or twice that "
        "for a quality that hardly goes with the label. Sharpness, noise and resolution overlap, "
        "so one cause can show as several.",
        "note",
    )
    cases = Cases(result)
    pictures = [
        picture
        for cue in result.whole_image
        for picture in example_pictures(
            cue.examples, cases, capitalised(f"{words.QUALITY_NAMES[cue.name]} changed")
        )
    ]
    if pictures:
        yield Pictures(pictures)
        yield Text("The largest changes, as the model sees them. They are not typical.", "note")
    if texture := result.texture:
        conditions = [
            ("As given", texture.as_given),
            ("Patches shuffled", texture.shuffled),
            ("Texture smoothed", texture.smoothed),
        ]
        yield Heading("Texture against shape")
        yield tables.measures(conditions, result)
        yield Text(
            "Shuffling 16 patches breaks up outlines and keeps colour and texture. Smoothing does "
            "the opposite. Skill that survives shuffling does not rest on overall shape. But small "
            "shapes survive within a patch, neither image is natural, and many diseases are "
            "rightly read from texture, so these figures set no verdict.",
            "note",
        )


def _row(cue: WholeImageCue) -> list[Cell]:
    name = capitalised(words.QUALITY_NAMES[cue.name])
    rates = [
        rate_cell(side.accuracy, Link(side.key, f"{name}, {title}")) if side else Cell(NONE)
        for title, side in (("as given", cue.as_given), ("changed", cue.altered))
    ]
    bound = f"at most {at_most(cue)} points" if cue.tests else ""
    answer = "Small effect" if cue.answer == "small_at_most" else ANSWERS[cue.answer]
    return [
        Cell(name, f"goes with {cue.favours}" if cue.linked else ""),
        decimal_cell(cue.link),
        points_cell(cue.tests[0].standard_effect) if cue.tests else Cell(NONE),
        *rates,
        Cell(answer, bound or _WHY.get(cue.reason, ""), strong=cue.verdict == "relies"),
    ]
