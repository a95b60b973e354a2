"""Working out what a model's card leaves open, by trying the likely answers on a sample."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from audit_engine.base.arrays import Floats, Ints
from audit_engine.base.errors import InputError
from audit_engine.base.names import quoted
from audit_engine.base.progress import Progress
from audit_engine.data.image import Image, ImageError
from audit_engine.data.image_set import ImageSet
from audit_engine.data.task import Task, task_from_labels
from audit_engine.models.classifier import Classifier, normalised, raw_scores
from audit_engine.models.network import Network
from audit_engine.models.preprocess import model_view
from audit_engine.schema.card import InputSpec, ModelCard
from audit_engine.schema.recipes import SCALINGS, CardScore, Proposal, scaled
from audit_engine.schema.settings import LabelRules

_SAMPLE, _LARGEST_SIDE, _BATCH = 64, 1024, 8
_SIDES = (32, 64, 96, 128, 160, 224, 256, 299, 384, 512)
_RARER_SIDES = (28, 48, 150, 180, 192, 200, 240, 260, 300, 320, 380, 448, 456, 480, 528, 600, 1024)
_USUAL_CARDS = 11
_ALIKE, _NEARLY_PERFECT = 1e-3, 0.015
_ASK_FOR_A_CARD = "Give it a model card with --card, or describe it in the window."


def propose(
    networks: Sequence[Network],
    card: ModelCard | None,
    images: ImageSet,
    rules: LabelRules,
    progress: Progress,
) -> Proposal:
    first = networks[0]
    if card is None and first.classes and first.preprocessing:
        card = ModelCard(
            classes=first.classes, input=first.preprocessing, multi_label=first.multi_label
        )
    if card and len(networks) == 1:
        return Proposal(card=_naming(card, first), settled=True)
    for network in networks:
        network.module.eval().float()
    if card:
        bench = _Bench.of(card, images, rules, progress, len(networks))
        tried_cards = [bench.run(network, card.input) for network in networks]
        best = _preferred(tried_cards)
        scores = [bench.scores[scored.card] for scored in tried_cards]
        alike = all(np.abs(other - scores[0]).max() < _ALIKE for other in scores)
        return bench.proposal(best, settled=alike or (first.usual and best is tried_cards[0]))
    start = _first_guess(first, images, rules)
    bench = _Bench.of(
        start, images, rules.changed(merge=()), progress, _USUAL_CARDS + len(networks)
    )
    bench.reorders = first.classes is None
    best = _search(bench, first)
    best = _preferred([best, *(bench.run(other, best.card.input) for other in networks[1:])])
    return bench.proposal(best, settled=False)


def _search(bench: "_Bench", network: Network) -> CardScore:
    """Try one thing at a time: the scaling, the size, the scaling again if that
    changed, the fit.
    """

    def best_of(specs: Iterable[InputSpec]) -> CardScore:
        return _preferred([bench.run(network, spec) for spec in specs])

    def rescaled(spec: InputSpec) -> CardScore:
        return best_of(scaled(spec, scaling) for scaling in SCALINGS)

    best = rescaled(bench.card.input)
    if best.error < _NEARLY_PERFECT:
        return best
    if network.size is None:
        tried = [best]
        for step in (-1, 1):
            last, side = best, best.card.input.size[0]
            for other in (other for other in _SIDES[::step] if (other - side) * step > 0):
                spec = best.card.input.changed(size=(other, other))
                if not _runs(network, spec):
                    break
                tried.append(bench.run(network, spec))
                if tried[-1].error >= last.error - 0.005:
                    break
                last = tried[-1]
        best = best if _preferred(tried) is best else rescaled(_preferred(tried).card.input)
    spec = best.card.input
    return best_of(
        [spec, spec.changed(resize="crop", crop_fraction=0.875), spec.changed(resize="pad")]
    )


def _preferred(tried_cards: Sequence[CardScore]) -> CardScore:
    """Return the first, which is the likeliest, unless another is clearly better."""
    best = min(tried_cards, key=lambda scored: scored.error)
    margin = max(0.1 * tried_cards[0].error, 1 / best.images)
    return best if best.error < tried_cards[0].error - margin else tried_cards[0]


def _naming(card: ModelCard, network: Network) -> ModelCard:
    architecture = card.architecture or network.architecture
    return card.changed(architecture=architecture, head_activation=network.head_activation)


def _first_guess(network: Network, images: ImageSet, rules: LabelRules) -> ModelCard:
    sizes = (
        [network.size] if network.size else [(side, side) for side in (224, *_SIDES, *_RARER_SIDES)]
    )
    specs = (
        scaled(
            InputSpec.model_validate({"size": size, "channels": channels, "mean": 0, "std": 1}),
            "as for ImageNet",
        )
        for size in sizes
        for channels in ([network.channels] if network.channels else (3, 1))
    )
    fallback = InputSpec(size=sizes[0], mean=(0,), std=(1,))
    spec = network.preprocessing or next((s for s in specs if _runs(network, s)), fallback)
    outputs = _raw(network, [Image(np.zeros((*spec.size, 3), np.uint8))], spec).shape[1]
    classes = network.classes or task_from_labels(images, rules.changed(merge=())).classes
    if len(classes) != max(2, outputs):
        raise InputError(
            f"The model has {outputs} outputs and does not name them, while the images are "
            f"labelled {quoted(classes)}.",
            _ASK_FOR_A_CARD,
        )
    return ModelCard(classes=classes, input=spec, multi_label=network.multi_label, guessed=True)


def _runs(network: Network, spec: InputSpec) -> bool:
    try:
        _raw(network, [Image(np.zeros((*spec.size, 3), np.uint8))], spec)
    except InputError:
        return False
    return True


def _raw(network: Network, images: Sequence[Image], spec: InputSpec) -> torch.Tensor:
    batch = normalised([model_view(image, spec) for image in images], spec, torch.device("cpu"))
    with torch.no_grad():
        return raw_scores(network.module, batch)


@dataclass
class _Bench:
    card: ModelCard
    rules: LabelRules
    images: list[Image]
    labels: Ints
    tick: Callable[[float], None]
    """Receives how many cards have been tried."""
    reorders: bool = False
    tried_cards: dict[tuple[int, InputSpec], CardScore] = field(default_factory=dict)
    scores: dict[ModelCard, Floats] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        card: ModelCard,
        images: ImageSet,
        rules: LabelRules,
        progress: Progress,
        tried_cards: int,
    ) -> "_Bench":
        task = Task.of_card(card, rules)
        images, sample = task.labelled(images).in_review_order(), {}
        for at in range(min(_SAMPLE, len(images))):
            progress(0)
            try:
                sample[at] = images.read(at).within(_LARGEST_SIDE)
            except ImageError:  # The audit lists it, with its reason.
                continue
        labels = images.labels[list(sample)]
        if len(np.unique(labels)) < 2:
            raise InputError(
                "The model cannot be set up by trying it on images of one class.", _ASK_FOR_A_CARD
            )
        return cls(
            card,
            rules,
            list(sample.values()),
            labels,
            lambda n: progress(min(0.98, n / tried_cards)),
        )

    def run(self, network: Network, spec: InputSpec) -> CardScore:
        key = (id(network), spec)
        if key not in self.tried_cards:
            parts = []
            for start in range(0, len(self.images), _BATCH):
                self.tick(len(self.tried_cards) + start / len(self.images))
                parts.append(_raw(network, self.images[start : start + _BATCH], spec))
            card = _naming(self.card, network).changed(input=spec)
            self.tried_cards[key] = self._scored(card, torch.cat(parts).nan_to_num())
        return self.tried_cards[key]

    def proposal(self, best: CardScore, *, settled: bool) -> Proposal:
        others = sorted(
            (t for t in self.tried_cards.values() if t is not best), key=lambda t: t.error
        )
        tried_cards = tuple(
            t.changed(card=t.card.changed(guessed=t.card.guessed or not settled))
            for t in (best, *others)
        )
        return Proposal(ranked=tried_cards, card=tried_cards[0].card, settled=settled)

    def _scored(self, card: ModelCard, raw: torch.Tensor) -> CardScore:
        from scipy import optimize, stats  # Slow to import, and not needed with a card.
        from sklearn.metrics import roc_auc_score

        if card.guessed:
            sums_to_one = raw.shape[1] == 1 or (raw.sum(dim=1) - 1).abs().max() < 0.02
            is_chance = raw.min() >= 0 and raw.max() <= 1 and (sums_to_one or card.multi_label)
            card = card.changed(output="probabilities" if is_chance else "logits")
        reader = Classifier(torch.nn.Identity(), card, self.rules)
        scores = reader(raw).double().softmax(dim=1).numpy()
        present = np.unique(self.labels)
        if self.reorders and len(present) == scores.shape[1]:
            ranks = stats.rankdata(scores, axis=0)
            means = np.array([ranks[self.labels == label].mean(axis=0) for label in present])
            outputs = optimize.linear_sum_assignment(means, maximize=True)[1]
            scores = scores[:, outputs]
            card = card.changed(classes=tuple(card.classes[at] for at in np.argsort(outputs)))
        self.scores[card] = scores
        errors = ((scores - np.eye(scores.shape[1])[self.labels]) ** 2).sum(axis=1) / 2
        right = scores.argmax(axis=1) == self.labels
        return CardScore(
            card=card,
            images=len(scores),
            balanced_accuracy=np.mean([right[self.labels == at].mean() for at in present]),
            auc=np.mean([roc_auc_score(self.labels == at, scores[:, at]) for at in present]),
            brier=np.mean([errors[self.labels == at].mean() for at in present]),
        )
