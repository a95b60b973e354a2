"""How often the finder was wrong about a cue, and what that does to the cue's answer."""

from collections.abc import Sequence
from typing import TypeVar

from audit_engine.analyses.context import AuditContext
from audit_engine.base.arrays import Flags
from audit_engine.data.cue import Cue
from audit_engine.schema import CueResult, Evidence, FinderCheck, ProposalCheck
from audit_engine.stats.intervals import proportion
from audit_engine.stats.limits import is_good_sample

Tested = TypeVar("Tested", bound=Evidence)


def finder_check(context: AuditContext, cue: Cue) -> FinderCheck | None:
    """Return what the random samples showed, if any mask rests on the finder's word alone."""
    proposed = cue.with_origin("proposed")
    if not proposed.any():
        return None

    def check(called: Flags, sample: Flags, wrong: Flags) -> ProposalCheck:
        return ProposalCheck(
            unchecked=(called & proposed).sum(),
            sampled=sample.sum(),
            wrong=wrong[sample].sum(),
            error_rate=proportion(wrong[sample], context.patients[sample]),
        )

    # A sampled image that is still a proposal was called wrong, and is not yet painted.
    return FinderCheck(
        found=check(cue.marked, cue.sampled("found", "redrawn"), cue.free | cue.sampled("redrawn")),
        called_free=check(cue.free, cue.sampled("free"), cue.marked | proposed),
    )


def proposals_count(context: AuditContext, cue: Cue) -> bool:
    """Return whether any proposals have passed random checks, and so can confirm a verdict."""
    check = finder_check(context, cue)
    kinds = (check.found, check.called_free) if check else ()
    return all(is_good_sample(each.sampled, each.wrong) for each in kinds if each.unchecked)


def allowing_for_errors(context: AuditContext, found: Tested, cues: Sequence[CueResult]) -> Tested:
    """Widen the bound and the cost for the errors that may be left among these cues' proposals.

    Editing a false find does nothing. Nor does adding a cue to an image that has it, and a sham
    there may remove it. So an effect shrinks by the share of the marked, or of the cue-free, that
    are not so. The cost leaves out the missed marks. Each rate is taken at its upper limit.
    Where proposals of either kind were not sampled, no effect is called small.
    """
    checks = [(cue, cue.finder) for cue in cues if cue.finder]
    if not checks or found.at_most is None or context.images.as_in_0_4:
        return found
    true_share, scale, measured = 1.0, 1.0, True
    for cue, check in checks:
        false, missed = _most_wrong(check.found), _most_wrong(check.called_free)
        true_share *= (1 - false / cue.marked) * (1 - missed / max(1, cue.free))
        scale = max(scale, 1 + missed / cue.marked)
        measured &= all(each.sampled for each in (check.found, check.called_free) if each.unchecked)
    bound, cost = found.at_most / max(true_share, found.at_most, 1e-9), found.cost
    if cost:
        low, high = min(cost.low, cost.low * scale), max(cost.high, cost.high * scale)
        cost = cost.changed(low=max(-1, low), high=min(1, high))
    found = found.changed(at_most=bound, cost=cost)
    within = measured and bound <= context.settings.tolerance / 100
    is_false_comfort = found.answer == "small_at_most" and not within
    return found.unsettled("finder_errors") if is_false_comfort else found


def _most_wrong(check: ProposalCheck) -> float:
    return check.error_rate.high * check.unchecked if check.error_rate else 0.0
