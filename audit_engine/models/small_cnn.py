"""A network small enough to train in seconds. The demo's models use it."""

from torch import nn

ARCHITECTURE = "cuecheck_small_cnn"


def small_cnn(outputs: int) -> nn.Sequential:
    """Build the network.

    Saved projects hold weights for exactly these layers, so they must not change.
    """
    layers: list[nn.Module] = []
    for before, after, stride in ((3, 16, 2), (16, 24, 2), (24, 32, 2), (32, 48, 1)):
        convolution = nn.Conv2d(before, after, 3, stride=stride, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(48, outputs))
