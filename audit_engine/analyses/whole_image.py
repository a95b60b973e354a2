"""Does the model lean on a quality of the whole image, such as its colour cast or its sharpness?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from audit_engine.analyses import pairing
from audit_engine.analyses.answer import decide, verdict_rule
from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.examples import retouched_most
from audit_engine.analyses.survey import LEAST_SPREAD, QUALITIES, Scale, Survey, scales
from audit_engine.base.arrays import Flags, Floats, Ints
from audit_engine.base.progress import Progress
from audit_engine.cues.qualities import ONE_WAY, Match, ShufflePatches, SmoothTexture
from audit_engine.inference.scorer import Request
from audit_engine.schema import Evidence, Quality, Reason, Texture, WholeImageCue
from audit_engine.stats.limits import WHOLE_IMAGE_MARGIN

_MOST_EDITED, _PASSES_PER_IMAGE = 100, 9

_SHUFFLED, _SMOOTHED = "(whole image)/shuffled", "(whole image)/smoothed"


@dataclass(frozen=True)
class _Exchange:
    """Each host gets the level of an image at the far end of the range, or as a sham, the near."""

    hosts: Ints
    is_high: Flags
    far: Ints
    near: Ints


def passes(images: int) -> int:
    """Return about how many passes of the model the analysis makes on a set of this size."""
    return min(images, _MOST_EDITED) * _PASSES_PER_IMAGE


def examine_whole_images(
    context: AuditContext, progress: Progress
) -> tuple[tuple[WholeImageCue, ...], Texture | None]:
    """Test each quality of the whole image, and the texture.

    A closed model gets only the links, since its export holds none of these edits.
    """
    measuring, editing = progress.split(("", 1), ("", 10))
    survey = Survey.of(context, measuring)
    found, editable = list(scales(context, survey)), context.predictor.card is not None
    exchanges = {s.quality: e for s in found if editable and (e := _exchange(context, survey, s))}
    images = survey.images[: _MOST_EDITED if editable else 0]
    seeds = context.random("patches").integers(2**31, size=len(images)).tolist()
    requests = {
        _SHUFFLED: list(map(Request, images, map(ShufflePatches, seeds))),
        _SMOOTHED: [Request(at, SmoothTexture()) for at in images],
    }
    for quality, exchange in exchanges.items():
        level = dict(zip(survey.images, map(tuple, survey.levels[quality].tolist()), strict=True))
        for ending, donors in (("", exchange.far), ("_sham", exchange.near)):
            edits = (Match(quality, level[donor]) for donor in donors)
            requests[_condition(quality) + ending] = list(map(Request, exchange.hosts, edits))
    rows = context.scorer.score(requests, editing)

    cues = []
    for scale in found:
        cue = _described(context, survey, scale, editable=editable)
        if scale.quality in exchanges:
            cue = _tested(context, cue, scale, exchanges[scale.quality], requests, rows)
        cues.append(cue)

    texture = None
    if editable:
        texture = Texture(
            as_given=context.performance("texture.as_given", images),
            shuffled=context.performance("texture.shuffled", rows[_SHUFFLED]),
            smoothed=context.performance("texture.smoothed", rows[_SMOOTHED]),
        )
    return tuple(cues), texture


def _condition(quality: Quality) -> str:
    return f"(whole image)/{quality}"


def _described(
    context: AuditContext, survey: Survey, scale: Scale, *, editable: bool
) -> WholeImageCue:
    if scale.of(survey.levels).std() < LEAST_SPREAD:
        return WholeImageCue(name=scale.quality, verdict="not_tested", reason="does_not_vary")
    return WholeImageCue(
        name=scale.quality,
        verdict="not_tested",
        reason="does_not_vary" if editable else "closed_model",
        link=scale.link,
        favours=context.classes[scale.favoured],
        linked=scale.linked,
    )


def _exchange(context: AuditContext, survey: Survey, scale: Scale) -> _Exchange | None:
    values, images = scale.of(survey.levels), survey.images
    high = values > _cut(values, context.labels[images] == scale.favoured, scale)
    if values.std() < LEAST_SPREAD or high.all() or not high.any():
        return None
    way = ONE_WAY.get(scale.quality)
    chosen = np.flatnonzero(high == (way * scale.direction[0] < 0)) if way else np.arange(len(high))
    hosts, is_high = images[chosen[:_MOST_EDITED]], high[chosen[:_MOST_EDITED]]
    random, far, near = context.random(f"{scale.quality}/donors"), hosts.copy(), hosts.copy()
    for end in (True, False):
        for donors, side in ((far, not end), (near, end)):
            donors[is_high == end] = pairing.assign_donors(
                context, hosts[is_high == end], images[high == side], random
            )
    return _Exchange(hosts, is_high, far, near)


def _tested(
    context: AuditContext,
    cue: WholeImageCue,
    scale: Scale,
    exchange: _Exchange,
    requests: Mapping[str, Sequence[Request]],
    rows: Mapping[str, Ints],
) -> WholeImageCue:
    name, hosts, key = _condition(cue.name), exchange.hosts, f"whole_image.{cue.name}"
    edited, sham, is_high = rows[name], rows[f"{name}_sham"], exchange.is_high
    scores = context.paired_scores(
        "removal",
        with_cue=np.where(is_high, hosts, edited),
        without_cue=np.where(is_high, edited, hosts),
        sham_with=np.where(is_high, hosts, sham),
        sham_without=np.where(is_high, sham, hosts),
        cue_images=hosts,
        controls=[exchange.far, exchange.near],
    )
    rule = verdict_rule(context, hypotheses=len(QUALITIES))
    evidence = _held_to_a_wider_margin(
        decide(context, rule, [scores], scale.favoured), scale.linked
    )
    relies = evidence.verdict == "relies"
    return cue.changed(
        **dict(evidence.changed(cost=context.cost(hosts, rows[name]))),
        as_given=context.performance(f"{key}.as_given", hosts),
        altered=context.performance(f"{key}.altered", rows[name]),
        examples=retouched_most(context, requests[name], rows[name], key) if relies else (),
    )


def _held_to_a_wider_margin(evidence: Evidence, linked: bool) -> Evidence:
    """Withhold reliance unless the effect is large.

    The edit also changes how the disease itself looks, to which a sound model may respond. A
    quality that hardly goes with the label earns the model little here, so it needs twice that.
    """
    effect = evidence.tests[0].standard_effect
    least, helps = max(effect.low, -effect.high), linked and effect.value > 0
    if evidence.verdict == "relies" and least < WHOLE_IMAGE_MARGIN * (1 if helps else 2):
        reason: Reason = "moves_a_little" if least < WHOLE_IMAGE_MARGIN else "weak_link"
        evidence = evidence.changed(verdict="inconclusive", reason=reason).unsettled(reason)
    return evidence.changed(more_images=None)


def _cut(values: Floats, favoured: Flags, scale: Scale) -> float:
    """Return where the classes part best, or else the middle."""
    cuts = np.quantile(values, np.linspace(0.1, 0.9, 17))
    if not scale.linked:
        return float(np.median(values))
    above = values > cuts[:, None]
    return float(
        cuts[np.argmax(above[:, favoured].mean(axis=1) - above[:, ~favoured].mean(axis=1))]
    )
