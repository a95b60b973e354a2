"""The common ways to scale pixels, and plain words for a model card."""

import re

from audit_engine.base.names import quoted
from audit_engine.schema.card import InputSpec, ModelCard, Window, WindowChoice
from audit_engine.schema.record import Record


class CardScore(Record):
    """One card, tried on a sample."""

    card: ModelCard
    images: int
    balanced_accuracy: float
    auc: float
    close: bool = False
    """It is a rival that the sample does not show to be worse than the proposed card."""
    picture: bytes = b""
    """One image as this card gives it to the model, as PNG."""


class Proposal(Record):
    ranked: tuple[CardScore, ...] = ()
    """The best first. Empty where there was nothing to try."""
    card: ModelCard
    doubt: str = ""
    """Why the user is asked."""

    @property
    def settled(self) -> bool:
        """Whether the file itself decides, so that nobody need be asked."""
        return not self.doubt

    def remark_on(self, scored: CardScore) -> str:
        """Say whether a card is a close rival, and whether it was given up early."""
        early = [f"given up after {scored.images} images"] * (scored.images < self.ranked[0].images)
        return ", ".join(["too close to call"] * scored.close + early)


_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
SCALINGS: dict[str, dict[str, object]] = {
    "as for ImageNet": {**_IMAGENET},
    "from 0 to 1": {"mean": (0.0,), "std": (1.0,)},
    "from −1 to 1": {"mean": (0.5,), "std": (0.5,)},
    "from 0 to 255": {"mean": (0.0,), "std": (1 / 255,)},
    "as for Caffe": {"mean": (0.4076, 0.458, 0.485), "std": (1 / 255,), "order": "bgr"},
    "from 0 to 1, blue first": {"mean": (0.0,), "std": (1.0,), "order": "bgr"},
    "standardised in each image": {"mean": (0.0,), "std": (1.0,), "standardise": "image"},
    "from −1024 to 1024": {"mean": (0.5,), "std": (1 / 2048,)},
    "as for ImageNet, blue first": {**_IMAGENET, "order": "bgr"},
    "from 0 to 255, blue first": {"mean": (0.0,), "std": (1 / 255,), "order": "bgr"},
}
"""The likeliest first."""
CT_WINDOWS = {
    "soft tissue": Window(centre=40, width=400),
    "lung": Window(centre=-600, width=1500),
    "brain": Window(centre=40, width=80),
    "bone": Window(centre=400, width=1800),
}
OWN_WINDOWS = {
    "first": "each file's first window",
    "table": "each file's lookup table",
    "range": "each image's own range of values",
}
FITS = {
    "stretch": "stretched",
    "crop": "cropped",
    "pad": "padded",
    "stretch crop": "stretched and cropped",
}


def scalings_for(*, colour: bool) -> list[str]:
    """Return the scalings worth trying. For grey images, the order of colours is not."""
    return [name for name in SCALINGS if colour or "blue first" not in name]


def scaled(spec: InputSpec, scaling: str) -> InputSpec:
    changed = spec.changed(**{"order": "rgb", "standardise": None, **SCALINGS[scaling]})
    if spec.channels == 3:
        return changed
    mean, std = ((round(sum(v) / len(v), 3),) if v[1:] else v for v in (changed.mean, changed.std))
    return changed.changed(mean=mean, std=std, order="rgb")


def scaling_of(spec: InputSpec) -> str | None:
    def spread(each: InputSpec) -> tuple[object, ...]:
        numbers = (values * (3 // len(values)) for values in (each.mean, each.std))
        return (*numbers, each.order, each.standardise)

    return next((name for name in SCALINGS if spread(scaled(spec, name)) == spread(spec)), None)


def is_moving_average(weights: str) -> bool:
    """Return whether a set of weights is named as an average over training."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", weights).lower()
    return bool(re.search(r"(?<![a-z])(ema|swa|averaged?|avg)(?![a-z])", words))


def ct_window_of(window: Window) -> str | None:
    """Return the name of the usual CT window that this is, whatever its offset."""
    plain = window.changed(offset=0)
    return next((name for name, each in CT_WINDOWS.items() if each == plain), None)


def window_name(window: WindowChoice) -> str:
    if isinstance(window, str):
        return OWN_WINDOWS[window]
    known = f"{name} " if (name := ct_window_of(window)) else ""
    offset = f", with {window.offset:g} taken off" if window.offset else ""
    return f"the {known}window (centre {window.centre:g}, width {window.width:g}{offset})"


def describe(card: ModelCard) -> str:
    return ", ".join(phrases_for(card))


def phrases_for(card: ModelCard) -> list[str]:
    spec = card.input
    parts = [
        card.architecture,
        card.weights and f"the weights {quoted(card.weights, most=3)}",
        card.output_name and f'the output "{card.output_name}"',
        card.head_activation and f"{card.head_activation} in the head",
        card.head_order,
        f"{FITS[spec.resize]} to {spec.size[0]} × {spec.size[1]}",
        spec.window and window_name(spec.window),
        f"pixels {scaling_of(spec) or 'scaled in its own way'}",
    ]
    return [part for part in parts if part]
