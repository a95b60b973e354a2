"""How a mask came to be. It is kept inside the PNG, so it is saved, undone and copied with it."""

import io
from dataclasses import dataclass
from typing import Literal, get_args

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from audit_engine.base.arrays import Mask
from audit_engine.data.decoding import opened

OriginKind = Literal["plain", "queue", "previewed", "proposed"]
"""Painted freely; in the guided queue; repainted under the what-if; or not yet confirmed."""

_KEY = "CueCheck"


@dataclass(frozen=True)
class Origin:
    kind: OriginKind = "plain"
    score: float = 0.0
    """For a proposal, how likely the image is to show the cue."""

    def stamped(self, mask: Mask) -> bytes:
        buffer, text = io.BytesIO(), PngInfo()
        text.add_text(_KEY, f"{self.kind} {self.score:.6f}")
        Image.fromarray(mask).save(buffer, "PNG", compress_level=1, pnginfo=text)
        return buffer.getvalue()

    @classmethod
    def of(cls, content: bytes) -> "Origin":
        """Read a mask's origin. One from elsewhere is plain. Raises ImageError."""
        with opened(content) as image:
            kind, _, score = str(image.info.get(_KEY, "")).partition(" ")
            known = next((each for each in get_args(OriginKind) if each == kind), None)
            return cls(known, float(score)) if known else cls()
