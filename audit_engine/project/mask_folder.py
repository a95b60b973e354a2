"""A project's masks on disk: `masks/<cue>/<image name>.png`, or `region.png` for a fixed cue."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from audit_engine.base.arrays import Mask
from audit_engine.base.errors import InputError, os_reason
from audit_engine.base.files import read_bytes, write_atomically
from audit_engine.data.image import ImageError
from audit_engine.data.mask_origin import Origin
from audit_engine.data.masks import decode_mask
from audit_engine.data.scan import list_images
from audit_engine.schema.project import CueEntry
from audit_engine.schema.sources import MaskSource

FIXED_SHAPE = (1024, 1024)
"""A fixed region is kept at one size, so that painting on different images never resamples it."""

_REGION = "region"


@dataclass(frozen=True)
class MaskKey:
    cue: str
    image: str

    @classmethod
    def of(cls, cue: CueEntry, image: str) -> "MaskKey":
        """Return the key of a cue's mask on an image.

        A fixed cue has one mask, whichever image is shown.
        """
        return cls(cue.id, _REGION if cue.kind == "fixed" else image)


@dataclass(frozen=True)
class MaskSummary:
    marked: bool | None
    """None where the file is unreadable."""
    digest: str
    origin: Origin = field(default_factory=Origin)

    @property
    def proposed(self) -> bool:
        return self.origin.kind == "proposed"

    @classmethod
    def of(cls, content: bytes, marked: bool | None = None) -> "MaskSummary":
        """Give `marked` where it is known, which saves decoding a large mask."""
        digest = hashlib.sha256(content).hexdigest()
        try:
            marked = bool(decode_mask(content).any()) if marked is None else marked
            return cls(marked, digest, Origin.of(content))
        except ImageError:  # Reported when that image is opened, and by any audit.
            return cls(None, digest)


@dataclass(frozen=True)
class MaskFolder:
    folder: Path

    def path(self, key: MaskKey) -> Path:
        return self.folder / key.cue / f"{key.image}.png"

    def read(self, key: MaskKey) -> bytes | None:
        """Return the mask's file, or None if the image is not reviewed."""
        return read_bytes(self.path(key), "mask") if self.path(key).exists() else None

    def decoded(self, key: MaskKey, content: bytes) -> Mask:
        try:
            return decode_mask(content)
        except ImageError as error:
            raise InputError(
                f"The mask {self.path(key)} cannot be read: {error.reason}. It was left as it is.",
                "Restore it from a backup, or move it away to paint this image again.",
            ) from error

    def write(self, key: MaskKey, content: bytes | None) -> None:
        if content is not None:
            write_atomically(self.path(key), content)
            return
        try:
            self.path(key).unlink(missing_ok=True)
        except OSError as error:
            raise InputError(
                f"{self.path(key)} could not be removed: {os_reason(error)}.",
                "Check that you may write to that folder.",
            ) from error

    def is_open(self, key: MaskKey) -> bool:
        """Return whether a proposal or an import may go there: no person's work is ever
        replaced.
        """
        content = self.read(key)
        return content is None or MaskSummary.of(content, False).proposed

    def summaries(self) -> dict[MaskKey, MaskSummary]:
        """Summarise every mask. It reads them all, so keep it off the window's thread."""
        if not self.folder.is_dir():
            return {}
        found = {}
        for name in list_images(self.folder).names:
            cue, _, image = name.removesuffix(".png").partition("/")
            if image and (content := self.read(MaskKey(cue, image))) is not None:
                found[MaskKey(cue, image)] = MaskSummary.of(content)
        return found

    def source(self, cue: CueEntry) -> MaskSource:
        fixed = cue.kind == "fixed"
        path = self.path(MaskKey(cue.id, _REGION)) if fixed else self.folder / cue.id
        return MaskSource(cue.name, path if path.exists() else None, fixed, True, cue.suggested_by)
