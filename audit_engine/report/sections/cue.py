"""One section per cue: the four questions, and the evidence for each answer."""

from collections.abc import Iterator, Sequence

from audit_engine.report import cost_sentences, sentences, tables
from audit_engine.report.blocks import (
    Block,
    Callout,
    Cell,
    Facts,
    Heading,
    Link,
    Picture,
    Pictures,
    Section,
    Table,
    Text,
)
from audit_engine.report.cases import Cases
from audit_engine.report.checklist import ABLATION, Check
from audit_engine.report.numbers import (
    NONE,
    decimal_cell,
    joined,
    named,
    per_hundred,
    percent,
    rate_cell,
)
from audit_engine.schema import AuditResult, CueResult, Example, Performance

_AFTER = {"removal": "Cue removed", "insertion": "Cue added", "swap": "Region swapped"}


def sections(result: AuditResult) -> Iterator[Section]:
    for cue in result.cues:
        alarms = cost_sentences.false_alarms(cue, result)
        cost = f"{cost_sentences.costs(cue, result)} {alarms}".strip()
        answers = [
            ("Is it there?", sentences.is_there(cue)),
            ("Does it give away the label?", sentences.gives_away(cue)),
            ("Does the model use it?", sentences.uses(cue, result)),
            ("What does that cost?", cost),
        ]
        verdict = Callout(
            sentences.tone(cue),
            sentences.label(cue),
            sentences.headline(cue),
            sentences.cautions(cue),
        )
        parts = (
            _side_by_side(cue, result),
            _examples(cue, Cases(result)),
            _tests(cue, result),
            _groups(cue),
            _probes(cue),
        )
        blocks = [verdict, Facts(answers), *(block for part in parts for block in part)]
        yield Section(f"Cue: {cue.name}", blocks)


def conditions(cue: CueResult) -> list[tuple[str, Performance]]:
    named = {
        "As given": cue.as_given,
        "Without the cue": cue.without_cue,
        "Cue reversed": cue.reversed,
    }
    return [(name, figures) for name, figures in named.items() if figures]


def checks(result: AuditResult) -> Iterator[Check]:
    if tested := [named(cue.name) for cue in result.cues if cue.tests]:
        yield Check(ABLATION, True, f"Edited, against a sham: {joined(tested)}.")


def example_pictures(examples: Sequence[Example], cases: Cases, edit: str = "") -> list[Picture]:
    """Return the pictures before and after, for each case that may be shown."""
    pictures = []
    for case in (case for case in examples if cases.may_show(case.image, case.donor)):
        sides = (
            (
                case.before,
                f"{cases.name(case.image)}, truly {case.label}",
                case.score_before,
                case.predicted_before,
            ),
            (case.after, edit or _AFTER[case.edit], case.score_after, case.predicted_after),
        )
        for path, title, score, answer in sides:
            caption = f"{title}\nAnswer: {answer}\n"
            caption += f"{per_hundred(score)}% {case.score_of}"
            pictures.append(Picture(path, caption, case.image))
    return pictures


def _side_by_side(cue: CueResult, result: AuditResult) -> Iterator[Block]:
    main = conditions(cue)
    if not main:
        return
    checks = [(f"Filled with {fill}", figures) for fill, figures in cue.cross_checks.items()]
    alone = [("Cue alone", cue.cue_only.model)] if cue.cue_only.model else []
    yield Heading("Side by side")
    yield tables.side_by_side(main)
    yield tables.measures([*main, *checks, *alone], result)
    if cue.kind == "fixed":
        note = (
            "Without the cue: the region comes from a random image. Reversed: it comes from an "
            "image of another class."
        )
    else:
        note = (
            "Without the cue: it is painted out to match its surroundings. Reversed: it is removed "
            f"from {cue.favours} images and added to the others."
        )
    if cue.sham_corrected:
        note += " Editing moves this model even where there is no cue, and that is allowed for."
    if alone:
        note += " Cue alone: all else is grey."
    if checks:
        note += (
            " Plain fills are cross-checks only, and can mislead: a black patch may act as the cue."
        )
    yield Text(f"{note} Small figures are 95% intervals.", "note")
    yield from tables.predictive_values(main, result)
    yield Heading("The model's answers")
    yield from tables.confusions([*main, *checks, *alone], result.classes)


