"""Does an external set keep a cue's link with the label? One that does cannot expose the cue."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.finder_errors import proposals_count
from audit_engine.analyses.region_features import SHAPE_FEATURES, RegionFeatures
from audit_engine.analyses.survey import Scale, Survey, scales
from audit_engine.base.arrays import Flags, Floats, Ints
from audit_engine.base.names import plain
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.columns import flag
from audit_engine.data.cue import Cue
from audit_engine.inference.detector import Detector, shuffled_samples
from audit_engine.inference.sample import Sample
from audit_engine.schema import AuditResult, CueLink, CueResult, Estimate, LinkSource, LinkStatus
from audit_engine.stats.limits import FEWEST_FOR_RELIANCE, LEAST_DETECTOR_ACCURACY, TELLING_AUC
from audit_engine.stats.metrics import auc, mean_auc

_MOST_PROBED, _MOST_SEARCHED, _MOST_OF_A_KIND = 300, 200, 60


@dataclass(frozen=True)
class _Elsewhere:
    context: AuditContext
    cue: Cue
    """As it is marked in that set, which may be nowhere."""


def links_elsewhere(
    context: AuditContext, result: AuditResult, progress: Progress
) -> dict[str, tuple[CueLink, ...]]:
    """Return each external set's links, for the painted cues and the whole-image shortcuts."""
    sets, cues = context.external, context.images.cues
    found: dict[str, list[CueLink]] = {name: [] for name in sets}
    *parts, measuring = progress.split(*(("", 1) for _ in cues), ("", 0.2))
    for at, (cue, audited, part) in enumerate(zip(cues, result.cues, parts, strict=True)):
        if cue.regions and not audited.lies_on_anatomy:
            there = [_Elsewhere(each, each.images.cues[at]) for each in sets.values()]
            for name, link in zip(
                sets, _painted_links(context, cue, audited, there, part), strict=True
            ):
                found[name].append(link)
    if used := {cue.name for cue in result.whole_image if cue.linked and cue.verdict == "relies"}:
        shortcuts = [s for s in scales(context, Survey.of(context, SILENT)) if s.quality in used]
        for name, other in sets.items():
            survey = Survey.of(other, measuring)
            found[name] += [_quality_link(scale, other, survey) for scale in shortcuts]
    return {name: tuple(each) for name, each in found.items()}


def _painted_links(
    test: AuditContext, cue: Cue, result: CueResult, sets: Sequence[_Elsewhere], progress: Progress
) -> Iterator[CueLink]:
    """Yield each set's link: from its masks, a column named after the cue, or else a search."""
    if cue.fixed:
        yield from _region_links(test, cue, sets, progress)
        return
    favoured = test.classes.index(result.favours or test.classes[0])
    reviewed = np.flatnonzero(cue.reviewed)
    in_test_set = _presence_auc(test, "masks", reviewed, cue.marked[reviewed], favoured)
    searches = ((f"Looking for “{cue.name}” in “{s.context.images.name}”", 3) for s in sets)
    learning, *parts = progress.split(("", 4), *searches)
    detector = cache(partial(_reliable_detector, test, cue, learning))
    for there, part in zip(sets, parts, strict=True):
        link = _link(cue.name, in_test_set, None, None, 0)
        ways = _presence(there, detector, part) if link.status != "no_link" else iter(())
        for source, images, present in ways:
            if found := _presence_auc(there.context, source, images, present, favoured):
                link = _link(cue.name, in_test_set, found, source, len(images))
                break
        yield link


def _quality_link(scale: Scale, there: AuditContext, survey: Survey) -> CueLink:
    found = _auc(there, survey.images, scale.of(survey.levels), scale.favoured)
    link = _link(scale.quality, scale.link, found, "pixels", len(survey.images))
    return link.changed(whole_image=True)


