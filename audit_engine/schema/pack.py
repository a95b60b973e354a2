"""pack.json: what a packed project holds, and how to recognise the inputs that it leaves out."""

from typing import Literal

from audit_engine.schema.record import Record

PACK_FILE, PACK_SUFFIX, PACK_FORMAT = "pack.json", ".cuecheck", 1

InputKind = Literal["images", "model", "table", "masks"]


class KnownInput(Record):
    kind: InputKind
    files: dict[str, str]
    """SHA-256 by path within the folder. A lone file has the empty name, beside any side files."""
    whole: bool = True
    """Otherwise the folder may hold more, such as the parts that were not audited."""


class PackList(Record):
    format: int = PACK_FORMAT
    version: str
    files: dict[str, str]
    """The SHA-256 of every other file in the pack."""
    left_out: dict[str, KnownInput]
    """By its path in project.json."""
