"""The plain words for a cue: its answer, the evidence for it, and its limits."""

import math

from audit_engine.report.blocks import Tone
from audit_engine.report.numbers import counted, named
from audit_engine.schema import (
    Answer,
    AuditResult,
    CueResult,
    CueState,
    EditTest,
    Evidence,
    Probe,
    ProposalCheck,
    Reason,
    Reliance,
    Sampling,
    Stage,
)
from audit_engine.schema.queries import is_shortcut
from audit_engine.stats.limits import TELLING_AUC

BALANCED_ACCURACY = (
    "Balanced accuracy is the share of right answers, with each diagnosis weighted alike."
)
REVERSED = "Reversed means that the cue is moved to the diagnosis that it does not usually go with."
SYNTHETIC = "Synthetic demonstration: the images are drawn, and show no patient."
_VERDICTS = {
    "relies": "Relies on it",
    "no_reliance": "No effect found",
    "inconclusive": "Inconclusive",
    "not_tested": "Not tested",
}

ANSWERS: dict[Answer, str] = {
    "shortcut": "Relies on it",
    "uses_anatomy": "Uses this region",
    "small_at_most": "Small effect at most",
    "unsettled": "Not settled",
    "not_tested": "Not tested",
}
_STAGES: dict[Stage, str] = {
    "together": "removing all marked regions at once",
    "anatomy": "hiding the anatomy",
    "whole_image": "changing colour, light and sharpness",
    "links": "looking for the marks in other sets",
    "leakage": "looking for duplicates",
    "attribution": "drawing maps of where the model looks",
    "label_changes": "testing again without the auditor's changes",
}
ONLY_UNCERTAIN = ("too_few_patients", "too_few_to_clear", "interval_too_wide")
_WIDEST_TOLERANCE_TO_OFFER = 0.10
_WHY: dict[Reason, str] = {
    "too_few_patients": "It is marked in fewer than 5 patients.",
    "too_few_to_clear": "No clear effect was seen, but too few patients were tested to be sure.",
    "interval_too_wide": "The effect could be either negligible or large enough to matter.",
    "sham_moves": "The same edit moves the model even where there is no cue, so its effect cannot "
    "be told from the cue's. Paint more tightly if you can.",
    "decisions_unsettled": "The scores hardly move, yet many answers changed. Look at the cases "
    "that changed.",
    "one_class_moves": "There is little effect overall, but one class seems to be affected. Test "
    "it on more images of that class.",
    "confidence_moves": "It moves the model's scores, though too far from the threshold to change "
    "its answers on these images. On harder images it could.",
    "moves_both_ways": "Editing it moves the model a good deal, but up in some images and down in "
    "others. Paint more tightly if you can.",
    "may_be_anatomy": "Adding it to other images moves the model, but the paint covers the middle "
    "of the image, where the model should look. Outline the anatomy, or paint clear of it.",
    "no_cue_free_images": "Removing it showed no clear effect, but too few images are recorded as "
    "free of it to try adding it. Record some as “Not in this image”.",
    "constant_model": "The model gives the same answer for every image, so no test can tell what "
    "it uses. Check its set-up.",
    "nothing_marked": "It is not marked on any image.",
    "no_pixel_changed": "Editing the region changed nothing that the model sees.",
    "outside_crop": "It lies outside the part of the image that the model is given, in some images "
    "or in all. Ask the model's author to confirm that crop.",
    "confounded": "The label goes with where or how the images were made, which the model can read "
    "elsewhere in the image. Test it on a set without that link.",
    "subgroup_moves": "There is little effect overall, but one subgroup seems to be affected. Test "
    "it on more images of that subgroup.",
    "setup_changes_answer": "The model relies on it under another set-up that fits as well as the "
    "guessed one. Ask the model's author how to run it.",
    "finder_errors": "Its effect looks small, but errors in the masks that CueCheck proposed "
    "could hide a larger one. Check more of them, under Check proposals on the Mark step.",
    "stopped_early": "The audit was stopped first. Run it again: it goes on from where it was.",
    "one_class_only": "A fixed region is tested by swapping it between classes, and these images "
    "are all of one class.",
    "step_not_run": "The step that edits the images was not run.",
}


def is_exploratory(cue: CueResult) -> bool:
    return bool(cue.tests) and not cue.confirmatory


def tone(cue: CueResult) -> Tone:
    if is_shortcut(cue):
        return "alarm"
    settled = cue.answer in ("small_at_most", "not_tested") and not cue.cue_only.gives_away_label
    return "neutral" if settled else "caution"


def label(cue: CueResult) -> str:
    return ANSWERS[cue.answer] + (" (exploratory)" if is_exploratory(cue) else "")


def short_answer(found: Reliance | CueState) -> str:
    """Give the answer for a table's cell, or the verdict where none was recorded."""
    return ANSWERS[found.answer] if found.answer else _VERDICTS[found.verdict]


