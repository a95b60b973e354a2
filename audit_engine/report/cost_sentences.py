"""What a cue costs, in patients missed and falsely alarmed."""

from dataclasses import dataclass

from audit_engine.report.numbers import counted, named, per_hundred, percent, points
from audit_engine.schema import AuditResult, CueResult, Estimate, Evidence, Performance
from audit_engine.schema.queries import losses_by_class, watched_class

FEWEST_FOR_RATES = 100
"""With fewer cases in a class, a rate per 100 would make one case look like several."""


@dataclass(frozen=True)
class Errors:
    """The wrong answers among some cases."""

    wrong: int
    cases: int
    right: Estimate
    are_few: bool
    """Whether the class or the rest has few cases. Both kinds of error then come as counts."""

    @property
    def figure(self) -> str:
        """Per 100, or the plain count."""
        return f"{self.wrong:,}" if self.are_few else per_hundred(self.wrong / self.cases)

    @property
    def with_unit(self) -> str:
        return self.as_count if self.are_few else f"{self.figure} per 100"

    @property
    def as_count(self) -> str:
        return f"{self.wrong:,} of {self.cases:,}"


def missed(figures: Performance, at: int) -> Errors | None:
    """Return the cases of a class that got another answer. None if there is no such case."""
    row, rate = figures.confusion[at], figures.per_class[at].sensitivity
    return Errors(sum(row) - row[at], sum(row), rate, _has_few(figures, at)) if rate else None


def falsely_alarmed(figures: Performance, at: int) -> Errors | None:
    """Return the cases of the other classes that got this class for an answer."""
    rows = [row for label, row in enumerate(figures.confusion) if label != at]
    rate = figures.per_class[at].specificity
    wrong, cases = sum(row[at] for row in rows), sum(map(sum, rows))
    return Errors(wrong, cases, rate, _has_few(figures, at)) if rate else None


def _has_few(figures: Performance, at: int) -> bool:
    own = sum(figures.confusion[at])
    return any(0 < cases < FEWEST_FOR_RATES for cases in (own, figures.images - own))


def class_to_follow(before: Performance, after: Performance, result: AuditResult) -> int:
    """Return the disease. Among many classes, return the one that loses most, or does worst."""
    if result.disease:
        return result.classes.index(result.disease)
    if before != after and losses_by_class(before, after):
        return watched_class(before, after)
    rates = {
        at: each.sensitivity.value for at, each in enumerate(after.per_class) if each.sensitivity
    }
    return min(rates, key=rates.__getitem__)


def costs(cue: CueResult, result: AuditResult, *, brief: bool = False) -> str:
    """Say what removing the cue costs. `brief` is for where the cue has just been named."""
    if not cue.as_given or not cue.without_cue:
        return "Not measured."
    edit = "removed" if cue.kind == "per_image" else "taken from a random image"
    subset = (
        f"On the {counted(cue.as_given.images, 'reviewed image')}, w" if cue.unreviewed else "W"
    )
    change = frequencies(cue.as_given, cue.without_cue, result.disease)
    text = f"{subset}ith {'it' if brief else named(cue.name)} {edit}, the model {change}."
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


def frequencies(before: Performance, after: Performance, disease: str | None) -> str:
    """Give the errors for the disease and the healthy, or for the class that loses most."""
    losses = losses_by_class(before, after)
    if disease:
        shown = sorted(losses, key=lambda at: before.per_class[at].name != disease)
    else:
        shown = [watched_class(before, after)]
    return ", and ".join(_errors(before, after, disease, at) for at in shown)


def in_patients(before: Performance, after: Performance, result: AuditResult) -> str:
    """Give the errors that an edit changes most, as "misses 50 of 100 ill cases instead of 12"."""
    disease = result.classes.index(result.disease) if result.disease else None
    return _errors(before, after, result.disease, watched_class(before, after, disease))


def _errors(before: Performance, after: Performance, disease: str | None, at: int) -> str:
    was, now, name = missed(before, at), missed(after, at), before.per_class[at].name
    assert was
    assert now
    among = f"the {counted(now.cases, f'{name} case')}" if now.are_few else f"100 {name} cases"
    verb = "falsely alarms on" if disease not in (None, name) else "misses"
    change = ", as before" if was.figure == now.figure else f" instead of {was.figure}"
    return f"{verb} {now.figure} of {among}{change}"


def false_alarms(cue: CueResult, result: AuditResult, *, brief: bool = False) -> str:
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
        errors, hosts = f"false alarms of {cue.favours}", "images of the other classes"
    elif cue.favours == result.disease:
        errors, hosts = "false alarms", f"healthy patients (one {other} image each)"
    else:
        errors, hosts = "missed cases", f"patients with the disease (one {other} image each)"
    count = f"{round(100 * abs(rise.value))} {'more' if sign > 0 else 'fewer'} {errors} per 100"
    if brief:
        hosts = other if result.disease else "other"
        return f"Adding {named(cue.name)} to {hosts} images causes {count}."
    interval = f"{low} to {high}".replace("-", "−")
    return f"Adding it to images that lack it causes {count} {hosts}; 95% interval {interval}."
