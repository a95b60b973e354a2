"""The audited images by what is recorded of them, and by what their files tell."""

from dataclasses import dataclass

import numpy as np

from audit_engine.analyses import subgroups
from audit_engine.analyses.context import AuditContext
from audit_engine.data.attributes import LeftOut, read_attribute
from audit_engine.schema import AttributeGroup, AttributeResult


@dataclass(frozen=True)
class Breakdown:
    attributes: tuple[AttributeResult, ...]
    groups: tuple[AttributeGroup, ...]


def break_down(context: AuditContext) -> Breakdown:
    images, checking = context.images, "data" in context.settings.steps
    classes = (*context.classes, *context.predictor.task.own)
    read = [
        read_attribute(
            images.headings.get(name, name),
            [case.attributes.get(name, "") for case in images.cases],
            classes=classes,
        )
        for name in images.attribute_names()
    ]
    if checking:
        for name in dict.fromkeys(name for case in images.cases for name in case.file_facts):
            cells = [case.file_facts.get(name, "") for case in images.cases]
            fact = read_attribute(name, cells, source="file")
            if not isinstance(fact, LeftOut):
                read.append(fact)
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
