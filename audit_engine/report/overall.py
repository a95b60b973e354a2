"""The answer that opens a report, in a committee's words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from audit_engine.report import data_sentences
from audit_engine.report.blocks import Tone
from audit_engine.report.cost_sentences import costs, in_patients
from audit_engine.report.data_sentences import QUALITY_NAMES, attribute_name
from audit_engine.report.numbers import capitalised, counted, joined, named, percent
from audit_engine.report.sentences import headline, is_exploratory, tone, where
from audit_engine.schema import AuditResult, CueResult, Example, Performance
from audit_engine.schema.queries import (
    coinciding,
    confounded,
    is_shortcut,
    is_telltale,
    lacks_checks,
    losses_by_class,
    subjects_of,
    was_trained_on,
)

Kind = Literal[
    "confounded",
    "set_up",
    "shortcut",
    "quality",
    "together",
    "swayed",
    "external",
    "trained_on",
    "linked",
    "anatomy",
    "telltale",
    "unsettled",
    "small",
    "untested",
]
LABELS: dict[Kind, tuple[Tone, str]] = {
    "confounded": ("alarm", "Cannot be judged: the images are confounded"),
    "set_up": ("caution", "Cannot be judged"),
    "shortcut": ("alarm", "Takes a shortcut"),
    "quality": ("alarm", "Takes a shortcut"),
    "together": ("alarm", "Takes a shortcut"),
    "swayed": ("caution", "May take a shortcut"),
    "external": ("alarm", "Does worse elsewhere"),
    "trained_on": ("caution", "Cannot be judged"),
    "linked": ("caution", "Cannot be judged"),
    "anatomy": ("caution", "Uses the anatomy"),
    "telltale": ("caution", "Not settled"),
    "unsettled": ("caution", "Not settled"),
    "small": ("neutral", "No shortcut found in what was tested"),
    "untested": ("neutral", "Shortcuts not tested"),
}
SET_UP = {
    "constant_model": "The model gives every image the same answer, so it could not be audited.",
    "classes_swapped": "The model is wrong more often than chance, so it may be set up wrongly.",
    "at_chance": "The model is not clearly better than guessing on these images.",
}
_GRAVEST_FIRST: list[Tone] = ["alarm", "caution", "neutral"]


@dataclass(frozen=True)
class Change:
    """The same model under two conditions, which page 1 shows."""

    before: Performance
    after: Performance
    label: str
    """Of the second condition."""
    examples: Sequence[Example] = ()
    """Best first."""
    first_label: str = "Unchanged"


@dataclass(frozen=True)
class Conclusion:
    kind: Kind
    sentence: str
    subject: str = ""
    """What the advice is about, as it stands in a sentence."""
    cue: CueResult | None = None
    """The one that the answer is about, or else the gravest, whose figures are shown."""
    change: Change | None = None
    is_lead: bool = False
    """It has yet to be confirmed."""
    also: str = ""
    """A sentence on the confirmed shortcuts that `sentence` leaves out."""


def overall(result: AuditResult) -> str:
    """Return the answer in one sentence."""
    return conclusion(result).sentence


def conclusion(result: AuditResult) -> Conclusion:
    """Return the most serious thing that the audit can say. It never calls the model safe."""
    found, *rest = _gravest_first(result)
    cue = found.cue or next((c for c in by_gravity(result.cues) if c.without_cue), None)
    found = replace(found, cue=cue, change=found.change or (change_by(cue) if cue else None))
    found = _with_other_shortcuts(found, rest, result)
    reassures_early = found.kind in ("small", "anatomy") and lacks_checks(result)
    if found.is_lead or reassures_early or (result.sampled_from and found.kind != "untested"):
        text = found.sentence
        found = replace(found, is_lead=True, sentence=f"Only a lead: {text[0].lower()}{text[1:]}")
    return found


def _with_other_shortcuts(
    first: Conclusion, rest: Sequence[Conclusion], result: AuditResult
) -> Conclusion:
    """Name the other shortcuts. Confounded images flatter a model, so there show the costliest."""
    others = [each for each in rest if each.kind in ("shortcut", "quality") and not each.is_lead]
    if not others:
        return first
    names = joined([each.subject for each in others[:3]])
    changes = [c for each in others if (c := each.change or (each.cue and change_by(each.cue)))]
    if first.kind != "confounded" or not changes:
        return replace(first, also=f"It also relies on {names}.")

    def harm(change: Change) -> float:
        """Return the largest loss. A missed disease counts double."""
        losses = losses_by_class(change.before, change.after).items()
        return max(loss * (1 + (result.classes[at] == result.disease)) for at, loss in losses)

    worst = max(changes, key=harm)
    errors = in_patients(worst.before, worst.after, result)
    text = (
        f"The model relies on {names}: with {worst.label[0].lower()}{worst.label[1:]}, it {errors}."
    )
    return replace(first, also=text, change=worst)


def by_gravity(cues: Sequence[CueResult]) -> list[CueResult]:
    """Sort by answer, then confirmed answers before leads, then by what the cue's removal costs."""

    def gravity(cue: CueResult) -> tuple[int, bool, float]:
        before, after = (
            side and side.balanced_accuracy for side in (cue.as_given, cue.without_cue)
        )
        change = after.value - before.value if before and after else 1
        return _GRAVEST_FIRST.index(tone(cue)), is_exploratory(cue), change

    return sorted(cues, key=gravity)


