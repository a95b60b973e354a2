"""The analyses that follow the baseline, in the order that they run. Each adds to the result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from audit_engine.analyses import (
    ablation,
    anatomy,
    attribution,
    cue_only,
    presence,
    rival_setups,
    second_reader,
    whole_image,
)
from audit_engine.analyses.answer import unless_confounded
from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.finder_errors import allowing_for_errors
from audit_engine.analyses.leakage import Thumbnail, find_leaks
from audit_engine.analyses.links import links_elsewhere
from audit_engine.analyses.looks import Schedule
from audit_engine.analyses.region_features import RegionFeatures
from audit_engine.analyses.together import remove_together
from audit_engine.base.arrays import Position
from audit_engine.base.progress import Progress
from audit_engine.data.cue import Cue
from audit_engine.data.image_set import ImageSet
from audit_engine.inference.features import FeatureExtractor
from audit_engine.inference.scorer import Prefetch
from audit_engine.report.findings import why_no_map
from audit_engine.report.overall import first_verdict
from audit_engine.schema import AuditResult, CueResult, CueSoFar, Stage
from audit_engine.schema.queries import is_telltale, leading_effect
from audit_engine.schema.settings import Settings, Step

_MATCHING, _EDITING, _MAPPING = 0.45, 1.3, 2.5
"""In passes of the model: seeking an image's copies, scoring an edit, and one pass for a map."""

Sets = Sequence[ImageSet]
"""The audited images come first."""


@dataclass(frozen=True)
class Analysis:
    """One row of ANALYSES."""

    stage: Stage
    step: Step | None
    """It runs only if `settings.steps` has this. None for one that always runs."""
    text: str
    """Shown while it runs."""
    run: Callable[[AuditContext, AuditResult, Progress], AuditResult]
    """Takes the result so far, and returns it with its own fields filled in."""
    cost: Callable[[Sets, Settings], float]
    """Roughly how many passes of the model it is worth, for the progress bar and autotuning."""


def _cues(context: AuditContext, result: AuditResult, progress: Progress) -> AuditResult:
    """Describe, ablate and probe each cue in turn, so that the first verdict comes early."""
    settings, images, found = context.settings, context.images, []
    card, costs = context.predictor.card, [sum(_cue_costs(cue, settings)) for cue in images.cues]
    guessed = bool(card and card.guessed) and "ablation" in settings.steps
    unfinished = result.stopped.looks if result.stopped else {}
    guessed &= any(cue.regions and cue.name not in unfinished for cue in images.cues)
    screening, *parts = progress.split(
        ("Trying other ways to run the model", guessed * sum(costs) / 3), *(("", c) for c in costs)
    )
    rivals = rival_setups.close_rivals(context, screening) if guessed else []
    for number, (cue, part) in enumerate(zip(images.cues, parts, strict=True), 1):
        texts = (f"Editing “{cue.name}”", f"Testing “{cue.name}” alone")
        own = _cue_costs(cue, settings)
        editing, probing, retesting = part.split(
            *zip(texts, own, strict=True),
            (f"Editing “{cue.name}” with other set-ups", len(rivals) * own[0] / 2),
        )
        audited = presence.describe(context, cue, key := f"cue{number}")
        audited = audited.changed(second_reader=second_reader.agreement(context, cue))
        if "ablation" in settings.steps:
            audited = ablation.ablate(context, cue, audited, key, editing)
        if "probe" in settings.steps and cue.name not in unfinished:
            audited = audited.changed(cue_only=cue_only.probe_cue(context, cue, key, probing))
        if cue.name in unfinished:
            audited = _cut_short(context, audited, result)
        elif rivals and (audited.tests or audited.reason == "outside_crop"):
            audited = rival_setups.retest(context, cue, audited, rivals, retesting)
        audited = unless_confounded(context, result, audited)
        if cue.fixed and is_telltale(audited) and audited.answer == "small_at_most":
            audited = audited.unsettled("confounded")
        if result.sampled_from:
            audited = audited.changed(confirmatory=False, sampled=True)
        progress.announce(first_verdict(audited, result))
        if audited.tests:
            progress.show(_finished(audited))
        found.append(audited)
    return result.changed(cues=tuple(found))


def _cut_short(context: AuditContext, cue: CueResult, result: AuditResult) -> CueResult:
    """Withhold what the user's stop has left open."""
    if cue.reason == "nothing_marked" and context.images.most_masks:
        return cue.changed(reason="stopped_early")
    card = context.predictor.card
    # The whole set's subgroups, a fixed region's probe or a rival set-up could overrule it.
    is_open = result.sampled_from or cue.kind == "fixed" or (card and card.guessed)
    return cue.unsettled("stopped_early") if is_open and cue.answer == "small_at_most" else cue


def _finished(cue: CueResult) -> CueSoFar:
    return CueSoFar(
        name=cue.name,
        looks=cue.sampling.looks if cue.sampling else 0,
        tested=cue.sampling.tested if cue.sampling else cue.marked + cue.free,
        effect=leading_effect(cue),
        answer=cue.answer,
        final=True,
    )


