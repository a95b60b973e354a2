"""The cues that cannot be painted: colour, light, detail, and texture against shape."""

from collections.abc import Iterator, Sequence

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
from audit_engine.report.numbers import (
    NONE,
    capitalised,
    decimal_cell,
    joined,
    points_cell,
    rate_cell,
)
from audit_engine.report.sections.cue import example_pictures
from audit_engine.report.sentences import ANSWERS, at_most
from audit_engine.schema import AuditResult, Reason, WholeImageCue
from audit_engine.stats.limits import WHOLE_IMAGE_MARGIN

_WHY: dict[Reason, str] = {
    "does_not_vary": "it hardly varies",
    "closed_model": "the model is closed",
}


def sections(result: AuditResult) -> Iterator[Section]:
    if not result.whole_image:
        return
    found = [f.subject for f in result.findings if f.code.startswith("whole_image_")]
    tested = [cue for cue in result.whole_image if cue.tests]
    line = "No quality of the whole image could be tested."
    if tested:
        names = joined([words.QUALITY_NAMES[cue.name] for cue in tested])
        bound = at_most(max(tested, key=lambda cue: cue.at_most or 0))
        line = f"No reliance was shown on {names}; the widest bound is {bound} standard points."
    blocks = [*_callout(result, found), *_qualities(result)]
    yield Section.of(
        "Whole-image cues", blocks, list(_extras(result)), unless="" if found else line
    )


def _callout(result: AuditResult, found: Sequence[str]) -> Iterator[Callout]:
    lines = [words.quality(cue) for cue in result.whole_image if cue.name in found]
    if any(cue.verdict == "relies" for cue in result.whole_image):
        caution = "This is a shortcut unless that quality is itself a sign of the disease."
        yield Callout("alarm", "Relies on a quality of the whole image", "", [*lines, caution])
    elif lines:
        yield Callout("caution", "Sensitive to a quality of the whole image", "", lines)


def _qualities(result: AuditResult) -> Iterator[Block]:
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


def _extras(result: AuditResult) -> Iterator[Block]:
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
