"""Where the report answers two reporting standards, and where it does not.

CLAIM 2024 is the Checklist for Artificial Intelligence in Medical Imaging, as updated in that year.
STANDING Together is a set of recommendations on health data sets and their use.
"""

from collections.abc import Iterator

from audit_engine.report.blocks import Cell, Section, Table, Text
from audit_engine.schema import TRAINING_SET, AuditResult

Row = tuple[str, str, str, str]
"""The items' numbers, their subject, how far it is covered, and where."""

_YES, _PARTLY, _NO = "Covered", "In part", "Not covered"


def sections(result: AuditResult) -> Iterator[Section]:
    def table(title: str, rows: Iterator[Row]) -> Table:
        cells = [
            [Cell(items), Cell(subject), Cell(state, strong=state == _NO), Cell(place)]
            for items, subject, state, place in rows
        ]
        header = ["Items", "Subject", "State", "Where, or what is lacking"]
        return Table(header, cells, title, of_words=True, shares=(0.135, 0.365, 0.13, 0.37))

    note = Text("“Covered” means that it is reported, not that the model passed.", "note")
    tables = table("CLAIM 2024", _claim(result)), table("STANDING Together", _standing(result))
    yield Section("Checklist against reporting standards", [*tables, note])


def _row(items: str, subject: str, has: object, place: str, lack: str, state: str = _YES) -> Row:
    return (items, subject, state, place) if has else (items, subject, _NO, lack)


def _claim(result: AuditResult) -> Iterator[Row]:
    options, leakage = result.settings.report, result.leakage
    edited = any(cue.tests for cue in (*result.cues, *result.whole_image))
    mapped = result.attribution and any(not m.unavailable for m in result.attribution.methods)
    twice = any(cue.second_reader for cue in result.cues)
    trained = leakage and TRAINING_SET in leakage.images
    yield "1, 2, 4–6", "Summary, aim and design", _PARTLY, "Page 1. The study is retrospective."
    yield _row("3", "Intended use", options.intended_use.strip(), "Page 2", "Not stated")
    yield _row(
        "7",
        "Source of the images",
        options.data_name.strip(),
        "Page 1, by name only",
        "Not named",
        _PARTLY,
    )
    yield (
        "8, 10, 12, 35",
        "Which images were used or left out",
        _PARTLY,
        "Counts, but not how patients were chosen",
    )
    yield _row("9", "Preparation of the images", result.model.card, "Method", "Done by the vendor")
    yield "11, 13", "Removal of identities; imaging protocol", _NO, "For whoever holds the images"
    yield _row(
        "14–17",
        "Reference standard",
        options.labels_confirmed_by.strip(),
        "Page 2, as the auditor states it",
        "Not stated",
        _PARTLY,
    )
    yield _row(
        "18",
        "Agreement between readers",
        twice,
        "For the cue's masks, not the labels",
        "No second reader",
        _PARTLY,
    )
    yield _row(
        "19, 20",
        "Separation from the training data",
        trained,
        "Copies and shared patients were sought",
        "No training images were given",
        _PARTLY,
    )
    yield "21", "Planned sample size", _NO, "No plan is recorded"
    yield "22, 23", "The model and the software", _PARTLY, "Method: format, checksum, libraries"
    yield "24–27", "How the model was trained and chosen", _NO, "For the vendor"
    yield (
        "28, 29, 37, 38",
        "Performance and its uncertainty",
        _YES,
        "Every table, with 95% intervals",
    )
    yield _row("30", "Robustness", edited, "The sections on cues", "No edit was tested")
    yield _row("31", "Explanation of answers", mapped, "Where the model looks", "No map was made")
    yield "32", "Testing on the developer's own data", _NO, "For the vendor"
    yield _row(
        "33",
        "Testing on data from elsewhere",
        result.external,
        "External sets",
        "Only one set was audited",
    )
    yield _row(
        "36",
        "Who the patients are",
        result.groups,
        "Subgroup sizes, in the exported tables",
        "Nothing is recorded of them",
        _PARTLY,
    )
    yield _row(
        "39",
        "Analysis of the mistakes",
        options.tags,
        "Review of the mistakes",
        "No mistake was tagged with a cause",
    )
    yield "40, 41", "Limits, and what follows for practice", _YES, "Page 1; Method"
    yield "42", "Technical details", _YES, "Method; audit.json"
    yield "34, 43, 44", "Registration, availability, funding", _NO, "For the study's owner"


def _standing(result: AuditResult) -> Iterator[Row]:
    options = result.settings.report
    links = any(each.confounding for each in result.attributes)
    yield "1.1–1.4", "How the data set is documented", _NO, "For whoever made it"
    yield _row(
        "2.1",
        "Traceable data and software",
        result.checksums,
        "Method: checksums and versions",
        "No checksums were saved",
    )
    yield "2.2a", "Groups at risk, named in advance", _NO, "Every recorded column is examined"
    yield _row(
        "2.2b, 2.3b",
        "Fit of the data to the intended use",
        options.intended_use.strip(),
        "Page 2 states the use, but not the fit",
        "No use is stated",
        _PARTLY,
    )
    yield _row(
        "2.2c",
        "Hidden use of patients' attributes",
        links,
        "Links with the label, not the model's use",
        "No attribute could be tested",
        _PARTLY,
    )
    yield _row(
        "2.2d, 2.2e",
        "Performance by group",
        result.groups,
        "Subgroups; each one in the exported tables",
        "No groups are recorded",
    )
    yield "2.2f, 2.3c", "Remedies tried; earlier assessments", _NO, "For the vendor"
    yield (
        "2.3a, 2.4",
        "Limits of the data, and managing the risk",
        _PARTLY,
        "Pages 1 and 2. There is no monitoring plan.",
    )
