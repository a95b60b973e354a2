"""Scoring model cards on a sample of images, and telling a real lead from noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch

from audit_engine.base.arrays import Floats, Ints
from audit_engine.base.errors import InputError
from audit_engine.base.progress import Progress
from audit_engine.data.image import Image, ImageError, encode_png, resized, to_pixels
from audit_engine.data.image_set import ImageSet
from audit_engine.data.task import Task, disease_number
from audit_engine.models.classifier import Classifier, are_percentages, normalised, raw_scores
from audit_engine.models.network import Network
from audit_engine.models.preprocess import model_view
from audit_engine.schema.card import InputSpec, ModelCard, WindowChoice
from audit_engine.schema.recipes import CardScore, Proposal
from audit_engine.schema.settings import LabelRules

ASK_FOR_A_CARD = ("Describe the model, with every class in its order.", "--card FILE")
LIKELY, CLEAR = 1.0, 2.5
"""By how many standard errors a rival must lead: a little, or beyond doubt."""

_SAMPLE, _LARGEST_SIDE, _BATCH, _PICTURE_SIDE = 64, 1024, 8, 160
_CLEARER, _WILD_MARGIN = 1.4, 25
LEAST_LEAD = 0.015
"""A smaller one comes as easily from being more confident as from being right."""


@dataclass(frozen=True, eq=False)
class Trial:
    """One network under one card, tried on the sample."""

    network: Network
    score: CardScore
    probabilities: Floats
    error: float
    """AUC forgives an unknown threshold, and the Brier score parts cards that tie on it."""
    influence: Floats
    """Each image's part in `error`, from which the noise of a difference follows."""
    separation: float
    """The mean margin of the true class over the margins' spread."""

    @property
    def spec(self) -> InputSpec:
        return self.score.card.input


