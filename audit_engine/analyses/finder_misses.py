"""How often the finder missed a cue, and what that does to the cue's answer."""

from audit_engine.analyses.context import AuditContext
from audit_engine.data.cue import Cue
from audit_engine.schema import CueResult, FinderCheck
from audit_engine.stats.intervals import proportion


def finder_check(context: AuditContext, cue: Cue) -> FinderCheck | None:
    """Return what the random sample showed, if any image is free on the finder's word alone."""
    called_free = cue.free & ~cue.confirmed & ~cue.sampled
    if not called_free.any():
        return None
    # A sampled image that is still a proposal was said to show the cue, and is not yet painted.
    missed = (cue.marked | ~cue.confirmed)[cue.sampled]
    return FinderCheck(
        called_free=called_free.sum(),
        sampled=len(missed),
        missed=missed.sum(),
        miss_rate=proportion(missed, context.patients[cue.sampled]),
    )


def allowing_for_misses(context: AuditContext, result: CueResult) -> CueResult:
    """Widen the bound and the cost for the marks that may be left among the images called free.

    Adding a cue to an image that has it does nothing, and a sham there may remove it. So an effect
    can shrink by the share of the cue-free images that are not so. The cost leaves out the missed
    marks. Both take the miss rate's upper limit. With no sample, no effect is called small.
    """
    check = result.finder
    if check is None or result.at_most is None or context.images.as_in_0_4:
        return result
    if check.miss_rate:
        missed, cost = check.miss_rate.high * check.called_free, result.cost
        if cost:
            scale = 1 + missed / result.marked
            low, high = min(cost.low, cost.low * scale), max(cost.high, cost.high * scale)
            cost = cost.changed(low=max(-1, low), high=min(1, high))
        truly_free = max(1 - missed / result.free, result.at_most, 1e-9)
        result = result.changed(at_most=result.at_most / truly_free, cost=cost)
    within = check.miss_rate and (result.at_most or 0) <= context.settings.tolerance / 100
    if result.answer == "small_at_most" and not within:
        return result.unsettled("finder_misses")
    return result