def _together(context: AuditContext, result: AuditResult, progress: Progress) -> AuditResult:
    tested = [cue for cue, each in zip(context.images.cues, result.cues, strict=True) if each.tests]
    together = remove_together(context, tested, progress) if tested[1:] else None
    if together is None:
        return result
    answers = {cue.answer for cue in result.cues}
    if together.answer == "shortcut" and "uses_anatomy" in answers and "shortcut" not in answers:
        together = together.changed(answer="uses_anatomy")
    together = allowing_for_errors(context, together, [cue for cue in result.cues if cue.tests])
    return result.changed(together=unless_confounded(context, result, together))


def _anatomy(context: AuditContext, result: AuditResult, progress: Progress) -> AuditResult:
    outlines = context.images.anatomy
    return result.changed(anatomy=outlines and anatomy.isolate(context, outlines, progress))


def _whole_image(context: AuditContext, result: AuditResult, progress: Progress) -> AuditResult:
    cues, texture = whole_image.examine_whole_images(context, progress)
    cues = tuple(unless_confounded(context, result, cue) for cue in cues)
    return result.changed(whole_image=cues, texture=texture)


def _links(context: AuditContext, result: AuditResult, progress: Progress) -> AuditResult:
    links = links_elsewhere(context, result, progress) if context.external else {}
    return result.changed(external=tuple(e.changed(links=links[e.name]) for e in result.external))


def _leakage(context: AuditContext, result: AuditResult, progress: Progress) -> AuditResult:
    return result.changed(leakage=find_leaks(context, progress))


def _attribution(context: AuditContext, result: AuditResult, progress: Progress) -> AuditResult:
    card = context.predictor.card
    if card is None or not context.settings.attribution:
        return result
    maps = attribution.attribute(context, card.input, progress)
    # audit.json has always held the reason as a sentence, so the code is replaced here.
    methods = (
        m.changed(unavailable=m.unavailable and why_no_map(m.unavailable)) for m in maps.methods
    )
    return result.changed(attribution=maps.changed(methods=tuple(methods)))


def _cue_costs(cue: Cue, settings: Settings) -> tuple[float, float]:
    """Return the cost of ablating the cue, and of probing it."""
    reviewed = int(cue.reviewed.sum())
    edits = _edits(cue, settings)
    edits += len(settings.cross_checks) * min(len(cue.regions), edits // 2)
    return (
        _EDITING * edits if "ablation" in settings.steps else 0,
        1.5 * min(reviewed, cue_only.MOST_IMAGES) if "probe" in settings.steps else 0,
    )


def _edits(cue: Cue, settings: Settings) -> int:
    return Schedule.of(cue, all_images=settings.all_images, watched=False).expected_edits(cue)


def _together_cost(sets: Sets, settings: Settings) -> float:
    cues = [cue for cue in sets[0].cues if cue.regions]
    return _EDITING * min(_edits(cue, settings) for cue in cues) if cues[1:] else 0


ANALYSES = [
    Analysis(
        "cues",
        None,
        "Testing the cues",
        _cues,
        lambda sets, settings: sum(sum(_cue_costs(cue, settings)) for cue in sets[0].cues),
    ),
    Analysis("together", "ablation", "Removing every cue at once", _together, _together_cost),
    Analysis(
        "anatomy",
        "ablation",
        "Showing and hiding the anatomy",
        _anatomy,
        lambda sets, settings: 2 * len(anatomy.to_isolate(sets[0], settings)),
    ),
    Analysis(
        "whole_image",
        "data",
        "Changing colour, light and detail",
        _whole_image,
        lambda sets, _: _EDITING * whole_image.passes(len(sets[0])),
    ),
    Analysis(
        "links",
        "data",
        "Looking for the cues in the other sets",
        _links,
        lambda sets, _: sum(len(each) for each in sets if each.role == "external") / 2,
    ),
    Analysis(
        "leakage",
        "data",
        "Looking for duplicates",
        _leakage,
        lambda sets, _: _MATCHING * sum(map(len, sets)),
    ),
    Analysis(
        "attribution",
        "attribution",
        "Mapping where the model looks",
        _attribution,
        lambda _, settings: _MAPPING * attribution.cost(settings.attribution),
    ),
]


def analyses_for(settings: Settings) -> list[Analysis]:
    return [each for each in ANALYSES if each.step in (None, *settings.steps)]


def baseline_cost(images: ImageSet) -> float:
    """Return the passes that a set's untouched images cost. Training images are only hashed."""
    return len(images) / 50 if images.role == "training" else len(images)


def passes_in(sets: Sets, settings: Settings) -> float:
    """Return about how many passes a fast backend would make. Maps use the untouched model."""
    analyses = (each for each in analyses_for(settings) if each.step != "attribution")
    return sum(each.cost(sets, settings) for each in analyses) + sum(map(baseline_cost, sets))


def features_to_prefetch(images: ImageSet, settings: Settings) -> Prefetch:
    """Return what the analyses will extract from each image, so that one decoding serves all.

    Whatever is not listed here is still extracted when asked for, at the cost of a decoding.
    """
    cues = images.cues if images.role == "audited" else ()
    probed = {cue.name for cue in cues if cue.reviewed.sum() <= cue_only.MOST_IMAGES}

    def extractors(index: Position) -> Iterator[FeatureExtractor]:
        if "data" in settings.steps:
            yield Thumbnail()
        for cue in (cue for cue in cues if index in cue.regions):
            if "probe" in settings.steps and cue.name in probed:
                yield RegionFeatures(cue.regions[index], cue.fixed)

    return extractors
