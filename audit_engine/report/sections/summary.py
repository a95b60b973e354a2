"""Page 1: what was audited, each verdict in plain words, and what to do next."""

from collections.abc import Iterator, Sequence

from audit_engine.base.names import plain
from audit_engine.report import cost_sentences, data_sentences, sentences, tables
from audit_engine.report.blocks import (
    Block,
    Callout,
    Cell,
    Facts,
    Heading,
    Headline,
    Link,
    Pictures,
    Section,
    Table,
    Text,
)
from audit_engine.report.cases import Cases
from audit_engine.report.checklist import Check
from audit_engine.report.numbers import (
    clipped,
    counted,
    joined,
    named,
    per_hundred,
    percent,
    rate_cell,
)
from audit_engine.report.overall import overall, setup_warning
from audit_engine.report.sections import data, external, whole_image
from audit_engine.report.sections.cue import conditions, example_pictures
from audit_engine.schema import AttributeResult, AuditResult, CueResult, Performance
from audit_engine.schema.queries import coinciding, confounded, is_shortcut, is_telltale

_SAID_ELSEWHERE = (
    *("cue_gives_away_label", "unmatched_rows", "one_split", "whole_image_shortcut"),
    *("external_gap", "external_shares_cue", "quick_look"),
)
_OF_ATTRIBUTES = ("label_confounded", "split_reliance", "subgroup_gap")
_MOST_OF_ATTRIBUTES = 3
_SERIOUSNESS = {"alarm": 0, "caution": 1, "neutral": 2}
_TRAINING = {
    "unknown": "Unknown",
    "no": "No, as the auditor states",
    "partly": "Some of them, so the figures flatter the model",
    "yes": "Yes, so the figures flatter the model",
}
_TYPED = 220


def section(result: AuditResult, checks: Sequence[Check]) -> Section:
    cues = sorted(result.cues, key=_seriousness)
    blocks: list[Block] = []
    if result.synthetic:
        blocks.append(Text(sentences.SYNTHETIC, "note"))
    blocks += [
        Callout("caution", "Quick look", "", [f.text])
        for f in result.findings
        if f.code == "quick_look"
    ]
    confounder = coinciding(result.attributes)
    blocks.append(Text(overall(result), "lead"))
    blocks += _confounded(confounder, result) if confounder else ()
    blocks.append(_particulars(result))
    blocks += [_callout(cue, result, among=len(cues)) for cue in cues]
    blocks += whole_image.callout(result)
    if lines := [external.describe(each, result) for each in result.external]:
        blocks.append(Callout("caution", "External sets", "", lines))
    if notes := list(_notes(result)):
        blocks.append(Callout("caution", "Please note", "", notes))
    blocks += () if confounder else _headline(cues, result)
    blocks += [Heading("What to do next"), *(Text(step, "bullet") for step in _next_steps(result))]
    untested = [check.item.short for check in checks if not check.done and check.item.short]
    blocks.append(
        Text(
            "This audit cannot show that a model is safe. Not tested: "
            f"{'; '.join([*untested, 'any cue that was not marked'])}.",
            "bullet",
        )
    )
    return Section("Summary", blocks)


def what_was_audited(result: AuditResult) -> str:
    figures = result.baseline
    present = [rates for rates in figures.per_class if rates.images]
    classes = [f"{rates.images:,} {rates.name}" for rates in present]
    text = f"A model's answers on {counted(figures.images, 'image')}"
    text += f" ({joined(classes)})" if len(classes) <= 3 else f" in {len(classes)} classes"
    text += f" of {counted(figures.patients, result.grouped_by)}." if result.grouped_by else "."
    if figures.accuracy:
        text += f" As given, its accuracy is {percent(figures.accuracy.value)}"
        if result.disease and figures.sensitivity and figures.specificity:
            text += (
                f", with sensitivity {percent(figures.sensitivity.value)} "
                f"and specificity {percent(figures.specificity.value)}"
            )
        text += ". That proves nothing here." if coinciding(result.attributes) else "."
    if result.skipped:
        text += f" Left out: {counted(len(result.skipped), 'file')}."
    return text


