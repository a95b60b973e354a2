"""For a user with no suspect: what recurs, moves the model, or goes with the label."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import roc_auc_score

from audit_engine.analyses import pairing
from audit_engine.analyses.context import AuditContext
from audit_engine.analyses.pictures import displayed
from audit_engine.analyses.region_features import pixel_features
from audit_engine.base.arrays import Floats, Ints, Mask, Pixels
from audit_engine.base.progress import SILENT, Progress
from audit_engine.cues import blobs, shapes
from audit_engine.cues.edits import Remove, Swap
from audit_engine.cues.patch_probe import refined_outline
from audit_engine.cues.recurring import recurring_things
from audit_engine.cues.refined_mask import RefinedMask
from audit_engine.data.cue import Region
from audit_engine.data.image import ImageError, resized, shape_within
from audit_engine.data.image_set import ImageSet
from audit_engine.data.mask_origin import Origin
from audit_engine.data.masks import encode_mask, fit_mask, moved
from audit_engine.inference.patch_features import PatchFeatures
from audit_engine.inference.sample import Sample
from audit_engine.inference.scorer import Request
from audit_engine.models.predictor import Predictor
from audit_engine.schema.marking import Suspect, Suspects
from audit_engine.schema.settings import Settings
from audit_engine.stats.probe import probe

_SAMPLE, _SWAPPED, _SIDE = 120, 32, 448
_SALIENT, _LINKED = 24, 8
_FEWEST, _MASKS, _PICTURES, _SHOWN = 4, 12, 4, 8
_GRID = (256, 256)
_PLACES: dict[str, Callable[[tuple[int, int]], Mask]] = {
    "border": shapes.border,
    "corners": shapes.corners,
    "top edge": lambda shape: np.indices(shape)[0] < 0.15 * shape[0],
    "bottom edge": lambda shape: np.indices(shape)[0] >= 0.85 * shape[0],
}


Masks = dict[int, Mask]
"""Where one thing is, by image. The most typical images come first."""


def find_suspects(
    predictor: Predictor,
    images: ImageSet,
    settings: Settings,
    features: PatchFeatures | None,
    progress: Progress = SILENT,
) -> Suspects:
    """Rank the things and places that may be shortcuts.

    Uses at most half of the images, so that others are left to test what it finds. With no
    `features`, things are grouped by their colour and shape, which misses faint ones.
    """
    images = predictor.task.labelled(images).in_review_order()
    images = images.take(range(min(_SAMPLE, (len(images) + 1) // 2)))
    scoring, grouping, removing, places = progress.split(
        ("Scoring a sample", 1),
        ("Looking for things that recur", 3),
        ("Taking each away", 5),
        ("Swapping the edges", 2),
    )
    context = AuditContext(predictor, images, settings, scoring)
    small = [_small(context, image) for image in context.everyone.tolist()]
    things = _by_patches(context, small, features, grouping) if features else _by_blobs(small)
    tested = _tested(context, small, things, removing)
    ranked: list[tuple[Suspect, Masks]] = []
    for suspect, masks in sorted(tested, key=lambda each: _interest(each[0]), reverse=True):
        if not any(_mostly_within(masks, better) for _, better in ranked):
            ranked.append((suspect, masks))
    # The places overlap, so only the first competes with the things.
    edges = sorted(_places(context, small, places), key=_interest, reverse=True)
    found = sorted([*(each for each, _ in ranked), *edges[:1]], key=_interest, reverse=True)
    return Suspects(
        [*found[: _SHOWN - 1], *edges[1:2]], tuple(case.name for case in context.images.cases)
    )


def _interest(suspect: Suspect) -> float:
    """Score a suspect for ranking.

    A model is meant to use the middle of the image, so that comes last. Taking away much of any
    image moves a model, so the same effect counts for more in a small thing.
    """
    effect = suspect.reaction * suspect.share**0.25 / (suspect.area + 0.02) ** 0.4
    return float(effect + 0.1 * (suspect.label_auc - 0.5) - 10 * suspect.in_the_middle)


def _small(context: AuditContext, image: int) -> Pixels:
    pixels = context.images.pixels(image)
    return resized(pixels, shape_within(pixels.shape, _SIDE))


def _by_patches(
    context: AuditContext, small: Sequence[Pixels], features: PatchFeatures, progress: Progress
) -> list[Masks]:
    """Return the most salient things, and those that go most with a label."""
    samples = [Sample(context.images, at) for at in context.everyone]
    described = dict(features.of(samples, progress))
    patches = [each for sample in samples if not isinstance(each := described[sample], ImageError)]
    if len(patches) < len(samples):
        raise context.images.changed_error("it can no longer be read")
    distinct: list[Masks] = []
    for thing in recurring_things(patches, _FEWEST, context.settings.seed):
        if not any(_mostly_within(thing.zones, other) for other in distinct):
            distinct.append(thing.zones)
    rest = sorted(distinct[_SALIENT:], key=lambda zones: -_link(context, zones)[0])
    return [
        {
            image: refined_outline(small[image], zone) if at < _MASKS else zone
            for at, (image, zone) in enumerate(zones.items())
        }
        for zones in (*distinct[:_SALIENT], *rest[:_LINKED])
    ]


def _by_blobs(small: Sequence[Pixels]) -> list[Masks]:
    shrunk = (resized(pixels, shape_within(pixels.shape, blobs.SIDE)) for pixels in small)
    seen = [(at, blob) for at, pixels in enumerate(shrunk) for blob in blobs.find_blobs(pixels)]
    if len(seen) < _FEWEST:
        return []
    features = np.array([blob.features for _, blob in seen])
    grouping = AgglomerativeClustering(None, linkage="average", distance_threshold=2.2)
    groups, things = grouping.fit_predict(features), []
    for members in (np.flatnonzero(groups == group) for group in np.unique(groups)):
        unusual = np.linalg.norm(features[members] - np.median(features[members], axis=0), axis=1)
        masks: Masks = {}
        for image, blob in (seen[at] for at in members[np.argsort(unusual)]):
            masks.setdefault(image, blob.mask)
        things.append(masks)
    return [masks for masks in things if len(masks) >= _FEWEST]


def _mostly_within(masks: Masks, others: Masks) -> bool:
    """Return whether a thing's typical examples are largely covered by another thing."""
    shares = [
        fit_mask(others[image], mask.shape)[mask].mean() if image in others else 0
        for image, mask in list(masks.items())[:_MASKS]
    ]
    return bool(np.mean(shares) > 0.5)


