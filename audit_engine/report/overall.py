"""The answer that opens a report."""

from collections.abc import Iterator

from audit_engine.report import data_sentences
from audit_engine.report.cost_sentences import costs, in_patients
from audit_engine.report.data_sentences import QUALITY_NAMES
from audit_engine.report.numbers import joined, named, percent
from audit_engine.report.sentences import (
    ONLY_UNCERTAIN,
    at_most,
    headline,
    where,
)
from audit_engine.schema import (
    TEST_SET,
    TRAINING_SET,
    AuditResult,
    CueResult,
)
from audit_engine.schema.queries import coinciding, confounded, is_shortcut, is_telltale

_SETUP = {
    "constant_model": "The model gives every image the same answer, so it could not be audited.",
    "classes_swapped": "The model is wrong more often than chance, so it may be set up wrongly.",
    "at_chance": "The model is not clearly better than guessing on these images.",
}


def setup_warning(result: AuditResult) -> str | None:
    """Return a sign that the model or labels were read wrongly, unless a shortcut shows
    regardless.
    """
    if any(map(is_shortcut, result.cues)) or any(c.verdict == "relies" for c in result.whole_image):
        return None
    return next((_SETUP[f.code] for f in result.findings if f.code in _SETUP), None)


def overall(result: AuditResult) -> str:
    """Return the most serious thing that the audit can say. It never calls the model safe."""

    def names(cues: list[CueResult]) -> str:
        shown = [named(cue.name) for cue in cues[:2]]
        return joined(shown + ([f"{len(cues) - 2} more"] if len(cues) > 2 else []))

    def with_errors(text: str, cues: list[CueResult]) -> str:
        """Add what it means for patients: without the one cue, or without the costliest."""
        cue = max(cues, key=lambda cue: abs(cue.cost.value) if cue.cost else 0)
        errors = "" if where(cue) else in_patients(cue, result, naming=len(cues) > 1)
        return f"{text} {errors}".strip()

    if confounder := coinciding(result.attributes):
        return data_sentences.cannot_validate(confounder)
    if fault := setup_warning(result):
        return fault
    if shortcuts := [cue for cue in result.cues if is_shortcut(cue)]:
        text = (
            f"The model relies on {names(shortcuts)}{'' if shortcuts[1:] else where(shortcuts[0])}"
        )
        return with_errors(f"{text}, so its accuracy cannot be taken at face value.", shortcuts)
    if used := [QUALITY_NAMES[cue.name] for cue in result.whole_image if cue.verdict == "relies"]:
        return (
            f"The model relies on the {joined(used)} of the whole image, so its accuracy cannot be "
            "taken at face value."
        )
    if any(finding.code == "cues_hide_each_other" for finding in result.findings):
        return (
            "The model moves when all the cues are removed at once, though no single one was "
            "shown to matter."
        )
    if swayed := [cue for cue in result.cues if cue.doubt == "setup_changes_answer"]:
        return (
            f"The model may rely on {names(swayed)}: it does under one of the likely ways to run "
            "it, and the right way is not known."
        )
    if grave := next(_about_the_data(result), None):
        return grave
    tested = [cue for cue in result.cues if cue.tests]
    if regions := [cue for cue in tested if cue.answer == "uses_anatomy"]:
        text = f"The model uses {names(regions)}, on the anatomy, where it may be right to look."
        return with_errors(text, regions)
    unsettled = [cue for cue in tested if cue.answer == "unsettled"]
    # A fixed region that tells the label points to two sources of images, whatever it does itself.
    if telling := [c for c in result.cues if is_telltale(c) and (c.kind == "fixed" or not c.tests)]:
        verb = "gives" if len(telling) == 1 else "give"
        return (
            f"No shortcut was proven, but {names(telling)} {verb} the label away, so a high score "
            "on these images does not show that the model reads the disease."
        )
    if unsettled:
        text = f"Whether the model relies on {names(unsettled)} is not settled"
        if any(map(is_telltale, unsettled)):
            text += ", and the images would let it: the cue gives the label away"
        elif all(cue.doubt in ONLY_UNCERTAIN for cue in unsettled):
            widest = max(unsettled, key=lambda cue: cue.at_most or 0)
            text += f": the effect is at most {at_most(widest)} points out of 100"
        return with_errors(f"{text}.", unsettled)
    if tested:
        verb = "have" if tested[1:] else "has"
        text = with_errors(f"{names(tested)} {verb} at most a small effect on the model.", tested)
        return f"{text} Other shortcuts have not been ruled out."
    if any(cue.tests for cue in result.whole_image):
        return "No painted cue was tested, so shortcuts have not been ruled out."
    return "No cue was tested, so this audit says nothing about shortcuts."


def _about_the_data(result: AuditResult) -> Iterator[str]:
    codes = {(finding.code, finding.subject) for finding in result.findings}
    if fallen := [named(e.name) for e in result.external if ("external_gap", e.name) in codes]:
        yield f"The model does clearly worse on {joined(fallen[:3])} than on the audited images."
    for overlap in result.leakage.overlaps if result.leakage else ():
        leaks = overlap.exact or overlap.near or overlap.patients
        if leaks and (overlap.first, overlap.second) == (TEST_SET, TRAINING_SET):
            yield "Some of these images or patients trained the model, so the figures flatter it."
    for attribute in confounded(result.attributes):
        yields_to_cues = attribute.source == "file" and any(cue.tests for cue in result.cues)
        if attribute.origin and not yields_to_cues:
            yield (
                f"The label goes with {data_sentences.attribute_name(attribute)}, so a high score "
                "on these images does not show that the model reads the disease."
            )


def first_figures(result: AuditResult) -> str:
    """Say what is known once the untouched images are scored, for someone who is waiting."""
    if confounder := coinciding(result.attributes):
        return data_sentences.cannot_validate(confounder)
    right = percent(result.baseline.accuracy.value if result.baseline.accuracy else 0)
    return f"As given, the model is right on {right} of the images."


def first_verdict(cue: CueResult, result: AuditResult) -> str:
    return headline(cue) + (f" {costs(cue, result, brief=True)}" if cue.without_cue else "")
