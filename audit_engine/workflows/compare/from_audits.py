"""Ranking models that have each been audited on the same images and cues."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from audit_engine.analyses.ranking import Answers, Entrant, rank, recommend
from audit_engine.data.image_set import ImageSet
from audit_engine.report.data_sentences import QUALITY_NAMES
from audit_engine.report.findings import worded
from audit_engine.report.recommendation import with_recommendation
from audit_engine.schema import (
    TEST_SET,
    AuditResult,
    Comparison,
    Evidence,
    Observation,
    Performance,
    Reliance,
)
from audit_engine.schema.conditions import ALL_CUES, WITHOUT_ANY_CUE, of_cue
from audit_engine.schema.predictions import Prediction
from audit_engine.schema.queries import coinciding, failed_rates, largest_effect
from audit_engine.schema.settings import criteria_of
from audit_engine.stats.splits import Outcomes
from audit_engine.workflows.audit.stages import AuditOutput

_OF_THE_DATA = (
    "label_confounded",
    "external_shares_cue",
    "duplicate_images",
    "patient_overlap",
    "training_images",
    "quick_look",
)


@dataclass(frozen=True)
class Audited:
    """What a comparison needs of an audit, which is far less than the audit's memory."""

    result: AuditResult
    answers: Mapping[str, Answers]
    """By the key of each figure."""
    folder: str | None

    @classmethod
    def of(cls, output: AuditOutput, folder: str | None) -> "Audited":
        result, rows = output.result, defaultdict(list)
        for row in output.predictions:
            for key in row.counts_in:
                rows[key].append(row)
        sides = [side for cue in result.cues for side in (cue.without_cue, cue.reversed)]
        sides += [result.together.without_cue] if result.together else []
        sides += [result.baseline, *(cue.altered for cue in result.whole_image)]
        test_set = _patients(output.sets[TEST_SET])
        sets = {side.key: test_set for side in sides if side}
        sets |= {each.key: _patients(output.sets[each.name]) for each in result.external}
        answers = {key: _answers(rows[key], patients, result) for key, patients in sets.items()}
        return cls(result, answers, folder)


def rank_audits(audits: Mapping[str, Audited], title: str) -> Comparison:
    """Rank audited models, and recommend one or none.

    Painted cues decide. Without any, the whole-image cues that some model relies on do.
    """
    results = [audit.result for audit in audits.values()]
    on_anatomy = {cue.name for r in results for cue in r.cues if cue.includes_anatomy}
    painted = {cue.name for r in results for cue in r.cues if cue.tests} - on_anatomy
    qualities = {cue.name for r in results for cue in r.whole_image if cue.verdict == "relies"}

    def entrant(name: str, audit: Audited) -> Entrant:
        result, cues, conditions = audit.result, [], dict[str, Answers]()
        for cue, evidence, sides in _tested(result, painted, set() if painted else {*qualities}):
            cues.append(_reliance(cue, evidence))
            conditions |= {words: audit.answers[side.key] for words, side in sides.items() if side}
        others = [
            f"the {QUALITY_NAMES[c.name]}" for c in result.whole_image if c.verdict == "relies"
        ]
        distinct = result.leakage and result.leakage.distinct
        details = {
            "without_duplicates": distinct and distinct.balanced_accuracy,
            "audit": audit.folder,
            "failed_criteria": failed_rates(result),
            "sensitivity": result.baseline.sensitivity if result.disease else None,
            "specificity": result.baseline.specificity if result.disease else None,
            "other_shortcuts": tuple(others) if painted else (),
            "attributes": result.attributes,
            "worst_group": result.worst_group,
        }
        external = {each.name: audit.answers[each.key] for each in result.external}
        return Entrant(
            name, audit.answers[result.baseline.key], conditions, external, cues, details
        )

    findings = dict.fromkeys(f for r in results for f in r.findings if f.code in _OF_THE_DATA)
    findings = dict.fromkeys([*worded(_about_changes(audits)), *findings])
    entrants = [entrant(*each) for each in audits.items()]
    comparison = rank(entrants, source="models", title=title)
    choice = recommend(entrants, coinciding(results[0].attributes), sorted(on_anatomy))
    comparison = with_recommendation(comparison, choice)
    return comparison.changed(
        findings=tuple(findings),
        synthetic=results[0].synthetic,
        criteria=criteria_of(results[0].settings),
    )


def _about_changes(audits: Mapping[str, Audited]) -> Iterator[Observation]:
    """Yield that images were relabelled or excluded, with each model's accuracy before that."""
    changes = {name: c for name, audit in audits.items() if (c := audit.result.label_changes)}
    if changes:
        yield Observation("images_changed", "images", changes=changes)


def _reliance(cue: str, evidence: Evidence) -> Reliance:
    effects = [test.standard_effect for test in evidence.tests]
    return Reliance(
        cue=cue,
        size=largest_effect(evidence) or 0,
        verdict=evidence.verdict,
        answer=evidence.answer,
        at_least=max([0.0, *(max(effect.low, -effect.high) for effect in effects)]),
        at_most=evidence.at_most,
    )


def _tested(
    result: AuditResult, painted: set[str], qualities: set[str]
) -> Iterator[tuple[str, Evidence, dict[str, Performance | None]]]:
    for cue in result.cues:
        if cue.name in painted:
            yield cue.name, cue, of_cue(cue)
    if (together := result.together) and painted.issuperset(together.cues):
        yield ALL_CUES, together, {WITHOUT_ANY_CUE: together.without_cue}
    for quality in result.whole_image:
        if quality.name in qualities:
            name = QUALITY_NAMES[quality.name]
            yield name, quality, {f"with the {name} changed": quality.altered}


def _patients(images: ImageSet) -> dict[str, int]:
    return dict(zip((c.name for c in images.cases), images.patients.tolist(), strict=True))


def _answers(rows: list[Prediction], patients: Mapping[str, int], result: AuditResult) -> Answers:
    numbers = {name: at for at, name in enumerate(result.classes)}
    outcomes = Outcomes(
        np.array([row.predicted == row.label for row in rows]),
        np.array([numbers[row.label] for row in rows]),
        np.array([patients[row.image] for row in rows]),
        result.classes,
    )
    return Answers([row.image for row in rows], outcomes)
