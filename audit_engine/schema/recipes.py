"""The common ways to scale pixels, and plain words for a model card."""

from audit_engine.schema.card import InputSpec, ModelCard
from audit_engine.schema.record import Record


class CardScore(Record):
    """One card, tried on a sample."""

    card: ModelCard
    images: int
    balanced_accuracy: float
    auc: float
    brier: float
    """Averaged over the classes."""

    @property
    def error(self) -> float:
        """AUC forgives an unknown threshold, and the Brier score parts cards that tie on it."""
        return 1 - self.auc + self.brier / 2


class Proposal(Record):
    ranked: tuple[CardScore, ...] = ()
    """The best first. Empty where there was nothing to try."""
    card: ModelCard
    settled: bool
    """Whether the file itself decides, so that nobody need be asked."""


SCALINGS: dict[str, dict[str, object]] = {
    "as for ImageNet": {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)},
    "from 0 to 1": {"mean": (0.0,), "std": (1.0,)},
    "from −1 to 1": {"mean": (0.5,), "std": (0.5,)},
    "from 0 to 255": {"mean": (0.0,), "std": (1 / 255,)},
    "as for Caffe": {"mean": (0.4076, 0.458, 0.485), "std": (1 / 255,), "order": "bgr"},
}
"""The likeliest first."""
FITS = {
    "stretch": "stretched",
    "crop": "cropped",
    "pad": "padded",
    "stretch crop": "stretched and cropped",
}


def scaled(spec: InputSpec, scaling: str) -> InputSpec:
    changed = spec.changed(**{"order": "rgb", **SCALINGS[scaling]})
    if spec.channels == 3:
        return changed
    mean, std = ((round(sum(v) / len(v), 3),) if v[1:] else v for v in (changed.mean, changed.std))
    return changed.changed(mean=mean, std=std, order="rgb")


def scaling_of(spec: InputSpec) -> str | None:
    def spread(each: InputSpec) -> tuple[object, ...]:
        return (*(values * (3 // len(values)) for values in (each.mean, each.std)), each.order)

    return next((name for name in SCALINGS if spread(scaled(spec, name)) == spread(spec)), None)


def describe(card: ModelCard) -> str:
    spec = card.input
    parts = [
        card.architecture,
        card.head_activation and f"{card.head_activation} in the head",
        f"{FITS[spec.resize]} to {spec.size[0]} × {spec.size[1]}",
        f"pixels {scaling_of(spec) or 'scaled in its own way'}",
    ]
    return ", ".join(filter(None, parts))
