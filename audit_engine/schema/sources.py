"""Where a model, a set of images and a cue's masks are to be found."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from audit_engine.base.errors import InputError, TrustError
from audit_engine.schema.card import ModelCard
from audit_engine.schema.record import Record

IN_SET = "--"
"""No cue's id holds this."""
ANNOTATION_SUFFIXES = (".json", ".xml")
ALL_LABELS = "all"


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


def folder_in_set(cue_folder: str, set_name: str) -> str:
    """Return the name of a project's mask folder for an external set or the training images."""
    return f"{cue_folder}{IN_SET}{hashlib.sha256(set_name.encode()).hexdigest()[:8]}"


@dataclass(frozen=True)
class MaskSource:
    """A cue's masks. A fixed cue has one mask, and any other a folder or annotations."""

    name: str
    path: Path | None
    """None where nothing has been painted yet."""
    fixed: bool
    exact_names: bool = False
    """A project names each mask after its image's whole path, so nothing is guessed."""
    suggested_by: tuple[str, ...] = ()
    """The images that first pointed to this cue."""
    label: str = ""
    """Which of several labels or colours is the cue, if not the one with the cue's name."""
    is_anatomy: bool = False

    @classmethod
    def at(cls, name: str, path: Path) -> "MaskSource":
        """Return the masks at a path, which may end in `#` and a label."""
        place, sign, label = str(path).rpartition("#")
        path, label = (Path(place), label.strip()) if sign and not path.exists() else (path, "")
        if not path.exists():
            raise InputError(
                f'The masks for "{name}" were not found: {path} does not exist.',
                "Name a folder of masks, a file of annotations, or one mask for a fixed region.",
            )
        is_one_mask = path.is_file() and path.suffix.lower() not in (*ANNOTATION_SUFFIXES, ".zip")
        return cls(name, path, fixed=is_one_mask, label=label)
