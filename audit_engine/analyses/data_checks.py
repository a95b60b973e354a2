"""The step called `data`: cues that cannot be painted, and what the other sets are worth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from audit_engine.analyses import links, whole_image
from audit_engine.analyses.links import Elsewhere
from audit_engine.analyses.study import Study
from audit_engine.analyses.whole_image import Scale, Survey
from audit_engine.cues.cue import Cue
from audit_engine.progress import Progress
from audit_engine.result import CueLink, CueResult, Texture, WholeImageCue


@dataclass(frozen=True)
class Unpainted:
    cues: tuple[WholeImageCue, ...] = ()
    texture: Texture | None = None
    shortcuts: tuple[Scale, ...] = ()
    """The qualities that the model relies on, and that go with the label."""


def test_whole_images(study: Study, progress: Progress) -> Unpainted:
    measuring, *parts, texture = progress.split(
        ("", 1), *(("", 1) for _ in whole_image.QUALITIES), ("", 1)
    )
    survey = Survey.of(study, measuring)
    scales = list(whole_image.scales(study, survey))
    cues = [
        whole_image.test_quality(study, survey, *each) for each in zip(scales, parts, strict=True)
    ]
    used = (s for s, cue in zip(scales, cues, strict=True) if s.linked and cue.verdict == "relies")
    return Unpainted(
        tuple(cues), whole_image.texture_against_shape(study, survey, texture), tuple(used)
    )


def links_elsewhere(
    home: Study,
    cues: Sequence[tuple[Cue, CueResult]],
    shortcuts: Sequence[Scale],
    sets: Mapping[str, tuple[Study, Sequence[Cue]]],
    progress: Progress,
) -> dict[str, tuple[CueLink, ...]]:
    """`sets` has each one's study, and the cues as they are marked there."""
    found: dict[str, list[CueLink]] = {name: [] for name in sets}
    *parts, measuring = progress.split(*(("", 1) for _ in cues), ("", 0.2))
    for at, ((cue, result), part) in enumerate(zip(cues, parts, strict=True)):
        if cue.regions and sets and not result.lies_on_anatomy:
            there = [Elsewhere(study, marked[at]) for study, marked in sets.values()]
            for name, link in zip(
                sets, links.painted_links(home, cue, result, there, part), strict=True
            ):
                found[name].append(link)
    for name, (study, _) in sets.items() if shortcuts else ():
        survey = Survey.of(study, measuring)
        found[name] += [links.quality_link(scale, study, survey) for scale in shortcuts]
    return {name: tuple(each) for name, each in found.items()}
