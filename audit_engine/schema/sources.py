"""Where a model, a set of images and a cue's masks are to be found."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from audit_engine.base.errors import InputError, TrustError
from audit_engine.schema.card import ModelCard
from audit_engine.schema.record import Record


@dataclass(frozen=True)
class ModelSource:
    """A model to open, with its card and what the user has allowed."""

    model: Path | Callable[..., Any] | None
    """A file, folder or hub name, or a module or function. None if there is none yet."""
    card: ModelCard | None = None
    trusted: bool = False
    accept_guess: bool = False
    closed: bool = False
    """It runs at its vendor's, and `model` is the table of scores that came back."""

    @property
    def path(self) -> Path:
        """The file or folder, for code that is only ever given one."""
        assert isinstance(self.model, Path)
        return self.model

    def require_trust(self, because: str) -> None:
        """Raise TrustError unless the user has allowed this file to run code."""
        if not self.trusted:
            raise TrustError(
                f"{self.path.name} {because}, so opening it could run code on this computer.",
                "If you trust its source, allow it with --trust-model (in Python, "
                "trust_model=True).",
            )


class ImageSource(Record):
    """A folder of images and its label table. It is saved in project.json, so paths are text."""

    name: str
    """TEST_SET, TRAINING_SET, or an external set's own name."""
    data: str
    labels: str | None = None

    @classmethod
    def at(cls, name: str, folder: str | Path, table: str | Path | None = None) -> "ImageSource":
        return cls(name=name, data=str(folder), labels=None if table is None else str(table))

    @property
    def folder(self) -> Path:
        return Path(self.data)

    @property
    def table(self) -> Path | None:
        return None if self.labels is None else Path(self.labels)


@dataclass(frozen=True)
class MaskSource:
    """Where a cue's masks are. A fixed cue has one file; a per-image cue has a folder."""

    name: str
    path: Path | None
    """None where nothing has been painted yet."""
    fixed: bool
    exact_names: bool = False
    """A project names each mask after its image's whole path, so nothing is guessed."""
    suggested_by: tuple[str, ...] = ()
    """The images that first pointed to this cue."""

    @classmethod
    def at(cls, name: str, path: Path) -> "MaskSource":
        if not path.exists():
            raise InputError(
                f'The masks for "{name}" were not found: {path} does not exist.',
                "Name a folder of masks, or one mask image for a fixed region.",
            )
        return cls(name, path, fixed=not path.is_dir())
