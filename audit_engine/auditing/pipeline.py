"""One audit from start to finish: dataset + classifier + cues -> AuditResult."""

from audit_engine.auditing.inputs import AuditInputs
from audit_engine.auditing.material import read_material
from audit_engine.auditing.order import analyse
from audit_engine.auditing.output import AuditOutput
from audit_engine.auditing.quick_look import sampled
from audit_engine.auditing.stages import stage_costs
from audit_engine.base.progress import SILENT, Progress
from audit_engine.inference.cache import Cache
from audit_engine.inference.engine import Engine
from audit_engine.models.local import LocalModel
from audit_engine.schema import ModelInfo
from audit_engine.schema.settings import Settings


def run_audit(
    inputs: AuditInputs,
    settings: Settings,
    progress: Progress = SILENT,
    earlier: ModelInfo | None = None,
) -> AuditOutput:
    """`earlier` describes the model of an audit that is being repeated."""
    reading, trying, working = progress.split(
        ("", 1), ("Finding the fastest way to run the model", 0), ("", 40)
    )
    material = read_material(inputs, settings, reading)
    if settings.sample and settings.sample < len(material.home.dataset):
        material = sampled(material, settings.sample, settings.seed)
        settings = settings.changed(steps=tuple(s for s in settings.steps if s != "attribution"))
    is_local = isinstance(inputs.model, LocalModel)
    mapping = is_local and "attribution" in settings.steps and bool(settings.attribution)
    costs = stage_costs(material, settings, maps=mapping)
    stage = dict(zip(costs, working.split(*costs.values()), strict=True))

    with Cache(lasting=settings.cache) as store, Cache(lasting=is_local) as notes:
        if not isinstance(inputs.model, LocalModel):
            return analyse(inputs.model, inputs, material, settings, stage, store)
        engine = Engine(inputs.model, settings, notes)
        trying(0)
        passes = sum(cost for name, (_, cost) in costs.items() if name != "attribution")
        engine.choose_plan(material.home.dataset, passes, earlier)
        return engine.safely(lambda: analyse(engine, inputs, material, settings, stage, store))
