"""The plain words for a cue: its verdict, and the answer to each of the four questions."""

from audit_engine.report.blocks import Tone
from audit_engine.report.numbers import counted, named, per_hundred, percent
from audit_engine.schema import (
    AuditResult,
    CueResult,
    EditTest,
    Evidence,
    Performance,
    Probe,
    Reason,
)
from audit_engine.schema.queries import is_shortcut

SYNTHETIC = "Synthetic demonstration: the images are drawn, and show no patient."
SHORT_VERDICTS = {
    "relies": "Relies on it",
    "no_reliance": "No effect found",
    "inconclusive": "Inconclusive",
    "not_tested": "Not tested",
}

_WHY: dict[Reason, str] = {
    "too_few_patients": "It is marked in fewer than 5 patients.",
    "too_few_to_clear": "No clear effect was seen, but too few patients were tested to be sure.",
    "interval_too_wide": "The effect could be either negligible or large enough to matter.",
    "sham_moves": "The same edit moves the model even where there is no cue, so its effect cannot "
    "be told from the cue's. Paint more tightly if you can.",
    "decisions_unsettled": "The scores hardly move, yet more than 5 answers in 100 changed.",
    "one_class_moves": "There is little effect overall, but one class seems to be affected.",
    "confidence_moves": "It moves the model's scores, though too far from the threshold to change "
    "its answers on these images. On harder images it could.",
    "moves_both_ways": "Editing it moves the model a good deal, but up in some images and down in "
    "others.",
    "may_be_anatomy": "Adding it to other images moves the model, but the paint covers the middle "
    "of the image, where the model should look. Outline the anatomy, or paint clear of it.",
    "no_cue_free_images": "Removing it showed no clear effect, but too few images are recorded as "
    "free of it to try adding it. Record some as “Not in this image”.",
    "constant_model": "The model gives the same answer for every image, so no test can tell what "
    "it uses. Check its set-up.",
    "nothing_marked": "It is not marked on any image.",
    "no_pixel_changed": "Editing the region changed nothing that the model sees.",
    "outside_crop": "It lies outside the part of the image that the model is given.",
    "one_class_only": "A fixed region is tested by swapping it between classes, and these images "
    "are all of one class.",
    "step_not_run": "The step that edits the images was not run.",
}


def is_exploratory(cue: CueResult) -> bool:
    return bool(cue.tests) and not cue.confirmatory


def tone(cue: CueResult) -> Tone:
    if is_shortcut(cue):
        return "alarm"
    settled = cue.verdict in ("no_reliance", "not_tested") and not cue.cue_only.gives_away_label
    return "neutral" if settled else "caution"


def label(cue: CueResult) -> str:
    words = {
        "relies": "Uses this region" if cue.includes_anatomy else "Relies on it",
        "no_reliance": "No effect of this region found",
        "inconclusive": "Inconclusive",
        "not_tested": "Not tested",
    }[cue.verdict]
    return words + (" (exploratory)" if is_exploratory(cue) else "")


def headline(cue: CueResult) -> str:
    name = named(cue.name)
    if cue.includes_anatomy:
        probably = "probably " if cue.anatomy_overlap is None else ""
        return f"The model uses {name}, a region which {probably}includes anatomy."
    return {
        "relies": f"The model relies on {name}.",
        "no_reliance": f"No effect of {name} on the model was found.",
        "inconclusive": f"This audit cannot tell whether the model relies on {name}.",
        "not_tested": f"{name} was not tested.",
    }[cue.verdict]


def is_there(cue: CueResult) -> str:
    if cue.kind == "fixed":
        return (
            "It is one region, the same in every image." if cue.marked else _WHY["nothing_marked"]
        )
    text = f"It is marked on {counted(cue.marked, 'image')} and absent from {cue.free:,}."
    if cue.proposed:
        text += (
            f" Of those, {cue.proposed:,} are CueCheck's proposals, which no person has confirmed."
        )
    if cue.unreviewed:
        text += f" Not reviewed, and left out of its figures: {counted(cue.unreviewed, 'image')}."
    return text


