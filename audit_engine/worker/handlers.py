"""Doing the window's jobs. This runs in the worker process only."""

from dataclasses import replace
from typing import assert_never

import numpy as np

from audit_engine.analyses.baseline import setup_fault
from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.findings import about_the_set_up
from audit_engine.analyses.maps import MAPPERS
from audit_engine.analyses.maps.base import UnsupportedError
from audit_engine.analyses.mistakes import alike
from audit_engine.analyses.suspects import find_suspects
from audit_engine.base.progress import Progress
from audit_engine.data.image import to_pixels
from audit_engine.demo.build import ensure_demo
from audit_engine.inference.cache import Cache
from audit_engine.models import hub
from audit_engine.models.card_search import propose
from audit_engine.models.load import classifier_of, load_classifier
from audit_engine.models.loaders import open_networks
from audit_engine.models.predictor import Predictor
from audit_engine.project.moved_inputs import find_inputs
from audit_engine.project.pack import open_pack, write_pack
from audit_engine.project.project import Project
from audit_engine.report.findings import why_no_map, worded
from audit_engine.schema.marking import ModelAnswer
from audit_engine.schema.recipes import Proposal
from audit_engine.schema.settings import LabelRules, Settings
from audit_engine.schema.sources import ModelSource
from audit_engine.worker import marking, messages
from audit_engine.workflows import self_test
from audit_engine.workflows.audit.preparation import Preparation
from audit_engine.workflows.closed import export_images
from audit_engine.workflows.cover_text import with_text_boxes
from audit_engine.workflows.project import add_comparison, add_repair, add_run
from audit_engine.workflows.repair.fix_data import fix_training_images
from audit_engine.workflows.repair.options import RepairOptions
from audit_engine.workflows.repeat import repeat_audit
from audit_engine.workflows.what_if import what_if

_VIEWS, _SAMPLE = 4, 100
_NOT_FAULTS = ("setup_guessed", "repaired_model")
"""Findings that the user has just been told, or cannot act on in Set up."""
_held: list[tuple[ModelSource, LabelRules, Predictor]] = []
"""The model that answers for single images, if any. An audit has its own."""
_preparation = Preparation()
_BESIDE_THE_MODEL = (
    messages.AskOpinion,
    messages.ScoreImages,
    messages.FindText,
    messages.InstallBackbone,
    messages.PrepareFeatures,
    messages.Propose,
    messages.Guess,
    messages.CoverText,
    messages.GroupAlike,
    messages.WritePack,
    messages.PrepareAudit,
    messages.RunAudit,
)
"""The jobs for which the model stays in memory."""


