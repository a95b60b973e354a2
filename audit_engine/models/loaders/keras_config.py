"""Rewriting a saved Keras config into one that today's Keras can build.

Keras 3 cannot read Keras 2's nested models or its arithmetic between layers, nor its own
arithmetic from an .h5 file. `keras_file` imports this once it has chosen Keras's backend.
"""

import base64
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import keras

Config = dict[str, Any]

_KERNEL = ("kernel_initializer", "kernel_regularizer", "kernel_constraint")
_RETIRED = {
    "DepthwiseConv2D": ("groups", *_KERNEL),
    "SeparableConv2D": ("groups", *_KERNEL),
    "Conv2DTranspose": ("groups",),
    "InputLayer": ("ragged",),
    "BatchNormalization": ("renorm", "renorm_clipping", "renorm_momentum"),
}
"""Arguments that Keras 2 saved, that change no prediction, and that Keras 3 rejects."""
_AUGMENTATION = re.compile(
    "Random(Flip|Rotation|Zoom|Contrast|Brightness|Translation|Height|Width)"
)
_MODELS = ("Functional", "Model", "Sequential")
_TENSOR, _CONSTANT = "__keras_tensor__", "_CONSTANT_VALUE"
_SAME_IN_KERAS = (
    "add subtract multiply divide negative abs exp log sqrt rsqrt square maximum minimum sigmoid "
    "tanh relu relu6 silu softmax stack squeeze expand_dims reshape transpose cast matmul"
)
_TENSORFLOW = {name: name for name in _SAME_IN_KERAS.split()} | {
    "truediv": "true_divide",
    "bias_add": "add",
    "pow": "power",
    "concat": "concatenate",
    "clip_by_value": "clip",
    "getitem": "get_item",
    **{f"reduce_{name}": name for name in ("mean", "sum", "max", "min", "std")},
}
"""TensorFlow's functions, with those of `keras.ops` that take the same arguments in order."""


class Arithmetic(keras.layers.Layer):  # type: ignore[misc]
    """Calls one of Keras's own functions.

    `recipe` is JSON, so that Keras takes none of it for an object to revive: the function's name,
    its arguments and its options. Among those, {"input": n} stands for an input.
    """

    def __init__(self, recipe: str, **rest: Any) -> None:
        super().__init__(**rest)
        self._function, self._recipe = _function(json.loads(recipe)[0]), recipe

    def call(self, inputs: Any) -> Any:
        def revived(part: Config) -> Any:
            if "input" in part:
                return keras.tree.flatten(inputs)[part["input"]]
            kind, config = part.get("class_name"), part.get("config", part)
            if kind == "__ellipsis__":
                return ...
            if kind == "__tuple__":
                return part["items"] if "items" in part else config["value"]
            if kind in ("__tensor__", "__numpy__"):
                return keras.ops.convert_to_tensor(config["value"], "float32")
            if kind == "__slice__" or part.keys() == {"start", "stop", "step"}:
                return slice(config["start"], config["stop"], config["step"])
            return part

        _, arguments, options = json.loads(self._recipe, object_hook=revived)
        return self._function(*arguments, **options)


def modernised(config: Config, *, from_h5: bool) -> Config:
    """Return the config as Keras 3 can build it, given `Arithmetic` as a custom object."""
    for part in list(parts_of(config)):
        if part.get("class_name") in _MODELS:
            if isinstance(part["config"], list):  # As early versions saved a Sequential.
                part["config"] = {"layers": part["config"]}
            _modernise_model(part, from_h5=from_h5)
    text = json.dumps(config)
    # Keras 3 forbids the slashes in old layer names. Weights load by order, not by name.
    for name in {name for part in parts_of(config) if "/" in (name := str(part.get("name")))}:
        text = text.replace(json.dumps(name), json.dumps(name.replace("/", "_")))
    return dict(json.loads(text))


def parts_of(node: Any) -> Iterator[Config]:
    """Yield every dictionary in a config."""
    if isinstance(node, dict):
        yield node
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    for child in children:
        yield from parts_of(child)


def _function(name: str) -> Callable[..., Any]:
    if name.startswith("applications."):
        family = getattr(keras.applications, name.partition(".")[2])
        return lambda images: family.preprocess_input(keras.ops.copy(images))  # In place.
    if name == "get_item":
        return _indexed
    if not callable(function := getattr(keras.ops, name, None)):
        raise ValueError(f'it uses the operation "{name}", which is not supported')
    return function  # type: ignore[no-any-return]


def _indexed(tensor: Any, key: Any) -> Any:
    """Index a tensor. torch cannot step backwards, as turning RGB to BGR does."""
    parts = list(key) if isinstance(key, list) else [key]
    for at, part in enumerate(parts):
        if part == slice(None, None, -1):
            tensor = keras.ops.flip(tensor, at - len(parts) * (... in parts[:at]))
            parts[at] = slice(None)
    return tensor[tuple(parts)]


def _modernise_model(model: Config, *, from_h5: bool) -> None:
    config = model["config"]
    layers = config["layers"]
    if "module" in model and model["class_name"] != "Sequential":
        model["module"] = "keras.src.models.functional"
    is_old = any(isinstance(n, list) for each in layers for n in each.get("inbound_nodes", ()))
    for layer in layers:
        if "inbound_nodes" in layer and is_old:
            layer["inbound_nodes"] = [_modern_node(node) for node in layer["inbound_nodes"]]
        _modernise_layer(layer, from_h5=from_h5)
    if is_old:
        _renumber_calls(config)
    for side in ("input_layers", "output_layers"):  # A list of one would be passed on as a list.
        if isinstance(config.get(side), list) and len(config[side]) == 1:
            config[side] = config[side][0]