def _presence(
    there: _Elsewhere, detector: Callable[[], Detector | None], progress: Progress
) -> Iterator[tuple[LinkSource, Ints, np.ndarray]]:
    """Yield the ways to know which images have the cue, the surest first."""
    reviewed = np.flatnonzero(there.cue.reviewed)
    if there.cue.confirmed[reviewed].all() or there.context.images.as_in_0_4:
        yield "masks", reviewed, there.cue.marked[reviewed]
    cells = (case.attributes.get(plain(there.cue.name)) for case in there.context.images.cases)
    flags = np.array([flag(cell) if cell else None for cell in cells])
    known = np.flatnonzero((flags == 0) | (flags == 1))
    yield "attribute", known, flags[known] == 1
    if there.cue.with_origin("proposed").any() and proposals_count(there.context, there.cue):
        yield "finder", reviewed, there.cue.marked[reviewed]
    if trusted := detector():
        context = there.context
        images = context.stratified_sample(
            context.everyone, _MOST_SEARCHED, f"{there.cue.name}/search"
        )
        found = trusted.detect([Sample(context.images, at) for at in images], progress)
        yield "finder", images, np.array([bool(each.region) for each in found.values()])


def _reliable_detector(context: AuditContext, cue: Cue, progress: Progress) -> Detector | None:
    """Fit a detector to half of the reviewed images. None unless it is right on the other half."""
    random = context.random(f"{cue.name}/finder")
    trusted = cue.reviewed if context.images.as_in_0_4 else cue.confirmed
    marked, free = (
        shuffled_samples(context.images, cue, flags & trusted, random)[:_MOST_OF_A_KIND]
        for flags in (cue.marked, cue.free)
    )
    if min(len(marked), len(free)) < 2 * FEWEST_FOR_RELIANCE:
        return None
    detector = Detector.best(context.images, context.settings.seed, context.cache)
    detector.fit([*marked[::2], *free[::2]], progress=progress)
    accuracy = detector.balanced_accuracy([*marked[1::2], *free[1::2]])
    return detector if accuracy >= LEAST_DETECTOR_ACCURACY else None


def _region_links(
    test: AuditContext, cue: Cue, sets: Sequence[_Elsewhere], progress: Progress
) -> Iterator[CueLink]:
    """Yield whether a probe that learned the region in the test set tells the label in each set."""
    from audit_engine.stats.probe import probe, transferred_scores  # Slow to import.

    region = next(iter(cue.regions.values()))

    def described(context: AuditContext, part: Progress) -> tuple[Ints, Floats]:
        images = context.stratified_sample(context.everyone, _MOST_PROBED, f"{cue.name}/link")
        return images, context.feature_rows(images, RegionFeatures(region, True), part)[
            :, SHAPE_FEATURES:
        ]

    first, *parts = progress.split(("", 1), *(("", 1) for _ in sets))
    images, learned = described(test, first)
    labels, random = test.labels[images], test.random(f"{cue.name}/link")
    in_test_set = probe(learned, labels, test.patients[images], test.classes, random).auc
    for there, part in zip(sets, parts, strict=True):
        shown, seen = described(there.context, part)
        scores = transferred_scores(learned, np.eye(len(test.classes))[labels], seen)
        found = mean_auc(scores, there.context.labels[shown], there.context.patients[shown])
        yield _link(cue.name, in_test_set, found, "pixels", len(shown))


def _presence_auc(
    context: AuditContext, source: LinkSource, images: Ints, present: Flags, favoured: int
) -> Estimate | None:
    """Return how well the cue's presence tells the label, or None if only one kind is recorded.

    Some people record only the images that show a cue, which tells nothing of its link.
    """
    one_sided = source != "finder" and len(set(present.tolist())) < 2
    return (
        None
        if one_sided and len(images) < len(context.images)
        else _auc(context, images, present, favoured)
    )


def _auc(context: AuditContext, images: Ints, values: np.ndarray, favoured: int) -> Estimate | None:
    inside, patients = context.labels[images] == favoured, context.patients[images]
    if min(len(np.unique(patients[side])) for side in (inside, ~inside)) < FEWEST_FOR_RELIANCE:
        return None
    return auc([(values.astype(np.float64), inside)], patients)


def _link(
    name: str, test: Estimate | None, there: Estimate | None, source: LinkSource | None, images: int
) -> CueLink:
    """Classify a link from its AUC in both sets.

    A set shares a link if at least half of it is left, and breaks it if clearly less is.
    """
    status: LinkStatus = "unknown"
    if test and (test.value < TELLING_AUC or test.low <= 0.5):
        status = "no_link"
    elif test and there:
        halfway = (test.value + 0.5) / 2
        shares = there.value >= halfway and there.low > 0.5
        status = "shares" if shares else "breaks" if there.high < halfway else "unclear"
    return CueLink(cue=name, status=status, source=source, images=images, home=test, there=there)
