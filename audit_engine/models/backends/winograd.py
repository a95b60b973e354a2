"""3 x 3 convolutions by Winograd's minimal filtering (Lavin and Gray, 2016), F(4 x 4, 3 x 3).

It takes a quarter of the multiplications, in float32 throughout. It pays where arithmetic is the
limit rather than memory, which autotuning finds out.
"""

import torch
from torch import nn

_TILE, _SPAN = 4, 6
_FEWEST_CHANNELS = 32
"""With fewer, the transforms cost more than they save."""
_VALUES_AT_ONCE = 220_000
"""So that the tiles stay in the processor's cache."""
# The transforms for the interpolation points 0, 1, -1, 2, -2 and infinity.
_INPUT = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
_KERNEL = (
    (1 / 4, 0, 0),
    (-1 / 6, -1 / 6, -1 / 6),
    (-1 / 6, 1 / 6, -1 / 6),
    (1 / 24, 1 / 12, 1 / 6),
    (1 / 24, -1 / 12, 1 / 6),
    (0, 0, 1),
)
_OUTPUT = ((1, 1, 1, 1, 1, 0), (0, 1, -1, 2, -2, 0), (0, 1, 1, 4, 4, 0), (0, 1, -1, 8, -8, 1))


def suits(layer: nn.Module) -> bool:
    if type(layer) is not nn.Conv2d or layer._forward_hooks or layer._forward_pre_hooks:
        return False
    shape = (layer.kernel_size, layer.stride, layer.padding, layer.dilation)
    is_plain = layer.groups == 1 and layer.padding_mode == "zeros"
    is_wide = min(layer.in_channels, layer.out_channels) >= _FEWEST_CHANNELS
    return shape == ((3, 3), (1, 1), (1, 1), (1, 1)) and is_plain and is_wide


class Winograd(nn.Module):
    """Stands in for a convolution that `suits`. Its output has the channels last."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self._in, kernel, self._out = (torch.tensor(m).float() for m in (_INPUT, _KERNEL, _OUTPUT))
        weights = torch.kron(kernel, kernel) @ layer.weight.detach().permute(2, 3, 1, 0).reshape(
            9, -1
        )
        self._weights = weights.view(_SPAN**2, layer.in_channels, layer.out_channels)
        self._bias = None if layer.bias is None else layer.bias.detach()

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        images, channels, height, width = batch.shape
        padded = nn.functional.pad(
            batch.permute(0, 2, 3, 1), (0, 0, 1, 1 + -width % _TILE, 1, 1 + -height % _TILE)
        )
        output = batch.new_empty(images, height, width, self._weights.shape[2])
        step = max(1, _VALUES_AT_ONCE // (channels * height * width))
        for part, out in zip(padded.split(step), output.split(step), strict=True):
            out.copy_(self._convolved(part)[:, :height, :width])
        return output.permute(0, 3, 1, 2)

    def _convolved(self, padded: torch.Tensor) -> torch.Tensor:
        images, channels = len(padded), padded.shape[3]
        rows, columns = (side // _TILE for side in padded.shape[1:3])
        tiles = padded.unfold(1, _SPAN, _TILE).unfold(2, _SPAN, _TILE).permute(4, 5, 0, 1, 2, 3)
        spectra = _both_ways(self._in, tiles.reshape(_SPAN, -1))
        products = spectra.view(_SPAN**2, -1, channels) @ self._weights
        if self._bias is not None:  # The point 1 counts once in every output.
            products[_SPAN + 1] += self._bias
        outputs = _both_ways(self._out, products.view(_SPAN, -1))
        outputs = outputs.view(_TILE, _TILE, images, rows, columns, -1).permute(2, 3, 0, 4, 1, 5)
        return outputs.reshape(images, _TILE * rows, _TILE * columns, -1)


def _both_ways(transform: torch.Tensor, tiles: torch.Tensor) -> torch.Tensor:
    """Transform the rows and then the columns of tiles, which are the two leading axes."""
    return transform @ (transform @ tiles).view(len(transform), _SPAN, -1)
