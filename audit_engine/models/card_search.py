"""Working out what a model's card leaves open, by trying the likely answers on a sample."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from audit_engine.base.errors import InputError
from audit_engine.base.names import quoted
from audit_engine.base.progress import Progress
from audit_engine.data.image import Image
from audit_engine.data.image_set import ImageSet
from audit_engine.data.task import task_from_labels
from audit_engine.models.bench import (
    ASK_FOR_A_CARD,
    CLEAR,
    LEAST_LEAD,
    LIKELY,
    Bench,
    Trial,
    are_alike,
    raw_outputs,
)
from audit_engine.models.network import SIDES, Network, trial_inputs
from audit_engine.models.outputs import by_output, probed_output
from audit_engine.schema.card import InputSpec, ModelCard
from audit_engine.schema.recipes import CT_WINDOWS, SCALINGS, Proposal, scaled, scalings_for
from audit_engine.schema.settings import LabelRules

_USUAL_TRIALS = 6
"""The work of a search, in trials on the whole sample."""
_NO_CARD = "There is no model card to say how to run this model."


def propose(
    networks: Sequence[Network],
    card: ModelCard | None,
    images: ImageSet,
    rules: LabelRules,
    progress: Progress,
) -> Proposal:
    """Return the card to use, completed from the file and by trials where it leaves things open."""
    first = networks[0]
    for network in networks:
        network.module.eval().float()
    if card is None and first.classes and first.preprocessing:
        output = first.output or probed_output(first.module, first.preprocessing)[0]
        card = ModelCard(classes=first.classes, input=first.preprocessing, output=output)
    if card:
        return _completed(networks, card, images, rules, progress)
    start, networks = _first_guess(networks, images, rules)
    bench = Bench(
        start,
        images,
        rules.changed(merge=()),
        progress,
        expected=_USUAL_TRIALS + len(networks),
        order="best" if first.classes is None else "stated",
    )
    bench.speed_up(networks[0])
    best = _search(bench, networks[0])
    ways = [(other, best.spec) for other in networks[1:]]
    others = (bench.challenge(best, way) if first.usual else bench.run(*way) for way in ways)
    rivals = [best, *filter(None, others)]
    return bench.proposal(bench.preferred(rivals, CLEAR if first.usual else LIKELY), _NO_CARD)


def _completed(
    networks: Sequence[Network],
    card: ModelCard,
    images: ImageSet,
    rules: LabelRules,
    progress: Progress,
) -> Proposal:
    """Choose among the networks that a card could describe."""
    if len(networks) == 1 and not networks[0].architecture:
        spec, named = networks[0].described(card).input, card.output_name
        networks = (
            [networks[0].reading(named)]
            if named
            else by_output(networks[0], spec, len(card.classes))
        )
    first, described = networks[0], networks[0].described(card)
    two_sigmoids = not rules.finding and _has_unstated_sigmoids(first, card)
    strays = first.doubtful and not set(first.unused) <= set(card.unused_weights)
    if len(networks) == 1 and not strays and not two_sigmoids:
        return Proposal(card=described)
    card = card.changed(output="sigmoids") if two_sigmoids else card
    bench = Bench(card, images, rules, progress, expected=len(networks))
    trials = [bench.run(network, card.input) for network in networks]
    best = bench.preferred(trials, CLEAR if first.usual else LIKELY)
    if strays:
        return bench.proposal(
            best,
            f"The file also holds {quoted(first.unused, most=4)}, which CueCheck cannot place. If "
            "the model uses that, its scores will be wrong here.",
        )
    is_plain = all(are_alike(best, t) for t in trials) or (first.usual and best is trials[0])
    return bench.proposal(best, "" if is_plain else _several(networks))


def _has_unstated_sigmoids(network: Network, card: ModelCard) -> bool:
    if len(card.classes) != 2 or card.multi_label or "sigmoid" in card.output:
        return False
    if network.output or card.output == "logits":
        return network.output == "sigmoids"
    return probed_output(network.module, network.described(card).input)[0] == "sigmoids"


def _several(networks: Sequence[Network]) -> str:
    if len({network.weights for network in networks}) > 1:
        return f"The file holds several models: {quoted(networks[0].sets)}."
    if len(names := dict.fromkeys(str(network.output_name) for network in networks)) > 1:
        return f"The model has several outputs that could be its answer: {quoted(names)}."
    return "The weights fit several networks, which predict differently."


def _search(bench: Bench, network: Network) -> Trial:
    """Try one thing at a time: the scaling, any CT window, the size, and last the fit.

    A card replaces a likelier one only by a lead that noise does not explain.
    """

    def best_of(specs: Iterable[InputSpec]) -> Trial:
        return bench.preferred(bench.contenders([(network, spec) for spec in specs]), LIKELY)

    def rescaled(spec: InputSpec) -> Trial:
        names = scalings_for(colour=any(image.has_colour for image in bench.sample(spec)))
        return best_of(scaled(spec, name) for name in names)

    start = bench.card.input
    best = rescaled(start)
    if (offset := bench.images.own_window.hounsfield_offset) is not None:
        windows = [window.changed(offset=offset) for window in CT_WINDOWS.values()]
        usual = list(SCALINGS)[:2]
        specs = [scaled(start, name).changed(window=each) for each in windows for name in usual]
        if (windowed := best_of([best.spec] * (not offset) + specs)) is not best:
            best = rescaled(windowed.spec)
    if best.error < LEAST_LEAD:
        return best
    if network.size is None:
        sized = bench.preferred([best, *_other_sizes(bench, best)], CLEAR)
        best = best if sized is best else rescaled(sized.spec)
    fits = best.spec.changed(resize="crop", crop_fraction=0.875), best.spec.changed(resize="pad")
    challengers = (bench.challenge(best, (network, spec)) for spec in fits)
    return bench.preferred([best, *filter(None, challengers)], CLEAR)


def _other_sizes(bench: Bench, start: Trial) -> Iterable[Trial]:
    """Yield smaller sizes and then larger ones, in each direction for as long as they help."""
    for step in (-1, 1):
        last, side = start, start.spec.size[0]
        for other in (other for other in SIDES[::step] if (other - side) * step > 0):
            spec = start.spec.changed(size=(other, other))
            trial = _runs(start.network, spec) and bench.challenge(last, (start.network, spec))
            if not trial:
                break
            yield trial
            if trial.error >= last.error - 0.005:
                break
            last = trial


def _first_guess(
    networks: Sequence[Network], images: ImageSet, rules: LabelRules
) -> tuple[ModelCard, list[Network]]:
    """Return a card that runs, and the networks that have an output for each class."""
    first = networks[0]
    specs = [scaled(spec, next(iter(SCALINGS))) for spec in trial_inputs(first)]
    spec = first.preprocessing or next((s for s in specs if _runs(first, s)), specs[0])
    classes = first.classes or task_from_labels(images, rules.changed(merge=())).classes
    if not first.architecture:
        networks = [each for one in networks for each in by_output(one, spec, len(classes))]
    widths = [_outputs_for_black(network, spec) for network in networks]
    fitting = [
        n for n, width in zip(networks, widths, strict=True) if max(2, width) == len(classes)
    ]
    if not fitting:
        raise InputError(
            f"The model has {widths[0]} outputs and does not name them, while the images are "
            f"labelled {quoted(classes)}.",
            *ASK_FOR_A_CARD,
        )
    fitting = [replace(n, output=n.output or probed_output(n.module, spec)[0]) for n in fitting]
    return ModelCard(classes=classes, input=spec, guessed=True), fitting


def _runs(network: Network, spec: InputSpec) -> bool:
    for candidate in by_output(network, spec, None):
        with suppress(InputError):
            return bool(_outputs_for_black(candidate, spec))
    return False


def _outputs_for_black(network: Network, spec: InputSpec) -> int:
    return raw_outputs(network, [Image(np.zeros((*spec.size, 3), np.uint8))], spec).shape[1]
