"""What follows from a result: what to do, what to ask the vendor, and what was not tested.

None of it assumes that the reader has the training images.
"""

from collections.abc import Iterator

from audit_engine.report.cost_sentences import in_patients
from audit_engine.report.numbers import joined, named
from audit_engine.report.overall import Conclusion
from audit_engine.report.sentences import ONLY_UNCERTAIN, is_exploratory
from audit_engine.schema import TEST_SET, TRAINING_SET, AuditResult, CueResult, Performance
from audit_engine.schema.queries import (
    failed_rates,
    is_a_cue,
    is_shortcut,
    is_telltale,
    subjects_of,
    was_trained_on,
)

_RETRAIN = "Do not approve this version. Ask the vendor to retrain it (questions on page 2)."
_ASK = "Send the vendor the questions on page 2."
_ELSEWHERE = "Before use, test it on your own patients, and on images from another hospital."


def what_to_do(found: Conclusion, result: AuditResult) -> list[str]:
    """Return the steps, the most pressing first."""
    steps = list(_steps(found, result))
    failed = failed_rates(result)
    if failed and found.kind in ("anatomy", "telltale", "unsettled", "small", "untested"):
        steps.insert(0, f"Do not adopt it for this use: it fails your {joined(failed)} criterion.")
    if found.is_lead:
        confirm = "Confirm the lead: have more images checked without sight of the model's answers."
        if result.sampled_from:
            confirm = "Run the full audit before acting: this one used only a sample."
        elif result.stopped and not (found.cue and is_exploratory(found.cue)):
            confirm = "Run the audit to its end before acting: this one was stopped early."
        steps[:1] = [confirm, f"If the result holds, {steps[0][0].lower()}{steps[0][1:]}"]
    return steps


def _steps(found: Conclusion, result: AuditResult) -> Iterator[str]:
    subject, cue = found.subject, found.cue
    classes = f"{joined(result.classes)} cases" if len(result.classes) == 2 else "the diagnoses"
    alike = (
        f"Test it again on images where {classes} share the same {subject.removeprefix('the ')}."
    )
    match found.kind:
        case "confounded" | "linked":
            yield "Do not approve the model on these figures, however good they look."
            yield alike
            yield _ASK
        case "set_up" | "swayed":
            yield "Do not judge the model yet. Ask the vendor exactly how it must be run."
            yield "Check the diagnoses, then repeat the audit."
        case "shortcut":
            assert cue
            yield _RETRAIN
            yield _meanwhile(cue, result)
            yield _test_again(cue, classes, subject if len(subject.split()) < 7 else None)
        case "quality" | "together":
            yield _RETRAIN
            yield alike
        case "external":
            yield f"Do not use it on images like {subject} until the vendor explains the fall."
            yield "Test it on each site's own images before it is used there."
        case "trained_on":
            yield "Do not judge the model by these figures."
            yield "Test it again on patients who were not in its training images."
        case "anatomy":
            yield f"Have a clinician decide whether {subject} shows the disease."
            yield "If it does not, this is a shortcut: ask the vendor to retrain the model."
            yield _ELSEWHERE
        case "telltale" | "unsettled":
            assert cue
            yield "Do not take this for a pass."
            yield _to_settle(cue, classes)
            yield _ASK
        case "small":
            yield "This is no approval. Decide whether the errors above are acceptable for you."
            yield _ELSEWHERE
            yield f"Nothing need be done about {subject}."
        case "untested":
            if result.cues:
                yield _to_settle(result.cues[0], classes)
            else:
                yield "Mark what the model might read instead of the disease, and repeat the audit."
            yield _ELSEWHERE


def _meanwhile(cue: CueResult, result: AuditResult) -> str:
    """Say whether to keep the cue out of the images, which helps only if the model then works."""
    name = named(cue.name)
    if cue.kind == "fixed":
        return "If it is in use, stop relying on it: any change of device could alter its answers."
    has_others = sum(map(is_shortcut, result.cues)) > 1
    lacks_a_class = not all(each.images for each in result.baseline.per_class)
    if not (cue.as_given and cue.without_cue) or lacks_a_class or has_others:
        return "If it is in use, stop relying on it."
    if not _works(cue.without_cue, result):
        return (
            f"If it is in use, stop relying on it. Keeping {name} out of the frame is no remedy: "
            "it then makes the errors above."
        )
    errors = in_patients(cue.as_given, cue.without_cue, result)
    return (
        f"If it must stay in use, keep {name} out of the frame, and have a clinician read every "
        f"case: it then {errors}."
    )