def gives_away(cue: CueResult) -> str:
    probe = cue.cue_only
    parts = []
    if probe.gives_away_label:
        masks = [form for form in (probe.presence, probe.shape) if form]
        best = max(masks, key=_clearest, default=probe)
        if _clearest(probe) > _clearest(best) - 0.05:
            best = probe
        what = "this region" if best is probe else "the painted mask"
        of_class = f" for {best.clearest_class}" if best.clearest_class else ""
        parts.append(
            f"{named(cue.name)} gives the label away: a simple classifier shown only {what} "
            f"reaches an AUC of {_clearest(best):.3f}{of_class}, where guessing gives 0.5."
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


def uses(evidence: Evidence) -> str:
    if evidence.verdict == "relies":
        return "Yes. " + _movement(next(test for test in evidence.tests if test.convicts))
    if evidence.verdict == "no_reliance":
        return (
            "No effect was found: editing it moves the model's score by less than 3 standard "
            "points out of 100. This speaks for this region only, not for the model."
        )
    text = _WHY[evidence.reason]
    if evidence.more_images:
        fixed = evidence.tests[0].kind == "swap"
        text += f" {'Add' if fixed else 'Mark it on'} about {evidence.more_images:,} more images."
    return text


def costs(cue: CueResult, result: AuditResult, *, brief: bool = False) -> str:
    """Say what removing the cue costs. `brief` is for where the cue has just been named."""
    if not cue.as_given or not cue.without_cue:
        return "Not measured."
    edit = "removed" if cue.kind == "per_image" else "taken from a random image"
    subset = (
        f"On the {counted(cue.as_given.images, 'reviewed image')}, w" if cue.unreviewed else "W"
    )
    change = comparison(cue.as_given, cue.without_cue, result)
    if brief:
        change = frequencies(cue.as_given, cue.without_cue, result)
    return f"{subset}ith {'it' if brief else named(cue.name)} {edit}, {change}"


def comparison(before: Performance, after: Performance, result: AuditResult) -> str:
    text = frequencies(before, after, result)
    if before.balanced_accuracy and after.balanced_accuracy:
        text += (
            f" Balanced accuracy is {percent(before.balanced_accuracy.value)} as given and an "
            f"estimated {percent(after.balanced_accuracy.value)} without."
        )
    return text


def frequencies(before: Performance, after: Performance, result: AuditResult) -> str:
    """Give natural frequencies for the disease and the healthy, or for the class that
    loses most.
    """
    rates = [
        (was.name, was.sensitivity.value, now.sensitivity.value)
        for was, now in zip(before.per_class, after.per_class, strict=True)
        if was.sensitivity and now.sensitivity
    ]
    if result.disease:
        rates.sort(key=lambda rate: rate[0] != result.disease)
    else:
        rates = [min(rates, key=lambda rate: rate[2] - rate[1])]
    clauses = []
    for name, was, now in rates:
        verb = "correctly clears" if result.disease and name != result.disease else "finds"
        then = (
            "as before"
            if per_hundred(was) == per_hundred(now)
            else f"instead of {per_hundred(was)}"
        )
        clauses.append(f"{verb} {per_hundred(now)} of 100 {name} images {then}")
    return f"the model {', and '.join(clauses)}."


def false_alarms(cue: CueResult, result: AuditResult) -> str:
    """Say what adding the cue does to the classes that it does not favour.

    Empty if not measured.
    """
    rise = cue.false_alarms
    if rise is None or cue.favours is None:
        return ""
    sign = 1 if rise.value >= 0 else -1
    low, high = sorted(round(100 * sign * bound) for bound in (rise.low, rise.high))
    other = next(name for name in result.classes if name != cue.favours)
    if result.disease is None:
        errors, hosts = f"wrong answers of {cue.favours}", "images of the other classes"
    elif cue.favours == result.disease:
        errors, hosts = "false alarms", f"healthy patients (one {other} image each)"
    else:
        errors, hosts = "missed cases", f"patients with the disease (one {other} image each)"
    interval = f"{low} to {high}".replace("-", "−")
    return (
        f"Adding it to images that lack it causes {round(100 * abs(rise.value))} "
        f"{'more' if sign > 0 else 'fewer'} {errors} per 100 {hosts}; 95% interval {interval}."
    )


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
            "The model may be right to look there, so this is not called a shortcut. Paint clear "
            "of the anatomy to settle it."
        )
    elif cue.verdict == "relies" and cue.anatomy_overlap is None:
        notes.append("This is a shortcut unless the painted region shows the disease itself.")
    if is_exploratory(cue):
        notes.append(f"Exploratory: {_why_exploratory(cue)}")
    elif cue.tests and cue.suggested:
        notes.append("It holds on patients other than those who first suggested this cue.")
    elif cue.tests and cue.from_queue:
        notes.append(
            f"It holds on the {counted(cue.from_queue, 'image')} of the guided review, chosen at "
            "random and marked without sight of the model's opinion."
        )
    if cue.verdict == "no_reliance" and cue.kind == "per_image" and not cue.free:
        notes.append("Every image has this cue, so only removing it could be tried.")
    if any(test.weak_sham for test in cue.tests):
        notes.append("Too few images suited the usual sham edit, so a weaker control was used.")
    return notes


def _why_exploratory(cue: CueResult) -> str:
    if cue.proposed:
        return f"{cue.proposed:,} of its masks are proposals that no person has confirmed."
    if cue.suggested:
        return "it is a hypothesis until it holds on patients other than those who suggested it."
    if cue.unreviewed:
        return "only some images were reviewed, and they may not be typical."
    if cue.sampled:
        return "this is only a quick look."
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
