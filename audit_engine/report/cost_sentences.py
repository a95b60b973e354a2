"""What a cue costs, in patients missed and falsely alarmed."""

from audit_engine.report.numbers import counted, named, per_hundred, percent, points
from audit_engine.schema import AuditResult, CueResult, Evidence, Performance

FEWEST_FOR_RATES = 100
"""With fewer cases in a class, a rate per 100 would make one case look like several."""


def costs(cue: CueResult, result: AuditResult, *, brief: bool = False) -> str:
    """Say what removing the cue costs. `brief` is for where the cue has just been named."""
    if not cue.as_given or not cue.without_cue:
        return "Not measured."
    edit = "removed" if cue.kind == "per_image" else "taken from a random image"
    subset = (
        f"On the {counted(cue.as_given.images, 'reviewed image')}, w" if cue.unreviewed else "W"
    )
    change = frequencies(cue.as_given, cue.without_cue, result)
    text = f"{subset}ith {'it' if brief else named(cue.name)} {edit}, {change}"
    return text if brief else f"{text} {balance(cue, cue.as_given, cue.without_cue)}"


def balance(evidence: Evidence, before: Performance, after: Performance) -> str:
    """Give the cost in balanced accuracy, with its sign in words."""
    if not before.balanced_accuracy or not after.balanced_accuracy:
        return ""
    text = (
        f"Balanced accuracy is {percent(before.balanced_accuracy.value)} as given and an "
        f"estimated {percent(after.balanced_accuracy.value)} without"
    )
    if (cost := evidence.cost) is None:
        return f"{text}."
    change = cost.negated()
    return (
        f"{text}: a change of {points(change.value)} points (95% interval {points(change.low)} to "
        f"{points(change.high)}). {despite(evidence)}"
    ).strip()


def despite(evidence: Evidence) -> str:
    """Reconcile a reliance with an accuracy that is no lower without the cue. Otherwise empty."""
    if evidence.verdict != "relies" or evidence.cost is None or evidence.cost.value > 0:
        return ""
    fares = "better" if evidence.cost.value < 0 else "as well"
    return (
        f"The model leans on it, yet does {fares} without it here: in these images it misleads "
        "the model at least as often as it helps."
    )


def frequencies(before: Performance, after: Performance, result: AuditResult) -> str:
    """Give the errors for the disease and the healthy, or for the class that loses most."""
    losses = losses_by_class(before, after)
    if result.disease:
        shown = sorted(losses, key=lambda at: result.classes[at] != result.disease)
    else:
        shown = [max(losses, key=losses.__getitem__)]
    return f"the model {', and '.join(_errors(before, after, result, at) for at in shown)}."


def in_patients(cue: CueResult, result: AuditResult, *, naming: bool) -> str:
    """Give the errors without the cue, for the class that they change most. Empty if unmeasured."""
    if not cue.as_given or not cue.without_cue:
        return ""
    losses = losses_by_class(cue.as_given, cue.without_cue)
    at = max(losses, key=lambda at: (abs(losses[at]), result.classes[at] == result.disease))
    errors = _errors(cue.as_given, cue.without_cue, result, at)
    return f"Without {named(cue.name) if naming else 'it'}, the model {errors}."


def losses_by_class(before: Performance, after: Performance) -> dict[int, float]:
    """Return the fall in sensitivity of each class that occurs."""
    return {
        at: was.sensitivity.value - now.sensitivity.value
        for at, (was, now) in enumerate(zip(before.per_class, after.per_class, strict=True))
        if was.sensitivity and now.sensitivity
    }


def _errors(before: Performance, after: Performance, result: AuditResult, at: int) -> str:
    """Word one class's errors per 100, or as plain counts where it has fewer cases than that."""
    name, cases = result.classes[at], after.per_class[at].images
    wrong = [sum(side.confusion[at]) - side.confusion[at][at] for side in (before, after)]
    if cases < FEWEST_FOR_RATES:
        (was, now), among = map(str, wrong), f"the {counted(cases, f'{name} case')}"
    else:
        (was, now), among = (per_hundred(each / cases) for each in wrong), f"100 {name} cases"
    verb = "falsely alarms on" if result.disease not in (None, name) else "misses"
    return f"{verb} {now} of {among}" + (", as before" if was == now else f" instead of {was}")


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
