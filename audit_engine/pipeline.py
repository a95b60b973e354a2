"""One audit from start to finish: dataset + classifier + cues -> AuditResult."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from audit_engine.analyses import (
    ablation,
    anatomy,
    attribution,
    baseline,
    data_checks,
    data_findings,
    findings,
    presence,
    subgroups,
)
from audit_engine.analyses.attributes import break_down
from audit_engine.analyses.cue_only import probe_cue
from audit_engine.analyses.external import compare_with_home
from audit_engine.analyses.leakage import Files, find_leaks
from audit_engine.analyses.study import Study
from audit_engine.analyses.together import remove_together
from audit_engine.audit_inputs import AuditInputs, MarkedSet, Material, manifest_of, read_material
from audit_engine.cues.cue import Cue
from audit_engine.data.sets import naming
from audit_engine.inference.device import use_best_device
from audit_engine.models.classifier import Classifier
from audit_engine.output import AuditOutput
from audit_engine.predictions import external_condition
from audit_engine.progress import SILENT, Progress
from audit_engine.provenance import Manifest, library_versions
from audit_engine.result import HOME, TRAINING_SET, AuditResult, CueResult, Finding
from audit_engine.settings import Settings
from audit_engine.stages import Stages, plan_stages
from audit_engine.stats.verdict import Judge
from audit_engine.version import VERSION


def run_audit(inputs: AuditInputs, settings: Settings, progress: Progress = SILENT) -> AuditOutput:
    model = inputs.model
    classifier = model if isinstance(model, Classifier) else None
    mapping = bool(classifier and "attribution" in settings.steps and settings.attribution)
    reading, working = progress.split(("", 1), ("", 40))
    material = read_material(inputs, settings, reading)
    stage = plan_stages(material, settings, working, maps=mapping)
    device_trouble = use_best_device(classifier) if classifier else None

    study, others = Study(model, material.home.dataset, settings, stage["baseline"]), {}
    for name, each in material.external.items():
        with naming(name):
            others[name] = Study(model, each.dataset, settings, stage[f"external {name}"])
    material = replace(
        material,
        home=material.home.narrowed_to(study.dataset),
        external={n: each.narrowed_to(others[n].dataset) for n, each in material.external.items()},
    )
    manifest = manifest_of(inputs, material, stage["checksums"])

    result = _as_given(study, others, manifest).changed(synthetic=inputs.extras.synthetic)
    result = _with_cues(result, study, material.home, stage)
    if "data" in settings.steps:
        result = _with_data_checks(result, study, others, material, manifest, stage)
    if classifier and mapping:
        maps = attribution.attribute(study, classifier, material.home.cues, stage["attribution"])
        result = result.changed(attribution=maps)

    noted = list(_findings(result, study, inputs, material))
    if device_trouble:
        noted.append(Finding(code="device_fallback", subject="model", text=device_trouble))
    predictions = list(study.predictions())
    for name, other in others.items():
        predictions += [replace(p, condition=external_condition(name)) for p in other.predictions()]
    result = result.changed(findings=tuple(noted))
    datasets = {name: other.dataset for name, other in others.items()}
    return AuditOutput(result, predictions, study.pictures, manifest, study.dataset, datasets)


def _as_given(study: Study, others: dict[str, Study], manifest: Manifest) -> AuditResult:
    as_given, breakdown = study.performance("baseline", study.everyone), break_down(study)
    return AuditResult(
        version=VERSION,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        settings=study.settings,
        model=study.model.info(),
        classes=study.classes,
        disease=None if study.reader.disease is None else study.classes[study.reader.disease],
        grouped_by=study.dataset.grouped_by,
        baseline=as_given,
        reliability=baseline.calibration(study),
        external=tuple(
            compare_with_home(name, other, f"external{number}", as_given)
            for number, (name, other) in enumerate(others.items(), 1)
        ),
        groups=breakdown.groups,
        attributes=breakdown.attributes,
        worst_group=subgroups.worst_group(breakdown.attributes),
        skipped=study.dataset.skipped,
        checksums=manifest.checksums(),
        libraries=library_versions(),
    )


def _with_cues(result: AuditResult, study: Study, home: MarkedSet, stage: Stages) -> AuditResult:
    marked = sum(bool(cue.regions) for cue in home.cues)
    judge = Judge(study.classes, study.reader, hypotheses=max(1, marked + (marked > 1)))
    results = [
        _audit_cue(study, cue, f"cue{number}", home.anatomy, judge, stage)
        for number, cue in enumerate(home.cues, 1)
    ]
    tested = [cue for cue, each in zip(home.cues, results, strict=True) if each.tests]
    outline = home.anatomy if "ablation" in study.settings.steps else None
    return result.changed(
        cues=tuple(results),
        together=remove_together(study, tested, judge, stage["together"]) if tested[1:] else None,
        anatomy=anatomy.isolate(study, outline, stage["anatomy"]) if outline else None,
    )


def _audit_cue(
    study: Study, cue: Cue, key: str, outline: Cue | None, judge: Judge, stage: Stages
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


def _with_data_checks(
    result: AuditResult,
    study: Study,
    others: dict[str, Study],
    material: Material,
    manifest: Manifest,
    stage: Stages,
) -> AuditResult:
    unpainted = data_checks.test_whole_images(study, stage["whole image"])
    links = data_checks.links_elsewhere(
        study,
        list(zip(material.home.cues, result.cues, strict=True)),
        unpainted.shortcuts,
        {name: (other, material.external[name].cues) for name, other in others.items()},
        stage["links"],
    )
    datasets = {name: other.dataset for name, other in others.items()}
    datasets |= {TRAINING_SET: material.training} if material.training else {}
    files = {HOME: Files(study.dataset, manifest.images.files)}
    files |= {
        name: Files(each, manifest.sets[name].images.files) for name, each in datasets.items()
    }
    return result.changed(
        whole_image=unpainted.cues,
        texture=unpainted.texture,
        external=tuple(each.changed(links=links[each.name]) for each in result.external),
        leakage=find_leaks(study, files, stage["leakage"]),
    )


def _findings(
    result: AuditResult, study: Study, inputs: AuditInputs, material: Material
) -> Iterator[Finding]:
    """The gravest first."""
    home = material.home
    masks: Sequence[Cue] = [*home.cues, *filter(None, [home.anatomy])]
    yield from data_findings.about_confounding(result.attributes, len(result.classes))
    yield from baseline.setup_findings(study, result.baseline)
    yield from findings.about_cues(result.cues, result.together)
    yield from data_findings.about_whole_images(result.whole_image)
    yield from data_findings.about_external(result.external)
    yield from data_findings.about_leaks(result.leakage)
    yield from data_findings.about_subgroups(result.attributes)
    yield from findings.about_anatomy(result.anatomy)
    yield from findings.about_model(result.model)
    yield from findings.about_labels(inputs.dataset, study.model.task)
    others = [*(each.dataset for each in material.external.values()), material.training]
    yield from findings.about_inputs(study.dataset, masks, [each for each in others if each])
