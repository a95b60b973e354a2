"""The sections of a repair's report, and of a collection plan's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from audit_engine.report import charts
from audit_engine.report import repair_sentences as words
from audit_engine.report.blocks import (
    Block,
    Callout,
    Cell,
    Chart,
    Facts,
    Heading,
    Picture,
    Pictures,
    Section,
    Table,
    Text,
)
from audit_engine.report.numbers import (
    NONE,
    capitalised,
    counted,
    joined,
    named,
    percent,
    points_cell,
    rate_cell,
)
from audit_engine.report.sections import numbered
from audit_engine.report.sentences import BALANCED_ACCURACY, REVERSED, SYNTHETIC, short_answer
from audit_engine.schema import CueGroup, CueState, DataFix, Finding, PlanTable, Repair, TrainingCue

_ACROSS, _MOST_REQUESTS, _REQUESTS_IN_SUMMARY = 5, 12, 4
_COPIES = {
    "balanced": "The balanced subset's files, unchanged.",
    "removed": "Every image with the cues removed, as 8-bit PNG. Images without a cue are filled "
    "in the same way, so that the fill says nothing of the label.",
    "randomised": "Every image with the cues removed and then added by lot, as 8-bit PNG.",
}


def repair_sections(repair: Repair, *, pictures: bool = False) -> list[Section]:
    """Return a repair's sections.

    The summary comes first. The PDF shows no patient, so `pictures` is for the window.
    """
    body = [
        Section("Old and new", list(_old_and_new(repair))),
        Section("How it was repaired", list(_how(repair, pictures))),
        Section("Collection plan", list(_plan(repair.data))),
    ]
    return [Section("Summary", list(_summary(repair))), *numbered(body)]


def plan_sections(fix: DataFix) -> list[Section]:
    summary = [Text(SYNTHETIC, "note")] if fix.synthetic else []
    blocks = [*summary, *_plan(fix), *_notes(fix.findings), Facts(list(_exports(fix)))]
    return list(numbered([Section("Collection plan", blocks)]))


def _summary(repair: Repair) -> Iterator[Block]:
    if repair.data.synthetic:
        yield Text(SYNTHETIC, "note")
    said = (words.errors_without_cue, words.headline_figure, words.next_step)
    lines = [line for say in said if (line := say(repair))]
    yield Callout(*words.OUTCOMES[repair.outcome], words.headline(repair), lines)
    rows = [
        [
            Cell(capitalised(change.condition)),
            rate_cell(change.old),
            rate_cell(change.new),
            points_cell(change.difference) if change.difference else Cell(NONE),
        ]
        for change in repair.changes
    ]
    title = f"Balanced accuracy on {counted(repair.new.images, 'image')}, with 95% intervals"
    yield Table(["Images", "Old model", "New model", "Change, in points"], rows, title)
    yield Text(
        "These images were used neither to retrain the model nor to choose how. "
        + BALANCED_ACCURACY
        + (f" {REVERSED}" if repair.changes[1:] else ""),
        "note",
    )
    shown = [
        test
        for test in repair.retests
        if test.kind != "whole_image" or "relies" in (test.old.verdict, test.new.verdict)
    ]
    if rows := [[Cell(capitalised(t.name)), _verdict(t.old), _verdict(t.new)] for t in shown]:
        yield Table(["Cue", "Old model", "New model"], rows, "Each cue, tested again")
    if asks := [ask for table in repair.data.plan for ask in words.requests(table, repair.data)]:
        yield Heading("The lasting cure is better training data")
        yield from (Text(ask, "bullet") for ask in asks[:_REQUESTS_IN_SUMMARY])
    yield from _notes(repair.findings)
    yield Callout("caution", "Not for clinical use", "", [words.NOT_A_DEVICE])


def _notes(findings: Sequence[Finding]) -> Iterator[Block]:
    if findings:
        lines = [f.text + " That is the new model." * (f.code == "external_gap") for f in findings]
        yield Callout("caution", "Please note", "", lines)


def _verdict(state: CueState) -> Cell:
    size = "" if state.reliance is None else f"moves the score {100 * state.reliance:.1f} of 100"
    return Cell(short_answer(state), size, strong=state.verdict == "relies")


def _old_and_new(repair: Repair) -> Iterator[Block]:
    pairs = {"The images as given": (repair.old, repair.new)}
    for test in repair.retests:
        if test.old.reversed and test.new.reversed:
            pairs[f"With {named(test.name)} reversed"] = (test.old.reversed, test.new.reversed)
    for title, sides in pairs.items():
        conditions = list(zip(("Old model", "New model"), sides, strict=True))
        yield Chart(partial(charts.side_by_side, conditions), f"{title}, with 95% intervals")
    rows = [
        [Cell(capitalised(test.name)), _group(test.old.worst_group), _group(test.new.worst_group)]
        for test in repair.retests
        if test.new.worst_group
    ]
    if rows:
        yield Table(["Cue", "Old model", "New model"], rows, "The worst group of untouched images")
        yield Text(
            "A group is one class, with the cue or without it. No edit is involved, so this checks "
            "that the new model ignores the real cue, and not only a pasted one.",
            "note",
        )
    qualities = [test for test in repair.retests if test.kind == "whole_image"]
    if rows := [[Cell(capitalised(t.name)), _verdict(t.old), _verdict(t.new)] for t in qualities]:
        yield Table(["Quality", "Old model", "New model"], rows, "What cannot be painted")
        yield Text(
            "Curing one shortcut can strengthen another, so these were tested again too. They also "
            "show the disease, so only a large effect counts.",
            "note",
        )


def _group(group: CueGroup | None) -> Cell:
    if group is None:
        return Cell(NONE)
    which = f"{group.label} {'with' if group.has_cue else 'without'} it"
    return Cell(percent(group.accuracy.value), f"{which}, {counted(group.images, 'image')}")


def _how(repair: Repair, pictures: bool) -> Iterator[Block]:
    data = repair.data
    images = f"{repair.trained_on:,} to learn from, and {repair.held_out:,} others to choose by."
    if repair.trained_on + repair.held_out < data.images:
        images += f" They are a sample of {data.images:,}."
    yield Facts(
        [
            ("Retrained", "Every layer." if repair.fine_tuned else "The last layer only."),
            ("Method", f"{capitalised(words.METHOD_TITLES[repair.method])}."),
            ("Training images", images + _left_out(data)),
            *((f"Masks for {named(cue.name)}", _masks(cue)) for cue in data.cues),
            (
                "New model",
                f"{repair.model}, with its card.",
            ),
        ]
    )
    rows = [
        [
            Cell(
                capitalised(words.METHOD_TITLES[each.method]),
                each.unsuitable or ("chosen" if each.method == repair.method else ""),
                strong=each.method == repair.method,
            ),
            *(
                Cell(NONE if value is None else percent(value))
                for value in (each.worst_group, each.balanced_accuracy)
            ),
        ]
        for each in repair.attempts
    ]
    yield Table(["Method", "Worst group", "Balanced accuracy"], rows, "On held-out training images")
    scores = {each.method: each.worst_group or 0 for each in repair.attempts}
    overtaken = repair.method == "augment" and scores["augment"] < max(scores.values())
    yield Text(
        (
            "Each held-out image was shown with and without each cue. "
            if any(c.used for c in data.cues)
            else ""
        )
        + (
            "The first method is the most dependable, so a narrow lead does not displace it. "
            if overtaken
            else ""
        )
        + "The old model may have learned these images by heart, so the figures serve only to "
        "choose. Invariant risk minimisation often loses to plain training.",
        "note",
    )
    if pictures and repair.pictures:
        captions = ("As given, with any mask ringed", "One edited version", "The other")
        shown = [
            Picture(*each) for row in repair.pictures for each in zip(row, captions, strict=True)
        ]
        yield Heading("Some of the training images")
        yield Pictures(shown, columns=3)


def _left_out(fix: DataFix) -> str:
    reasons = Counter(item.reason for item in fix.skipped).most_common(4)
    return "".join(f" Left out because {reason}: {count:,}." for reason, count in reasons)


def _masks(cue: TrainingCue) -> str:
    if not cue.used:
        return "None, so this cue was not edited."
    if cue.fixed:
        return "One region, the same in every image."
    text = f"It is on {counted(cue.marked, 'image')}."
    if not cue.proposed:
        return f"{text} The masks came with the images."
    text += f" CueCheck proposed the masks of {cue.proposed:,}, which no person has confirmed."
    if cue.finder_accuracy is not None:
        text += (
            f" It was right on {cue.finder_accuracy:.0%} of painted images kept back as a check."
        )
    return text


def _plan(fix: DataFix) -> Iterator[Block]:
    asks = [request for table in fix.plan for request in words.requests(table, fix)]
    rest = (
        [f"And {len(asks) - _MOST_REQUESTS} more, in the tables."]
        if len(asks) > _MOST_REQUESTS
        else []
    )
    label = "Images to collect" if asks else "Nothing to collect"
    yield Callout(
        "caution" if asks else "neutral",
        label,
        words.plan_headline(fix),
        asks[:_MOST_REQUESTS] + rest,
    )
    for table in fix.plan:
        yield from _counts(table, fix.classes)
    if asks:
        yield Text(
            "The additions give every row the mix of classes that the whole set has. One new image "
            "can count in several tables.",
            "note",
        )


def _counts(table: PlanTable, classes: Sequence[str]) -> Iterator[Block]:
    for start in range(0, len(classes), _ACROSS):
        part = slice(start, start + _ACROSS)
        rows = [
            [
                Cell(f"{capitalised(row.value)} it" if table.kind == "cue" else row.value),
                *(
                    Cell(f"{have:,}", f"add {more:,}" if more else "")
                    for have, more in zip(row.images[part], row.wanted[part], strict=True)
                ),
            ]
            for row in table.rows
        ]
        header = [capitalised(table.name), *classes[part]]
        yield Table(header, rows, f"Training images by class and {named(table.name)}")


def _exports(fix: DataFix) -> Iterator[tuple[str, str]]:
    yield "Training images", f"{fix.images:,}, none of which was changed.{_left_out(fix)}"
    for cue in fix.cues:
        yield f"Masks for {named(cue.name)}", _masks(cue)
    if fix.balanced_on:
        names = joined([named(name) for name in fix.balanced_on])
        yield (
            "Until there are more",
            f"Sample weights, or a balanced subset of {counted(fix.subset_images, 'image')}, untie "
            f"{names} from the label. Both lean hard on the few images that break the pattern.",
        )
    if fix.copied:
        yield "The copy", f"{_COPIES[fix.copied]} It is in the folder “images”, with labels.csv."
