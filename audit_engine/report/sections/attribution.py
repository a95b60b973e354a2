"""Attribution maps, with their caveat and their checks."""

from collections.abc import Iterator

from audit_engine.report.blocks import Block, Cell, Heading, Picture, Pictures, Section, Table, Text
from audit_engine.report.cases import AVERAGE_MAPS, Cases
from audit_engine.report.numbers import NONE, counted
from audit_engine.schema import Attribution, AuditResult, MapMethodResult
from audit_engine.schema.settings import MAP_NAMES


def sections(result: AuditResult) -> Iterator[Section]:
    if result.attribution:
        yield Section("Where the model looks", list(_blocks(result.attribution, result)))
    elif result.model.card is None:
        yield Section("Where the model looks", [Text("A closed model allows no attribution maps.")])


def _blocks(attribution: Attribution, result: AuditResult) -> Iterator[Block]:
    yield Text(
        "Brighter areas count more towards the model's answer. These maps suggest where to look. "
        "They often disagree, can miss a real shortcut, and never set a verdict."
    )
    done = [method for method in attribution.methods if not method.unavailable]
    pictures, cases = [], Cases(result)
    for example in (case for case in attribution.examples if cases.may_show(case.image)):
        caption = f"{cases.name(example.image)}, truly {example.label}\nAnswer: {example.predicted}"
        pictures.append(Picture(example.picture, caption, example.image))
        pictures += [Picture(p, MAP_NAMES[m], example.image) for m, p in example.maps.items()]
    if pictures:
        yield Pictures(pictures, columns=len(done) + 1)
    for method in attribution.methods:
        if method.unavailable:
            yield Text(f"{MAP_NAMES[method.method]} is not available. {method.unavailable}", "note")

    if cues := dict.fromkeys(share.cue for method in done for share in method.shares):
        header = ["Cue", *(MAP_NAMES[method.method] for method in done)]
        rows = [[Cell(cue), *(_share(method, cue) for method in done)] for cue in cues]
        yield Heading("How much falls on each cue")
        yield Table(header, rows, "The share of each map that lies inside the mask")
        yield Text(
            "A map that ignored the cue would give it about the mask's share of the area.", "note"
        )
    means = [
        Picture(path, f"{name}\n{MAP_NAMES[method.method]}")
        for method in done
        for name, path in method.mean_maps.items()
    ]
    if means and cases.may_show(AVERAGE_MAPS):
        yield Heading("The average map of each class")
        yield Pictures(means, columns=7)
    if done:
        yield Heading("Can these maps be believed?")
        yield Text("\n".join(_check(method) for method in done))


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
