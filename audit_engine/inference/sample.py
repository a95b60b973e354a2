"""One image for the finder to learn from or search. The window builds these too."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from audit_engine.base.arrays import Position
from audit_engine.base.errors import InputError
from audit_engine.base.files import recalled_digest
from audit_engine.data.cue import Region
from audit_engine.data.image_set import ImageSet
from audit_engine.inference.keys import key_of


@dataclass(frozen=True, eq=False)
class Sample:
    """One image of a set, with the cue's region if it is marked there."""

    images: ImageSet
    index: Position
    region: Region | None = None

    @property
    def name(self) -> str:
        return self.images.cases[self.index].name

    @property
    def file(self) -> Path:
        return self.images.folder / self.name

    @cached_property
    def key(self) -> bytes:
        """The cache key of its pixels."""
        digest = self.images.cases[self.index].digest or _digest_if_readable(self.file)
        return key_of(digest, repr(self.images.reading))


def _digest_if_readable(file: Path) -> str:
    """Return a file's digest. One that has none is reported when it is decoded."""
    try:
        return recalled_digest(file, file.stat())
    except (OSError, InputError):
        return str(file)
