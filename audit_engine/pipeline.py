"""One audit from start to finish: dataset + classifier + cues -> AuditResult."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from audit_engine.analyses import ablation, anatomy, attribution, baseline, findings, presence
from audit_engine.analyses.cue_only import MOST_IMAGES, probe_cue
from audit_engine.analyses.duplicates import exact_duplicates
from audit_engine.analyses.study import Study
from audit_engine.analyses.together import remove_together
from audit_engine.cues.cue import Cue, CueSource, load_cue
from audit_engine.data.dataset import Dataset
from audit_engine.errors import InputError
from audit_engine.inference.device import use_best_device
from audit_engine.models.classes import disease_number
from audit_engine.models.classifier import Classifier
from audit_engine.models.scoring import Scoring
from audit_engine.names import plain
from audit_engine.output import AuditOutput
from audit_engine.progress import SILENT, Progress
from audit_engine.provenance import Manifest, Masks, Source, file_digest, library_versions
from audit_engine.result import AuditResult, CueResult, Finding
from audit_engine.settings import Settings
from audit_engine.stats.verdict import Judge
from audit_engine.version import VERSION


@dataclass(frozen=True)
class AuditInputs:
    model: Scoring
    dataset: Dataset
    cues: Sequence[CueSource] = ()
    anatomy: CueSource | None = None
    synthetic: bool = False

    def folders(self) -> list[Path]:
        """Where nothing may be written."""
        masks = (source.path for source in (*self.cues, self.anatomy) if source and source.path)
        return [self.dataset.folder, *masks]


def run_audit(inputs: AuditInputs, settings: Settings, progress: Progress = SILENT) -> AuditOutput:
    model = inputs.model
    classifier = model if isinstance(model, Classifier) else None
    about_labels = list(findings.about_labels(inputs.dataset, model.task))
    inputs = replace(inputs, dataset=model.task.labelled(inputs.dataset))
    _check(inputs, settings)
    reading, working = progress.split(("Reading the masks", 1), ("", 40))
    sources = [*inputs.cues, *([inputs.anatomy] if inputs.anatomy else [])]
    parts = reading.split(*(("", 1) for _ in sources))
    loaded = [load_cue(s, inputs.dataset, part) for s, part in zip(sources, parts, strict=True)]

    costs = _costs(inputs, loaded, settings)
    stage = dict(zip(costs, working.split(*costs.values()), strict=True))
    device_trouble = use_best_device(classifier) if classifier else None
    study = Study(model, inputs.dataset, settings, stage["baseline"])
    kept = {case.name for case in study.dataset.cases}
    loaded = [cue.only([case.name in kept for case in inputs.dataset.cases]) for cue in loaded]
    cues, outline = loaded[: len(inputs.cues)], loaded[-1] if inputs.anatomy else None
    manifest = _manifest(inputs, study.dataset, loaded, stage["checksums"])

    ablating = "ablation" in settings.steps
    marked = sum(bool(cue.regions) for cue in cues)
    judge = Judge(study.classes, study.reader, hypotheses=max(1, marked + (marked > 1)))
    as_given = study.performance("baseline", study.everyone)
    results = [
        _audit_cue(study, cue, f"cue{at + 1}", outline, judge, stage) for at, cue in enumerate(cues)
    ]
    tested = [cue for cue, result in zip(cues, results, strict=True) if result.tests]
    together = remove_together(study, tested, judge, stage["together"]) if tested[1:] else None
    isolated = anatomy.isolate(study, outline, stage["anatomy"]) if outline and ablating else None
    maps = None
    if classifier and "attribution" in settings.steps and settings.attribution:
        maps = attribution.attribute(study, classifier, cues, stage["attribution"])

    noted = [
        *baseline.setup_findings(study, as_given),
        *findings.about_cues(results, together),
        *findings.about_anatomy(isolated),
        *findings.about_model(model.info()),
        *about_labels,
        *findings.about_inputs(study.dataset, loaded),
        *(
            exact_duplicates(study.dataset, manifest.images.files)
            if "data" in settings.steps
            else ()
        ),
    ]
    if device_trouble:
        noted.append(Finding(code="device_fallback", subject="model", text=device_trouble))
    result = AuditResult(
        version=VERSION,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        synthetic=inputs.synthetic,
        settings=settings,
        model=model.info(),
        classes=study.classes,
        disease=None if study.reader.disease is None else study.classes[study.reader.disease],
        grouped_by=study.dataset.grouped_by,
        baseline=as_given,
        reliability=baseline.calibration(study),
        cues=tuple(results),
        together=together,
        anatomy=isolated,
        attribution=maps,
        findings=tuple(noted),
        skipped=study.dataset.skipped,
        checksums=manifest.checksums(),
        libraries=library_versions(),
    )
    return AuditOutput(result, list(study.predictions()), study.pictures, manifest, study.dataset)


def _manifest(
    inputs: AuditInputs, dataset: Dataset, loaded: Sequence[Cue], progress: Progress
) -> Manifest:
    def masks(source: CueSource, cue: Cue) -> Masks:
        found = Source.at(source.path, cue.digests)
        return Masks(
            **dict(found),
            fixed=source.fixed,
            exact_names=source.exact_names,
            suggested_by=source.suggested_by,
        )

    images = {}
    for done, case in enumerate(dataset.cases):
        progress(done / len(dataset))
        images[case.name] = file_digest(dataset.folder / case.name)
    table = dataset.table
    return Manifest(
        model=inputs.model.source,
        images=Source.at(dataset.folder, images),
        labels=Source.at(table, {"": file_digest(table)}) if table else None,
        cues={s.name: masks(s, cue) for s, cue in zip(inputs.cues, loaded, strict=False)},
        anatomy=masks(inputs.anatomy, loaded[-1]) if inputs.anatomy else None,
    )


def _audit_cue(
    study: Study, cue: Cue, key: str, outline: Cue | None, judge: Judge, stage: dict[str, Progress]
) -> CueResult:
    result = presence.describe(study, cue, key)
    if "ablation" in study.settings.steps:
        overlap = anatomy.measure_overlap(cue, outline) if outline else None
        result = ablation.ablate(
            study, cue, result, key=key, judge=judge, overlap=overlap, progress=stage[key]
        )
    if "probe" in study.settings.steps:
        result = result.changed(cue_only=probe_cue(study, cue, key, stage[f"{key}.probe"]))
    return result


def _check(inputs: AuditInputs, settings: Settings) -> None:
    """Refuse what cannot work before any slow step starts."""
    classes = inputs.model.task.classes
    binary = disease_number(classes, settings.disease) is not None
    if not binary and (settings.disease or settings.prevalence or settings.threshold != 0.5):
        raise InputError(
            f"A disease class, threshold or prevalence needs a model with two classes, and this "
            f"one has {len(classes)}.",
            "Leave those settings out: the model's answer is then its highest score.",
        )
    names = [plain(cue.name) for cue in inputs.cues]
    if len(set(names) - {""}) < len(names):
        raise InputError("A cue's name is blank or repeated.", "Give each cue a name of its own.")


def _costs(
    inputs: AuditInputs, loaded: Sequence[Cue], settings: Settings
) -> dict[str, tuple[str, float]]:
    """Each stage's text and rough number of passes, in the order that they run."""
    ablating, probing = "ablation" in settings.steps, "probe" in settings.steps
    cues = loaded[: len(inputs.cues)]
    costs: dict[str, tuple[str, float]] = {"baseline": ("Scoring the images", len(inputs.dataset))}
    costs["checksums"] = ("Scoring the images", len(inputs.dataset) / 50)
    for at, cue in enumerate(cues):
        reviewed = int(cue.reviewed.sum())
        edits = 2 * reviewed + len(settings.cross_checks) * len(cue.regions)
        costs[f"cue{at + 1}"] = (f"Editing “{cue.name}”", 1.3 * edits * ablating)
        probed = 1.5 * min(reviewed, MOST_IMAGES) * probing
        costs[f"cue{at + 1}.probe"] = (f"Probing “{cue.name}” alone", probed)
    jointly = min(cue.reviewed.sum() for cue in cues) if cues[1:] else 0
    costs["together"] = ("Removing every cue at once", 2.6 * jointly * ablating)
    outlined = len(loaded[-1].regions) if inputs.anatomy else 0
    costs["anatomy"] = ("Showing and hiding the anatomy", 2 * outlined * ablating)
    mapping = attribution.cost(settings.attribution) * ("attribution" in settings.steps)
    mapping *= isinstance(inputs.model, Classifier)
    costs["attribution"] = ("Drawing attribution maps", mapping)
    return costs