class Bench:
    """Runs trials on one sample.

    With an `order`, each is judged with its classes as they fit best.

    The card then lists them so (`best`), or as the file does (`stated`), and a model that is wrong
    on these images is not given whichever preprocessing hides that.
    """

    def __init__(
        self,
        card: ModelCard,
        images: ImageSet,
        rules: LabelRules,
        progress: Progress,
        *,
        expected: int,
        order: Literal["best", "stated"] | None = None,
    ) -> None:
        self.card, self._rules, self._order = card, rules, order
        self._tick: Callable[[float], None] = lambda n: progress(min(0.98, n / expected))
        self._trials: dict[tuple[int, InputSpec], Trial] = {}
        images, sample = Task.of_card(card, rules).labelled(images).in_review_order(), {}
        for at in range(min(_SAMPLE, len(images))):
            progress(0)
            try:
                sample[at] = images.for_card(card).read(at).within(_LARGEST_SIDE)
            except ImageError:  # The audit lists it, with its reason.
                continue
        self.images = images.take(list(sample))
        self._decoded: dict[WindowChoice | None, list[Image]] = {
            card.input.window: [*sample.values()]
        }
        self._labels: Ints = self.images.labels
        if len(np.unique(self._labels)) < 2:
            raise InputError(
                "The model cannot be set up by trying it on images of one class.", *ASK_FOR_A_CARD
            )

    def sample(self, spec: InputSpec) -> list[Image]:
        """Return the sample, decoded with this spec's window."""
        if spec.window not in self._decoded:
            images = self.images.for_card(self.card.changed(input=spec))
            read = (images.read(at).within(_LARGEST_SIDE) for at in range(len(images)))
            self._decoded[spec.window] = list(read)
        return self._decoded[spec.window]

    def run(self, network: Network, spec: InputSpec) -> Trial:
        card = network.described(self.card.changed(input=spec))
        if (key := (id(network.module), card.input)) not in self._trials:
            images, parts = self.sample(spec), []
            for start in range(0, len(images), _BATCH):
                self._tick(len(self._trials) + start / len(images))
                parts.append(raw_outputs(network, images[start : start + _BATCH], card.input))
            self._trials[key] = self._judged(network, card, torch.cat(parts).nan_to_num())
        return self._trials[key]

    def preferred(self, trials: Sequence[Trial], sure: float) -> Trial:
        """Return the first, which is the likeliest, of those that the best does not beat."""
        best = min(trials, key=lambda trial: trial.error)
        first, *rest = (trial for trial in trials if not self.beats(best, trial, sure))
        if sure == LIKELY and first.error < LEAST_LEAD:
            # Among several that make no mistakes, only the margins can tell.
            flawless = [trial for trial in (first, *rest) if trial.error < LEAST_LEAD]
            clearest = max(flawless, key=lambda trial: trial.separation)
            return clearest if clearest.separation > _CLEARER * first.separation else first
        return first

    def beats(self, one: Trial, other: Trial, sure: float) -> bool:
        """Return whether `one` leads by `sure` standard errors, the same images judging both."""
        differences = other.influence - one.influence
        classes = [differences[self._labels == at] for at in np.unique(self._labels)]
        noise = np.sqrt(sum(each.var() / max(1, len(each) - 1) for each in classes)) / len(classes)
        return bool(other.error - one.error > max(LEAST_LEAD, sure * noise))

    def proposal(self, best: Trial, doubt: str) -> Proposal:
        """Return the trials, `best` first and then its close rivals. No doubt means settled."""
        ranked: list[Trial] = [best]
        for trial in sorted(self._trials.values(), key=lambda trial: trial.error):
            if not any(are_alike(trial, other) for other in ranked):
                close = not self.beats(best, trial, CLEAR)
                ranked.append(replace(trial, score=trial.score.changed(close=close)))
        scores = tuple(
            trial.score.changed(
                card=trial.score.card.changed(guessed=self.card.guessed or bool(doubt)),
                picture=self._picture(trial.spec),
            )
            for trial in sorted(ranked, key=lambda t: t is not best and not t.score.close)
        )
        return Proposal(ranked=scores, card=scores[0].card, doubt=doubt)

    def _picture(self, spec: InputSpec) -> bytes:
        view = to_pixels(model_view(self.sample(spec)[0], spec))
        height = max(1, _PICTURE_SIDE * spec.size[0] // spec.size[1])
        small = resized(view, (height, _PICTURE_SIDE))
        return encode_png(small[..., ::-1] if spec.order == "bgr" else small)

    def _judged(self, network: Network, card: ModelCard, raw: torch.Tensor) -> Trial:
        from scipy import optimize, stats  # Slow to import, and not needed with a card.

        labels, present = self._labels, np.unique(self._labels)
        if card.guessed and card.output != "logits" and not are_percentages(raw):
            # Real images can tell more than noise did.
            if not 0 <= raw.min() <= raw.max() <= 1:
                card = card.changed(output="logits")
            elif raw.shape[1] > 1 and (raw.sum(dim=1) - 1).abs().max() > 0.02:
                card = card.changed(output="sigmoids")
        scores = Classifier(torch.nn.Identity(), card, self._rules)(raw).double().softmax(1).numpy()
        fitted = scores
        if self._order and len(present) == scores.shape[1]:
            ranks = stats.rankdata(scores, axis=0)
            means = np.array([ranks[labels == label].mean(axis=0) for label in present])
            outputs = optimize.linear_sum_assignment(means, maximize=True)[1]
            fitted = scores[:, outputs]
            if self._order == "best":
                classes = tuple(card.classes[at] for at in np.argsort(outputs))
                card, scores = card.changed(classes=classes), fitted
        if card.output == "sigmoids" and _disease_sigmoid_decides(card, raw):
            card = card.changed(output="disease sigmoid")

        def balanced(values: np.ndarray) -> float:
            return float(np.mean([values[labels == at].mean() for at in present]))

        score = CardScore(
            card=card,
            images=len(scores),
            balanced_accuracy=balanced(scores.argmax(axis=1) == labels),
            auc=balanced(_placements(scores, labels)),
        )
        misplaced = 1 - _placements(fitted, labels)
        brier = ((fitted - np.eye(fitted.shape[1])[labels]) ** 2).sum(axis=1) / 2
        error, influence = balanced(misplaced + brier / 2), 2 * misplaced + brier / 2
        return Trial(network, score, scores, error, influence, _separation(fitted, labels))


def _placements(scores: Floats, labels: Ints) -> Floats:
    """Return the share of other classes' images that each image outranks, in its class's score."""
    own = scores[np.arange(len(labels)), labels][:, None]
    wins, others = (np.sign(own - scores[:, labels].T) + 1) / 2, labels[:, None] != labels
    return np.asarray((wins * others).sum(axis=1) / others.sum(axis=1))


def _separation(scores: Floats, labels: Ints) -> float:
    """Return 0 where most scores are as certain as only an input far out of range makes them."""
    is_own = np.eye(scores.shape[1], dtype=bool)[labels]
    own, rest = ((scores * part).sum(axis=1).clip(1e-30) for part in (is_own, ~is_own))
    margins = np.log(own / rest)
    if np.median(margins) > _WILD_MARGIN:
        return 0.0
    return float(margins.mean() / (margins.std() or np.inf))


def are_alike(one: Trial, other: Trial) -> bool:
    return bool(np.abs(one.probabilities - other.probabilities).max() < 1e-3)


def raw_outputs(network: Network, images: Sequence[Image], spec: InputSpec) -> torch.Tensor:
    batch = normalised([model_view(image, spec) for image in images], spec, torch.device("cpu"))
    with torch.no_grad():
        return raw_scores(network.module, batch)


def _disease_sigmoid_decides(card: ModelCard, raw: torch.Tensor) -> bool:
    """Return whether, of two sigmoids, the disease's alone gives the answers that both do."""
    if (at := disease_number(card.classes)) is None or card.multi_label:
        return False
    return bool(((raw[:, at] >= 0.5) == (raw[:, at] > raw[:, 1 - at])).all())
