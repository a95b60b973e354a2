"""The content of project.json. Every later release must read what this one writes."""

from collections.abc import Mapping
from typing import Literal, Self

from pydantic import Field

from audit_engine.schema.card import ModelCard
from audit_engine.schema.record import Record
from audit_engine.schema.settings import Criteria, Settings
from audit_engine.schema.sources import ImageSource, folder_in_set

PROJECT_FORMAT = 1

CueKind = Literal["per_image", "fixed", "anatomy"]


class CueEntry(Record):
    id: str = Field(pattern=r"^[a-z0-9][a-z0-9-]*$")
    """The name of its folder under `masks/`. It stays when the cue is renamed."""
    name: str
    colour: str = Field(pattern=r"^#[0-9a-fA-F]{6}$")
    kind: CueKind = "per_image"
    suggested_by: tuple[str, ...] = ()
    """The images from which CueCheck suggested it, if it did."""

    def in_set(self, name: str | None) -> "CueEntry":
        """Return the cue as it is painted on another set. A fixed region is the same in all."""
        if name is None or self.kind == "fixed":
            return self
        return self.changed(id=folder_in_set(self.id, name))


class RivalEntry(Record):
    """A model to compare with the project's own."""

    model: str
    card: ModelCard


class View(Record):
    """Where the user left off, and what they have seen of the model."""

    step: int = Field(default=0, ge=0, le=3)
    image: str | None = None
    cue: str | None = None
    image_set: str | None = None
    """The set that is being marked, if not the audited one."""
    answered: tuple[str, ...] = ()
    """The images for which the user has seen what the model says."""
    previewed: tuple[tuple[str, str], ...] = ()
    """The masks, by folder and image, whose effect on the model the user has seen."""
    reviewing: bool = False
    """No longer used. Version 0.4.0 saved it."""


class ProjectState(Record):
    """Paths are relative to the project's folder when they lie inside it, and absolute if not."""

    format: int = PROJECT_FORMAT
    model: str | None = None
    card: ModelCard | None = None
    closed: bool = False
    """The model runs at its vendor's, and `scores` is the table that came back."""
    scores: str | None = None
    data: str | None = None
    labels: str | None = None
    cues: tuple[CueEntry, ...] = ()
    external: tuple[ImageSource, ...] = ()
    training: ImageSource | None = None
    training_masks: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    """By cue id, a folder of masks for the training images."""
    rivals: tuple[RivalEntry, ...] = ()
    settings: Settings = Settings()
    synthetic: bool = False
    first_criteria: Criteria | None = None
    """Those in force when an audit, comparison or repair was first started."""
    moved: dict[str, str] = {}  # noqa: RUF012
    """By the path of each input that was found again by its content, the path that it first had."""
    view: View = View()

    def with_paths(self, paths: Mapping[str, str]) -> Self:
        """Return the state with each input that is at one of these paths at the path given."""

        def new(path: str | None) -> str | None:
            return path and paths.get(path, path)

        def moved(source: ImageSource) -> ImageSource:
            return source.changed(data=new(source.data), labels=new(source.labels))

        def labelled(path: str) -> str:
            place, sign, label = path.rpartition("#")
            return paths[place] + sign + label if place in paths else paths.get(path, path)

        return self.changed(
            **{name: new(getattr(self, name)) for name in ("model", "scores", "data", "labels")},
            external=tuple(map(moved, self.external)),
            training=self.training and moved(self.training),
            training_masks={cue: labelled(path) for cue, path in self.training_masks.items()},
            rivals=tuple(rival.changed(model=new(rival.model)) for rival in self.rivals),
        )

    def after_move(self, paths: Mapping[str, str]) -> Self:
        """Return the state with these inputs, whose content is the same, at their new paths."""
        first = {new: self.moved.get(old, old) for old, new in paths.items()}
        kept = {path: was for path, was in self.moved.items() if path not in paths}
        return self.with_paths(paths).changed(moved=kept | first)