def headline(cue: CueResult) -> str:
    name, probably = named(cue.name), "probably " if cue.anatomy_overlap is None else ""
    return {
        "shortcut": f"The model relies on {name}{where(cue)}.",
        "uses_anatomy": f"The model uses {name}, a region which {probably}includes anatomy.",
        "small_at_most": f"{name} has at most a small effect on the model.",
        "unsettled": f"Whether the model relies on {name} is not settled.",
        "not_tested": f"{name} was not tested.",
    }[cue.answer]


def where(cue: CueResult) -> str:
    """Name the subgroup, if the answer rests on one."""
    if cue.subgroup is None or cue.reason != "subgroup_moves":
        return ""
    return f" where {named(cue.subgroup.attribute)} is {named(cue.subgroup.value)}"


def at_most(evidence: Evidence) -> str:
    """Give the bound in points, rounded up so that it stays a bound."""
    size = 100 * (evidence.at_most or 0)
    return f"{math.ceil(size - 1e-9)}" if size >= 10 else f"{math.ceil(10 * size - 1e-9) / 10:.1f}"


def is_there(cue: CueResult) -> str:
    if cue.kind == "fixed":
        return (
            "It is one region, the same in every image." if cue.marked else _WHY["nothing_marked"]
        )
    found, free = (cue.finder.found, cue.finder.called_free) if cue.finder else (None, None)
    absent = cue.free - (free.unchecked if free else 0)
    text = f"It is marked on {counted(cue.marked, 'image')}"
    text += f" and absent from {absent:,}." if absent or not cue.free else "."
    if found and found.unchecked:
        text += f" Of the marks, {found.unchecked:,} are CueCheck's, and unchecked. "
        text += _sample(found, "its marks", "proved wrong")
    if free and free.unchecked:
        text += f" CueCheck did not find it on {counted(free.unchecked, 'unchecked image')}. "
        text += _sample(free, "those it called free", "showed it")
    if cue.proposed and not cue.finder:
        text += f" Of those, {cue.proposed:,} are proposals that no person has confirmed."
    if cue.unreviewed:
        text += f" Not reviewed, and left out of its figures: {counted(cue.unreviewed, 'image')}."
    return text


def _sample(check: ProposalCheck, of: str, outcome: str) -> str:
    if check.error_rate is None:
        return "How often that is wrong was not measured."
    most = math.ceil(100 * check.error_rate.high)
    return (
        f"A person checked {check.sampled:,} of {of} at random, and {check.wrong:,} {outcome}. The "
        f"figures allow for up to {most}% of the rest being wrong."
    )


def gives_away(cue: CueResult) -> str:
    probe = cue.cue_only
    parts = []
    if probe.gives_away_label:
        masks = [form for form in (probe.presence, probe.shape) if form]
        best = max(masks, key=_clearest, default=probe)
        if _clearest(probe) >= max(TELLING_AUC, _clearest(best) - 0.05):
            best = probe
        what = "this region" if best is probe else "the painted mask"
        weakly = ", though weakly" if _clearest(best) < 0.7 else ""
        of_class = f" for {best.clearest_class}" if best.clearest_class else ""
        parts.append(
            f"{named(cue.name)} gives the label away{weakly}: a simple classifier shown only "
            f"{what} reaches an AUC of {_clearest(best):.3f}{of_class}, where guessing gives 0.5."
        )
        if cue.lies_on_anatomy:
            parts.append("It lies on the anatomy, so it may simply show the disease.")
        elif cue.kind == "fixed":
            parts.append(
                "If it shows no disease, the classes may come from different hospitals or devices, "
                "and then no figure on these images can validate the model."
            )
    elif probe.auc:
        opening = "Possibly, but it could be chance" if probe.auc.value > 0.65 else "No clear sign"
        parts.append(
            f"{opening}: a simple classifier shown only this region reaches an AUC of "
            f"{probe.auc.value:.3f}, where guessing gives 0.5."
        )
    elif probe.images:
        parts.append("Not known: the probe needs 5 reviewed patients in each of two classes.")
    else:
        parts.append("Not tested.")
    rates = sorted(((p.rate.value, p.name) for p in cue.presence if p.rate), reverse=True)
    if cue.marked and cue.free and len(rates) > 1:
        (most, first), (least, last) = rates[0], rates[-1]
        which = "reviewed " if cue.unreviewed else ""
        parts.append(
            f"It is on {most:.0%} of the {which}{first} images and "
            f"{least:.0%} of the {last} images."
        )
    return " ".join(parts)


def uses(evidence: Evidence, result: AuditResult) -> str:
    """Say how much the cue moves the model, and if that is not settled, what would settle it."""
    if evidence.verdict == "relies":
        return "Yes. " + _movement(next(test for test in evidence.tests if test.convicts))
    if evidence.at_most is None or evidence.answer == "not_tested":
        return _WHY[evidence.doubt or evidence.reason]
    bound = f"the model's score by at most {at_most(evidence)} points out of 100"
    tolerance = f"the tolerance of {result.settings.tolerance:g}"
    if evidence.answer == "small_at_most":
        return (
            f"It moves {bound}, which is within {tolerance}. This speaks for this region only, "
            "not for the model."
        )
    doubt = evidence.doubt or evidence.reason
    if doubt in ONLY_UNCERTAIN:
        step = "The full audit may settle it." if result.sampled_from else _to_settle(evidence)
        parts = [_WHY[doubt], f"It moves {bound}, against {tolerance}.", step]
    else:
        parts = [_WHY[doubt], f"The edits that were made move {bound} on average."]
    return " ".join(parts)


