"""ONNX. It gives no gradients, so occlusion is its only attribution."""

import os
import re

import torch

from audit_engine.base.errors import InputError, last_line
from audit_engine.models.formats import side_files
from audit_engine.models.network import Frozen, Network, image_layout
from audit_engine.schema.sources import ModelSource

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is on by default, and read on import.

import onnxruntime

_TYPES = {
    "tensor(float)": torch.float32,
    "tensor(float16)": torch.float16,
    "tensor(double)": torch.float64,
    "tensor(uint8)": torch.uint8,
}


def load(source: ModelSource) -> list[Network]:
    session = _session(source)
    inputs, outputs = session.get_inputs(), session.get_outputs()
    if len(inputs) != 1 or inputs[0].type not in _TYPES:
        raise InputError(
            f"The model takes {', '.join(f'{each.name} ({each.type})' for each in inputs)}.",
            "CueCheck audits models of one image alone.",
        )
    (image,) = inputs
    scores = [each.name for each in outputs if each.type in _TYPES] or [outputs[0].name]
    wanted = next(
        (name for name in scores if re.search("logit|prob|score", name.lower())), scores[0]
    )

    def run(batch: torch.Tensor) -> object:
        batch = batch.round() if image.type == "tensor(uint8)" else batch
        values = batch.detach().cpu().to(_TYPES[image.type]).numpy()
        return session.run([wanted], {image.name: values})[0]

    last, channels, size = image_layout(tuple(image.shape))
    batch = image.shape[0] if isinstance(image.shape[0], int) and image.shape[0] > 0 else None
    return [Network(Frozen(run, batch=batch, channels_last=last), size=size, channels=channels)]


def new_session(model: str, *, threads: int) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def _session(source: ModelSource) -> onnxruntime.InferenceSession:
    try:
        return new_session(str(source.path), threads=torch.get_num_threads())
    except Exception as error:  # Its errors share no base but Exception.
        if missing := next((f.name for f in side_files(source.path) if not f.exists()), None):
            raise InputError(
                f'{source.path.name} keeps its weights in "{missing}", which is not beside it.',
                "Ask for that file too, and put the two in one folder.",
            ) from error
        raise InputError(
            f"{source.path.name} could not be loaded as ONNX: {last_line(error)}",
            "Copy or download it again.",
        ) from error
