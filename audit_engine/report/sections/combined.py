"""The analyses that go beyond one cue: all cues at once, and the anatomy."""

from collections.abc import Iterator

from audit_engine.report import cost_sentences, sentences, tables
from audit_engine.report.blocks import Facts, Section, Text
from audit_engine.report.numbers import counted
from audit_engine.schema import AuditResult, Together


def sections(result: AuditResult) -> Iterator[Section]:
    if together := result.together:
        conditions = [("As given", together.as_given), ("Without any cue", together.without_cue)]
        sides = together.as_given, together.without_cue
        answers = [
            ("Does removing them all move the model?", _answer(together, result)),
            ("What does that cost?", cost_sentences.balance(together, *sides)),
        ]
        intro = (
            "A model can fall back on one cue when another is missing, so all were removed at "
            f"once, on the {counted(together.as_given.images, 'image')} reviewed for every cue."
        )
        if together.sampling:
            intro += f" {sentences.how_many_edited(together.sampling, together.as_given.images)}"
        bound = sentences.at_most(together)
        line = f"All cues removed at once move the score by at most {bound} standard points."
        yield Section.of(
            "All cues at once",
            [
                Text(intro),
                Facts(answers),
                tables.measures(conditions, result),
                tables.edit_tests(together.tests),
            ],
            [
                *tables.effects(together.tests, result),
                *tables.confusions(conditions, result.classes),
            ],
            unless=line if together.answer == "small_at_most" else "",
        )
    if anatomy := result.anatomy:
        conditions = [
            ("As given", anatomy.as_given),
            ("Anatomy only", anatomy.only),
            ("Anatomy hidden", anatomy.hidden),
        ]
        intro = (
            "A model that reads the disease should keep its skill when shown only the anatomy, and "
            "lose it when the anatomy is covered by a box. Neither kind of image is natural, and "
            "the box still shows the anatomy's size, so these figures set no verdict."
        )
        finds = [each.text for each in result.findings if each.code == "works_without_anatomy"]
        line = "The model was also shown the anatomy alone, and all but the anatomy."
        if (auc := anatomy.hidden.auc) and (given := anatomy.as_given.auc):
            line = (
                f"With the anatomy hidden, the model's AUC is {auc.value:.2f} ({auc.low:.2f} to "
                f"{auc.high:.2f}), against {given.value:.2f} as given."
            )
        yield Section.of(
            "Anatomy",
            [Text(intro), tables.measures(conditions, result)],
            [tables.side_by_side(conditions), *tables.confusions(conditions, result.classes)],
            unless="" if finds else line,
        )


def _answer(together: Together, result: AuditResult) -> str:
    if together.verdict != "relies" and any(cue.verdict == "relies" for cue in result.cues):
        return "This test alone does not show it. The answers on the single cues still stand."
    return sentences.uses(together, result)
