"""The plain words for a repair, and for a collection plan."""

from audit_engine.report.blocks import Tone
from audit_engine.report.cost_sentences import frequencies
from audit_engine.report.numbers import counted, joined, named, percent
from audit_engine.schema import DataFix, PlanTable, Repair, RepairOutcome, Retest
from audit_engine.schema.conditions import is_cue_free
from audit_engine.schema.settings import MethodName

METHOD_TITLES: dict[MethodName, str] = {
    "augment": "cue added and removed at random",
    "balance": "groups drawn equally often",
    "group-dro": "Group DRO",
    "jtt": "Just Train Twice",
    "lff": "Learning from Failure",
    "irm": "invariant risk minimisation",
    "plain": "plain retraining, the control",
}
OUTCOMES: dict[RepairOutcome, tuple[Tone, str]] = {
    "repaired": ("neutral", "No effect found after repair"),
    "improved": ("caution", "Improved, not proven"),
    "unproven": ("caution", "Not proven"),
    "still_relies": ("alarm", "Still relies on it"),
    "new_shortcut": ("alarm", "A new shortcut"),
    "at_chance": ("alarm", "No better than guessing"),
    "cannot_validate": ("alarm", "Cannot be judged"),
    "nothing_to_repair": ("caution", "No shortcut was shown"),
}
NOT_A_DEVICE = (
    "The new model is evidence for the model's developers. It is not a cleared medical device, and "
    "must not be used to care for patients."
)


def retest_name(test: Retest) -> str:
    return {"cue": named(test.name), "whole_image": f"the {test.name}"}.get(test.kind, test.name)


def headline(repair: Repair) -> str:
    def names(tests: list[Retest]) -> str:
        single = [test for test in tests if test.kind != "together"]
        return joined([retest_name(test) for test in single or tests])

    relied = [test for test in repair.retests if test.old.verdict == "relies"]
    relies = [test for test in repair.retests if test.new.verdict == "relies"]
    less = all((test.new.reliance or 0) < (test.old.reliance or 0) / 2 for test in relies)
    return {
        "repaired": f"The old model relied on {names(relied)}. In the new one, no such effect was "
        "found.",
        "improved": f"The new model leans far less on {names(relied)}, but some reliance may "
        "be left.",
        "unproven": f"The audit cannot tell whether the new model still relies on {names(relied)}."
        if relied
        else "No cue was tested on the audited images, so nothing shows whether the repair worked.",
        "still_relies": f"The new model still relies on {names(relies)}"
        + (", though less." if less else "."),
        "new_shortcut": f"The new model relies on {names([t for t in relies if t not in relied])}, "
        "which the old one was not shown to.",
        "at_chance": "The new model is not clearly better than guessing.",
        "cannot_validate": "These images cannot show whether the repair worked.",
        "nothing_to_repair": "The old model was not shown to rely on any cue, so there is no "
        "repair to prove.",
    }[repair.outcome]


def errors_without_cue(repair: Repair) -> str:
    """Give both models' errors on images that lack the first cue that the old one relied on."""
    for test in repair.retests:
        old, new = test.old.without_cue, test.new.without_cue
        if test.old.verdict == "relies" and old and new:
            errors = frequencies(old, new, repair.disease)
            return f"On images without {named(test.name)}, the new model {errors}."
    return ""


def headline_figure(repair: Repair) -> str:
    """Say how the accuracy changed.

    Only a model that has given up its shortcut has earned the name of honest.
    """
    given = repair.changes[0]
    old, new = percent(given.old.value), percent(given.new.value)
    if old == new:
        return f"Balanced accuracy on the images as given is {new}, as before."
    if given.new.value > given.old.value:
        return f"Balanced accuracy on the images as given rose from {old} to {new}."
    text = f"Balanced accuracy on the images as given fell from {old} to {new}."
    cue_free = (each.difference for each in repair.changes if is_cue_free(each.condition))
    if any(change and change.high < 0 for change in cue_free):
        return f"{text} Retraining itself cost accuracy: the old model is better without the cue."
    relied = any(test.old.verdict == "relies" for test in repair.retests)
    if relied and repair.outcome in ("repaired", "improved", "at_chance"):
        clear = given.difference and given.difference.high < 0
        why = (
            "the higher came from the shortcut" if clear else "though so small a fall may be chance"
        )
        return f"{text} The lower number is the honest one{':' if clear else ','} {why}."
    if relied and repair.outcome in ("still_relies", "new_shortcut", "unproven"):
        return f"{text} The lower number is the more honest one, and may still flatter the model."
    return text


def next_step(repair: Repair) -> str:
    if repair.outcome in ("still_relies", "new_shortcut", "unproven", "at_chance"):
        deeper = "" if repair.fine_tuned else "Retraining every layer may do better. "
        return f"{deeper}The surest cure is better training data: see the collection plan."
    if repair.outcome == "cannot_validate":
        return "Only better data can help: see the collection plan."
    return ""


def about(count: int) -> int:
    """Round to two significant figures, since the plan is no more exact than that."""
    return int(float(f"{count:.2g}"))


def requests(table: PlanTable, fix: DataFix) -> list[str]:
    """Say which images to collect.

    The largest first. A handful beside hundreds is not worth asking for.
    """
    wants = [
        (more, name, row.value)
        for row in table.rows
        for name, more in zip(fix.classes, row.wanted, strict=True)
    ]
    most = max(more for more, _, _ in wants)
    return [
        f"Add about {counted(about(more), f'{named(name)} image')} "
        + (f"{value} {named(table.name)}." if table.kind == "cue" else f"from {named(value)}.")
        for more, name, value in sorted(wants, reverse=True)
        if more > most / 50
    ]


def plan_headline(fix: DataFix) -> str:
    if linked := [named(table.name) for table in fix.plan if table.linked]:
        return f"In the training images, the label goes with {joined(linked)}."
    if fix.plan:
        return "In the training images, no cue or site that was checked goes with the label."
    return "No plan can be made: the training images have no sites, and no cue that only some show."