def _examples(cue: CueResult, cases: Cases) -> Iterator[Block]:
    if not cue.examples:
        return
    yield Heading("The images that changed most")
    pictures = example_pictures(cue.examples, cases)
    if pictures:
        yield Pictures(pictures)
    withheld = [
        [
            Cell(f"{cases.name(case.image)}, truly {case.label}", f"score for {case.score_of}"),
            Cell(_AFTER[case.edit]),
            Cell(f"{per_hundred(case.score_before)}%"),
            Cell(f"{per_hundred(case.score_after)}%"),
        ]
        for case in cue.examples
        if not cases.may_show(case.image, case.donor)
    ]
    if withheld:
        header = ["Case", "Edit", "Score before", "Score after"]
        yield Table(header, withheld, "Cases whose pictures are withheld")
    note = "These are the largest changes, not typical ones."
    yield Text(note + (" The outline shows the mask." if pictures else ""), "note")


def _tests(cue: CueResult, result: AuditResult) -> Iterator[Block]:
    if cue.tests:
        yield Heading("The evidence for the answer")
        yield from tables.edit_tests(cue.tests, result, cue.subgroup)
        note = (
            "Each effect is what the cue adds, out of 100, less what the sham edit does. Standard "
            "points put timid and overconfident models on one scale."
        )
        if cue.detectable_effect:
            note += (
                " The smallest effect that these images would reliably reveal is about "
                f"{100 * cue.detectable_effect:.0f} standard points."
            )
        if cue.foreign:
            note += " The cue and its shams were placed to match each image's outlined anatomy."
        if cue.rivals:
            answers = (sentences.ANSWERS[rival.answer].lower() for rival in cue.rivals)
            note += f" Under other set-ups that fit about as well: {'; '.join(answers)}."
        yield Text(note, "note")


def _groups(cue: CueResult) -> Iterator[Block]:
    if not cue.worst_group:
        return
    groups = {(group.label, group.has_cue): group for group in cue.groups}
    rows = []
    for entry in cue.presence:
        cells = [Cell(entry.name)]
        for has_cue, words in ((True, "With the cue"), (False, "Without the cue")):
            group = groups.get((entry.name, has_cue))
            link = Link(group.key, words, entry.name) if group else None
            cells.append(Cell(f"{group.images if group else 0:,}", link=link))
            cells.append(rate_cell(group.accuracy if group else None, link))
        rows.append([*cells, Cell(f"{entry.unreviewed + entry.proposed:,}")])
    header = ["Have the cue", "Right with it", "Lack the cue", "Right without it", "Not reviewed"]
    worst = cue.worst_group
    yield Heading("Untouched images, with and without the cue")
    yield Table(["True class", *header], rows, "Accuracy in each group")
    yield Text(
        f"The worst group is {worst.label} {'with' if worst.has_cue else 'without'} the cue: "
        f"{percent(worst.accuracy.value)} right."
        + " Proposals are counted in their group, and also as not reviewed."
        * any(e.proposed for e in cue.presence),
        "note",
    )


def _probes(cue: CueResult) -> Iterator[Block]:
    forms = {
        "The pixels in the region": cue.cue_only,
        "Only whether the cue is there": cue.cue_only.presence,
        "Only the mask's shape and place": cue.cue_only.shape,
    }
    rows = [
        [
            Cell(name),
            decimal_cell(form.auc),
            Cell(f"{form.shuffled_auc:.3f}", f"95% below {form.shuffled_high:.3f}"),
            Cell(NONE if form.p_value is None else f"{form.p_value:.3f}"),
        ]
        for name, form in forms.items()
        if form and form.auc
    ]
    if rows:
        yield Heading("What the cue alone gives away")
        header = ["A simple classifier is shown", "AUC", "AUC with shuffled labels", "p"]
        yield Table(header, rows, "Telling the classes apart from the cue")
        yield Text(
            f"Cross-validated on {cue.cue_only.images:,} images. A high AUC shows that the data "
            "allows a shortcut, not that this model takes it.",
            "note",
        )
