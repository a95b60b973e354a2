"""Reading the training images and their masks, and choosing among them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from audit_engine.analyses.leakage import readable
from audit_engine.base.arrays import Flags
from audit_engine.base.errors import InputError
from audit_engine.base.names import plain, quoted
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.attributes import Attribute, read_attribute
from audit_engine.data.identifiers import is_origin
from audit_engine.data.image_set import ImageSet
from audit_engine.data.mask_files import load_cue
from audit_engine.data.sets import load_beside, load_masks, naming
from audit_engine.data.task import Task
from audit_engine.inference.cache import Cache
from audit_engine.schema import TRAINING_SET
from audit_engine.spec import AuditSpec
from audit_engine.stats.balance import in_turns, joint_codes


def read_training_images(
    spec: AuditSpec, as_read: ImageSet, task: Task, cache: Cache, progress: Progress
) -> ImageSet:
    """Return the labelled, readable ones. The table of the audited images may serve them too."""
    assert spec.training
    listing, reading = progress.split(("", 1), ("", 2))
    found = load_beside(spec.training, as_read, task.rules, task.own, listing, must_label=True)
    with naming(TRAINING_SET):
        blank = {at: "it has no label" for at, case in enumerate(found.cases) if not case.label}
        return decodable(task.labelled(found.without(blank)), cache, reading)


def decodable(images: ImageSet, cache: Cache, progress: Progress = SILENT) -> ImageSet:
    """Return the images that can be decoded, with their checksums."""
    hashing, decoding = progress.split(("", 1), ("", 5))
    return readable(images.with_checksums(hashing), cache, decoding)[0]


def with_training_masks(
    training: ImageSet, spec: AuditSpec, audited: Sequence[ImageSet]
) -> ImageSet:
    """Add each cue's own training masks, or else any for these images among the audit's."""
    given, cues = {plain(source.name): source for source in spec.training_masks}, []
    with naming(TRAINING_SET):
        for source in spec.cues:
            if own := given.pop(plain(source.name), None):
                cues.append(load_cue(replace(own, name=source.name), training))
            else:
                cues.append(load_masks(source, training, [*audited, training]))
        cues += [load_cue(source, training) for source in given.values()]
    return replace(training, cues=tuple(cues))


def sites_of(images: ImageSet, column: str | None) -> list[Attribute]:
    """Return the chosen column, or else all that name a site or device, fewest values first."""
    columns = {images.headings.get(name, name): name for name in images.attribute_names()}
    chosen = [name for name in columns if is_origin(name)]
    if column:
        chosen = [name for name in columns if plain(name) == plain(column)]
    found = [
        read_attribute(
            name,
            [case.attributes.get(columns[name], "") for case in images.cases],
            patients=images.patients,
            chosen=[column or ""],
        )
        for name in chosen
    ]
    usable = [each for each in found if isinstance(each, Attribute)]
    if column and not usable:
        raise InputError(
            f'The training images have no column "{column}" with several sites.',
            f"Choose one of {quoted(columns)}." if columns else "Give them a label table.",
        )
    return sorted(usable, key=lambda site: len(site.values))


def keep_only(training: ImageSet, kept: Flags, reason: str) -> ImageSet:
    """List the other images as skipped, and drop any cue that is then marked on none."""
    training = training.without(dict.fromkeys(np.flatnonzero(~kept).tolist(), reason))
    return replace(training, cues=tuple(cue for cue in training.cues if cue.regions))


def balanced_sample(training: ImageSet, most: int, seed: int) -> ImageSet:
    """Take from each class with and without each cue in turn, so that a rare kind is kept whole."""
    kinds = joint_codes(len(training), training.labels, *(cue.marked for cue in training.cues))
    order = in_turns(kinds, np.random.default_rng([seed, 5]).permutation(len(kinds)))
    return keep_only(training, np.isin(np.arange(len(order)), order[:most]), "it was not sampled")
