"""inputs.json: listing every file that an audit read, and finding those files again."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from audit_engine.base.errors import InputError
from audit_engine.base.files import file_digest
from audit_engine.base.names import quoted
from audit_engine.data.cue import Cue
from audit_engine.data.image_set import ImageSet
from audit_engine.models import hub
from audit_engine.schema import TEST_SET, TRAINING_SET
from audit_engine.schema.card import ModelCard
from audit_engine.schema.provenance import Manifest, Masks, SetFiles, Source
from audit_engine.schema.settings import Settings
from audit_engine.schema.sources import MaskSource
from audit_engine.spec import AuditSpec

Saved = TypeVar("Saved", bound=Source)


def manifest_of(spec: AuditSpec, model: Source, sets: Sequence[ImageSet]) -> Manifest:
    """List the inputs. `sets` have their checksums, and the audited one comes first."""

    def masks(source: MaskSource, cues: Sequence[Cue]) -> Masks:
        digests = {file: digest for cue in cues for file, digest in cue.digests.items()}
        return Masks(
            **dict(Source.at(source.path, digests)),
            fixed=source.fixed,
            exact_names=source.exact_names,
            suggested_by=source.suggested_by,
            label=source.label,
        )

    def table(path: Path | None) -> Source | None:
        return Source.at(path, {"": file_digest(path)}) if path else None

    test_set = sets[0]
    read = {s.name: Source.at(s.folder, {case.name: case.digest for case in s.cases}) for s in sets}
    # Training images may not have been read, but an export must still say where they are.
    others = {
        source.name: SetFiles(
            images=read.get(source.name) or Source.at(source.folder, {}), labels=table(source.table)
        )
        for source in spec.sets[1:]
    }
    if TRAINING_SET in read and not spec.training:
        others[TRAINING_SET] = SetFiles(images=read[TRAINING_SET], given=False)
    return Manifest(
        model=model,
        images=read[TEST_SET],
        labels=table(test_set.table),
        cues={
            source.name: masks(source, [each.cues[at] for each in sets if each.cues])
            for at, source in enumerate(spec.cues)
        },
        anatomy=masks(spec.anatomy, [test_set.anatomy])
        if spec.anatomy and test_set.anatomy
        else None,
        sets=others,
    )


def model_name(manifest: Manifest, card: ModelCard | None) -> str | None:
    """Return the stem of the model's file, or its folder's name. A closed model has neither."""
    if card is None or manifest.model.path is None:
        return None
    path = Path(manifest.model.path.replace("\\", "/"))  # It may have been saved on Windows.
    return path.stem if "" in manifest.model.files else hub.display_name(path)


def saved_spec(
    folder: Path,
    settings: Settings,
    *,
    model: Path | None = None,
    data: Path | None = None,
    labels: Path | None = None,
    cues: Mapping[str, Path] | None = None,
    anatomy: Path | None = None,
    external: Mapping[str, Path] | None = None,
    train: Path | None = None,
    project: AuditSpec | None = None,
) -> AuditSpec:
    """Return the spec of the audit or export in `folder`. The keywords name inputs that have moved.

    One that is not where it was is taken from the `project` that holds the audit.
    Raises InputError for an input that cannot be found.
    """
    manifest, cues, external = Manifest.load(folder), cues or {}, external or {}
    if project:
        manifest = _completed(manifest, folder, project)

    def find(saved: Source, moved: Path | None, option: str) -> Path:
        path = moved or manifest.locate(saved, folder)
        if path is None or not path.exists():
            cause = f"{path} does not exist." if path else "The model was not a file."
            raise InputError(cause, f"Say where it is now with {option}.")
        return path

    def masks(name: str, saved: Masks, moved: Path | None, option: str) -> MaskSource:
        path = find(saved, moved, option) if moved or saved.path else None
        return MaskSource(
            name, path, saved.fixed, saved.exact_names, saved.suggested_by, saved.label
        )

    sets = dict(manifest.sets)
    training = sets.pop(TRAINING_SET, None)
    for what, moved, known in (("cue", cues, manifest.cues), ("set", external, sets)):
        if unknown := [name for name in moved if name not in known]:
            raise InputError(
                f"There is no {what} {quoted(unknown)}.", f"The {what}s are {quoted(known)}."
            )
    located = {n: manifest.locate(s.labels, folder) for n, s in manifest.sets.items() if s.labels}
    tables = {name: path for name, path in located.items() if path}
    train_labels = tables.pop(TRAINING_SET, None)
    return AuditSpec.of(
        data=find(manifest.images, data, "--data"),
        labels=find(manifest.labels, labels, "--labels") if manifest.labels else labels,
        model=find(manifest.model, model, "--model"),
        cues={n: masks(n, m, cues.get(n), f"--cue {n}=PATH") for n, m in manifest.cues.items()},
        anatomy=masks("anatomy", manifest.anatomy, anatomy, "--anatomy")
        if manifest.anatomy
        else None,
        external={
            n: find(s.images, external.get(n), f"--external {n}=DIR") for n, s in sets.items()
        },
        external_labels=tables,
        train=find(training.images, train, "--train") if training and training.given else None,
        train_labels=train_labels,
        settings=settings,
    )


def _completed(manifest: Manifest, folder: Path, project: AuditSpec) -> Manifest:
    """Return the manifest with the project's own path for each input that has gone."""

    def placed(saved: Saved, now: object) -> Saved:
        old = manifest.locate(saved, folder)
        has_gone = old is not None and not old.exists()
        return saved.changed(path=str(now)) if has_gone and isinstance(now, Path) else saved

    masks = {each.name: each.path for each in project.cues}
    sources, sets = {each.name: each for each in project.sets}, dict(manifest.sets)
    for name in sets.keys() & sources.keys():
        files, now = sets[name], sources[name]
        labels = files.labels and placed(files.labels, now.table)
        sets[name] = files.changed(images=placed(files.images, now.folder), labels=labels)
    return manifest.changed(
        model=placed(manifest.model, project.model.model),
        images=placed(manifest.images, project.images.folder),
        labels=manifest.labels and placed(manifest.labels, project.images.table),
        cues={name: placed(each, masks.get(name)) for name, each in manifest.cues.items()},
        anatomy=manifest.anatomy
        and placed(manifest.anatomy, project.anatomy and project.anatomy.path),
        sets=sets,
    )