def change_by(cue: CueResult) -> Change | None:
    """Return the figures with and without a cue, and the examples that a person has confirmed."""
    if not cue.as_given or not cue.without_cue:
        return None
    # An audit from before there were illustrations does not say which masks were proposals.
    earlier = [each for each in cue.examples if each.edit != "insertion" and not cue.proposed]
    earlier = sorted(earlier, key=lambda e: not e.predicted_before == e.label != e.predicted_after)
    label = f"{named(cue.name)} {edited(cue)}"
    return Change(cue.as_given, cue.without_cue, label, cue.illustrations or earlier[:2])


def _gravest_first(result: AuditResult) -> Iterator[Conclusion]:
    cues = by_gravity(result.cues)
    shortcuts = [cue for cue in cues if is_shortcut(cue)]
    if confounder := coinciding(result.attributes):
        name = attribute_name(confounder)
        unless = "" if confounder.origin else ", unless that merely restates the diagnosis"
        text = f"These images cannot validate the model: {name} alone gives the diagnosis away"
        yield Conclusion("confounded", f"{text}{unless}.", name)
    yield from _shortcut([cue for cue in shortcuts if not is_exploratory(cue)], result)
    for quality in (each for each in result.whole_image if each.verdict == "relies"):
        name, before, after = QUALITY_NAMES[quality.name], quality.as_given, quality.altered
        text, change = f"The model relies on the {name} of the whole image", None
        if before and after:
            text += f": with that changed, it {in_patients(before, after, result)}"
            change = Change(before, after, capitalised(f"{name} changed"), quality.examples)
        yield Conclusion("quality", f"{text}.", f"the {name}", change=change)
    if not shortcuts:
        yield from (Conclusion("set_up", t) for c, t in SET_UP.items() if subjects_of(c, result))
    if result.together and subjects_of("cues_hide_each_other", result):
        before, after = result.together.as_given, result.together.without_cue
        text = (
            "The model relies on the marked features together, though on none alone: with all "
            f"removed, it {in_patients(before, after, result)}."
        )
        yield Conclusion(
            "together", text, _names(cues), change=Change(before, after, "All removed")
        )
    for each in result.external:
        if each.name in subjects_of("external_gap", result):
            name = named(each.name)
            text = f"The model does clearly worse on {name} than on the audited images."
            change = Change(result.baseline, each, f"On {name}", first_label="On these images")
            yield Conclusion("external", text, name, change=change)
    yield from _shortcut([cue for cue in shortcuts if is_exploratory(cue)], result)
    if swayed := [cue for cue in cues if cue.doubt == "setup_changes_answer"]:
        text = (
            f"The model may rely on {_names(swayed)}: it does under one of the likely ways to run "
            "it, and the right way is not known."
        )
        yield Conclusion("swayed", text, _names(swayed), swayed[0])
    yield from _about_the_data(result)
    yield from _short_of_a_shortcut(cues, result)


def _shortcut(cues: Sequence[CueResult], result: AuditResult) -> Iterator[Conclusion]:
    if cues:
        verb = "seems to rely" if is_exploratory(cues[0]) else "relies"
        place = "" if cues[1:] else where(cues[0])
        yield _about("shortcut", f"The model {verb} on {_names(cues)}{place}", cues, result)


