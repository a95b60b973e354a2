"""What an audit is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from audit_engine.base.errors import InputError
from audit_engine.base.names import quoted
from audit_engine.data.cue import MaskSource
from audit_engine.data.image_set import ImageSet
from audit_engine.data.sets import SetSource
from audit_engine.models.local import LocalModel
from audit_engine.models.scoring import Scoring
from audit_engine.schema import TRAINING_SET


@dataclass(frozen=True)
class Extras:
    """All that an audit may be given besides its model and its images."""

    cues: Sequence[MaskSource] = ()
    anatomy: MaskSource | None = None
    external: Sequence[SetSource] = ()
    training: SetSource | None = None
    synthetic: bool = False

    @classmethod
    def named(
        cls,
        cues: Mapping[str, str | Path] | None,
        anatomy: str | Path | None = None,
        external: Mapping[str, str | Path] | None = None,
        external_labels: Mapping[str, str | Path] | None = None,
        train: str | Path | None = None,
        train_labels: str | Path | None = None,
    ) -> "Extras":
        folders = {**(external or {}), **({TRAINING_SET: train} if train else {})}
        tables = {
            **(external_labels or {}),
            **({TRAINING_SET: train_labels} if train_labels else {}),
        }
        if strays := [name for name in tables if name not in folders]:
            raise InputError(
                f"There is a label table for {quoted(strays)}, but no such folder of images.",
                "Name the folder too, under the same name.",
            )
        sets = [
            SetSource(name, Path(folder), Path(tables[name]) if name in tables else None)
            for name, folder in folders.items()
        ]
        return cls(
            [MaskSource.at(name, Path(path)) for name, path in (cues or {}).items()],
            None if anatomy is None else MaskSource.at("anatomy", Path(anatomy)),
            sets[: len(external or ())],
            sets[-1] if train else None,
        )


@dataclass(frozen=True)
class AuditInputs:
    model: Scoring | LocalModel
    dataset: ImageSet
    extras: Extras

    def folders(self) -> list[Path]:
        """Where nothing may be written."""
        extras = self.extras
        masks = (source.path for source in (*extras.cues, extras.anatomy) if source and source.path)
        sets = (source.folder for source in (*extras.external, extras.training) if source)
        return [self.dataset.folder, *masks, *sets]
