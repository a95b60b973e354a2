"""Finding the inputs of a saved audit or export again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from audit_engine.auditing.inputs import Extras
from audit_engine.base.errors import InputError
from audit_engine.base.names import quoted
from audit_engine.data.cue import MaskSource
from audit_engine.data.sets import SetSource
from audit_engine.schema import TRAINING_SET
from audit_engine.schema.provenance import Manifest, Masks, Source


@dataclass(frozen=True)
class Moved:
    """Inputs that are no longer where they were."""

    model: Path | None = None
    data: Path | None = None
    labels: Path | None = None
    cues: Mapping[str, Path] = field(default_factory=dict)
    anatomy: Path | None = None
    sets: Mapping[str, Path] = field(default_factory=dict)
    training: Path | None = None


@dataclass(frozen=True)
class SavedInputs:
    manifest: Manifest
    folder: Path
    """Where the manifest is now."""
    moved: Moved

    def model(self) -> Path:
        return self._find(self.manifest.model, self.moved.model, "--model")

    def data(self) -> Path:
        return self._find(self.manifest.images, self.moved.data, "--data")

    def table(self) -> Path | None:
        saved = self.manifest.labels
        return self._find(saved, self.moved.labels, "--labels") if saved else self.moved.labels

    def cues(self) -> list[MaskSource]:
        saved = self.manifest.cues
        if unknown := [name for name in self.moved.cues if name not in saved]:
            raise InputError(
                f"There is no cue {quoted(unknown)}.", f"The cues are {quoted(saved)}."
            )
        return [
            self._masks(name, masks, self.moved.cues.get(name), f"--cue {name}=PATH")
            for name, masks in saved.items()
        ]

    def anatomy(self) -> MaskSource | None:
        saved = self.manifest.anatomy
        return self._masks("anatomy", saved, self.moved.anatomy, "--anatomy") if saved else None

    def external(self) -> list[SetSource]:
        names = [name for name in self.manifest.sets if name != TRAINING_SET]
        if unknown := [name for name in self.moved.sets if name not in self.manifest.sets]:
            raise InputError(
                f"There is no set {quoted(unknown)}.", f"The sets are {quoted(names)}."
            )
        return [
            self._set(name, self.moved.sets.get(name), f"--external {name}=DIR") for name in names
        ]

    def training(self) -> SetSource | None:
        saved = self.manifest.sets.get(TRAINING_SET)
        return (
            self._set(TRAINING_SET, self.moved.training, "--train")
            if saved and saved.given
            else None
        )

    def _set(self, name: str, given: Path | None, option: str) -> SetSource:
        saved = self.manifest.sets[name]
        folder = self._find(saved.images, given, option)
        table = self.manifest.locate(saved.labels, self.folder) if saved.labels else None
        return SetSource(name, folder, table)

    def extras(self, *, synthetic: bool = False) -> Extras:
        return Extras(self.cues(), self.anatomy(), self.external(), self.training(), synthetic)

    def _masks(self, name: str, saved: Masks, given: Path | None, option: str) -> MaskSource:
        path = self._find(saved, given, option) if given or saved.path else None
        return MaskSource(name, path, saved.fixed, saved.exact_names, saved.suggested_by)

    def _find(self, saved: Source, given: Path | None, option: str) -> Path:
        path = given or self.manifest.locate(saved, self.folder)
        if path is None or not path.exists():
            cause = f"{path} does not exist." if path else "The model was not a file."
            raise InputError(cause, f"Say where it is now with {option}.")
        return path
