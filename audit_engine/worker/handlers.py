"""Doing the window's jobs. This runs in the worker process only."""

from functools import lru_cache
from typing import assert_never

import numpy as np

from audit_engine.analyses.baseline import setup_findings
from audit_engine.analyses.maps import MAPPERS
from audit_engine.analyses.maps.base import UnsupportedError
from audit_engine.analyses.study import Study
from audit_engine.data.images import decode
from audit_engine.demo.build import ensure_demo
from audit_engine.inference.device import use_best_device
from audit_engine.models.classes import disease_number
from audit_engine.models.classifier import Classifier
from audit_engine.models.load import load_classifier
from audit_engine.models.preprocess import model_view
from audit_engine.progress import Progress
from audit_engine.project.project import Project
from audit_engine.project_audit import add_run
from audit_engine.repeat import Moved, repeat_audit
from audit_engine.stats.scores import ScoreReader
from audit_engine.worker import messages

_VIEWS = 4


def handle(job: messages.Job, progress: Progress) -> object:
    match job:
        case messages.BuildDemo():
            return ensure_demo(job.folder, progress).folder
        case messages.CheckSetup():
            return _first_look(job, progress)
        case messages.AskOpinion():
            return _opinion(job)
        case messages.RunAudit():
            _loaded.cache_clear()  # The audit reads the file afresh; one copy in memory is enough.
            return add_run(Project(job.folder, job.state), trusted=job.trusted, progress=progress)
        case messages.RepeatAudit():
            _loaded.cache_clear()
            moved = Moved(job.model.path, job.data, job.labels)
            return repeat_audit(job.run, moved, trusted=job.model.trusted, progress=progress)
        case _:
            assert_never(job)


def _first_look(job: messages.CheckSetup, progress: Progress) -> messages.FirstLook:
    _loaded.cache_clear()  # The file may have been replaced.
    classifier = _loaded(job.model)
    (trying,) = progress.split(("Trying the model on some images", 1))
    study = Study(classifier, job.sample, job.settings, trying)
    performance = study.performance("sample", study.everyone)
    unsupported = {}
    for method, mapper in MAPPERS.items():
        try:
            mapper(classifier)
        except UnsupportedError as error:
            unsupported[method] = str(error)
    views = [
        (study.dataset.cases[at].label, model_view(study.dataset.pixels(at), job.model.card.input))
        for at in study.everyone[:_VIEWS]
    ]
    findings = setup_findings(study, performance)
    return messages.FirstLook(performance, findings, views, study.dataset.skipped, unsupported)


def _opinion(job: messages.AskOpinion) -> tuple[str, float]:
    card = job.model.card
    log_scores = _loaded(job.model).log_scores([model_view(decode(job.image), card.input)])
    reader = ScoreReader(disease_number(card.classes, job.settings.disease), job.settings.threshold)
    answer = reader.decisions(log_scores)[0]
    return card.classes[answer], float(np.exp(log_scores[0, answer]))


@lru_cache(maxsize=1)
def _loaded(model: messages.ModelRef) -> Classifier:
    classifier = load_classifier(model.path, model.card, trusted=model.trusted)
    use_best_device(classifier)
    return classifier