def handle(job: messages.Job, progress: Progress) -> object:
    if not isinstance(job, _BESIDE_THE_MODEL):
        _held.clear()
        _preparation.forget()
    match job:
        case messages.BuildDemo():
            return ensure_demo(job.folder, progress).folder
        case messages.DownloadModel():
            return hub.download(job.name)
        case messages.CheckSetup():
            return _check_setup(job, progress)
        case messages.AskOpinion():
            return what_if(
                _loaded(job.model, job.settings),
                job.settings,
                job.image,
                job.reading,
                job.mask,
                whole=job.whole,
                overlay=job.overlay,
            )
        case messages.FindSuspects():
            predictor, known = (
                _loaded(job.model, job.settings),
                marking.features(job.settings.cache),
            )
            return find_suspects(predictor, job.images, job.settings, known, progress)
        case messages.ScoreImages():
            return _answers(job, progress)
        case messages.Propose():
            return marking.propose(job, progress)
        case messages.Guess():
            return marking.guesses(job)
        case messages.PrepareFeatures():
            return marking.prepare(job, progress)
        case messages.InstallBackbone():
            return marking.install(job)
        case messages.FindText():
            return marking.text(job, progress)
        case messages.RunAudit():
            _held.clear()
            project = Project(job.folder, job.state)
            return add_run(
                project, trusted=job.trusted, progress=progress, ready=_preparation.predictor
            )
        case messages.PrepareAudit():
            spec = Project(job.folder, job.state).spec(trusted=job.trusted)
            return _preparation.go_on(spec, progress)
        case messages.CompareModels():
            return add_comparison(Project(job.folder, job.state), job.models, job.trusted, progress)
        case messages.RepairModel():
            project = Project(job.folder, job.state)
            return add_repair(project, job.options, trusted=job.trusted, progress=progress)
        case messages.FixData():
            spec = Project(job.folder, job.state).training_spec()
            return fix_training_images(spec, RepairOptions(copy=job.copy), job.out, progress)
        case messages.RepeatAudit():
            return repeat_audit(job.run, job.moved, trusted=job.trusted, progress=progress)
        case messages.ExportEdits():
            return export_images(Project(job.folder, job.state).spec(), job.out, progress)
        case messages.CoverText():
            with Cache(persistent=job.result.settings.cache) as cache:
                return with_text_boxes(job.result, job.run, cache, progress).text_boxes
        case messages.GroupAlike():
            features = marking.features(job.cache)
            assert features, "The window asks for the backbone first."
            return alike(job.images, features, progress)
        case messages.WritePack():
            project = Project(job.folder, job.state)
            write_pack(project, job.out, images=job.images, model=job.model, progress=progress)
            return job.out
        case messages.OpenPack():
            return open_pack(job.pack, job.folder, progress).folder
        case messages.FindInputs():
            return find_inputs(Project(job.folder, job.state), [job.place], progress)
        case messages.RunCheck():
            self_test.run_check(job.name, job.folder)
            return True
        case _:
            assert_never(job)


def _check_setup(job: messages.CheckSetup, progress: Progress) -> messages.FirstLook | Proposal:
    (trying,) = progress.split(("Trying the model on some images", 1))
    rules, networks = job.settings.labels, open_networks(job.model)
    proposal = propose(networks, job.model.card, job.sample, rules, trying)
    if proposal.card != job.model.card or not proposal.settled:
        return proposal
    classifier = classifier_of(networks, proposal.card, rules)
    predictor = Predictor.of(classifier)
    _held[:] = [(job.model, rules, predictor)]

    sample = predictor.task.labelled(job.sample).in_review_order()
    sample = replace(sample, cases=sample.cases[:_SAMPLE], skipped=())
    context = AuditContext(predictor, sample, job.settings, trying)
    performance = context.performance("sample", context.everyone)
    unsupported = {}
    for method, mapper in MAPPERS.items():
        try:
            mapper(classifier)
        except UnsupportedError as error:
            unsupported[method] = why_no_map(str(error))
    views = [
        (context.images.cases[at].label, to_pixels(predictor.view(context.images.read(at))))
        for at in context.everyone[:_VIEWS]
    ]
    notes = (each for each in about_the_set_up(context) if each.code not in _NOT_FAULTS)
    findings = worded(filter(None, [setup_fault(context, performance), *notes]))
    return messages.FirstLook(
        performance, list(findings), views, context.images.skipped, unsupported, networks[0].sets
    )


def _answers(job: messages.ScoreImages, progress: Progress) -> dict[str, ModelAnswer]:
    predictor = _loaded(job.model, job.settings)
    (scoring,) = progress.split(("Scoring the images", 1))
    context = AuditContext(predictor, predictor.task.labelled(job.images), job.settings, scoring)
    scores = np.exp(context.untouched[context.everyone, context.answers])
    answers = (context.classes[answer] for answer in context.answers)
    return {
        case.name: ModelAnswer(answer, float(score), answer == case.label)
        for case, answer, score in zip(context.images.cases, answers, scores, strict=True)
    }


def _loaded(model: ModelSource, settings: Settings) -> Predictor:
    rules = settings.labels
    if not _held or _held[0][:2] != (model, rules):
        assert model.card
        classifier = load_classifier(model.path, model.card, trusted=model.trusted, rules=rules)
        _held[:] = [(model, rules, Predictor.of(classifier))]
    return _held[0][2]
