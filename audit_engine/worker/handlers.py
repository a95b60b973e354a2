"""Doing the window's jobs. This runs in the worker process only."""

from dataclasses import replace
from typing import assert_never

import numpy as np

from audit_engine.analyses.baseline import setup_findings
from audit_engine.analyses.maps import MAPPERS
from audit_engine.analyses.maps.base import UnsupportedError
from audit_engine.analyses.study import Study
from audit_engine.card_search import propose
from audit_engine.data.dataset import in_review_order
from audit_engine.data.images import decode
from audit_engine.demo.build import ensure_demo
from audit_engine.inference.device import use_best_device
from audit_engine.models import hub
from audit_engine.models.classes import disease_number
from audit_engine.models.classifier import Classifier
from audit_engine.models.load import classifier_of, load_classifier
from audit_engine.models.loaders import open_networks
from audit_engine.models.network import ModelFile
from audit_engine.progress import Progress
from audit_engine.project.project import Project
from audit_engine.project_audit import add_run, export_project
from audit_engine.recipes import Proposal
from audit_engine.repeat import repeat_audit
from audit_engine.stats.scores import ScoreReader
from audit_engine.worker import messages

_VIEWS, _SAMPLE = 4, 100

_held: list[tuple[messages.ModelRef, Classifier]] = []
"""The one model in memory, if any. An audit reads its file afresh."""


def handle(job: messages.Job, progress: Progress) -> object:
    if not isinstance(job, messages.AskOpinion):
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
        case messages.RunAudit():
            return add_run(Project(job.folder, job.state), trusted=job.trusted, progress=progress)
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
    study = Study(
        classifier, replace(sample, cases=sample.cases[:_SAMPLE], skipped=()), job.settings, trying
    )
    performance = study.performance("sample", study.everyone)
    unsupported = {}
    for method, mapper in MAPPERS.items():
        try:
            mapper(classifier)
        except UnsupportedError as error:
            unsupported[method] = str(error)
    views = [
        (study.dataset.cases[at].label, classifier.view(study.dataset.pixels(at)))
        for at in study.everyone[:_VIEWS]
    ]
    findings = setup_findings(study, performance)
    return messages.FirstLook(performance, findings, views, study.dataset.skipped, unsupported)


def _opinion(job: messages.AskOpinion) -> tuple[str, float]:
    model = job.model
    if not _held or _held[0][0] != model:
        _hold(
            model, load_classifier(model.path, model.card, trusted=model.trusted, rules=model.rules)
        )
    classifier = _held[0][1]
    classes = classifier.task.classes
    log_scores = classifier.log_scores([classifier.view(decode(job.image, job.bits))])
    reader = ScoreReader(disease_number(classes, job.settings.disease), job.settings.threshold)
    answer = reader.decisions(log_scores)[0]
    return classes[answer], float(np.exp(log_scores[0, answer]))


def _hold(model: messages.ModelRef, classifier: Classifier) -> None:
    use_best_device(classifier)
    _held[:] = [(model, classifier)]
