"""A project's masks on disk: `masks/<cue>/<image name>.png`, or `region.png` for a fixed cue."""

import hashlib
import os
import threading
from dataclasses import dataclass, field
from pathlib import Path

from audit_engine.base.arrays import Mask
from audit_engine.base.errors import InputError, os_reason
from audit_engine.base.files import read_bytes, remove, write_atomically
from audit_engine.data.image import ImageError
from audit_engine.data.mask_origin import Origin
from audit_engine.data.masks import decode_mask
from audit_engine.data.scan import list_images
from audit_engine.schema.project import CueEntry
from audit_engine.schema.sources import IN_SET, MaskSource

FIXED_SHAPE = (1024, 1024)
"""A fixed region is kept at one size, so that painting on different images never resamples it."""

_REGION = "region"
_WRITING = threading.RLock()
"""Keeps a stroke from landing between another thread's look at a mask and its write."""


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

    @property
    def is_open(self) -> bool:
        """Whether it holds nothing of a person's. A sampled proposal records an error."""
        return self.proposed and not self.origin.sampled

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
class Change:
    """One mask's file before and after. None is no file."""

    key: MaskKey
    before: bytes | None
    after: bytes | None
    summary: MaskSummary | None
    """Of `after`."""


@dataclass(frozen=True)
class MaskFolder:
    folder: Path

    def path(self, key: MaskKey) -> Path:
        return self.folder / key.cue / f"{key.image}.png"

    def read(self, key: MaskKey) -> bytes | None:
        """Return the mask's file, or None if the image is not reviewed."""
        with _WRITING:  # Windows can neither replace a file that is being read, nor the reverse.
            if os.path.exists(self.path(key)):  # noqa: PTH110 (a lost drive makes Path's raise)
                return read_bytes(self.path(key), "mask")
        if not os.path.isdir(self.folder.parent):  # noqa: PTH112
            raise InputError(
                f"The project's folder {self.folder.parent} cannot be reached.",
                "Check that its drive is connected, then open this image again.",
            )
        return None

    def decoded(self, key: MaskKey, content: bytes) -> Mask:
        try:
            return decode_mask(content)
        except ImageError as error:
            raise InputError(
                f"The mask {self.path(key)} cannot be read: {error.reason}. It was left as it is.",
                "Restore it from a backup, or move it away to paint this image again.",
            ) from error

    def write(self, key: MaskKey, content: bytes | None) -> None:
        """Save a mask, or with None remove it."""
        try:
            with _WRITING:
                if content is None:
                    remove(self.path(key))
                else:
                    write_atomically(self.path(key), content)
                    # The other sets' folders are found from the audited set's.
                    (self.folder / key.cue.partition(IN_SET)[0]).mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(
                f"{self.path(key)} could not be changed: {os_reason(error)}.",
                "Check that you may write to that folder.",
            ) from error

    def offer(self, key: MaskKey, content: bytes | None) -> "Change | None":
        """Save a proposal or an import, unless a person's work is there. Returns what changed."""
        with _WRITING:
            before = self.read(key)
            if before == content or (before and not MaskSummary.of(before, False).is_open):
                return None
            self.write(key, content)
        return Change(key, before, content, MaskSummary.of(content) if content else None)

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
