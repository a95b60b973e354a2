"""What an honest evaluation covers. A chapter answers an item by yielding a Check for it."""

from collections.abc import Iterable
from dataclasses import dataclass

from audit_engine.schema import AuditResult


@dataclass(frozen=True)
class Item:
    words: str
    short: str
    """For page 1's list of what was not tested."""


@dataclass(frozen=True)
class Check:
    item: Item
    done: bool
    detail: str


EXTERNAL = Item("An external set, from another hospital or device", "images from other hospitals")
GAP = Item("Its gap from the audited images, as a number", "")
ATTRIBUTES = Item("Results by every recorded attribute, with the worst group", "patient subgroups")
ABLATION = Item("An ablation of a named suspect", "the removal of any suspected cue")
SEPARATION = Item(
    "No patient in both training and testing", "whether these patients were seen in training"
)

_STATED = {
    "unknown": "It is not known whether these images were used in training.",
    "no": "The auditor states that these images were not used in training.",
    "partly": "The auditor states that some of these images were used in training.",
    "yes": "The auditor states that these images were used in training.",
}


def checklist(result: AuditResult, answered: Iterable[Check]) -> list[Check]:
    """Return the five items that every report has, then any that a chapter adds."""
    stated = _STATED[result.settings.report.used_in_training]
    untested = {
        EXTERNAL: "Only one set of images was audited.",
        GAP: "There is no external set to compare with.",
        ATTRIBUTES: "Results were not split by sex, age, site or any other attribute.",
        ABLATION: "No cue was edited.",
        SEPARATION: f"The training images were not examined. {stated}",
    }
    checks = {item: Check(item, False, why) for item, why in untested.items()}
    checks.update((check.item, check) for check in answered)
    return list(checks.values())
