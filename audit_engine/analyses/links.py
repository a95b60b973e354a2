"""Does an external set keep a cue's link with the label? One that does cannot expose the cue."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.cue_only import TELLING_AUC
from audit_engine.analyses.region_features import SHAPE_FEATURES, Describe
from audit_engine.analyses.sightings import Sightings
from audit_engine.analyses.survey import Scale, Survey
from audit_engine.base.arrays import Flags, Floats, Ints
from audit_engine.base.names import plain
from audit_engine.base.progress import Progress
from audit_engine.data.columns import flag
from audit_engine.data.cue import Cue
from audit_engine.schema import CueLink, CueResult, Estimate, LinkSource, LinkStatus
from audit_engine.stats.limits import FEWEST_FOR_RELIANCE
from audit_engine.stats.metrics import auc, mean_auc

_MOST_PROBED = 300


@dataclass(frozen=True)
class _Elsewhere:
    context: AuditContext
    cue: Cue
    """As it is marked in that set, which may be nowhere."""


def links_elsewhere(
    home: AuditContext,
    cues: Sequence[tuple[Cue, CueResult]],
    shortcuts: Sequence[Scale],
    sets: Mapping[str, tuple[AuditContext, Sequence[Cue]]],
    progress: Progress,
) -> dict[str, tuple[CueLink, ...]]:
    """`sets` has each one's study, and the cues as they are marked there."""
    found: dict[str, list[CueLink]] = {name: [] for name in sets}
    *parts, measuring = progress.split(*(("", 1) for _ in cues), ("", 0.2))
    for at, ((cue, result), part) in enumerate(zip(cues, parts, strict=True)):
        if cue.regions and sets and not result.lies_on_anatomy:
            there = [_Elsewhere(context, marked[at]) for context, marked in sets.values()]
            for name, link in zip(
                sets, _painted_links(home, cue, result, there, part), strict=True
            ):
                found[name].append(link)
    for name, (context, _) in sets.items() if shortcuts else ():
        survey = Survey.of(context, measuring)
        found[name] += [_quality_link(scale, context, survey) for scale in shortcuts]
    return {name: tuple(each) for name, each in found.items()}


def _painted_links(
    home: AuditContext, cue: Cue, result: CueResult, sets: Sequence[_Elsewhere], progress: Progress
) -> Iterator[CueLink]:
    """One for each set: from its masks, from a column named after the cue, or else by search."""
    if cue.fixed:
        yield from _region_links(home, cue, sets, progress)
        return
    favoured = home.classes.index(result.favours or home.classes[0])
    reviewed = np.flatnonzero(cue.reviewed)
    at_home = _presence_auc(home, "masks", reviewed, cue.marked[reviewed], favoured)
    learning, *parts = progress.split(("", 4), *(("", 1) for _ in sets))
    sightings = Sightings(home, cue, learning)
    for there, part in zip(sets, parts, strict=True):
        link = _link(cue.name, at_home, None, None, 0)
        ways = _presence(there, sightings, part) if link.status != "no_link" else iter(())
        for source, images, present in ways:
            if found := _presence_auc(there.context, source, images, present, favoured):
                link = _link(cue.name, at_home, found, source, len(images))
                break
        yield link


def _quality_link(scale: Scale, there: AuditContext, survey: Survey) -> CueLink:
    found = _auc(there, survey.images, scale.of(survey.levels), scale.favoured)
    link = _link(scale.quality, scale.link, found, "pixels", len(survey.images))
    return link.changed(whole_image=True)


def _presence(
    there: _Elsewhere, sightings: Sightings, progress: Progress
) -> Iterator[tuple[LinkSource, Ints, np.ndarray]]:
    """The ways to know which images have the cue, the surest first."""
    reviewed = np.flatnonzero(there.cue.reviewed)
    yield "masks", reviewed, there.cue.marked[reviewed]
    cells = (case.attributes.get(plain(there.cue.name)) for case in there.context.dataset.cases)
    flags = np.array([flag(cell) if cell else None for cell in cells])
    known = np.flatnonzero((flags == 0) | (flags == 1))
    yield "attribute", known, flags[known] == 1
    yield "finder", *sightings.in_set(there.context, progress)


def _region_links(
    home: AuditContext, cue: Cue, sets: Sequence[_Elsewhere], progress: Progress
) -> Iterator[CueLink]:
    """Whether a probe that learned the region at home still tells the label there."""
    from audit_engine.stats.probe import probe, transferred_scores  # Slow to import.

    region = next(iter(cue.regions.values()))

    def described(context: AuditContext, part: Progress) -> tuple[Ints, Floats]:
        images = context.stratified_sample(context.everyone, _MOST_PROBED, f"{cue.name}/link")
        return images, context.read_each(images, Describe(region, True), part)[:, SHAPE_FEATURES:]

    first, *parts = progress.split(("", 1), *(("", 1) for _ in sets))
    images, learned = described(home, first)
    labels, random = home.labels[images], home.random(f"{cue.name}/link")
    at_home = probe(learned, labels, home.patients[images], home.classes, random).auc
    for there, part in zip(sets, parts, strict=True):
        shown, seen = described(there.context, part)
        scores = transferred_scores(learned, np.eye(len(home.classes))[labels], seen)
        found = mean_auc(scores, there.context.labels[shown], there.context.patients[shown])
        yield _link(cue.name, at_home, found, "pixels", len(shown))


def _presence_auc(
    context: AuditContext, source: LinkSource, images: Ints, present: Flags, favoured: int
) -> Estimate | None:
    """Some people record only the images that show a cue, which tells nothing of its link."""
    one_sided = source != "finder" and len(set(present.tolist())) < 2
    return (
        None
        if one_sided and len(images) < len(context.dataset)
        else _auc(context, images, present, favoured)
    )


def _auc(context: AuditContext, images: Ints, values: np.ndarray, favoured: int) -> Estimate | None:
    inside, patients = context.labels[images] == favoured, context.patients[images]
    if min(len(np.unique(patients[side])) for side in (inside, ~inside)) < FEWEST_FOR_RELIANCE:
        return None
    return auc([(values.astype(np.float64), inside)], patients)


def _link(
    name: str, home: Estimate | None, there: Estimate | None, source: LinkSource | None, images: int
) -> CueLink:
    """A set shares a link if at least half of it is left, and breaks it if clearly less is."""
    status: LinkStatus = "unknown"
    if home and (home.value < TELLING_AUC or home.low <= 0.5):
        status = "no_link"
    elif home and there:
        halfway = (home.value + 0.5) / 2
        shares = there.value >= halfway and there.low > 0.5
        status = "shares" if shares else "breaks" if there.high < halfway else "unclear"
    return CueLink(cue=name, status=status, source=source, images=images, home=home, there=there)