def _tested(
    context: AuditContext, small: Sequence[Pixels], things: Sequence[Masks], progress: Progress
) -> Iterator[tuple[Suspect, Masks]]:
    """Paint each thing out of its most typical images, and see how far the model moves.

    The same hole is also filled elsewhere in each image, since any fill moves it a little. What
    is left is lessened by its standard error, so that a chance effect ranks low.
    """

    def removal(image: int, mask: Mask) -> Request:
        return Request(image, Remove(RefinedMask.whole(Region((encode_mask(mask),)))))

    typical, requests = [list(masks.items())[:_MASKS] for masks in things], {}
    for at, examples in enumerate(typical):
        requests[f"{at}"] = [removal(image, mask) for image, mask in examples]
        requests[f"{at} sham"] = [removal(image, moved(mask, mask)[0]) for image, mask in examples]
    scored = context.scorer.score(requests, progress)
    for at, (masks, examples) in enumerate(zip(things, typical, strict=True)):
        auc, label = _link(context, masks)
        shifts = _shifts(context, scored[f"{at}"]) - _shifts(context, scored[f"{at} sham"])
        sure = np.abs(shifts.mean(axis=0)) - shifts.std(axis=0) / np.sqrt(len(shifts) - 1)
        shown = [(small[i], fit_mask(mask, small[i].shape)) for i, mask in examples]
        suspect = Suspect(
            name=Counter(blobs.name_of(*each) for each in shown).most_common(1)[0][0],
            fixed=False,
            in_the_middle=bool(np.mean([blobs.in_the_middle(m) for _, m in examples]) > 0.5),
            reaction=max(0.0, float(sure.max())),
            label_auc=auc,
            goes_with=label,
            share=len(masks) / len(small),
            area=float(np.mean([mask.mean() for _, mask in examples])),
            masks={
                context.images.cases[image].name: Origin("proposed", 1 - n / 100).stamped(mask)
                for n, (image, mask) in enumerate(examples)
            },
            pictures=[displayed(*each) for each in shown[:_PICTURES]],
        )
        yield suspect, masks


def _places(
    context: AuditContext, small: Sequence[Pixels], progress: Progress
) -> Iterator[Suspect]:
    if len(np.unique(context.labels)) < 2:
        return
    images = context.everyone[:_SWAPPED]
    donors = pairing.other_class(context, images, context.random("suspects"))
    parts = progress.split(*(("", 1) for _ in _PLACES))
    for (name, draw), part in zip(_PLACES.items(), parts, strict=True):
        region = Region((encode_mask(draw(_GRID)),))
        requests = [
            Request(at, Swap(region, donor)) for at, donor in zip(images, donors, strict=True)
        ]
        shifts = _shifts(context, context.scorer.score({name: requests}, part)[name])
        features = np.array([pixel_features(p, region.mask(p.shape), fixed=True) for p in small])
        told = probe(
            features, context.labels, context.patients, context.classes, context.random(name)
        )
        yield Suspect(
            name=name,
            fixed=True,
            in_the_middle=False,
            reaction=max(0.0, -float(shifts[images, context.labels[images]].mean())),
            label_auc=max(0.5, told.auc.value) if told.auc else 0.5,
            goes_with=None,
            share=1.0,
            area=float(draw(_GRID).mean()),
            masks={"": region.layers[0]},
            pictures=[displayed(p, region.mask(p.shape)) for p in small[:_PICTURES]],
        )


def _shifts(context: AuditContext, rows: Ints) -> Floats:
    before, after = context.untouched[context.scorer.images(rows)], context.scorer.log_scores(rows)
    return context.reader.standard(after) - context.reader.standard(before)


def _link(context: AuditContext, masks: Masks) -> tuple[float, str | None]:
    """Return how well a thing's presence tells the class that it suits best, and that class."""
    present, values = np.unique(context.labels), np.isin(context.everyone, list(masks))
    aucs = {
        at: float(roc_auc_score(context.labels == at, values)) for at in present if present[1:].size
    }
    best = max(aucs, key=aucs.__getitem__, default=None)
    return (0.5, None) if best is None else (aucs[best], context.classes[best])
