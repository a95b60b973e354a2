"""The analyses in the order that they run, each adding to the result."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from audit_engine.analyses import (
    ablation,
    anatomy,
    attribution,
    baseline,
    data_findings,
    findings,
    presence,
    subgroups,
)
from audit_engine.analyses.attributes import break_down
from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.cue_only import probe_cue
from audit_engine.analyses.external import compare_with_home
from audit_engine.analyses.leakage import find_leaks
from audit_engine.analyses.links import links_elsewhere
from audit_engine.analyses.together import remove_together
from audit_engine.analyses.whole_image import examine_whole_images
from audit_engine.auditing.inputs import AuditInputs
from audit_engine.auditing.manifest import manifest_of
from audit_engine.auditing.material import MarkedSet, Material
from audit_engine.auditing.output import AuditOutput
from audit_engine.auditing.stages import Stages, riders_for
from audit_engine.data.cue import Cue
from audit_engine.data.sets import naming
from audit_engine.inference.cache import Cache
from audit_engine.inference.engine import Engine
from audit_engine.inference.library import Library
from audit_engine.models.scoring import Scoring
from audit_engine.report.overall import first_figures, first_verdict
from audit_engine.schema import TEST_SET, TRAINING_SET, AuditResult, CueResult, Finding
from audit_engine.schema.predictions import external_condition
from audit_engine.schema.provenance import Manifest, library_versions
from audit_engine.schema.settings import Settings
from audit_engine.stats.verdict import VerdictRule
from audit_engine.version import VERSION


def analyse(
    model: Scoring,
    inputs: AuditInputs,
    material: Material,
    settings: Settings,
    stage: Stages,
    store: Cache,
) -> AuditOutput:
    def study_of(marked: MarkedSet, part: str) -> AuditContext:
        riders = riders_for(marked, settings, at_home=marked is material.home)
        return AuditContext(
            model, marked.dataset, settings, stage[part], store=store, riders=riders
        )

    context, others = study_of(material.home, "baseline"), {}
    for name, each in material.external.items():
        with naming(name):
            others[name] = study_of(each, f"external {name}")
    material = replace(
        material,
        home=material.home.narrowed_to(context.dataset),
        external={n: each.narrowed_to(others[n].dataset) for n, each in material.external.items()},
    )
    libraries = {TEST_SET: context.library} | {
        name: other.library for name, other in others.items()
    }
    if material.training:
        libraries[TRAINING_SET] = Library(material.training, store, stage["training"])
    manifest = manifest_of(inputs, material, libraries)

    result = _as_given(context, others, manifest)
    result = result.changed(synthetic=inputs.extras.synthetic, sampled_from=material.sampled_from)
    stage["baseline"].announce(first_figures(result))
    result = _with_cues(result, context, material.home, stage)
    if "data" in settings.steps:
        result = _with_data_checks(result, context, others, material, libraries, stage)
    if isinstance(model, Engine) and "attribution" in settings.steps and settings.attribution:
        maps = attribution.attribute(context, model, material.home.cues, stage["attribution"])
        result = result.changed(attribution=maps)

    noted = list(_findings(result, context, inputs, material))
    noted += findings.about_the_run(
        model.plan.trouble if isinstance(model, Engine) else None, store.trouble
    )
    predictions = list(context.predictions())
    for name, other in others.items():
        predictions += [replace(p, condition=external_condition(name)) for p in other.predictions()]
    result = result.changed(findings=tuple(noted))
    datasets = {name: other.dataset for name, other in others.items()}
    return AuditOutput(result, predictions, context.pictures, manifest, context.dataset, datasets)


def _as_given(
    context: AuditContext, others: dict[str, AuditContext], manifest: Manifest
) -> AuditResult:
    as_given, breakdown = context.performance("baseline", context.everyone), break_down(context)
    return AuditResult(
        version=VERSION,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        settings=context.settings,
        model=context.model.info(),
        classes=context.classes,
        disease=None if context.reader.disease is None else context.classes[context.reader.disease],
        grouped_by=context.dataset.grouped_by,
        baseline=as_given,
        reliability=baseline.calibration(context),
        external=tuple(
            compare_with_home(name, other, f"external{number}", as_given)
            for number, (name, other) in enumerate(others.items(), 1)
        ),
        groups=breakdown.groups,
        attributes=breakdown.attributes,
        worst_group=subgroups.worst_group(breakdown.attributes),
        skipped=context.dataset.skipped,
        checksums=manifest.checksums(),
        libraries=library_versions(),
    )


def _with_cues(
    result: AuditResult, context: AuditContext, home: MarkedSet, stage: Stages
) -> AuditResult:
    marked = sum(bool(cue.regions) for cue in home.cues)
    rule = VerdictRule(context.classes, context.reader, hypotheses=max(1, marked + (marked > 1)))
    results = []
    for number, cue in enumerate(home.cues, 1):
        found = _audit_cue(context, cue, f"cue{number}", home.anatomy, rule, stage)
        results.append(
            found.changed(confirmatory=False, sampled=True) if result.sampled_from else found
        )
        stage[f"cue{number}"].announce(first_verdict(results[-1], result))
    tested = [cue for cue, each in zip(home.cues, results, strict=True) if each.tests]
    outline = home.anatomy if "ablation" in context.settings.steps else None
    return result.changed(
        cues=tuple(results),
        together=remove_together(context, tested, rule, stage["together"]) if tested[1:] else None,
        anatomy=anatomy.isolate(context, outline, stage["anatomy"]) if outline else None,
    )


def _audit_cue(
    context: AuditContext, cue: Cue, key: str, outline: Cue | None, rule: VerdictRule, stage: Stages
) -> CueResult:
    result = presence.describe(context, cue, key)
    if "ablation" in context.settings.steps:
        overlap = anatomy.measure_overlap(cue, outline) if outline else None
        result = ablation.ablate(
            context, cue, result, key=key, rule=rule, overlap=overlap, progress=stage[key]
        )
    if "probe" in context.settings.steps:
        result = result.changed(cue_only=probe_cue(context, cue, key, stage[f"{key}.probe"]))
    return result


def _with_data_checks(
    result: AuditResult,
    context: AuditContext,
    others: dict[str, AuditContext],
    material: Material,
    libraries: dict[str, Library],
    stage: Stages,
) -> AuditResult:
    unpainted = examine_whole_images(context, stage["whole image"])
    links = links_elsewhere(
        context,
        list(zip(material.home.cues, result.cues, strict=True)),
        unpainted.shortcuts,
        {name: (other, material.external[name].cues) for name, other in others.items()},
        stage["links"],
    )
    return result.changed(
        whole_image=unpainted.cues,
        texture=unpainted.texture,
        external=tuple(each.changed(links=links[each.name]) for each in result.external),
        leakage=find_leaks(context, libraries, stage["leakage"]),
    )


def _findings(
    result: AuditResult, context: AuditContext, inputs: AuditInputs, material: Material
) -> Iterator[Finding]:
    """The gravest first."""
    home = material.home
    masks: Sequence[Cue] = [*home.cues, *filter(None, [home.anatomy])]
    yield from data_findings.about_confounding(result.attributes, len(result.classes))
    yield from findings.about_sample(result)
    yield from baseline.setup_findings(context, result.baseline)
    yield from findings.about_cues(result.cues, result.together)
    yield from data_findings.about_whole_images(result.whole_image)
    yield from data_findings.about_external(result.external, result.baseline)
    yield from data_findings.about_leaks(result.leakage)
    yield from data_findings.about_subgroups(result.attributes)
    yield from findings.about_anatomy(result.anatomy)
    yield from findings.about_model(result.model)
    yield from findings.about_labels(inputs.dataset, context.model.task)
    yield from findings.about_inputs(context.dataset, masks)