def _confounded(confounder: AttributeResult, result: AuditResult) -> Iterator[Block]:
    """Show that the label is confounded.

    It takes the place of the headline figures, which would only reassure.
    """
    name = data_sentences.attribute_name(confounder)
    lines = [
        f"A model that only recognised {name} would score as well here as one that reads the "
        "disease. No figure on these images can tell the two apart."
    ]
    others = [each for each in confounded(result.attributes) if each != confounder]
    if names := [data_sentences.attribute_name(each) for each in others[:5]]:
        lines.append(f"The label can also be told from {joined(names)}.")
    yield Callout("alarm", "Confounded", f"The label can be read from {name} alone.", lines)
    yield data.cross_table(confounder, result.classes)


def _notes(result: AuditResult) -> Iterator[str]:
    """Select the findings for page 1. An attribute is mentioned once, and not at all where a cue or
    the opening covers it.
    """
    covered = {plain(cue.name) for cue in result.cues if cue.tests}
    if coinciding(result.attributes):
        covered |= {plain(each.name) for each in confounded(result.attributes)}
    about: dict[str, str] = {}
    for finding in result.findings:
        if finding.code not in (*_SAID_ELSEWHERE, *_OF_ATTRIBUTES):
            yield finding.text
        elif finding.code in _OF_ATTRIBUTES and plain(finding.subject) not in covered:
            about.setdefault(finding.subject, finding.text)
    yield from list(about.values())[:_MOST_OF_ATTRIBUTES]
    if rest := list(about)[_MOST_OF_ATTRIBUTES:]:
        yield f"Later sections have findings on {counted(len(rest), 'more attribute')}."


def _seriousness(cue: CueResult) -> tuple[int, float]:
    """Return a key that sorts the gravest cue first.

    Within a tone, the cue whose removal costs most comes first.
    """
    before, after = (side and side.balanced_accuracy for side in (cue.as_given, cue.without_cue))
    return _SERIOUSNESS[sentences.tone(cue)], after.value - before.value if before and after else 1


def _particulars(result: AuditResult) -> Facts:
    options = result.settings.report
    return Facts(
        [
            ("What was audited", what_was_audited(result)),
            ("Intended use", clipped(options.intended_use, _TYPED) or "Not stated"),
            ("Images used in training?", _TRAINING[options.used_in_training]),
            ("Labels confirmed by", clipped(options.labels_confirmed_by, _TYPED) or "Unknown"),
        ]
    )


def _callout(cue: CueResult, result: AuditResult, *, among: int) -> Callout:
    """State one cue's answer. The more cues share the page, the less is said of each."""
    brief, relies = among > 2, cue.verdict == "relies"
    if not relies and coinciding(result.attributes):
        found = "It gives the label away. " if is_telltale(cue) else ""
        why = "Whatever editing it does, the model can read the same confounder elsewhere."
        return Callout(
            "caution",
            "",
            f"This audit cannot rule out reliance on {named(cue.name)}",
            [found + why],
        )
    lines = []
    if not relies and cue.tests and (brief or (among > 1 and cue.answer == "small_at_most")):
        lines.append(f"Its effect is at most {sentences.at_most(cue)} points out of 100.")
    elif not relies:
        lines.append(sentences.uses(cue, result))
    if cue.without_cue:
        lines.append(
            f"{cost_sentences.costs(cue, result, brief=True)} {cost_sentences.despite(cue)}".strip()
        )
    if relies:
        movement = sentences.uses(cue, result).removeprefix("Yes. ")
        lines.append(
            movement
            if sentences.where(cue)
            else cost_sentences.false_alarms(cue, result) or movement
        )
    if is_telltale(cue):
        short = "It gives the label away in these images."
        lines.append(short if brief else sentences.gives_away(cue))
    if not brief:
        lines += sentences.cautions(cue)
    tone, label, headline = sentences.tone(cue), sentences.label(cue), sentences.headline(cue)
    if brief:
        return Callout(tone, "", f"{label}: {named(cue.name)}", [" ".join(lines)])
    return Callout(tone, label, headline, lines)


