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
from audit_engine.report.numbers import (
    NONE,
    counted,
    decimal_cell,
    named,
    per_hundred,
    rate_cell,
)
from audit_engine.report.overall import by_gravity, conclusion
from audit_engine.schema import AuditResult, CueResult, Estimate, Example, Performance

_AFTER = {"removal": "Cue removed", "insertion": "Cue added", "swap": "Region swapped"}


def sections(result: AuditResult) -> Iterator[Section]:
    """Yield the gravest first. Page 1's cue is given in full, and a harmless other in one line."""
    leading, cases = conclusion(result), Cases(result)
    for cue in sorted(by_gravity(result.cues), key=lambda cue: cue != leading.cue):
        alarms = cost_sentences.false_alarms(cue, result)
        sides = cue.as_given, cue.without_cue
        cost = cost_sentences.balance(cue, sides[0], sides[1]) if sides[0] and sides[1] else ""
        answers = [
            ("Is it there?", f"{sentences.is_there(cue)} {_second_reader(cue)}".strip()),
            ("Does it give away the label?", sentences.gives_away(cue)),
            ("Does the model use it?", sentences.uses(cue, result)),
            ("What does that cost?", f"{cost} {alarms}".strip() or "Not measured."),
        ]
        verdict = Callout(sentences.tone(cue), sentences.label(cue), "", sentences.cautions(cue))
        in_brief = [each.image for each in leading.change.examples] if leading.change else []
        # One case of each kind of edit, other than page 1's.
        firsts = {each.edit: each for each in reversed(cue.examples) if each.image not in in_brief}
        printed = [each for each in cue.examples if each in firsts.values()]
        leads = cue == leading.cue
        blocks = [verdict, Facts(answers), *_measures(cue, result, leads), *_tests(cue, leads)]
        further = [
            *tables.roc(conditions(cue)[:2], result),
            *_examples(printed, cases),
            *_groups(cue),
        ]
        extras = [
            *_examples([each for each in cue.examples if each not in printed], cases),
            *_answers(cue, result),
            *tables.effects(cue.tests, result, cue.subgroup),
            *_probes(cue),
        ]
        if leads:
            yield Section(f"Cue: {cue.name}", [*blocks, *further], extras)
        else:
            yield Section.of(f"Cue: {cue.name}", blocks, [*further, *extras], unless=_harmless(cue))


def _harmless(cue: CueResult) -> str:
    if cue.answer != "small_at_most":
        return ""
    lead = " (exploratory)" if sentences.is_exploratory(cue) else ""
    edited = f"{cue.sampling.edited:,} images were edited. " if cue.sampling else ""
    return (
        f"{named(cue.name)}, on {counted(cue.marked, 'image')}, moves the score by at most "
        f"{sentences.at_most(cue)} standard points{lead}. {edited}{_second_reader(cue)}"
    ).strip()


def _second_reader(cue: CueResult) -> str:
    if (read := cue.second_reader) is None:
        return ""
    agreed = read.images - read.first_only - read.second_only
    text = (
        f"A second reader, blind to the first and to the model, agreed on whether it is there in "
        f"{agreed:,} of {counted(read.images, 'image')}"
    )
    text += f": Cohen's kappa {_with_interval(read.kappa)}." if read.kappa else "."
    if read.overlap:
        text += f" In the {read.both:,} that both marked, the mean Dice overlap is "
        text += f"{_with_interval(read.overlap)}."
    return text


def _with_interval(figure: Estimate) -> str:
    return f"{figure.value:z.2f} ({figure.low:z.2f} to {figure.high:z.2f})".replace("-", "−")


def conditions(cue: CueResult) -> list[tuple[str, Performance]]:
    named = {
        "As given": cue.as_given,
        "Without the cue": cue.without_cue,
        "Cue reversed": cue.reversed,
    }
    return [(name, figures) for name, figures in named.items() if figures]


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


def _every_condition(cue: CueResult) -> list[tuple[str, Performance]]:
    checks = [(f"Filled with {fill}", figures) for fill, figures in cue.cross_checks.items()]
    alone = [("Cue alone", cue.cue_only.model)] if cue.cue_only.model else []
    return [*conditions(cue), *checks, *alone]


def _measures(cue: CueResult, result: AuditResult, explained: bool) -> Iterator[Block]:
    """Yield the conditions side by side. Only the first cue's terms are `explained`."""
    if not conditions(cue):
        return
    yield tables.measures(_every_condition(cue), result)
    painted = cue.kind != "fixed"
    notes = {
        "Without the cue: it is painted out to match its surroundings.": painted and explained,
        f"Reversed: it is removed from {cue.favours} images and added to the others.": painted,
        "Without the cue: the region comes from a random image.": not painted,
        "Reversed: it comes from an image of another class.": not painted,
        "Editing moves this model even where there is no cue, and that is allowed for.": (
            cue.sham_corrected
        ),
        "Cue alone: all else is grey.": explained and cue.cue_only.model,
        "Plain fills are cross-checks only, and can mislead: a black patch may act as the cue.": (
            explained and cue.cross_checks
        ),
    }
    yield Text(" ".join(note for note, applies in notes.items() if applies), "note")
    yield from tables.predictive_values(conditions(cue), result)


def _answers(cue: CueResult, result: AuditResult) -> Iterator[Block]:
    if conditions(cue):
        yield Heading("The model's answers")
        yield tables.side_by_side(conditions(cue))
        yield from tables.confusions(_every_condition(cue), result.classes)


def _examples(examples: Sequence[Example], cases: Cases) -> Iterator[Block]:
    if pictures := example_pictures(examples, cases):
        yield Pictures(pictures)
        yield Text("These are among the largest changes. The outline shows the mask.", "note")


def _tests(cue: CueResult, explained: bool) -> Iterator[Block]:
    if cue.tests:
        yield tables.edit_tests(cue.tests, cue.subgroup)
        note = (
            "Each effect is what the cue adds, out of 100, less what the sham edit does. Standard "
            "points put timid and overconfident models on one scale."
        ) * explained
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
        yield from [Text(note.strip(), "note")] if note else []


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
    yield Table(
        ["True class", *header], rows, "Accuracy on the untouched images that have and lack the cue"
    )
    if any(entry.proposed for entry in cue.presence):
        yield Text("Proposals are counted in their group, and also as not reviewed.", "note")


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
