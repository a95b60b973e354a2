"""Who does the model fail, and does it follow an attribute? This needs only right and wrong.

Three kinds of finding can come of an attribute. They share the 5% chance of a false one equally,
and each divides its part among the attributes.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from audit_engine.base.names import quoted
from audit_engine.data.attributes import NOT_RECORDED, RARER, Attribute, LeftOut
from audit_engine.schema import TOO_MANY, AttributeResult, Confounding, Subgroup, WorstGroup
from audit_engine.stats.association import COINCIDING_AUC, association, cross_table
from audit_engine.stats.intervals import ALPHA, UNKNOWN, proportion
from audit_engine.stats.limits import FEWEST_FOR_EQUIVALENCE
from audit_engine.stats.splits import Outcomes, Split, reliance_by_split

_KINDS_OF_FINDING = 3
_MOST_CLASSES_TO_POOL_FOR = 10


def examine(
    outcomes: Outcomes, read: Sequence[Attribute | LeftOut], *, confounding: bool, seed: int
) -> tuple[AttributeResult, ...]:
    """Test each attribute for subgroup gaps, reliance and confounding.

    What the files give for free is only checked for confounding.
    """
    usable = sum(isinstance(each, Attribute) or each.reason == TOO_MANY for each in read)
    alpha = ALPHA / (_KINDS_OF_FINDING * max(1, usable))

    def one(attribute: Attribute | LeftOut) -> AttributeResult:
        if isinstance(attribute, LeftOut):
            return AttributeResult(name=attribute.name, left_out=attribute.reason)
        result = AttributeResult(
            name=attribute.name,
            source=attribute.source,
            origin=attribute.origin,
            withheld=attribute.withheld,
            confounding=_confounding(outcomes, attribute, alpha, seed) if confounding else None,
        )
        if attribute.source == "file":
            return result
        return result.changed(
            subgroups=tuple(_subgroups(outcomes, attribute, alpha / len(attribute.values))),
            split=reliance_by_split(outcomes, _splits(outcomes, attribute), alpha),
        )

    return tuple(map(one, read))


def worst_group(attributes: Sequence[AttributeResult]) -> WorstGroup | None:
    """Return the subgroup that trails most. Small ones count only if the gap is beyond chance."""
    ranked = [
        (group.gap.value, WorstGroup(**dict(group), attribute=attribute.name))
        for attribute in attributes
        for group in attribute.subgroups
        if group.gap and group.gap.value > 0 and (group.clear or not group.small)
    ]
    return max(ranked, key=lambda entry: entry[0])[1] if ranked else None


def _subgroups(outcomes: Outcomes, attribute: Attribute, alpha: float) -> Iterator[Subgroup]:
    for code, value in enumerate(attribute.values):
        members = attribute.codes == code
        patients = outcomes.patients[members]
        strict = outcomes.gap(~members, members, alpha)
        yield Subgroup(
            value=value,
            cases=members.sum(),
            accuracy=proportion(outcomes.right[members], patients) or UNKNOWN,
            small=len(np.unique(patients)) < FEWEST_FOR_EQUIVALENCE,
            gap=outcomes.gap(~members, members),
            clear=bool(strict and strict.low > 0),
        )


def _splits(outcomes: Outcomes, attribute: Attribute) -> list[Split]:
    """Return each value against the rest, and the pooled values that lean towards a class."""
    splits = list(attribute.splits())
    classes = len(outcomes.classes)
    if attribute.numbers is None and len(splits) > 3 and 1 < classes <= _MOST_CLASSES_TO_POOL_FOR:
        counts = cross_table(attribute.codes, outcomes.labels, (len(attribute.values), classes))
        leans = counts / counts.sum(axis=1, keepdims=True) > counts.sum(axis=0) / counts.sum()
        known = ~np.isin(attribute.values, [NOT_RECORDED, RARER])
        for chosen in (leans & known[:, None]).T:
            if chosen.sum() > 1:
                words = "one of " + quoted(np.array(attribute.values)[chosen], most=3)
                splits.append((words, chosen[attribute.codes], (known & ~chosen)[attribute.codes]))
    return splits


def _confounding(
    outcomes: Outcomes, attribute: Attribute, alpha: float, seed: int
) -> Confounding | None:
    random = np.random.default_rng(seed)
    found = association(attribute.fine_codes, outcomes.labels, outcomes.patients, alpha, random)
    if found is None:
        return None
    shape = (len(attribute.values), len(outcomes.classes))
    counts = cross_table(attribute.codes, outcomes.labels, shape).tolist()
    coincides = found.clearest_auc >= COINCIDING_AUC
    return Confounding(
        auc=found.auc,
        clearest_class=outcomes.classes[found.clearest],
        clearest_auc=found.clearest_auc,
        level=("coincides" if coincides else "linked") if found.linked else "none",
        counts=dict(zip(attribute.values, counts, strict=True)),
    )
