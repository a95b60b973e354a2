"""Page 1: what was audited, each verdict in plain words, and what to do next."""

from collections.abc import Iterator

from audit_engine.report import sentences, tables
from audit_engine.report.blocks import Block, Callout, Heading, Pictures, Section, Text
from audit_engine.report.numbers import counted, joined, named, percent
from audit_engine.report.sections.cue import conditions, example_pictures
from audit_engine.result import AuditResult, CueResult

_SAID_BY_THE_CUE = ("cue_gives_away_label", "unmatched_rows")
_SERIOUSNESS = {"alarm": 0, "caution": 1, "neutral": 2}


def sections(result: AuditResult) -> Iterator[Section]:
    cues = sorted(result.cues, key=lambda cue: _SERIOUSNESS[sentences.tone(cue)])
    blocks: list[Block] = []
    if result.synthetic:
        blocks.append(
            Text("Synthetic demonstration: the images are drawn, and show no patient.", "note")
        )
    blocks += [Text(sentences.overall(result), "lead"), Text(what_was_audited(result))]
    warnings = [f.text for f in result.findings if f.code not in _SAID_BY_THE_CUE]
    if warnings:
        blocks.append(Callout("caution", "Please note", "", warnings))
    blocks += [callout(cue, result, brief=len(cues) > 2) for cue in cues]
    if cues and cues[0].without_cue and len(cues) <= 2:
        if cues[1:]:
            blocks.append(Heading(f"With and without {named(cues[0].name)}"))
        blocks.append(tables.side_by_side(conditions(cues[0])))
        if cues[0].examples:
            blocks.append(Pictures(example_pictures(cues[0].examples[:2])))
    blocks += [Heading("What to do next"), *(Text(step, "bullet") for step in _next_steps(result))]
    yield Section("Summary", blocks)


def callout(cue: CueResult, result: AuditResult, *, brief: bool = False) -> Callout:
    lines = []
    if cue.verdict != "relies" and not (brief and cue.verdict == "no_reliance"):
        lines.append(sentences.uses(cue))
    if cue.without_cue and (cue.verdict == "relies" or not brief):
        lines.append(sentences.costs(cue, result))
    if cue.verdict == "relies" and not brief:
        lines.append(
            sentences.false_alarms(cue, result) or sentences.uses(cue).removeprefix("Yes. ")
        )
    if sentences.is_telltale(cue):
        lines.append(
            "It gives the label away in these images." if brief else sentences.gives_away(cue)
        )
    if not brief:
        lines += sentences.cautions(cue)
    elif lines:
        lines = [" ".join(lines)]
    return Callout(sentences.tone(cue), sentences.label(cue), sentences.headline(cue), lines)


def what_was_audited(result: AuditResult) -> str:
    figures = result.baseline
    classes = [f"{rates.images:,} {rates.name}" for rates in figures.per_class if rates.images]
    text = f"The model was run on {counted(figures.images, 'image')}"
    text += f" ({joined(classes)})" if len(classes) <= 3 else f" in {len(classes)} classes"
    text += f" of {counted(figures.patients, result.grouped_by)}." if result.grouped_by else "."
    if figures.accuracy:
        text += f" As given, its accuracy is {percent(figures.accuracy.value)}"
        if result.disease and figures.sensitivity and figures.specificity:
            text += (
                f", with sensitivity {percent(figures.sensitivity.value)} for {result.disease} "
                f"and specificity {percent(figures.specificity.value)}"
            )
        text += "."
    if result.skipped:
        text += f" Left out: {counted(len(result.skipped), 'file')}."
    return text


def _next_steps(result: AuditResult) -> Iterator[str]:
    if any(sentences.is_shortcut(cue) for cue in result.cues):
        yield (
            "Do not judge this model by its accuracy as given. Even the estimate without the cue "
            "may rest on other shortcuts. Send this report to the model's developers."
        )
    if any(sentences.is_telltale(cue) for cue in result.cues):
        yield "Test the model on images in which the cue does not go with the label."
    if not result.cues or any(cue.verdict in ("inconclusive", "not_tested") for cue in result.cues):
        yield "Mark the suspected cues on more images, and run the audit again."
    yield (
        "This audit cannot show that a model is safe. It did not test other hospitals, patient "
        "subgroups, or any cue that was not marked."
    )
