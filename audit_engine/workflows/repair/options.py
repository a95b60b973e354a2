"""What a repair or a data fix is asked to do. Importing this does not import torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

from audit_engine.base.errors import InputError
from audit_engine.base.names import plain, quoted
from audit_engine.schema.settings import COPY_KINDS, EPOCHS, METHOD_NAMES, CopyKind, MethodName

_ONLY_RUN = {"onnx": "An ONNX file", "keras": "A Keras model"}

Name = TypeVar("Name", bound=str)


@dataclass(frozen=True, kw_only=True)
class RepairOptions:
    site: str | None = None
    """The column that names each training image's site."""
    copy: CopyKind | None = None
    method: MethodName | None = None
    fine_tune: bool = False
    epochs: int = EPOCHS
    leave_out_overlap: bool = False

    @classmethod
    def of(
        cls,
        *,
        site: str | None = None,
        copy: str | None = None,
        method: str | None = None,
        fine_tune: bool = False,
        epochs: int | None = None,
        leave_out_overlap: bool = False,
    ) -> Self:
        """Build from the options as a user types them. Raises InputError."""
        if epochs is not None and (epochs < 1 or not fine_tune):
            raise InputError(
                "Epochs are for retraining every layer.", "Give --fine-tune, and 1 or more."
            )
        return cls(
            site=site,
            copy=_one_of("kind of copy", copy, COPY_KINDS),
            method=_one_of("method", method, METHOD_NAMES),
            fine_tune=fine_tune,
            epochs=epochs or EPOCHS,
            leave_out_overlap=leave_out_overlap,
        )


def why_untrainable(file_format: str) -> str | None:
    """Return why a model of this format cannot be retrained, if it cannot."""
    kind = _ONLY_RUN.get(file_format)
    return kind and f"{kind} can be run here, but only a PyTorch model can be retrained."


def _one_of(what: str, name: str | None, valid: Sequence[Name]) -> Name | None:
    found = next((each for each in valid if plain(each) == plain(name or "")), None)
    if name is not None and found is None:
        raise InputError(f'There is no {what} called "{name}".', f"Use {quoted(valid)}.")
    return found
