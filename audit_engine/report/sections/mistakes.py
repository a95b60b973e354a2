"""The auditor's review of the mistakes: their causes, tagged subgroups, and changes to labels."""

from collections import Counter
from collections.abc import Iterator

from audit_engine.report import sentences, tables
from audit_engine.report.blocks import Block, Section, Text
from audit_engine.report.numbers import counted, joined, named
from audit_engine.schema import AuditResult, Performance

_MOST_TAGS = 8


def sections(result: AuditResult) -> Iterator[Section]:
    if blocks := [*_causes(result), *_subgroups(result), *_changes(result)]:
        yield Section("Review of the mistakes", blocks)


def _causes(result: AuditResult) -> Iterator[Block]:
    tags = Counter(result.settings.report.tags.values()).most_common()
    if tags:
        listed = [f"{named(tag)} on {count:,}" for tag, count in tags[:_MOST_TAGS]]
        listed += [f"{len(tags) - _MOST_TAGS} more"] if tags[_MOST_TAGS:] else []
        yield Text(
            f"The auditor tagged a likely cause on {counted(sum(n for _, n in tags), 'image')}: "
            f"{joined(listed)}. These are hypotheses."
        )


def _subgroups(result: AuditResult) -> Iterator[Block]:
    conditions: list[tuple[str, Performance]] = []
    for group in result.tagged_groups:
        conditions.append((f"Tagged {named(group.name)}", group.tagged))
        conditions += [("The other images", group.others)] if group.others else []
    if conditions:
        yield tables.measures(conditions, result, "Subgroups that the auditor tagged")
        yield Text(
            "They were tagged in sight of the model's answers. Unless every image was checked for "
            "the tag, the group holds too many mistakes. So these figures set no finding.",
            "note",
        )


def _changes(result: AuditResult) -> Iterator[Block]:
    corrected = [each.text for each in result.findings if each.code == "labels_corrected"]
    if (changes := result.label_changes) is None:
        return
    yield Text(" ".join([*corrected, f"Images that were excluded: {changes.excluded:,}."]))
    if changes.baseline is None:
        yield Text(
            "There are no figures without these changes. Either a label or mask could not be used "
            "as it was, or the audit was stopped early, or an earlier release made it."
        )
        return
    conditions = [("As given", changes.baseline)]
    conditions += [
        (f"Without {named(c.name)}", c.without_cue) for c in changes.cues if c.without_cue
    ]
    title = "With no label corrected and no image excluded"
    yield tables.measures(conditions, result, title, linked=False)
    if answers := [f"{named(c.name)}: {sentences.ANSWERS[c.answer].lower()}" for c in changes.cues]:
        yield Text(f"The answers without the changes. {'; '.join(answers)}.", "note")
