"""Looking into the model's mistakes: which are alike, and the subgroups that the auditor tags."""

import numpy as np

from audit_engine.analyses.context import AuditContext
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.image import ImageError
from audit_engine.data.image_set import ImageSet
from audit_engine.inference.patch_features import PatchFeatures
from audit_engine.inference.sample import Sample
from audit_engine.schema import TaggedGroup

_FEWEST, _MOST_GROUPS = 3, 8


def alike(
    images: ImageSet, features: PatchFeatures, progress: Progress = SILENT
) -> list[list[str]]:
    """Group images by their looks, the largest group first. One that fits no group is in none.

    An image is described by the peak of each feature. A mean would lose a small mark.
    """
    from sklearn.cluster import AgglomerativeClustering  # Slow to import.
    from sklearn.preprocessing import normalize, scale

    (describing,) = progress.split(("Comparing the images", 1))
    samples = [Sample(images, at) for at in range(len(images))]
    described = {
        sample.name: patches.max(axis=(0, 1))
        for sample, patches in features.of(samples, describing)
        if not isinstance(patches, ImageError)
    }
    names = [case.name for case in images.cases if case.name in described]
    if len(names) < 2 * _FEWEST:
        return []
    count = int(np.clip(round((len(names) / 2) ** 0.5), 2, _MOST_GROUPS))
    points = normalize(scale(np.array([described[name] for name in names], dtype=np.float64)))
    numbers = AgglomerativeClustering(count).fit_predict(points)
    groups = ([names[at] for at in np.flatnonzero(numbers == each)] for each in range(count))
    return sorted((group for group in groups if len(group) >= _FEWEST), key=len, reverse=True)


def tagged_groups(context: AuditContext) -> tuple[TaggedGroup, ...]:
    """Return the performance in each tagged subgroup, and outside it.

    They set no finding: a group that was picked from among the mistakes is bound to do badly.
    """
    names, groups = [case.name for case in context.images.cases], list[TaggedGroup]()
    for name, members in context.settings.tagged_groups.items():
        inside, key = np.isin(names, members), f"tagged{len(groups) + 1}"
        tagged, others = np.flatnonzero(inside), np.flatnonzero(~inside)
        if len(tagged):
            groups.append(
                TaggedGroup(
                    name=name,
                    tagged=context.performance(key, tagged),
                    others=context.performance(f"{key}.others", others) if len(others) else None,
                )
            )
    return tuple(groups)
