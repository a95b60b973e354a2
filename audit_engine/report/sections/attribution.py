"""Attribution maps, with their caveat and their checks."""

from collections.abc import Iterator, Sequence

from audit_engine.report.blocks import Block, Cell, Heading, Picture, Pictures, Section, Table, Text
from audit_engine.report.cases import Cases
from audit_engine.report.numbers import NONE, counted
from audit_engine.schema import AuditResult, MapExample, MapMethodResult
from audit_engine.schema.settings import MAP_NAMES


def sections(result: AuditResult) -> Iterator[Section]:
    title = "Where the model looks"
    if (attribution := result.attribution) is None:
        if result.model.card is None:
            yield Section.of(title, (), unless="A closed model allows no attribution maps.")
        return
    cases, done = Cases(result), [m for m in attribution.methods if not m.unavailable]
    notes = [_check(method) for method in done]
    notes += [
        f"No {MAP_NAMES[m.method]}: {m.unavailable}" for m in attribution.methods if m.unavailable
    ]
    intro = (
        "Brighter areas count more towards the model's answer. These maps suggest where to look. "
        "They often disagree, can miss a real shortcut, and never set a verdict."
    )
    first, rest = attribution.examples[:1], attribution.examples[1:]
    blocks = [Text(intro), *_maps(first, cases), *_shares(done), Text(" ".join(notes), "note")]
    extras = [*_maps(rest, cases), *_means(done)]
    yield Section.of(title, blocks, extras, unless="" if done else " ".join(notes))


def _maps(examples: Sequence[MapExample], cases: Cases) -> Iterator[Block]:
    for each in (case for case in examples if cases.may_show(case.image)):
        caption = f"{cases.name(each.image)}, truly {each.label}\nAnswer: {each.predicted}"
        maps = (Picture(p, MAP_NAMES[m], each.image, each.picture) for m, p in each.maps.items())
        yield Pictures([Picture(each.picture, caption, each.image), *maps])


def _shares(done: Sequence[MapMethodResult]) -> Iterator[Block]:
    if cues := dict.fromkeys(share.cue for method in done for share in method.shares):
        header = ["Cue", *(MAP_NAMES[method.method] for method in done)]
        rows = [[Cell(cue), *(_share(method, cue) for method in done)] for cue in cues]
        yield Table(header, rows, "The share of each map inside the mask, beside the mask's area")


def _means(done: Sequence[MapMethodResult]) -> Iterator[Block]:
    means = [
        Picture(path, f"{name}\n{MAP_NAMES[method.method]}")
        for method in done
        for name, path in method.mean_maps.items()
    ]
    if means:
        yield Heading("The average map of each class")
        yield Pictures(means, columns=7)


def _share(method: MapMethodResult, cue: str) -> Cell:
    share = next((share for share in method.shares if share.cue == cue), None)
    if share is None:
        return Cell(NONE)
    return Cell(
        f"{share.attribution:.0%}", f"area {share.area:.0%}, in {counted(share.images, 'image')}"
    )


def _check(method: MapMethodResult) -> str:
    text = f"{MAP_NAMES[method.method]}, on {counted(method.images, 'image')}: "
    if method.random_similarity is None:
        text += "it could not be compared with a scrambled model."
    else:
        text += (
            "its maps change when the model is scrambled, as they should"
            if method.depends_on_model
            else "do not rely on it here. A model with scrambled weights gives much the same maps"
        ) + f" (similarity {method.random_similarity:z.2f}).".replace("-", "−")
    if method.empty_maps:
        text += f" It found no positive evidence in {counted(method.empty_maps, 'image')}."
    return text