def _works(figures: Performance, result: AuditResult) -> bool:
    """Return whether it finds half of every class, and reaches the auditor's lowest rates."""
    settings = result.settings
    for each in figures.per_class:
        is_judged = result.disease in (None, each.name)
        floors = (settings.min_sensitivity, settings.min_specificity) if is_judged else (None, None)
        for rate, floor in zip((each.sensitivity, each.specificity), floors, strict=True):
            if rate is None or rate.value < max(0.5, floor or 0):
                return False
    return True


def _test_again(cue: CueResult, classes: str, names: str | None = None) -> str:
    if cue.kind == "fixed":
        return f"Test again on images of {classes} from the same hospital and device."
    return (
        f"Test again on images that show {names or named(cue.name)} equally often across {classes}."
    )


def _to_settle(cue: CueResult, classes: str) -> str:
    name = named(cue.name)
    if "stopped_early" in (cue.doubt, cue.reason):
        return "Run the audit again, and let it finish."
    if cue.more_images:
        return f"Mark {name} on about {cue.more_images:,} more images, and repeat the audit."
    if cue.doubt in ONLY_UNCERTAIN:
        return f"Repeat the audit on a larger set, with more images that show {name}."
    if cue.doubt == "finder_errors":
        return f"Check more of CueCheck's proposals for {name}, and repeat the audit."
    if cue.reason == "nothing_marked":
        return f"Mark {name} on the images, and repeat the audit."
    if "outside_crop" in (cue.doubt, cue.reason):
        return f"Ask the vendor whether the model sees the part of the image where {name} lies."
    if cue.doubt == "confounded" or (is_telltale(cue) and not cue.tests):
        return _test_again(cue, classes)
    return (
        f"Have the marking of {name} checked, and repeat the audit. The annex says what is lacking."
    )


def questions(found: Conclusion, result: AuditResult) -> Iterator[str]:
    """Yield what to ask the vendor."""
    is_unsure = subjects_of("setup_guessed", result) or subjects_of("cue_outside_crop", result)
    of_cues = found.kind in ("shortcut", "together", "unsettled", "swayed", "telltale")
    if of_cues and found.cue and found.cue.kind == "per_image":
        yield f"How often did your training images of each diagnosis show {found.subject}?"
        yield f"What are its sensitivity and specificity on images without {found.subject}?"
    elif of_cues or found.kind in ("confounded", "linked", "quality"):
        yield f"In your training images, did the diagnoses differ in {found.subject}?"
        yield "What are its sensitivity and specificity on images from one hospital and device?"
    if found.kind in ("shortcut", "together", "quality") or found.also:
        yield "Will you retrain the model without this shortcut, and by when can we test it?"
    if found.kind == "external":
        yield f"Why does the model do worse on {found.subject}, and how would we know beforehand?"
    if found.kind in ("set_up", "swayed") or is_unsure:
        yield "Exactly how must an image be cropped, resized and scaled for the model?"
    if (group := result.worst_group) and group.clear and not is_a_cue(group.attribute, result):
        yield f"Why does it do worse where {named(group.attribute)} is {group.value}?"
    if result.settings.report.used_in_training == "unknown":
        yield "Were any of these images or patients used to train or tune it?"
    yield "On which hospitals, devices and groups of patients was it tested, and with what results?"
    yield "Is this the version that you would supply, and will you tell us when it changes?"


def not_tested(result: AuditResult) -> list[str]:
    overlaps = result.leakage.overlaps if result.leakage else ()
    patients_compared = any(
        (each.first, each.second) == (TEST_SET, TRAINING_SET) and each.patients is not None
        for each in overlaps
    )
    skipped = [named(cue.name) for cue in result.cues if not cue.tests]
    absent = [each.name for each in result.baseline.per_class if not each.images]
    items = []
    if skipped:
        items.append(
            joined(skipped) if len(skipped) < 3 else f"{len(skipped)} of the marked features"
        )
    if absent:
        items.append(f"any {absent[0]} case" if len(absent) == 1 else f"{len(absent)} diagnoses")
    items.append("other features of the images")
    shared = "more of these patients" if was_trained_on(result) else "these patients"
    done = {
        "colour, light and sharpness": any(cue.tests for cue in result.whole_image),
        "images from other hospitals": bool(result.external),
        "patient subgroups": any(each.subgroups for each in result.attributes),
        f"whether {shared} were in its training": patients_compared,
    }
    return items + [item for item, is_done in done.items() if not is_done]
