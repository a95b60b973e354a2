"""Page 2: everything that was tested, the criteria, the questions for the vendor, the sign-off."""

from collections.abc import Iterator, Sequence
from typing import cast

from audit_engine.report.blocks import (
    Block,
    Cell,
    Facts,
    Heading,
    Section,
    Signatures,
    Table,
    Text,
)
from audit_engine.report.brief import advice
from audit_engine.report.brief.table import OUTCOMES, everything_tested
from audit_engine.report.data_sentences import QUALITY_NAMES, attribute_name, set_name
from audit_engine.report.numbers import capitalised, clipped, counted, joined, named, percent
from audit_engine.report.overall import SET_UP, Conclusion, edited
from audit_engine.report.sentences import stopped_early
from audit_engine.schema import (
    EXCLUDED,
    TRAINING_SET,
    AuditResult,
    Criterion,
    Quality,
)
from audit_engine.schema.queries import confounded, is_a_cue, subjects_of, was_trained_on
from audit_engine.schema.settings import Settings

MOST_TYPED = 240
_MOST_NOTES = _MOST_QUESTIONS = 6
_DECISIONS = ("Approve", "Do not approve", "Wait for more evidence")
_TRAINING = {
    "unknown": "Unknown",
    "no": "No, as the auditor states",
    "partly": "Some of them, so the figures flatter the model",
    "yes": "Yes, so the figures flatter the model",
}
_NOTES = {
    "few_patients": "One diagnosis has too few patients for its figures to be relied on.",
    "setup_guessed": "How to run the model was guessed. Its author has not confirmed it.",
    "answers_at_chance": "The model's answers are not clearly better than guessing.",
    "training_images": "Some of these images are filed as training data, which flatters a model.",
    "patient_overlap": "Some patients are in two sets that should be separate.",
    "works_without_anatomy": "It still tells the diagnoses apart with the anatomy covered.",
    "cue_outside_crop": "The model is given only the middle of each image, and misses some marks.",
    "repaired_model": "CueCheck retrained this model. It is not a cleared medical device.",
}


def section(found: Conclusion, steps: Sequence[str], result: AuditResult) -> Section:
    """Return the page. `steps` are those for which page 1 had no room."""
    questions = list(advice.questions(found, result))[:_MOST_QUESTIONS]
    notes = list(_notes(found, result))
    if notes[_MOST_NOTES:]:
        notes[_MOST_NOTES - 1 :] = [f"And {len(notes) - _MOST_NOTES + 1} more, in the annex."]
    blocks: list[Block] = [
        Heading("Everything that was tested"),
        everything_tested(result),
        *_listed("Also found", notes),
        *_listed("Also do", steps),
        *_criteria(result),
        *_listed("Questions for the vendor", questions),
        Heading("Sign-off"),
        *_sign_off(result),
    ]
    return Section("Findings and questions", blocks)


def typed(result: AuditResult) -> dict[str, str]:
    """Return the auditor's own words, of which this page has only the start."""
    options = result.settings.report
    return {
        "Intended use": options.intended_use.strip(),
        "Diagnoses confirmed by": options.labels_confirmed_by.strip(),
        "Auditor's notes": options.notes.strip(),
        "Decision": options.decision.strip(),
    }


def _listed(heading: str, lines: Sequence[str]) -> list[Block]:
    return [Heading(heading), *(Text(line, "bullet") for line in lines)] if lines else []


def _notes(found: Conclusion, result: AuditResult) -> Iterator[str]:
    if result.stopped:
        yield stopped_early(result)
    if (changes := result.label_changes) and not changes.only_seen:
        counts = {"relabelled": changes.corrected, "excluded": changes.excluded}
        done = joined([f"{verb} {counted(n, 'image')}" for verb, n in counts.items() if n])
        yield f"The auditor {done}. Doing so only where a model errs flatters it."
    notes = {code: text for code, text in (SET_UP | _NOTES).items() if text != found.sentence}
    under_rivals = [rival.answer for cue in result.cues for rival in cue.rivals]
    if under_rivals and "shortcut" not in (*under_rivals, *(cue.answer for cue in result.cues)):
        notes["setup_guessed"] += " The next likeliest ways showed no shortcut either."
    yield from (text for code, text in notes.items() if subjects_of(code, result))
    linked = [
        attribute_name(each) if each.source == "file" else f"the recorded {named(each.name)}"
        for each in confounded(result.attributes)
        if not is_a_cue(each.name, result) and attribute_name(each) != found.subject
    ]
    if linked:
        yield (
            "A weakness of these images: the diagnosis can partly be guessed from "
            f"{joined(linked[:4])}. Whether the model does so is not known."
        )
    for overlap in result.leakage.overlaps if result.leakage else ():
        copies, first = overlap.exact + overlap.near, set_name(overlap.first)
        if not copies or overlap.first == TRAINING_SET:
            continue
        if overlap.first == overlap.second:
            yield f"Duplicates within {first}: {copies:,}. They were left in."
        else:
            yield f"Images that are both in {first} and in {set_name(overlap.second)}: {copies:,}."
    if unusable := sum(each.reason != EXCLUDED for each in result.skipped):
        yield f"Files that could not be used, and were left out: {unusable:,}."


