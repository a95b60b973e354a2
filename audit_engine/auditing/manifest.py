"""Listing every file that an audit read, for inputs.json."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from audit_engine.auditing.inputs import AuditInputs
from audit_engine.auditing.material import Material
from audit_engine.data.cue import Cue, MaskSource
from audit_engine.inference.library import Library
from audit_engine.schema import TEST_SET, TRAINING_SET
from audit_engine.schema.provenance import Manifest, Masks, OtherSet, Source, file_digest


def manifest_of(
    inputs: AuditInputs, material: Material, libraries: Mapping[str, Library]
) -> Manifest:
    def masks(source: MaskSource, cues: Sequence[Cue]) -> Masks:
        digests = {file: digest for cue in cues for file, digest in cue.digests.items()}
        return Masks(
            **dict(Source.at(source.path, digests)),
            fixed=source.fixed,
            exact_names=source.exact_names,
            suggested_by=source.suggested_by,
        )

    def table(path: Path | None) -> Source | None:
        return Source.at(path, {"": file_digest(path)}) if path else None

    def images(name: str) -> Source:
        return Source.at(libraries[name].dataset.folder, libraries[name].files)

    extras = inputs.extras
    home, marked = material.home, [material.home, *material.external.values()]
    sets = {
        source.name: OtherSet(images=images(source.name), labels=table(source.table))
        for source in extras.external
    }
    if material.training:
        sets[TRAINING_SET] = OtherSet(
            images=images(TRAINING_SET),
            labels=table(extras.training.table if extras.training else None),
            given=extras.training is not None,
        )
    elif extras.training:  # It was not read, but an export must still say where it is.
        unread = Source.at(extras.training.folder, {})
        sets[TRAINING_SET] = OtherSet(images=unread, labels=table(extras.training.table))
    return Manifest(
        model=inputs.model.source,
        images=images(TEST_SET),
        labels=table(home.dataset.table),
        cues={
            source.name: masks(source, [each.cues[at] for each in marked])
            for at, source in enumerate(extras.cues)
        },
        anatomy=masks(extras.anatomy, [home.anatomy]) if extras.anatomy and home.anatomy else None,
        sets=sets,
    )
