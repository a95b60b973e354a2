"""Scoring model cards on a sample of images, and telling a real lead from noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import torch

from audit_engine.base.arrays import Floats, Ints
from audit_engine.base.errors import InputError
from audit_engine.base.progress import Progress
from audit_engine.base.threads import cores, prefetched
from audit_engine.data.image import Image, ImageError, encode_png, resized, to_pixels
from audit_engine.data.image_set import ImageSet
from audit_engine.data.task import Task, disease_number
from audit_engine.models.backends.builders import exact_copy, on_one_core
from audit_engine.models.classifier import Classifier, are_percentages, normalised, raw_scores
from audit_engine.models.network import Frozen, Network
from audit_engine.models.preprocess import model_view
from audit_engine.schema.card import InputSpec, ModelCard, WindowChoice
from audit_engine.schema.recipes import CardScore, Proposal
from audit_engine.schema.settings import LabelRules

ASK_FOR_A_CARD = ("Describe the model, with every class in its order.", "--card FILE")
LIKELY, CLEAR = 1.0, 2.5
"""By how many standard errors a rival must lead: a little, or beyond doubt."""

_SAMPLE, _LARGEST_SIDE, _BATCH, _PICTURE_SIDE = 64, 1024, 4, 160
_HALVINGS = ((12, 5, 0.15), (24, 3, 0.05))
"""After so many images, so many cards go on, unless they trail the best by so much."""
_CHALLENGES = ((16, -0.015), (32, 0.015))
"""After so many images, a card that has to win beyond doubt must lead by so much."""
_FEWEST_PER_CLASS = 5
_CPU = torch.device("cpu")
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


Way = tuple[Network, InputSpec]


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
        """Each on as much of the sample as it has seen."""
        self._outputs: dict[tuple[int, InputSpec], torch.Tensor] = {}
        self._faster: dict[int, Network] = {}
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

    def speed_up(self, network: Network) -> None:
        """Run this network's trials on a faster copy of it, if there is one that agrees."""
        spec = self.card.input
        example = normalised([model_view(i, spec) for i in self.sample(spec)[:2]], spec, _CPU)
        if run := exact_copy(network.module, example):
            self._faster[id(network.module)] = replace(network, module=Frozen(on_one_core(run)))

    def run(self, network: Network, spec: InputSpec, count: int = _SAMPLE) -> Trial:
        """Try it on the first `count` images of the sample, which takes the classes in turn."""
        card = network.described(self.card.changed(input=spec))
        key, images = (id(network.module), card.input), self.sample(spec)[:count]
        if key in self._trials and self._trials[key].score.images == len(images):
            return self._trials[key]
        parts, faster = (
            [self._outputs[key]] if key in self._outputs else [],
            self._faster.get(key[0]),
        )
        new = images[sum(map(len, parts)) :]
        size = min(_BATCH, -(-len(new) // cores())) if faster else 2 * _BATCH
        batches = [new[at : at + size] for at in range(0, len(new), size or 1)]
        score = partial(raw_outputs, faster or network, spec=card.input)
        for part in prefetched(score, batches) if faster else map(score, batches):
            parts.append(part)
            self._outputs[key] = torch.cat(parts).nan_to_num()
            self._tick(sum(map(len, self._outputs.values())) / len(self._labels))
        trial = self._judged(network, card, self._outputs[key][: len(images)])
        if len(images) == len(self._outputs[key]):
            self._trials[key] = trial
        return trial

    def contenders(self, ways: Sequence[Way]) -> list[Trial]:
        """Return the trials of the first way and of the most promising others, in their order.

        The rest are dropped after a few images (successive halving).
        """
        for count, kept, gap in (each for each in _HALVINGS if self._suffices(each[0])):
            trials = [self.run(*way, count) for way in ways]
            ranked = sorted(trials, key=lambda t: (max(t.error, LEAST_LEAD), -t.separation))
            going_on = [trials[0], *(t for t in ranked if t.error < ranked[0].error + gap)]
            going_on = list(dict.fromkeys(going_on))[:kept]
            ways = [way for way, trial in zip(ways, trials, strict=True) if trial in going_on]
        return [self.run(*way) for way in ways]

    def challenge(self, holder: Trial, way: Way) -> Trial | None:
        """Return the trial of a way that could yet beat `holder` beyond doubt, or else None."""
        for count, lead in (each for each in _CHALLENGES if self._suffices(each[0])):
            held = self.run(holder.network, holder.spec, count)
            if held.error - self.run(*way, count).error < lead:
                return None
        return self.run(*way)

    def _suffices(self, count: int) -> bool:
        """Return whether the first images are fewer than all, and have a few of each class."""
        seen = np.bincount(self._labels[:count], minlength=self._labels.max() + 1)
        return count < len(self._labels) and seen[self._labels].min() >= _FEWEST_PER_CLASS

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
        count = min(one.score.images, other.score.images)
        one, other = (self.run(trial.network, trial.spec, count) for trial in (one, other))
        differences, labels = other.influence - one.influence, self._labels[:count]
        classes = [differences[labels == at] for at in np.unique(labels)]
        noise = np.sqrt(sum(each.var() / max(1, len(each) - 1) for each in classes)) / len(classes)
        return bool(other.error - one.error > max(LEAST_LEAD, sure * noise))

    def proposal(self, best: Trial, doubt: str) -> Proposal:
        """Return the trials, `best` first and then its close rivals. No doubt means settled."""
        ranked: list[Trial] = [best]
        for trial in sorted(self._trials.values(), key=lambda t: (-t.score.images, t.error)):
            if not any(are_alike(trial, other) for other in ranked):
                given_up = trial.score.images < best.score.images  # So few prove little.
                close = not self.beats(best, trial, LIKELY if given_up else CLEAR)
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
        from scipy import optimize  # Slow to import, and not needed with a card.

        labels, present = self._labels[: len(raw)], np.unique(self._labels)
        if card.guessed and card.output != "logits" and not are_percentages(raw):
            # Real images can tell more than noise did.
            if not 0 <= raw.min() <= raw.max() <= 1:
                card = card.changed(output="logits")
            elif raw.shape[1] > 1 and (raw.sum(dim=1) - 1).abs().max() > 0.02:
                card = card.changed(output="sigmoids")
        scores = Classifier(torch.nn.Identity(), card, self._rules)(raw).double().softmax(1).numpy()
        fitted = scores
        if self._order and len(present) == scores.shape[1]:
            ranks = np.sign(scores[:, None] - scores).sum(axis=1)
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
    count = min(one.score.images, other.score.images)
    return bool(np.abs(one.probabilities[:count] - other.probabilities[:count]).max() < 1e-3)


def raw_outputs(network: Network, images: Sequence[Image], spec: InputSpec) -> torch.Tensor:
    batch = normalised([model_view(image, spec) for image in images], spec, _CPU)
    with torch.no_grad():
        return raw_scores(network.module, batch)


def _disease_sigmoid_decides(card: ModelCard, raw: torch.Tensor) -> bool:
    """Return whether, of two sigmoids, the disease's alone gives the answers that both do."""
    if (at := disease_number(card.classes)) is None or card.multi_label:
        return False
    return bool(((raw[:, at] >= 0.5) == (raw[:, at] > raw[:, 1 - at])).all())