def _criteria(result: AuditResult) -> Iterator[Block]:
    """Say whether each criterion was met, and whether it was set before the first result."""
    first, use = result.first_criteria, result.settings.report.intended_use.strip()

    def timing(value: object, name: str) -> Cell:
        if first is None:
            return Cell("Not recorded")
        return Cell("Yes") if getattr(first, name) == value else Cell("No, afterwards", strong=True)

    rows = [
        [
            Cell(*_criterion(each, result)),
            Cell(OUTCOMES[each.outcome], _because(each, result), strong=True),
            timing(
                result.settings.tolerance if each.name == "tolerance" else each.limit, each.name
            ),
        ]
        for each in result.criteria
    ]
    if use:
        stated = Cell(f"Intended use: {clipped(use, MOST_TYPED)}")
        rows.insert(0, [stated, Cell("For the committee to judge"), timing(use, "intended_use")])
    header = ["Criterion", "Outcome", "Set before the first result?"]
    yield Heading("Criteria")
    yield Table(header, rows, "", of_words=True, shares=(0.44, 0.34, 0.22))
    given = {"intended use": use, "lowest sensitivity": result.settings.min_sensitivity}
    given["lowest specificity"] = result.settings.min_specificity
    if lacking := [name for name, value in given.items() if not value]:
        yield Text(f"Not stated: {', '.join(lacking)}.", "note")


def _criterion(criterion: Criterion, result: AuditResult) -> tuple[str, str]:
    if criterion.name == "tolerance":
        points = result.settings.tolerance
        default = (
            "CueCheck's default. It does not judge accuracy."
            if points == Settings().tolerance
            else ""
        )
        return (
            "No tested feature may shift the model's estimated chance of a diagnosis by over "
            f"{points:g} in 100",
            default,
        )
    meaning = {
        "sensitivity": "share of the ill that are found",
        "specificity": "share of the others that are cleared",
    }[criterion.name]
    whose = "" if result.disease else " for each diagnosis"
    return f"{capitalised(criterion.name)} of at least {100 * criterion.limit:g}%{whose}", meaning


def _because(criterion: Criterion, result: AuditResult) -> str:
    rate, subject, edit = criterion.figure, "all the features", "removed"
    if criterion.kind == "cue":
        edits = {cue.name: edited(cue) for cue in result.cues}
        subject, edit = named(criterion.subject), edits.get(criterion.subject, edit)
    elif criterion.kind == "whole_image":
        subject = f"the {QUALITY_NAMES[cast(Quality, criterion.subject)]}"
        edit = "changed"
    if criterion.name == "tolerance":
        if criterion.outcome == "met":
            return "for all that was marked"
        how = "for example by" if criterion.outcome == "not_met" else "for"
        return f"{how} {subject}" if criterion.kind else ""
    if rate is None:
        return "there is no such case"
    parts = [f"{percent(rate.value)} ({100 * rate.low:.1f} to {100 * rate.high:.1f})"]
    parts += [f"for {criterion.of_class}"] if criterion.of_class else []
    parts += [f"with {subject} {edit}"] if criterion.kind else []
    why = (
        "some of these images trained it" if was_trained_on(result) else "the images are confounded"
    )
    return " ".join(parts) + (f", but {why}" if criterion.flattered else "")


def _sign_off(result: AuditResult) -> Iterator[Block]:
    options, words = (
        result.settings.report,
        {k: clipped(v, MOST_TYPED) for k, v in typed(result).items()},
    )
    training = _TRAINING[options.used_in_training]
    if was_trained_on(result) and options.used_in_training in ("unknown", "no"):
        training = "Some of them, as the audit found"
    rows = [
        ("Used in training?", training),
        ("Diagnoses from", words["Diagnoses confirmed by"] or "Unknown"),
        ("Auditor's notes", words["Auditor's notes"]),
        ("Decision", words["Decision"]),
    ]
    yield Facts([row for row in rows if row[1]])
    signers = [("Audited by", options.auditor), ("Reviewed by", options.reviewer)]
    yield Signatures(signers, () if words["Decision"] else _DECISIONS)
    yield Text(
        "A signature records that this was read. CueCheck has not verified what is typed here.",
        "note",
    )
