"""Reading the training images and their masks, for a repair or for fixing the data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from audit_engine.analyses.leakage import drop_unreadable
from audit_engine.auditing.material import cue_in, shares_of
from audit_engine.base.names import plain
from audit_engine.base.progress import Progress
from audit_engine.data.cue import MaskSource, load_cue
from audit_engine.data.image_set import ImageSet
from audit_engine.data.mask_matching import EVERY_FILE
from audit_engine.data.sets import SetSource, load_training, naming
from audit_engine.data.splits import TRAINING
from audit_engine.data.task import Task
from audit_engine.inference.cache import Cache
from audit_engine.inference.library import Library
from audit_engine.schema import TEST_SET, TRAINING_SET
from audit_engine.workflows.repair.request import RepairRequest
from audit_engine.workflows.repair.training_set import TrainingSet


def read_training(
    source: SetSource,
    home: ImageSet,
    task: Task,
    request: RepairRequest,
    store: Cache,
    progress: Progress,
) -> TrainingSet:
    """Beside the audited images, `home`, whose label table may serve them too."""
    listing, reading = progress.split(("", 1), ("", 2))
    found = load_training(source, home, task.rules, task.own, listing, must_label=True)
    with naming(TRAINING_SET):
        blank = {at: "it has no label" for at, case in enumerate(found.cases) if not case.label}
        return readable(task.labelled(found.without(blank)), task, request, store, reading)


def readable(
    dataset: ImageSet, task: Task, request: RepairRequest, store: Cache, progress: Progress
) -> TrainingSet:
    noting, decoding = progress.split(("", 1), ("", 5))
    library = Library(dataset, store, noting)
    drop_unreadable(library, decoding)
    return TrainingSet(library, task.classes, site_column=request.site_column)


def with_masks(
    training: TrainingSet,
    own: Sequence[MaskSource],
    audited: Sequence[MaskSource] = (),
    sets: Mapping[str, ImageSet] | None = None,
) -> TrainingSet:
    """Each cue's own masks, or else any for these images among those of the audited `sets`."""
    dataset, given = training.dataset, {plain(source.name): source for source in own}
    others = {**(sets or {}), TRAINING_SET: dataset}
    share = EVERY_FILE
    if sets:  # The audited folder's other parts may be these very images.
        share = shares_of(replace(others.pop(TEST_SET), other_splits=()), others)[TRAINING_SET]
        share = replace(share, own_folders=share.own_folders | set(TRAINING))
    with naming(TRAINING_SET):
        cues = [
            load_cue(replace(mine, name=source.name), dataset)
            if (mine := given.pop(plain(source.name), None))
            else cue_in(source, dataset, share)
            for source in audited
        ]
        return replace(training, cues=[*cues, *(load_cue(s, dataset) for s in given.values())])
