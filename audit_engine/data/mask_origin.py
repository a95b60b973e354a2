"""How a mask came to be. It is kept inside the PNG, so it is saved, undone and copied with it."""

import io
from dataclasses import dataclass, replace
from typing import Literal, get_args

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from audit_engine.base.arrays import Mask
from audit_engine.data.decoding import opened

OriginKind = Literal["plain", "queue", "previewed", "proposed"]
"""Painted freely; reviewed with the model hidden; repainted under the what-if; or unconfirmed."""
Sampled = Literal["", "free", "found", "redrawn"]
"""Drawn at random for a person to check: from those called free, or from the finds. A find whose
outline was wrong is `redrawn`."""
TextKind = Literal["", "standard", "private"]
"""Text that was read by machine: none; terms such as R and PORTABLE; or what may be a name."""

_KEY, _NOTES = "CueCheck", "CueCheck notes"


@dataclass(frozen=True)
class Origin:
    kind: OriginKind = "plain"
    score: float = 0.0
    """For a proposal, how likely the image is to show the cue."""
    sampled: Sampled = ""
    text: TextKind = ""

    def stamped(self, mask: Mask) -> bytes:
        buffer, text = io.BytesIO(), PngInfo()
        text.add_text(_KEY, f"{self.kind} {self.score:.6f}")
        if notes := f"{self.sampled} {self.text}".strip():
            text.add_text(_NOTES, notes)
        Image.fromarray(mask).save(buffer, "PNG", compress_level=1, pnginfo=text)
        return buffer.getvalue()

    def as_kind(self, kind: OriginKind) -> "Origin":
        """Return the origin of the same image's mask once a person has answered for it."""
        return replace(self, kind=kind, score=0.0)

    @classmethod
    def of(cls, content: bytes) -> "Origin":
        """Read a mask's origin. One from elsewhere is plain. Raises ImageError."""
        with opened(content) as image:
            kind, _, score = str(image.info.get(_KEY, "")).partition(" ")
            notes = str(image.info.get(_NOTES, "")).split()
        known = next((each for each in get_args(OriginKind) if each == kind), None)
        text: TextKind = next((each for each in get_args(TextKind) if each in notes), "")
        sampled: Sampled = next((each for each in get_args(Sampled) if each in notes), "")
        return cls(known, float(score), sampled, text) if known else cls()
