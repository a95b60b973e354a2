"""Attribution maps, with their caveat and their checks."""

from collections.abc import Iterator

from audit_engine.report.blocks import Block, Cell, Heading, Picture, Pictures, Section, Table, Text
from audit_engine.report.cases import AVERAGE_MAPS, Cases
from audit_engine.report.numbers import IN_CAPTION, clipped, counted
from audit_engine.result import Attribution, AuditResult, MapMethodResult
from audit_engine.settings import MAP_NAMES


def sections(result: AuditResult) -> Iterator[Section]:
    if result.attribution:
        yield Section("Where the model looks", list(_blocks(result.attribution, result)))


def _blocks(attribution: Attribution, result: AuditResult) -> Iterator[Block]:
    yield Text(
        "Brighter areas count more towards the model's answer. These maps suggest where to look. "
        "They often disagree, can miss a real shortcut, and never set a verdict."
    )
    done = [method for method in attribution.methods if not method.unavailable]
    pictures, cases = [], Cases(result)
    for example in (case for case in attribution.examples if cases.may_show(case.image)):
        truth, answer = clipped(example.label, IN_CAPTION), clipped(example.predicted, IN_CAPTION)
        caption = f"{cases.name(example.image)}, truly {truth}\nAnswer: {answer}"
        pictures.append(Picture(example.picture, caption, example.image))
        pictures += [Picture(p, MAP_NAMES[m], example.image) for m, p in example.maps.items()]
    if pictures:
        yield Pictures(pictures, columns=len(done) + 1)
    for method in attribution.methods:
        if method.unavailable:
            yield Text(f"{MAP_NAMES[method.method]} is not available. {method.unavailable}", "note")

    shares = [
        [
            Cell(share.cue, MAP_NAMES[method.method]),
            Cell(f"{share.images}"),
            Cell(f"{share.attribution:.0%}"),
            Cell(f"{share.area:.0%}"),
        ]
        for method in done
        for share in method.shares
    ]
    if shares:
        yield Heading("How much falls on each cue")
        header = ["Cue and method", "Images", "Share of the map", "Share of the image"]
        yield Table(header, shares, "Attribution inside each mask")
    means = [
        Picture(path, f"{clipped(name, IN_CAPTION)}\n{MAP_NAMES[method.method]}")
        for method in done
        for name, path in method.mean_maps.items()
    ]
    if means and cases.may_show(AVERAGE_MAPS):
        yield Heading("The average map of each class")
        yield Pictures(means, columns=6)
    if done:
        yield Heading("Can these maps be believed?")
        yield from (Text(_check(method), "bullet") for method in done)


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
