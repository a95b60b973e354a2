"""The audited images by what is recorded of them, and by what their files tell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from audit_engine.analyses import subgroups
from audit_engine.analyses.context import AuditContext
from audit_engine.data.attributes import (
    MOST_EXAMINED,
    Attribute,
    LeftOut,
    check_chosen,
    read_attribute,
)
from audit_engine.schema import TOO_MANY, AttributeGroup, AttributeResult
from audit_engine.schema.queries import coincides, confounded
from audit_engine.stats.association import dependence


@dataclass(frozen=True)
class Breakdown:
    attributes: tuple[AttributeResult, ...]
    groups: tuple[AttributeGroup, ...]


def read_attributes(context: AuditContext, *, file_facts: bool) -> list[Attribute | LeftOut]:
    """Return the recorded attributes as groups, and if asked, what the files tell."""
    images, classes = context.images, (*context.classes, *context.predictor.task.own)
    chosen = context.settings.labels.shown_columns
    read = [
        read_attribute(
            images.headings.get(name, name),
            [case.attributes.get(name, "") for case in images.cases],
            classes=classes,
            patients=context.patients,
            chosen=chosen,
        )
        for name in images.attribute_names()
    ]
    read = _screened(read, context)
    if file_facts:
        for name in dict.fromkeys(name for case in images.cases for name in case.file_facts):
            cells = [case.file_facts.get(name, "") for case in images.cases]
            fact = read_attribute(name, cells, source="file")
            if not isinstance(fact, LeftOut):
                read.append(fact)
    return read


def _screened(read: list[Attribute | LeftOut], context: AuditContext) -> list[Attribute | LeftOut]:
    """Of very many attributes, keep those that go most with the label or the model's errors."""
    usable = [each for each in read if isinstance(each, Attribute)]
    if len(usable) <= MOST_EXAMINED:
        return read
    outcomes = (context.labels, (context.answers == context.labels).astype(np.int64))
    usable.sort(key=lambda each: -max(dependence(each.codes, outcome) for outcome in outcomes))
    dropped = {each.name for each in usable[MOST_EXAMINED:]}
    return [LeftOut(each.name, TOO_MANY) if each.name in dropped else each for each in read]


def is_confounded(context: AuditContext, examined: Sequence[AttributeResult]) -> bool:
    """Return whether the label coincides with an attribute, or goes with a site or a device.

    A mere link with what the files tell does not count, since marking an image often saves it anew.
    `examined` serves if the data was checked. Otherwise the check is made here.
    """
    if "data" not in context.settings.steps:
        read, seed = read_attributes(context, file_facts=True), context.settings.seed
        examined = subgroups.examine(context.outcomes, read, confounding=True, seed=seed)
    linked = confounded(examined)
    return any(coincides(each) or (each.origin and each.source != "file") for each in linked)


def break_down(context: AuditContext) -> Breakdown:
    check_chosen(context.settings.labels.shown_columns, context.images.attribute_names())
    checking = "data" in context.settings.steps
    read = read_attributes(context, file_facts=checking)
    results = subgroups.examine(
        context.outcomes, read, confounding=checking, seed=context.settings.seed
    )
    groups: list[AttributeGroup] = []
    for attribute, result in zip(read, results, strict=True):
        if isinstance(attribute, LeftOut):
            continue
        for code, group in enumerate(result.subgroups):
            members = np.flatnonzero(attribute.codes == code)
            figures = context.performance(f"group{len(groups) + 1}", members)
            groups.append(
                AttributeGroup(
                    **dict(figures), attribute=result.name, value=group.value, small=group.small
                )
            )
    return Breakdown(results, tuple(groups))
