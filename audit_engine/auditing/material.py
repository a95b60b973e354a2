"""Reading an audit's sets of images, and each one's masks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from audit_engine.auditing.inputs import AuditInputs
from audit_engine.base.errors import InputError
from audit_engine.base.names import path_parts, plain, without_suffix
from audit_engine.base.progress import Progress
from audit_engine.data.cue import Cue, MaskSource, load_cue
from audit_engine.data.image_set import ImageSet
from audit_engine.data.mask_matching import Share
from audit_engine.data.sets import load_external, load_training, naming, training_part
from audit_engine.data.task import Task, disease_number
from audit_engine.schema import TRAINING_SET
from audit_engine.schema.settings import Settings


@dataclass(frozen=True)
class MarkedSet:
    """Images labelled by the model's task, with the cues as they are marked on them."""

    dataset: ImageSet
    cues: Sequence[Cue]
    anatomy: Cue | None = None

    def narrowed_to(self, dataset: ImageSet) -> "MarkedSet":
        """The same, once some images have proved unreadable."""
        kept = {case.name for case in dataset.cases}
        flags = [case.name in kept for case in self.dataset.cases]
        anatomy = self.anatomy.only(flags) if self.anatomy else None
        return MarkedSet(dataset, [cue.only(flags) for cue in self.cues], anatomy)


@dataclass(frozen=True)
class Material:
    home: MarkedSet
    external: dict[str, MarkedSet]
    training: ImageSet | None
    sampled_from: int | None = None
    """In a quick look, the size of the whole home set."""


def read_material(inputs: AuditInputs, settings: Settings, progress: Progress) -> Material:
    """Whatever cannot work is refused here, before any slow step starts."""
    _check(inputs, settings)
    task, given, extras = inputs.model.task, inputs.dataset, inputs.extras
    sets, masks = progress.split(("Reading the other images", 1), ("Reading the masks", 1))
    *parts, last = sets.split(*(("", 1) for _ in range(len(extras.external) + 1)))
    home, others = task.labelled(given), {}
    for source, part in zip(extras.external, parts, strict=True):
        found = load_external(source, given, task.rules, task.own, part)
        with naming(source.name):
            others[source.name] = task.labelled(found)
    training = None
    if "data" in settings.steps and extras.training:
        training = load_training(extras.training, given, task.rules, task.own, last)
    elif "data" in settings.steps:
        training = training_part(given, task.rules, task.own)
    beside = (each for each in (*others.values(), training) if each and each.folder != home.folder)
    served = sum(len(each) for each in beside if each.table == home.table)
    home = replace(home, unmatched_rows=max(0, home.unmatched_rows - served))

    shares = shares_of(home, others)
    sources = [*extras.cues, *filter(None, [extras.anatomy])]
    loaded = [
        load_cue(source, home, part, shares[None])
        for source, part in zip(sources, masks.split(*(("", 1) for _ in sources)), strict=True)
    ]
    external = {
        name: MarkedSet(dataset, [cue_in(s, dataset, shares[name]) for s in extras.cues])
        for name, dataset in others.items()
    }
    for at, cue in enumerate(loaded[: len(extras.cues)]):
        used = {file for each in external.values() for file in each.cues[at].digests}
        unmatched = cue.unmatched_masks - len(shares[None].of(sorted(used - set(cue.digests))))
        loaded[at] = replace(cue, unmatched_masks=max(0, unmatched))
    marked = MarkedSet(home, loaded[: len(extras.cues)], loaded[-1] if extras.anatomy else None)
    return Material(marked, external, training and _relabelled(training, task))


def _check(inputs: AuditInputs, settings: Settings) -> None:
    classes, extras = inputs.model.task.classes, inputs.extras
    binary = disease_number(classes, settings.disease) is not None
    if not binary and (settings.disease or settings.prevalence or settings.threshold != 0.5):
        raise InputError(
            f"A disease class, threshold or prevalence needs a model with two classes, and this "
            f"one has {len(classes)}.",
            "Leave those settings out: the model's answer is then its highest score.",
        )
    for what, sources in (("cue", extras.cues), ("set", extras.external)):
        names = [plain(source.name) for source in sources]
        if len(set(names) - {"", TRAINING_SET}) < len(names):
            raise InputError(
                f"A {what}'s name is blank or repeated.", f"Give each {what} a name of its own."
            )


def shares_of(home: ImageSet, others: dict[str, ImageSet]) -> dict[str | None, Share]:
    """The sets use the same mask folders, and may use the same file names. None is the home set."""
    classes = {path_parts(name)[0] for name in home.every_name()}
    folders = {
        name: {part for text in (name, dataset.folder.resolve().name) for part in path_parts(text)}
        for name, dataset in others.items()
    }
    own = {
        name: parts
        - classes
        - {home.folder.resolve().name.casefold()}
        - {part for other, theirs in folders.items() if other != name for part in theirs}
        for name, parts in folders.items()
    }
    every = frozenset(part for parts in own.values() for part in parts)
    stems = {
        name: {without_suffix(path_parts(image)[-1]) for image in dataset.every_name()}
        for name, dataset in [(None, home), *others.items()]
    }
    shares: dict[str | None, Share] = {None: Share(other_folders=every)}
    for name, parts in own.items():
        taken = frozenset(stem for other in stems if other != name for stem in stems[other])
        shares[name] = Share(frozenset(parts), every - parts, taken, optional=True)
    return shares


def cue_in(source: MaskSource, dataset: ImageSet, share: Share) -> Cue:
    """A project's masks are all for its own images."""
    painted_here = source.exact_names and not source.fixed
    return load_cue(replace(source, path=None) if painted_here else source, dataset, share=share)


def _relabelled(training: ImageSet, task: Task) -> ImageSet:
    """Training images are only compared, so one whose label is not understood keeps none."""
    outcome: dict[str, str] = {}
    for label, case in {case.label: case for case in training.cases if case.label}.items():
        try:
            outcome[label] = task.outcomes(replace(training, cases=(case,)))[label]
        except InputError:
            continue
    cases = tuple(replace(case, label=outcome.get(case.label, "")) for case in training.cases)
    return replace(training, cases=cases)