def _to_settle(evidence: Evidence) -> str:
    if evidence.more_images:
        return f"To settle it, mark it on about {evidence.more_images:,} more images."
    step = "These images are unlikely to settle it: that takes a larger set"
    if (evidence.at_most or 1) > _WIDEST_TOLERANCE_TO_OFFER:
        return f"{step}."
    return f"{step}, or a decision that {at_most(evidence)} points is tolerable."


def cautions(cue: CueResult) -> list[str]:
    """Say what limits this verdict."""
    notes = []
    if cue.includes_anatomy and cue.anatomy_overlap is None:
        notes.append(
            "It covers the middle of the image, where the model may be right to look. If it shows "
            "no anatomy, it is a shortcut. Outline the anatomy to settle it."
        )
    elif cue.includes_anatomy:
        notes.append(
            "The model may be right to look there, so this is not called a shortcut. If a mark "
            "lies there, paint only the mark, and record images of each class as free of it."
        )
    elif cue.verdict == "relies" and cue.foreign:
        notes.append(
            "It lies on the anatomy, but looks like nothing there in the images without it, so it "
            "is taken for a foreign mark. It is a shortcut unless it is a sign of the disease."
        )
    elif cue.verdict == "relies" and cue.anatomy_overlap is None:
        notes.append("This is a shortcut unless the painted region shows the disease itself.")
    if is_exploratory(cue):
        notes.append(f"Exploratory: {_why_exploratory(cue)}")
    elif cue.tests and cue.suggested:
        notes.append("It holds on patients other than those who first suggested this cue.")
    elif cue.tests and cue.from_queue and not cue.proposed:
        notes.append(
            f"It holds on the {counted(cue.from_queue, 'image')} that a person reviewed "
            "without sight of the model's opinion."
        )
    if cue.answer == "small_at_most" and cue.kind == "per_image" and not cue.free:
        notes.append("Every image has this cue, so only removing it could be tried.")
    if cue.sampling:
        notes.append(how_many_edited(cue.sampling, cue.marked + cue.free))
    if any(test.weak_sham for test in cue.tests):
        notes.append("Too few images suited the usual sham edit, so a weaker control was used.")
    return notes


def how_many_edited(sampling: Sampling, reviewed: int) -> str:
    until = {
        "settled": "the answer was settled",
        "stopped": "the audit was stopped",
        "limit": "the limit for one cue was reached",
    }[sampling.ended]
    return (
        f"{sampling.edited:,} of the {reviewed:,} reviewed images were edited, in a random order, "
        f"until {until}. The figures for the rest are estimated from those."
    )


def stopped_early(result: AuditResult) -> str:
    """Say that the user stopped the audit, and what it therefore lacks."""
    assert result.stopped
    parts = ["The audit was stopped before its end."]
    if result.sampled_from:
        parts.append(
            f"Every figure is from {result.baseline.images:,} of the {result.sampled_from:,} "
            "images, which favour the reviewed ones. No other set was scored."
        )
    lacking = [_STAGES[stage] for stage in result.stopped.left_out]
    if result.stopped.looks and "probe" in result.settings.steps:
        lacking.insert(0, "asking whether a marked region alone gives the diagnosis away")
    return " ".join(parts + [f"Not done: {'; '.join(lacking)}."] * bool(lacking))


def _why_exploratory(cue: CueResult) -> str:
    if cue.proposed:
        return f"{cue.proposed:,} of its masks are proposals that no person has confirmed."
    if cue.suggested:
        return "it is a hypothesis until it holds on patients other than those who suggested it."
    if cue.sampled:
        return "it rests on a sample of the images, without the checks of the whole set."
    if cue.unreviewed:
        return "only some images were reviewed, and they may not be typical."
    return "it rests on masks that were repainted while watching the model react."


def _clearest(probe: Probe) -> float:
    return probe.clearest_auc or (probe.auc.value if probe.auc else 0.0)


def _movement(test: EditTest) -> str:
    undone = test.kind != "insertion"
    falls = (test.standard_effect.value > 0) == undone
    action = {
        "removal": "Removing it",
        "insertion": "Adding it",
        "swap": "Taking it from an image of another class",
    }[test.kind]
    among = f" in {test.among} images" if test.among else ""
    size = 100 * abs(test.effect.value)
    return (
        f"{action}{among} {'lowers' if falls else 'raises'} the model's score for "
        f"{test.score_of or 'the true class'} by {size:.{int(size < 10)}f} points out of 100 more "
        f"than a sham edit does, and changes a net {100 * abs(test.decisions.value):.0f} of 100 "
        "answers."
    )