def _headline(cues: Sequence[CueResult], result: AuditResult) -> Iterator[Block]:
    """Yield the headline figures beside the estimate without the most serious cue."""
    cue = next((cue for cue in cues if cue.as_given and cue.without_cue), None)
    if cue is None or cue.as_given is None or cue.without_cue is None:
        yield tables.side_by_side([("As given", result.baseline)])
        return
    sides = {"As given": cue.as_given, "Without it (estimate)": cue.without_cue}
    rows = [
        [
            Cell("Balanced accuracy"),
            *(rate_cell(f.balanced_accuracy, Link(f.key, name)) for name, f in sides.items()),
        ],
        *_errors(sides, result),
    ]
    title = f"With and without {named(cue.name)}"
    table = Table(["Measure, with 95% interval", *sides], rows, title)
    pictures = example_pictures(cue.examples, Cases(result))[:2]
    yield Headline(table, Pictures(pictures, columns=2)) if pictures else table
    if len(cues) == 1:
        yield tables.side_by_side(conditions(cue))


def _errors(sides: dict[str, Performance], result: AuditResult) -> Iterator[list[Cell]]:
    """Yield the errors of both classes, or of the one among many that loses most."""
    before, after = sides.values()
    losses = cost_sentences.losses_by_class(before, after)
    shown = sorted(losses, key=lambda at: result.classes[at] != result.disease)
    for at in shown if result.disease else [max(losses, key=losses.__getitem__)]:
        name = result.classes[at]
        error = "False alarms" if result.disease not in (None, name) else "Missed"
        cases = after.per_class[at].images
        few = cases < cost_sentences.FEWEST_FOR_RATES
        cells = [
            Cell(
                f"{error}, of the {counted(cases, f'{name} case')}"
                if few
                else f"{error} per 100 {name} cases"
            )
        ]
        for title, figures in sides.items():
            if right := figures.per_class[at].sensitivity:
                value, low, high = (
                    f"{cases * (1 - rate):.0f}" if few else per_hundred(1 - rate)
                    for rate in (right.value, right.high, right.low)
                )
                link = Link(figures.key, title, name)
                cells.append(Cell(value, f"{low} to {high}", link, strong=True))
        yield cells


def _next_steps(result: AuditResult) -> Iterator[str]:
    if confounder := coinciding(result.attributes):
        yield (
            "Do not judge the model by these images. Test it on a set in which every class occurs "
            f"with each value of {data_sentences.attribute_name(confounder)}."
        )
        return
    if setup_warning(result):
        yield "Check the model's description and the labels, then run the audit again."
    if any(is_shortcut(cue) for cue in result.cues):
        yield (
            "Do not judge this model by its accuracy as given. Even the estimate without the cue "
            "may rest on other shortcuts. Send this report to the model's developers."
        )
    elif any(cue.verdict == "relies" for cue in result.whole_image):
        yield "Test the model on images from other cameras, and send this report to its developers."
    if any(is_telltale(cue) for cue in result.cues):
        yield "Test the model on images in which the cue does not go with the label."
    if not result.cues:
        yield "Paint whatever the model might read instead of the disease, and run the audit again."
    elif names := [
        named(cue.name) for cue in result.cues if cue.more_images or cue.reason == "nothing_marked"
    ]:
        yield f"Mark {joined(names[:3])} on more images, and run the audit again."
    if any(cue.doubt in ("outside_crop", "setup_changes_answer") for cue in result.cues):
        yield "Ask the model's author how it should be run, and run the audit again that way."
    if result.sampled_from:
        yield "Run the full audit."
    elif any(sentences.is_exploratory(cue) and cue.answer != "unsettled" for cue in result.cues):
        yield "Confirm each exploratory answer: review more images with the model's opinion hidden."
    if result.settings.report.used_in_training != "no":
        yield "Confirm the figures on patients whom the model is known not to have seen."
