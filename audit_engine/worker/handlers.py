"""Doing the window's jobs. This runs in the worker process only."""

from dataclasses import replace
from pathlib import Path
from typing import assert_never

import numpy as np

from audit_engine.analyses.baseline import setup_findings
from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.maps import MAPPERS
from audit_engine.analyses.maps.base import UnsupportedError
from audit_engine.analyses.suspects import find_suspects
from audit_engine.base.progress import Progress
from audit_engine.data.cue import Region
from audit_engine.data.image_set import in_review_order
from audit_engine.data.task import disease_number
from audit_engine.demo.build import ensure_demo
from audit_engine.models import hub
from audit_engine.models.backends.device import use_best_device
from audit_engine.models.card_search import propose
from audit_engine.models.classifier import Classifier
from audit_engine.models.load import classifier_of, load_classifier
from audit_engine.models.loaders import open_networks
from audit_engine.models.network import ModelFile
from audit_engine.project.mask_store import MaskKey
from audit_engine.project.project import Project
from audit_engine.schema.marking import ModelAnswer, Proposals, WhatIf
from audit_engine.schema.recipes import Proposal
from audit_engine.stats.limits import FEWEST_PAINTED
from audit_engine.stats.scores import ScoreReader
from audit_engine.worker import messages
from audit_engine.workflows.project import (
    add_comparison,
    add_repair,
    add_run,
    export_project,
    fix_project_data,
)
from audit_engine.workflows.repeat import repeat_audit
from audit_engine.workflows.suggest import Proposer
from audit_engine.workflows.what_if import what_if

_VIEWS, _SAMPLE = 4, 100

_held: list[tuple[messages.ModelRef, Classifier]] = []
"""The one model in memory, if any. An audit reads its file afresh."""
_proposers: dict[tuple[Path, Path, int], Proposer] = {}
"""The latest, by its cue's folder and its images."""


def handle(job: messages.Job, progress: Progress) -> object:
    if not isinstance(job, messages.AskOpinion | messages.ScoreImages | messages.Propose):
        _held.clear()
    match job:
        case messages.BuildDemo():
            return ensure_demo(job.folder, progress).folder
        case messages.DownloadModel():
            return hub.download(job.name)
        case messages.CheckSetup():
            return _check_setup(job, progress)
        case messages.AskOpinion():
            return _opinion(job)
        case messages.FindSuspects():
            return find_suspects(_loaded(job.model), job.dataset, job.settings, progress)
        case messages.ScoreImages():
            return _answers(job, progress)
        case messages.Propose():
            return _proposals(job, progress)
        case messages.RunAudit():
            return add_run(Project(job.folder, job.state), trusted=job.trusted, progress=progress)
        case messages.CompareModels():
            return add_comparison(Project(job.folder, job.state), job.models, job.trusted, progress)
        case messages.RepairModel():
            return add_repair(
                Project(job.folder, job.state),
                trusted=job.trusted,
                fine_tune=job.fine_tune,
                leave_out=job.leave_out,
                progress=progress,
            )
        case messages.FixData():
            return fix_project_data(Project(job.folder, job.state), job.copy, job.out, progress)
        case messages.RepeatAudit():
            return repeat_audit(job.run, job.moved, trusted=job.trusted, progress=progress)
        case messages.ExportEdits():
            return export_project(Project(job.folder, job.state), job.out, progress)
        case _:
            assert_never(job)


def _check_setup(job: messages.CheckSetup, progress: Progress) -> messages.FirstLook | Proposal:
    (trying,) = progress.split(("Trying the model on some images", 1))
    rules = job.settings.labels
    networks = open_networks(ModelFile(job.model, job.card, job.trusted))
    proposal = propose(networks, job.card, job.sample, rules, trying)
    if proposal.card != job.card or not proposal.settled:
        return proposal
    classifier = classifier_of(networks[0], proposal.card, job.model, rules)
    _hold(messages.ModelRef(job.model, proposal.card, rules, job.trusted), classifier)

    sample = in_review_order(classifier.task.labelled(job.sample))
    context = AuditContext(
        classifier, replace(sample, cases=sample.cases[:_SAMPLE], skipped=()), job.settings, trying
    )
    performance = context.performance("sample", context.everyone)
    unsupported = {}
    for method, mapper in MAPPERS.items():
        try:
            mapper(classifier)
        except UnsupportedError as error:
            unsupported[method] = str(error)
    views = [
        (context.dataset.cases[at].label, classifier.view(context.dataset.pixels(at)))
        for at in context.everyone[:_VIEWS]
    ]
    findings = setup_findings(context, performance)
    return messages.FirstLook(performance, findings, views, context.dataset.skipped, unsupported)


def _opinion(job: messages.AskOpinion) -> WhatIf:
    classifier, settings = _loaded(job.model), job.settings
    reader = ScoreReader(
        disease_number(classifier.task.classes, settings.disease), settings.threshold
    )
    return what_if(
        classifier, reader, job.image, job.bits, job.mask, whole=job.whole, overlay=job.overlay
    )


def _answers(job: messages.ScoreImages, progress: Progress) -> dict[str, ModelAnswer]:
    classifier, (scoring,) = _loaded(job.model), progress.split(("Scoring the images", 1))
    context = AuditContext(classifier, classifier.task.labelled(job.dataset), job.settings, scoring)
    scores = np.exp(context.untouched[context.everyone, context.answers])
    return {
        case.name: ModelAnswer(
            context.classes[answer], float(score), context.classes[answer] == case.label
        )
        for case, answer, score in zip(context.dataset.cases, context.answers, scores, strict=True)
    }


def _proposals(job: messages.Propose, progress: Progress) -> Proposals:
    if not job.afresh and sum(job.reviewed.values()) < FEWEST_PAINTED:
        return Proposals({}, 0, 0)
    key = (job.store.folder / job.cue, job.data, job.bits)
    proposer = None if job.afresh else _proposers.get(key)
    proposer = proposer or Proposer(job.data, job.bits, job.names)
    reviewed = {}
    for name, marked in job.reviewed.items():
        content = job.store.read(MaskKey(job.cue, name)) if marked else None
        reviewed[name] = Region((content,)) if content else None
    learning, looking = progress.split(("", 1000), ("Looking for the cue", len(job.names)))
    proposer.learn(reviewed, learning)
    _proposers.clear()
    _proposers[key] = proposer
    found = list(proposer.propose(job.names, looking))
    masks = {name: mask for name, _, mask in found}
    return Proposals(masks, sum(score > 0.5 for _, score, _ in found), len(job.names) - len(found))


def _loaded(model: messages.ModelRef) -> Classifier:
    if not _held or _held[0][0] != model:
        _hold(
            model, load_classifier(model.path, model.card, trusted=model.trusted, rules=model.rules)
        )
    return _held[0][1]


def _hold(model: messages.ModelRef, classifier: Classifier) -> None:
    use_best_device(classifier)
    _held[:] = [(model, classifier)]