def _about_the_data(result: AuditResult) -> Iterator[Conclusion]:
    if was_trained_on(result):
        text = "Some of these images or patients trained the model, so the figures flatter it."
        leakage, change = result.leakage, None
        if leakage and leakage.unseen:
            label = f"Without those {len(leakage.seen):,}"
            change = Change(result.baseline, leakage.unseen, label, first_label="All the images")
        yield Conclusion("trained_on", text, change=change)
    for attribute in confounded(result.attributes):
        yields_to_cues = attribute.source == "file" and any(cue.tests for cue in result.cues)
        if attribute.origin and not yields_to_cues:
            name = attribute_name(attribute)
            text = (
                f"The diagnosis goes with {name}, so a high score on these images does not show "
                "that the model reads the disease."
            )
            yield Conclusion("linked", text, name)


def _short_of_a_shortcut(cues: Sequence[CueResult], result: AuditResult) -> Iterator[Conclusion]:
    tested = [cue for cue in cues if cue.tests]
    if regions := [cue for cue in tested if cue.answer == "uses_anatomy"]:
        text = f"The model uses {_names(regions)}, where it may be right to look"
        yield _about("anatomy", text, regions, result)
    # A fixed region that tells the label points to two sources of images, whatever it does itself.
    if telling := [c for c in cues if is_telltale(c) and (c.kind == "fixed" or not c.tests)]:
        text = (
            f"No shortcut was proven, but {_names(telling)} {'give' if telling[1:] else 'gives'} "
            "the diagnosis away, so a high score on these images does not show that the model "
            "reads the disease."
        )
        yield Conclusion("telltale", text, _names(telling), telling[0])
    if unsettled := [cue for cue in tested if cue.answer == "unsettled"]:
        text = f"Whether the model relies on {_names(unsettled)} is not settled"
        yield replace(_about("unsettled", text, unsettled, result), is_lead=False)
    if tested:
        verb = "have" if tested[1:] else "has"
        text = f"{_names(tested)} {verb} at most a small effect on the model"
        yield _about("small", text, tested, result)
    if not cues and any(cue.tests for cue in result.whole_image):
        yield Conclusion("untested", "No feature was marked, so shortcuts have not been ruled out.")
    yield Conclusion(
        "untested", "No feature was tested, so this audit says nothing about shortcuts."
    )


def _about(kind: Kind, text: str, cues: Sequence[CueResult], result: AuditResult) -> Conclusion:
    """Finish a sentence about these cues with what the first means for patients."""
    cue = cues[0]
    if cue.as_given and cue.without_cue and not where(cue):
        errors = in_patients(cue.as_given, cue.without_cue, result)
        text += f": with {named(cue.name) if cues[1:] else 'that'} {edited(cue)}, it {errors}"
    return Conclusion(kind, f"{text}.", _names(cues), cue, is_lead=any(map(is_exploratory, cues)))


def edited(cue: CueResult) -> str:
    return "removed" if cue.kind == "per_image" else "swapped"


def _names(cues: Sequence[CueResult]) -> str:
    names = [named(cue.name) for cue in cues]
    if len(names) <= 2 or (len(names) <= 4 and len(" ".join(names).split()) <= 8):
        return joined(names)
    return joined([*names[:2], f"{len(names) - 2} more"])


def first_figures(result: AuditResult) -> str:
    """Say what is known once the untouched images are scored, for someone who is waiting."""
    if confounder := coinciding(result.attributes):
        return data_sentences.cannot_validate(confounder)
    right = percent(result.baseline.accuracy.value if result.baseline.accuracy else 0)
    return f"As given, the model is right on {right} of the images."


def answer_from_sample(cue: CueResult) -> str:
    """Give a cue's answer from before the whole set was scored."""
    tested = cue.sampling.tested if cue.sampling else cue.marked + cue.free
    return f"{headline(cue)} That is from {counted(tested, 'edited image')}, with checks to follow."


def first_verdict(cue: CueResult, result: AuditResult) -> str:
    return headline(cue) + (f" {costs(cue, result, brief=True)}" if cue.without_cue else "")
