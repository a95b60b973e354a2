"""Page 1: what was audited, the answer, one picture, one chart, and what to do."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date

from audit_engine.report import cost_sentences, sentences
from audit_engine.report.blocks import (
    Bar,
    Bars,
    Block,
    Callout,
    Cell,
    Facts,
    Heading,
    Headline,
    Link,
    Picture,
    Pictures,
    Section,
    Text,
)
from audit_engine.report.brief import advice
from audit_engine.report.brief.table import OUTCOMES, differences, error_links
from audit_engine.report.cases import Cases
from audit_engine.report.cost_sentences import Errors
from audit_engine.report.numbers import capitalised, clipped, counted, joined, named
from audit_engine.report.overall import LABELS, Conclusion, by_gravity, change_by, edited
from audit_engine.schema import AttributeResult, AuditResult, CueResult, Performance
from audit_engine.schema.queries import coinciding, is_shortcut, subjects_of, watched_class

MOST_WORDS = 250
TITLE_WORDS = 8
_FOOTER_WORDS = 11
_NO_PICTURE = " No picture is shown, since no example is known to have been checked by a person."
_SHORTCUT = "A shortcut is anything other than the disease that a model goes by."


def section(found: Conclusion, result: AuditResult) -> tuple[Section, list[str]]:
    """Return the page, and any steps for which it has no room.

    Long names can leave too little. What is least needed then goes, and the picture last of all.
    """
    steps, extra = advice.what_to_do(found, result), list(_more_about(found, result))
    title = clipped(result.settings.title, 90, words=TITLE_WORDS)
    room = MOST_WORDS - _FOOTER_WORDS - len(title.split())
    unpictured = replace(found, change=found.change and replace(found.change, examples=()))
    lengths = [
        (len(extra), len(steps)),
        *((n, 3) for n in range(len(extra), -1, -1)),
        (0, 2),
        (0, 1),
    ]
    for shown, (lines, kept) in itertools.product((found, unpictured), lengths):
        if _words(blocks := _page(shown, extra[:lines], steps[:kept], result)) <= room:
            break
    return Section("The answer", blocks), steps[kept:]


def _page(
    found: Conclusion, extra: Sequence[str], steps: Sequence[str], result: AuditResult
) -> list[Block]:
    tone, label = LABELS[found.kind]
    if found.kind == "confounded" and found.also:
        label = "Takes a shortcut, and the images are confounded"
    if found.is_lead:
        tone, label = "caution", f"Unconfirmed: {label}"
    untested = "; ".join(advice.not_tested(result))
    return [
        Text(sentences.SYNTHETIC if result.synthetic else _SHORTCUT, "note"),
        Facts(list(_particulars(result))),
        Callout(tone, label, found.sentence, [*extra, *_caveats(found, result)]),
        _evidence(found, result),
        Heading("What to do"),
        *(Text(step, "bullet") for step in steps),
        Heading("Not tested"),
        Text(f"{capitalised(untested)}. This audit cannot show that a model is safe."),
    ]


def _particulars(result: AuditResult) -> Iterator[tuple[str, str]]:
    options, model, figures = result.settings.report, result.model, result.baseline
    name = clipped(options.model_name or model.name or "", 70, words=7) or "Not named"
    if model.card and model.sha256:
        name += f" (file checksum {model.sha256[:8]})"
    yield "Model and version", name
    present = [f"{rates.images:,} {rates.name}" for rates in figures.per_class if rates.images]
    images = joined(present) if len(present) <= 2 else f"{len(present)} diagnoses"
    images = f"{counted(figures.images, 'image')}: {images}"
    data = clipped(options.data_name, 70, words=7)
    yield "Tested on", f"{data}, {images}" if data else images
    day, auditor = date.fromisoformat(result.created[:10]), clipped(options.auditor, 60, words=6)
    yield "Audited", f"{day.day} {day:%B %Y}, {f'by {auditor}' if auditor else 'auditor not named'}"


def _caveats(found: Conclusion, result: AuditResult) -> Iterator[str]:
    """Yield what must stand beside the answer."""
    if changes := result.label_changes:
        images = counted(changes.corrected + changes.excluded, "image")
        effect = ", which changes a finding" if differences(changes, result) else ""
        if changes.only_seen:
            yield f"The audit leaves out {images} that trained the model{effect} (page 2)."
        else:
            yield f"The auditor relabelled or excluded {images}{effect} (page 2)."
    if found.kind != "set_up" and subjects_of("classes_swapped", result):
        yield "It is wrong more often than chance, so first check how it was set up."
    if found.kind == "small":
        yield "Other shortcuts have not been ruled out."
    if len(result.criteria) > 1:
        counts = Counter(each.outcome for each in result.criteria)
        tally = [
            f"{counts[each]} {words.lower()}" for each, words in OUTCOMES.items() if counts[each]
        ]
        yield f"Criteria: {', '.join(tally)} (page 2)."


def _more_about(found: Conclusion, result: AuditResult) -> Iterator[str]:
    """Yield what helps to understand the answer, where there is room. The last goes first."""
    cue = found.cue
    if found.kind == "confounded" and (confounder := coinciding(result.attributes)):
        yield _coincidence(confounder, result)
    if found.also:
        yield found.also
    if found.kind != "external" and (fallen := subjects_of("external_gap", result)):
        yield _fall(fallen, result)
    if found.kind == "shortcut" and cue:
        if despite := cost_sentences.despite(cue):
            yield despite
        if not result.disease:
            yield from _other_classes(cue, result)
        if cue.false_alarms and cue.false_alarms.low > 0:
            yield cost_sentences.false_alarms(cue, result, brief=True)


def _fall(fallen: Sequence[str], result: AuditResult) -> str:
    """Say where the model does worse, and for one set, how often it errs there."""
    if fallen[1:]:
        return f"It does clearly worse on {len(fallen)} other sets."
    (there,) = (each for each in result.external if each.name == fallen[0])
    at = watched_class(result.baseline, there)
    errors = cost_sentences.missed(there, at)
    assert errors
    return (
        f"It does clearly worse on {named(there.name)}: wrong on {errors.with_unit} "
        f"{result.classes[at]} cases."
    )


def _other_classes(first: CueResult, result: AuditResult) -> Iterator[str]:
    """Say what the next shortcuts cost, since the class that loses most may be a harmless one."""
    for cue in [each for each in by_gravity(result.cues) if each != first and is_shortcut(each)][
        :2
    ]:
        if cue.as_given and cue.without_cue:
            at = cost_sentences.class_to_follow(cue.as_given, cue.without_cue, result)
            if errors := cost_sentences.missed(cue.without_cue, at):
                name = result.classes[at]
                yield f"Without {named(cue.name)}, {name} is missed in {errors.with_unit}."


def _coincidence(confounder: AttributeResult, result: AuditResult) -> str:
    """Show with counts how one of its values goes with a diagnosis."""
    assert confounder.confounding
    name, counts = (
        result.disease or confounder.confounding.clearest_class,
        confounder.confounding.counts,
    )
    at = result.classes.index(name)
    own, every = sum(row[at] for row in counts.values()), sum(map(sum, counts.values()))
    value, row = max(counts.items(), key=lambda each: each[1][at])
    return (
        f"It is {named(clipped(value, 30, words=3))} for {row[at]:,} of the {own:,} {name} images "
        f"and {sum(row) - row[at]:,} of the other {every - own:,}."
    )


def _is_much_covered(picture: str, result: AuditResult) -> bool:
    """Return whether grey may hide the cue itself, as where a ruler was taken for text."""
    boxes = result.text_boxes.get(picture, ()) if result.settings.report.cover_text else ()
    return sum((right - left) * (bottom - top) for left, top, right, bottom in boxes) > 0.2


def _evidence(found: Conclusion, result: AuditResult) -> Block:
    change, cases = found.change, Cases(result)
    if change is None:
        return _bars([("These images", result.baseline)], found, result)
    bars = _bars([(change.first_label, change.before), (change.label, change.after)], found, result)
    shown = (each for each in change.examples if cases.may_show(each.image, each.donor))
    case = min(shown, key=lambda each: _is_much_covered(each.before, result), default=None)
    if case is None:
        unconfirmed = (
            found.cue and found.cue.examples and found.cue.proposed and not found.cue.illustrations
        )
        return replace(bars, note=bars.note + _NO_PICTURE) if unconfirmed else bars
    note = "A typical case." if case.typical else "One of the cases that changed most."
    if found.cue and change == change_by(found.cue):
        note += f" Outlined: what was {edited(found.cue)}"
        note += " with another patient's." if found.cue.kind == "fixed" else "."
    elif any(case in each.examples for each in result.whole_image):
        note += " The change is no larger than these images differ by."
    if result.settings.report.cover_text and result.text_boxes.get(case.before):
        note += " Grey covers text."
    captions = (
        f"{cases.name(case.image)}, truly {case.label}\nThe model says: {case.predicted_before}",
        f"{change.label}\nThe model says: {case.predicted_after}",
    )
    paths = (case.before, case.after)
    pictures = [Picture(*each, case.image) for each in zip(paths, captions, strict=True)]
    return Headline(Pictures(pictures, columns=2), note, bars)


def _bars(sides: Sequence[tuple[str, Performance]], found: Conclusion, result: AuditResult) -> Bars:
    at = cost_sentences.class_to_follow(sides[0][1], sides[-1][1], result)
    name = result.classes[at]
    well = result.classes[1 - at] if result.disease else "other"
    kinds = {
        f"Missed: {name} cases": cost_sentences.missed,
        f"False alarms: {well} cases called {name}": cost_sentences.falsely_alarmed,
    }
    groups = []
    for kind, (heading, errors_of) in enumerate(kinds.items()):
        known = [(title, each, e) for title, each in sides if (e := errors_of(each, at))]
        as_counts = any(errors.are_few for *_, errors in known)
        bars = [
            _bar(title, errors, error_links(each, title, at, result)[kind], as_count=as_counts)
            for title, each, errors in known
        ]
        groups += [(heading, bars)] if bars else []
    note = "Thin lines show 95% confidence."
    if found.kind == "confounded" and not found.also:
        note = f"Low error rates prove nothing on these images. {note}"
    if sides[0][1].images < result.baseline.images:
        note = f"On {sides[0][1].images:,} of the images. {note}"
    return Bars(groups, note)


def _bar(title: str, errors: Errors, link: Link, *, as_count: bool) -> Bar:
    rate = errors.right
    figure = Cell(errors.as_count if as_count else errors.with_unit, link=link, strong=True)
    return Bar(title, figure, 1 - rate.value, (1 - rate.high, 1 - rate.low))


def _words(blocks: Sequence[Block]) -> int:
    return sum(len(text.split()) for block in blocks for text in _texts(block))


def _texts(block: Block) -> Iterator[str]:
    match block:
        case Text() | Heading():
            yield ("• " if isinstance(block, Text) and block.style == "bullet" else "") + block.text
        case Facts():
            yield from (text for row in block.rows for text in row)
        case Callout():
            yield from (block.label, block.headline, *block.lines)
        case Headline():
            yield from (picture.caption for picture in block.pictures.pictures)
            yield from (block.note, *_texts(block.bars))
        case Bars():
            for heading, bars in block.groups:
                yield from (heading, *(f"{bar.label} {bar.figure.text}" for bar in bars))
            yield block.note