def _modern_node(node: Any) -> Any:
    """Turn Keras 2's record of a call, [layer, call, output, options] for each input, into 3's."""

    def argument(value: Any) -> Any:
        if isinstance(value, list) and value[:1] == [_CONSTANT]:
            return value[2]
        if isinstance(value, list) and [type(each) for each in value[:3]] == [str, int, int]:
            config = {"shape": [], "dtype": "float32", "keras_history": value[:3]}
            return {"class_name": _TENSOR, "config": config}
        return value

    if isinstance(node, dict):
        return node
    inputs = [node] if isinstance(node[0], str) else node
    first, options = [argument(each) for each in inputs], (inputs[0][3:] or [{}])[0]
    return {
        "args": [first if first[1:] else first[0]],
        "kwargs": {name: argument(value) for name, value in options.items()},
    }


def _renumber_calls(config: Config) -> None:
    """Count a nested model's calls from 0. Keras 2 counted its definition as the first."""
    uses = [part["keras_history"] for each in config["layers"] for part in _calls(each)]
    outputs = config["output_layers"]
    ends = list(outputs.values()) if isinstance(outputs, dict) else outputs
    ends = [ends] if isinstance(ends[0], str) else ends
    for layer in (each for each in config["layers"] if each["class_name"] in _MODELS):
        own = [use for use in (*uses, *ends) if use[0] == layer["name"]]
        excess = max(0, *(use[1] + 1 - len(layer["inbound_nodes"]) for use in own))
        for use in own:
            # Among the outputs alone, Keras 3 still counts a Functional's definition.
            is_end = any(use is end for end in ends) and layer["class_name"] != "Sequential"
            use[1] += is_end - excess


def _calls(layer: Config) -> Iterator[Config]:
    return (part for part in parts_of(layer["inbound_nodes"]) if "keras_history" in part)


def _modernise_layer(layer: Config, *, from_h5: bool) -> None:
    kind, config, nodes = layer["class_name"], layer["config"], layer.get("inbound_nodes")
    if kind in _MODELS:
        return
    for argument in _RETIRED.get(kind, ()):
        config.pop(argument, None)
    if kind == "Lambda" and "function_type" in config:
        layer.pop("module", None)  # Keras then reads it as Keras 2 wrote it.
    if "module" in layer:  # Without that, Keras makes these two changes itself.
        if shape := config.pop("batch_input_shape", None):
            config |= {"batch_shape": shape} if kind == "InputLayer" else {}
        if kind == "BatchNormalization" and isinstance(config.get("axis"), list):
            config["axis"] = config["axis"][0]
    if _AUGMENTATION.fullmatch(kind):  # It acts only in training, and its arguments keep changing.
        _replace(layer, "Identity", {})
    elif kind == "Lambda" and (family := _preprocessing_family(config)):
        _replace(layer, "Arithmetic", _arithmetic(f"applications.{family}", [{"input": 0}], {}))
    elif nodes and kind in ("TFOpLambda", "SlicingOpLambda"):
        given = {k: v for k, v in nodes[0]["kwargs"].items() if k != "name"}
        given = {k: v for k, v in given.items() if (k, v) != ("data_format", "NHWC")}
        options = {name: given.pop(name) for name in ("axis", "keepdims") if name in given}
        name = _TENSORFLOW.get(config["function"].rpartition(".")[2], f"tf.{config['function']}")
        _as_arithmetic(layer, name, [*nodes[0]["args"], *given.values()], options)
    elif nodes and from_h5 and "trainable" not in config and _is_operation(kind, nodes):
        options = {k: v for k, v in config.items() if k not in ("name", "dtype")}
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", kind).lower()
        _as_arithmetic(layer, name, nodes[0]["args"], options | nodes[0]["kwargs"])


def _is_operation(kind: str, nodes: list[Any]) -> bool:
    """Tell the operation Add, say, which takes two arguments, from the layer Add."""
    return not hasattr(keras.layers, kind) or len(nodes[0]["args"]) > 1


def _preprocessing_family(config: Config) -> str | None:
    """Return the application whose `preprocess_input` a Lambda calls, if that is all it does."""
    function = config.get("function")
    if isinstance(function, dict):
        module, is_it = function.get("module"), function.get("config") == "preprocess_input"
    else:
        code = base64.b64decode(function[0]) if isinstance(function, list) else b""
        module, is_it = config.get("module"), b"preprocess_input" in code
    found = re.fullmatch(r"[\w.]*keras[\w.]*[._]applications\.(\w+)", str(module))
    is_plain = is_it and not config.get("arguments")
    return found[1] if found and is_plain and found[1] != "imagenet_utils" else None


def _as_arithmetic(layer: Config, function: str, arguments: list[Any], options: Config) -> None:
    tensors: list[Config] = []

    def placeholder(part: Config) -> Config:
        if part.get("class_name") != _TENSOR:
            return part
        tensors.append(part)
        return {"input": len(tensors) - 1}

    arguments, options = json.loads(json.dumps([arguments, options]), object_hook=placeholder)
    _replace(layer, "Arithmetic", _arithmetic(function, arguments, options))
    layer["inbound_nodes"] = [{"args": [tensors], "kwargs": {}}]


def _arithmetic(function: str, arguments: list[Any], options: Config) -> Config:
    return {"recipe": json.dumps([function, arguments, options])}


def _replace(layer: Config, kind: str, settings: Config) -> None:
    name = layer["config"].get("name", layer.get("name"))
    layer |= {"class_name": kind, "config": {"name": name, **settings}}
    layer.pop("build_config", None)
    if "module" in layer:
        own = kind == "Arithmetic"
        layer |= {
            "module": None if own else "keras.layers",
            "registered_name": kind if own else None,
        }
