"""Faster ways to run a network on the processor. Each works on a copy, and on one core.

A builder raises whatever its library does where it does not suit the network.
"""

import copy
import tempfile
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress

import torch
from torch import nn

from audit_engine.models.backends.choice import REDUCED
from audit_engine.models.backends.winograd import Winograd, suits
from audit_engine.models.network import Frozen, main_output

Run = Callable[[torch.Tensor], object]
Builder = Callable[[nn.Module, torch.Tensor], Run]
"""Takes the network and an example of its input."""

_LEAST_WORK = 1e10
"""Weights times input pixels."""


def has_bfloat16() -> bool:
    """Return whether the processor has bfloat16 instructions.

    Without them it is emulated slowly.
    """
    checks = ("_is_avx512_bf16_supported", "_is_amx_tile_supported")
    return any(getattr(torch.cpu, name, bool)() for name in checks)


def is_worth_trying(name: str) -> bool:
    """Return whether a backend can be faster on this processor.

    With AVX-512, multiplying is so fast that Winograd's transforms cost more than they save.
    """
    if name == "winograd":
        return torch.backends.cpu.get_cpu_capability() != "AVX512"
    return name != REDUCED or has_bfloat16()


def is_traceable(network: nn.Module) -> bool:
    """Return whether the network is only arithmetic, with no state and no branch by the image."""
    try:
        torch.fx.symbolic_trace(network)
    except Exception:  # The user's code can raise anything at a symbolic input.
        return False
    return True


def folded(network: nn.Module, _example: torch.Tensor) -> Run:
    """Fold batch norm into the convolutions, and put the channels last."""
    return _channels_last(_folded_copy(network), torch.float32)


def winograd(network: nn.Module, _example: torch.Tensor) -> Run:
    """Fold, and make the 3 x 3 convolutions with fewer multiplications."""
    if not (any(map(suits, network.modules())) and is_traceable(network)):
        raise ValueError("It has no such convolution, or may use one's weights directly.")
    fast = _folded_copy(network)
    for parent in [*fast.modules()]:
        for name, layer in [*parent.named_children()]:
            if isinstance(layer, nn.Conv2d) and suits(layer):
                parent.add_module(name, Winograd(layer))
    return _channels_last(fast, torch.float32)


def reduced(network: nn.Module, _example: torch.Tensor) -> Run:
    """Fold, and run in bfloat16.

    The first and last layers stay in float32. They are little of the work, and much of the error.
    """
    if isinstance(network, torch.jit.ScriptModule):
        return _channels_last(
            _folded_copy(copy.deepcopy(network).to(torch.bfloat16)), torch.bfloat16
        )
    fast = _folded_copy(network)
    layers = [*fast.modules()]
    stems = [m for m in layers if isinstance(m, nn.Conv2d) and m.in_channels <= 3]
    heads = [m for m in layers if isinstance(m, nn.Linear)][-1:]
    exact = {layer: copy.deepcopy(layer.state_dict()) for layer in (*stems, *heads)}
    fast.bfloat16()
    for layer, weights in exact.items():
        layer.float().load_state_dict(weights)
        layer.register_forward_pre_hook(lambda _layer, inputs: (inputs[0].float(),))
    for stem in stems:
        stem.register_forward_hook(lambda _layer, _inputs, output: output.bfloat16())
    return _channels_last(fast, torch.float32 if stems else torch.bfloat16)


def onnx_runtime(network: nn.Module, example: torch.Tensor) -> Run:
    from audit_engine.models.loaders.onnx_file import new_session  # An optional library.

    exported = (
        network if isinstance(network, torch.jit.ScriptModule) else _OneOutput(network).eval()
    )
    # Through a file, since a session would keep a copy of any bytes that it is given.
    with (
        warnings.catch_warnings(action="ignore"),
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
    ):
        file = f"{folder}/model.onnx"
        # The older exporter takes two seconds, and the newer one many more.
        axes = {"images": {0: "batch"}}
        torch.onnx.export(
            exported, (example,), file, input_names=["images"], dynamic_axes=axes, dynamo=False
        )
        session = new_session(file, threads=1)
    return lambda batch: session.run(None, {"images": batch.numpy()})[0]


BUILDERS: dict[str, Builder] = {
    REDUCED: reduced,
    "winograd": winograd,
    "onnxruntime": onnx_runtime,
    "folded": folded,
}
"""The likeliest to win come first."""
LAST_RESORT = "folded"
"""It suits almost any network, and is seldom the fastest where another does."""
BUILD_SECONDS = {"onnxruntime": 3}
"""Roughly. The others take one."""


def is_heavy(network: nn.Module, size: Sequence[int]) -> bool:
    """Return whether a pass at this height and width takes longer than editing an image does."""
    weights = sum(tensor.numel() for tensor in network.parameters())
    return weights * size[0] * size[1] >= _LEAST_WORK and not isinstance(network, Frozen)


def exact_copy(network: nn.Module, example: torch.Tensor) -> Run | None:
    """Return a copy that is quick to build and usually faster, if it gives the same outputs."""
    if not (is_heavy(network, example.shape[2:]) and is_traceable(network)):
        return None
    gains = is_worth_trying("winograd") and any(map(suits, network.modules()))
    build = winograd if gains else folded
    with torch.no_grad(), suppress(Exception):  # It does not suit this network.
        run = build(network, example)
        own, copied = (main_output(each(example)) for each in (network, run))
        return run if torch.allclose(own, copied, rtol=1e-3, atol=1e-3) else None
    return None


def on_one_core(run: Run) -> Run:
    """Return the same, keeping each thread that calls it to one core, unless it is the main one."""
    limited = threading.local()

    def limited_run(batch: torch.Tensor) -> object:
        if threading.current_thread() is not threading.main_thread() and not vars(limited):
            limited.done = True
            torch.set_num_threads(1)
        return run(batch)

    return limited_run


class _OneOutput(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        output = self.network(batch)
        output = getattr(output, "logits", output)
        # Passing a tensor through `main_output` would be traced as a constant.
        return output if isinstance(output, torch.Tensor) else main_output(output)


def _folded_copy(network: nn.Module) -> nn.Module:
    from torch.fx.experimental.optimization import fuse

    fast: nn.Module
    if isinstance(network, torch.jit.ScriptModule):
        with warnings.catch_warnings(action="ignore"):
            fast = torch.jit.freeze(copy.deepcopy(network).to(memory_format=torch.channels_last))
        return fast
    fast = fuse(network) if is_traceable(network) else copy.deepcopy(network)
    fast.to(memory_format=torch.channels_last)
    return fast.eval()


def _channels_last(network: nn.Module, dtype: torch.dtype) -> Run:
    return lambda batch: network(batch.to(dtype=dtype, memory_format=torch.channels_last))
