"""What a repair is asked to do. Importing this does not import torch."""

from collections.abc import Sequence
from dataclasses import dataclass

from audit_engine.data.cue import MaskSource
from audit_engine.schema.settings import EPOCHS, MethodName

_ONLY_RUN = {"onnx": "An ONNX file", "keras": "A Keras model"}


@dataclass(frozen=True)
class RepairRequest:
    masks: Sequence[MaskSource] = ()
    """For the training images. A cue that has none here is looked for in them."""
    site_column: str | None = None
    method: MethodName | None = None
    fine_tune: bool = False
    epochs: int = EPOCHS
    leave_out_overlap: bool = False


def why_untrainable(file_format: str) -> str | None:
    """As far as its format tells."""
    kind = _ONLY_RUN.get(file_format)
    return kind and f"{kind} can be run here, but only a PyTorch model can be retrained."
