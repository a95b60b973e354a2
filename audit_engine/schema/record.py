"""The base of every record that is saved as JSON, and plain words for its errors."""

import json
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from audit_engine.base.errors import InputError
from audit_engine.base.files import read_bytes
from audit_engine.base.saving import recover


class Record(BaseModel):
    """Frozen, and strict about unknown fields: a misspelt one would otherwise be ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, values: object, *, what: str, remedy: str = "") -> Self:
        """Build from untrusted values. Raises InputError, naming `what` and each fault."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = "; ".join(_describe(fault) for fault in error.errors()[:4])
            raise InputError(f"{what} cannot be used: {faults}.", remedy) from error

    def changed(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def as_json(self) -> bytes:
        return (self.model_dump_json(indent=2) + "\n").encode()


Saved = TypeVar("Saved", bound=Record)


def read_json(path: Path, *, what: str, remedy: str, most: int = 10**9) -> Any:
    content = read_bytes(path, what, most=most)
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        fault = f"is not valid JSON: {error.msg} at line {error.lineno}"
    except RecursionError:
        fault = "has brackets nested too deeply to be read"
    except ValueError:
        fault = "is not a JSON text file in UTF-8"
    raise InputError(f"The {what} {path} {fault}.", remedy)


def read_versioned(
    kind: type[Saved], path: str | Path, name: str, known: int, what: str, remedy: str
) -> Saved:
    """Read a saved record, from the file `path` or from `name` in that folder."""
    file = Path(path) / name if Path(path).is_dir() else Path(path)
    if not file.exists():
        recover(file.parent)
    values = read_json(file, what=what, remedy=remedy)
    refuse_newer_format(values, known, file)
    return kind.checked(values, what=f"The {what} {file}", remedy=remedy)


def refuse_newer_format(values: object, known: int, path: Path) -> None:
    found = values.get("format") if isinstance(values, dict) else None
    if isinstance(found, int) and found > known:
        raise InputError(
            f"{path} was saved by a newer CueCheck (format {found}; this one reads {known}).",
            "Update CueCheck to open it. The file has not been changed.",
        )


def _describe(fault: Any) -> str:
    field = ".".join(str(part) for part in fault["loc"])
    if fault["type"] == "missing":
        return f'"{field}" is missing'
    if fault["type"] == "extra_forbidden":
        return f'"{field}" is not a known field'
    message: str = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f'"{field}" {message}' if field else message
