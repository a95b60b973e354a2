"""Testing a cue under other preprocessing, where the model's own was guessed."""

from collections.abc import Iterator

import numpy as np

from audit_engine.analyses import ablation, presence
from audit_engine.analyses.context import AuditContext
from audit_engine.base.arrays import Floats, Ints
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.cue import Cue
from audit_engine.models.preprocess import view_box
from audit_engine.schema import CueResult, RivalSetup
from audit_engine.schema.card import InputSpec
from audit_engine.schema.recipes import scaled, scaling_of, scalings_for
from audit_engine.stats.intervals import mean_of

_SCREENED, _MOST_MARKED, _MOST_RIVALS = 64, 100, 3
_FITS = (("stretch", 1.0), ("crop", 0.875), ("pad", 1.0))


def close_rivals(context: AuditContext, progress: Progress) -> list[InputSpec]:
    """Return the other usual set-ups that are not clearly worse than the guess, on a sample.

    Other fits come first, since they change which marks the model sees.
    """
    card = context.predictor.card
    if card is None or not card.guessed or context.images.as_in_0_4:
        return []
    sample = np.sort(context.stratified_sample(context.everyone, _SCREENED, "rival set-ups"))
    own, specs, close = _errors(context, sample), list(_variations(context, card.input)), []
    for spec, part in zip(specs, progress.split(*(("", 1) for _ in specs)), strict=True):
        rival = _under(context, spec, sample, part)
        worse = mean_of(_errors(rival, rival.everyone) - own, context.patients[sample])
        if worse.value <= worse.half_width() and len(np.unique(rival.answers)) > 1:
            close.append(spec)
    return close[:_MOST_RIVALS]


def retest(
    context: AuditContext, cue: Cue, result: CueResult, specs: list[InputSpec], progress: Progress
) -> CueResult:
    """Return the result with its answer under each rival. A shortcut there unsettles it here."""
    random = context.random(f"{cue.name}/rival set-ups")
    parts = (random.permutation(np.flatnonzero(f))[:_MOST_MARKED] for f in (cue.marked, cue.free))
    sample, rivals = np.sort(np.concatenate(list(parts))), []
    for spec, part in zip(specs, progress.split(*(("", 1) for _ in specs)), strict=True):
        other, taken = _under(context, spec, sample, SILENT), cue.take(sample)
        found = ablation.ablate(
            other, taken, presence.describe(other, taken, "rival"), "rival", part
        )
        rivals.append(RivalSetup(input=spec, answer=found.answer, at_most=found.at_most))
    result = result.changed(rivals=tuple(rivals))
    if result.verdict != "relies" and any(rival.answer == "shortcut" for rival in rivals):
        if result.verdict == "no_reliance":
            result = result.changed(verdict="inconclusive", reason="setup_changes_answer")
        return result.unsettled("setup_changes_answer")
    return result


def _variations(context: AuditContext, spec: InputSpec) -> Iterator[InputSpec]:
    """Yield the set-ups that differ from this one in the fit alone, or in the scaling alone."""
    shapes = sorted({case.shape for case in context.images.cases})[:_SCREENED]
    views = [np.array([view_box(shape, spec) for shape in shapes])]
    for resize, kept in _FITS:
        other = spec.changed(resize=resize, crop_fraction=kept)
        view = np.array([view_box(shape, other) for shape in shapes])
        if not any(np.allclose(view, seen, atol=0.01) for seen in views):
            views.append(view)
            yield other
    names = scalings_for(colour=context.images.read(0).has_colour)
    yield from (scaled(spec, name) for name in names if name != scaling_of(spec))


def _under(
    context: AuditContext, spec: InputSpec, sample: Ints, progress: Progress
) -> AuditContext:
    """Return a context for these images under another set-up. It draws no pictures."""
    settings = context.settings.changed(steps=("ablation",), cross_checks=())
    predictor, images = context.predictor.with_input(spec), context.images.take(sample)
    return AuditContext(predictor, images, settings, progress, cache=context.cache)


def _errors(context: AuditContext, images: Ints) -> Floats:
    """Return each image's squared error, with the threshold moved to 0.5."""
    scores = context.reader.recentred(context.untouched[images])
    return np.asarray(((scores - np.eye(scores.shape[1])[context.labels[images]]) ** 2).sum(axis=1))
