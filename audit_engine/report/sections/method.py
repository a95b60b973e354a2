"""The method in plain words, and what is needed to repeat the audit."""

from collections.abc import Iterator

from audit_engine.report.blocks import Facts, Heading, Section, Text
from audit_engine.report.brief.second_page import MOST_TYPED, typed
from audit_engine.report.print_warnings import about_covering, unprintable_text
from audit_engine.schema import AuditResult
from audit_engine.schema.card import ModelCard
from audit_engine.schema.recipes import FITS, window_name

_METHOD = (
    (
        "Edits",
        "A painted cue is removed by continuing its surroundings into it, and is also added to "
        "images that lack it. A fixed region is swapped with the same region of another class.",
    ),
    (
        "Sham edits",
        "Any edit moves a model a little. So each is repeated where it should change nothing: on "
        "an image without the cue, or with a region from the same class. Only the difference "
        "counts.",
    ),
    (
        "Answers",
        "The model relies on a cue when the effect is clearly above 3 standard points or 5 answers "
        "in 100, in all the images or in a subgroup, allowing for the number of tests. The effect "
        "is small at most when every 95% interval lies within the tolerance, few answers change, "
        "and nothing else casts doubt on it. All else is not settled.",
    ),
    (
        "Limits",
        "The figure without a cue is an estimate on these images, not an external validation. An "
        "edit cannot restore what a cue covered, and only six qualities of whole images are tried. "
        "Error rates were measured on marks added to real images, and others may be harder.",
    ),
)
_SAMPLING = (
    "The tests were judged at planned looks, and stopped before the last only on evidence at the "
    "0.1% level, with intervals widened to match. In the accuracies, each image that was not "
    "edited takes the answer of an edited one of its class with a like untouched score."
)
_REPEAT = (
    "The command “cuecheck repeat”, given this audit's folder, runs it again and says whether "
    "each of these inputs and every figure still match."
)
_FORMATS = {
    "torchscript": "TorchScript",
    "export": "An exported PyTorch program",
    "onnx": "ONNX",
    "keras": "Keras",
    "python": "A Python file",
    "module": "A Python object",
    "closed": "A closed system. This audit read its scores for the exported images.",
}


def sections(result: AuditResult) -> Iterator[Section]:
    unit = (
        f"Intervals treat each {result.grouped_by} as one observation, however many images it has."
        if result.grouped_by
        else "No patient ids were given, so each image counts as a patient. If patients have "
        "several images, the intervals are too narrow."
    )
    sampling = [("Sampling", _SAMPLING)] * any(cue.sampling for cue in result.cues)
    method = [*_METHOD[:-1], ("Intervals", f"Rates are per image. {unit}"), *sampling, _METHOD[-1]]
    options = result.settings.report
    covering = about_covering(options) if options.pictures else ""
    notes = (_REPEAT, covering, unprintable_text(result))
    yield Section(
        "Method",
        [
            Facts(method),
            Heading("To repeat this audit"),
            Facts(list(_record(result))),
            Text(" ".join(filter(None, notes)), "note"),
        ],
    )
    if long := [(term, text) for term, text in typed(result).items() if len(text) > MOST_TYPED]:
        yield Section("The auditor's statement in full", [Facts(long)])


def _record(result: AuditResult) -> Iterator[tuple[str, str]]:
    model, rules = result.model, result.settings.labels
    architecture = (model.card and model.card.architecture) or "PyTorch"
    yield "Model", _FORMATS.get(model.file_format) or f"{architecture} weights"
    inputs = [("Model" if model.card else "Scores", "", model.sha256)]
    if sums := result.checksums:
        inputs += [
            ("Images", "", sums.images),
            ("Label table", "", sums.labels),
            *(("Other images", f"{name}\n", digest) for name, digest in sums.sets.items()),
            *(("Masks", f"{name}\n", digest) for name, digest in sums.masks.items()),
            ("Outlines", "", sums.anatomy),
        ]
    yield from ((f"{term} SHA-256", name + digest) for term, name, digest in inputs if digest)
    if model.card:
        yield "Preprocessing", _preprocessing(model.card)
    if result.window:
        yield "Grey values", f"Shown in {window_name(result.window)}"
    if rules.merge:
        yield "The disease", f"Any of: {'; '.join(rules.merge)}. Their scores are added up."
    if rules.finding:
        yield "The finding", f"{rules.finding}, against all images without it"
    rule = f"{result.disease} at a score of {result.settings.threshold:g} or more"
    yield "The model's answer", rule if result.disease else "The class with the highest score"
    where = f"{model.precision} on {model.device.upper()}, " if model.card else ""
    if model.path:
        where += f"with the {model.path} backend, "
    yield (
        "Run",
        f"CueCheck {result.version}, seed {result.settings.seed}, {where}{result.created[:10]}",
    )
    if result.libraries:
        yield "Libraries", ", ".join(f"{name} {v}" for name, v in result.libraries.items())


def _preprocessing(card: ModelCard) -> str:
    spec = card.input
    mean, std = (", ".join(f"{v:g}" for v in values) for values in (spec.mean, spec.std))
    crop = (
        f" (keeping {spec.crop_fraction:.1%})"
        if "crop" in spec.resize and spec.crop_fraction < 1
        else ""
    )
    colour = f"colour ({spec.order.upper()})" if spec.channels == 3 else "grey"
    guessed = "Guessed. " if card.guessed else ""
    each = f"; standardised in each image (by {spec.standardise})" if spec.standardise else ""
    depth = f", {spec.bits}-bit" if spec.bits else ""
    return (
        f"{guessed}{spec.size[0]} × {spec.size[1]} pixels, {colour}{depth}, "
        f"{FITS[spec.resize]}{crop}, {spec.interpolation}{each}; mean {mean}; "
        f"standard deviation {std}"
    )
