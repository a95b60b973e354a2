"""ONNX. It gives no gradients, so occlusion is its only attribution."""

import ast
import re
from collections.abc import Mapping
from dataclasses import replace

import onnxruntime
import torch

from audit_engine.base.errors import InputError, last_line
from audit_engine.base.names import plain
from audit_engine.models.formats import side_files
from audit_engine.models.loaders.configs import class_names
from audit_engine.models.network import NOT_A_CLASSIFIER, Frozen, Network, image_layout
from audit_engine.schema.card import InputSpec, in_output_order
from audit_engine.schema.sources import ModelSource

_TYPES = {
    "tensor(float)": torch.float32,
    "tensor(float16)": torch.float16,
    "tensor(double)": torch.float64,
    "tensor(uint8)": torch.uint8,
}
_CLASS_KEYS = ("names", "classes", "class names", "labels", "class labels", "id2label")


def load(source: ModelSource) -> list[Network]:
    session = _session(source)
    inputs, outputs = session.get_inputs(), session.get_outputs()
    if len(inputs) != 1 or inputs[0].type not in _TYPES:
        raise InputError(
            f"The model takes {', '.join(f'{each.name} ({each.type})' for each in inputs)}.",
            "CueCheck audits models of one image alone.",
        )
    (image,) = inputs
    wanted = [each.name for each in outputs if each.type in _TYPES] or [outputs[0].name]
    takes_bytes, notes = image.type == "tensor(uint8)", session.get_modelmeta().custom_metadata_map
    if notes.get("task", "classify") in ("detect", "segment", "pose", "obb"):
        raise InputError(f'The model\'s task is "{notes["task"]}".', NOT_A_CLASSIFIER)

    def run(batch: torch.Tensor) -> object:
        batch = batch.round().clamp(0, 255) if takes_bytes else batch
        values = batch.detach().cpu().to(_TYPES[image.type]).numpy()
        return dict(zip(wanted, session.run(wanted, {image.name: values}), strict=True))

    last, channels, size = image_layout(tuple(image.shape))
    batch = image.shape[0] if isinstance(image.shape[0], int) and image.shape[0] > 0 else None
    module = Frozen(run, batch=batch, channels_last=last, processor_only=True)
    network = Network(module, size=size, channels=channels, takes_bytes=takes_bytes)
    return [_with_metadata(network, notes)]


def _with_metadata(network: Network, notes: Mapping[str, str]) -> Network:
    """Add the class names that the file carries, and the preprocessing of an Ultralytics export."""
    text = next((text for key, text in notes.items() if plain(key) in _CLASS_KEYS), "")
    try:
        names = ast.literal_eval(text)
        names = in_output_order(names) if isinstance(names, dict) else names
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):  # A bare list.
        names = [name.strip() for name in re.split(r"[,;\n]", text) if name.strip()]
    if isinstance(names, list | tuple) and names:
        network = replace(network, classes=class_names(names))
    sides = re.findall(r"\d+", notes.get("imgsz", ""))
    if notes.get("task") == "classify" and sides:
        fields = {"size": network.size or (sides[0], sides[-1]), "channels": network.channels or 3}
        spec = InputSpec.checked(fields | {"resize": "crop", "mean": 0, "std": 1}, what="Its size")
        network = replace(network, preprocessing=spec)
    return network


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
