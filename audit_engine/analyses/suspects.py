"""For a user with no suspect: what recurs, moves the model, or goes with the label."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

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
from audit_engine.cues.refined_mask import RefinedMask
from audit_engine.data.cue import Region
from audit_engine.data.image import resized, shape_within
from audit_engine.data.image_set import ImageSet
from audit_engine.data.mask_origin import Origin
from audit_engine.data.masks import encode_mask
from audit_engine.inference.scorer import Request
from audit_engine.models.predictor import Predictor
from audit_engine.schema.marking import Suspect, Suspects
from audit_engine.schema.settings import Settings
from audit_engine.stats.probe import probe

_SAMPLE, _SWAPPED = 80, 32
_FEWEST, _MASKS, _PICTURES, _SHOWN = 4, 12, 4, 8
_GRID = (256, 256)
_PLACES: dict[str, Callable[[tuple[int, int]], Mask]] = {
    "border": shapes.border,
    "corners": shapes.corners,
    "top edge": lambda shape: np.indices(shape)[0] < 0.15 * shape[0],
    "bottom edge": lambda shape: np.indices(shape)[0] >= 0.85 * shape[0],
}


@dataclass(frozen=True)
class _Occurrence:
    image: int
    blob: blobs.Blob
    region: Region


def find_suspects(
    predictor: Predictor, images: ImageSet, settings: Settings, progress: Progress = SILENT
) -> Suspects:
    """Rank the things and places that may be shortcuts.

    Uses at most half of the images, so that others are left to test what it finds.
    """
    images = predictor.task.labelled(images).in_review_order()
    images = images.take(range(min(_SAMPLE, (len(images) + 1) // 2)))
    scoring, patches, places = progress.split(
        ("Scoring a sample", 1), ("Taking away whatever stands out", 4), ("Swapping the edges", 2)
    )
    context = AuditContext(predictor, images, settings, scoring)
    found = [*_recurring(context, patches), *_places(context, places)]
    ranked = sorted(found, key=_interest, reverse=True)[:_SHOWN]
    return Suspects(ranked, tuple(case.name for case in context.images.cases))


def _interest(suspect: Suspect) -> float:
    """Score a suspect for ranking.

    A model is meant to use the middle of the image, so that comes last.
    """
    interest = suspect.reaction * suspect.share**0.25 + 0.2 * (suspect.label_auc - 0.5)
    return float(interest - suspect.in_the_middle)


def _small(context: AuditContext, image: int) -> Pixels:
    pixels = context.images.pixels(image)
    return resized(pixels, shape_within(pixels.shape, blobs.SIDE))


def _recurring(context: AuditContext, progress: Progress) -> Iterator[Suspect]:
    finding, removing = progress.split(("", 1), ("", 3))
    seen: list[_Occurrence] = []
    for image in context.everyone.tolist():
        finding(image / len(context.everyone))
        found = blobs.find_blobs(_small(context, image))
        seen += [_Occurrence(image, blob, Region((encode_mask(blob.mask),))) for blob in found]
    if len(seen) < _FEWEST:
        return
    requests = [Request(each.image, Remove(RefinedMask.whole(each.region))) for each in seen]
    shifts = _shifts(context, context.scorer.score({"blobs": requests}, removing)["blobs"])
    features = np.array([each.blob.features for each in seen])
    grouping = AgglomerativeClustering(None, linkage="average", distance_threshold=2.2)
    groups = grouping.fit_predict(features)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        has_it = np.isin(context.everyone, [seen[at].image for at in members])
        if has_it.sum() < _FEWEST:
            continue
        unusual = np.linalg.norm(features[members] - np.median(features[members], axis=0), axis=1)
        typical: dict[int, _Occurrence] = {}
        for at in members[np.argsort(unusual)]:
            typical.setdefault(seen[at].image, seen[at])
        examples = list(typical.values())
        auc, label = _best_class(context, has_it.astype(float))
        yield Suspect(
            name=Counter(each.blob.words for each in examples).most_common(1)[0][0],
            fixed=False,
            in_the_middle=bool(np.mean([each.blob.in_the_middle for each in examples]) > 0.5),
            reaction=float(np.abs(shifts[members].mean(axis=0)).max()),
            label_auc=auc,
            goes_with=label,
            share=float(has_it.mean()),
            masks={
                context.images.cases[each.image].name: Origin("proposed", 1 - at / 100).stamped(
                    each.blob.mask
                )
                for at, each in enumerate(examples[:_MASKS])
            },
            pictures=[
                displayed(_small(context, e.image), e.blob.mask) for e in examples[:_PICTURES]
            ],
        )


def _places(context: AuditContext, progress: Progress) -> Iterator[Suspect]:
    if len(np.unique(context.labels)) < 2:
        return
    images = context.everyone[:_SWAPPED]
    donors = pairing.other_class(context, images, context.random("suspects"))
    small = [_small(context, image) for image in context.everyone.tolist()]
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
            masks={"": region.layers[0]},
            pictures=[displayed(p, region.mask(p.shape)) for p in small[:_PICTURES]],
        )


def _shifts(context: AuditContext, rows: Ints) -> Floats:
    before, after = context.untouched[context.scorer.images(rows)], context.scorer.log_scores(rows)
    return context.reader.standard(after) - context.reader.standard(before)


def _best_class(context: AuditContext, values: Floats) -> tuple[float, str | None]:
    present = np.unique(context.labels)
    aucs = {
        at: float(roc_auc_score(context.labels == at, values)) for at in present if present[1:].size
    }
    best = max(aucs, key=aucs.__getitem__, default=None)
    return (0.5, None) if best is None else (aucs[best], context.classes[best])
