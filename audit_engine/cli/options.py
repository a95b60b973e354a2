"""Options that several commands share, and reading their values."""

from pathlib import Path
from typing import Annotated, Any

import typer

from audit_engine.base.errors import InputError
from audit_engine.base.names import quoted
from audit_engine.schema.settings import FILL_NAMES, QUICK_LOOK, STEPS, Precision


def option(text: str, metavar: str, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


TrustModel = Annotated[
    bool, typer.Option("--trust-model", help="Allow a model file that can run code.")
]
Out = Annotated[Path, option("The folder for the report and its data.", "DIR")]
Labels = Annotated[Path | None, option("Labels, if not from folder names.", "TABLE")]
Cues = Annotated[
    list[str] | None,
    option("Masks or annotations, or one mask for a fixed region. Repeatable.", "NAME=PATH"),
]
Anatomy = Annotated[Path | None, option("Outlines of the lesion or organ.", "PATH")]
AcceptGuess = Annotated[
    bool, typer.Option("--accept-guess", help="Use the set-up that scores best on a sample.")
]
Data = Annotated[Path | None, option("The folder of images.", "DIR")]
External = Annotated[list[str] | None, option("Images from elsewhere. Repeatable.", "NAME=DIR")]
ExternalLabels = Annotated[
    list[str] | None, option("An external set's own label table. Repeatable.", "NAME=TABLE")
]
Train = Annotated[Path | None, option("The model's training images, to check for leaks.", "DIR")]
TrainLabels = Annotated[Path | None, option("Their own label table.", "TABLE")]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Neither use nor add to the cache.")]
PrecisionOption = Annotated[
    Precision | None, typer.Option("--precision", help="float32 rules out reduced precision.")
]
Quick = Annotated[bool, typer.Option("--quick", help=f"Audit only about {QUICK_LOOK} images.")]
Only = Annotated[str | None, option(f"Any of: {', '.join(STEPS)}.", "STEP,...")]
CrossCheck = Annotated[
    str | None, option(f"Also fill cues with: {', '.join(FILL_NAMES)}.", "FILL,...")
]
Disease = Annotated[str | None, option("The positive one of two classes.", "CLASS")]
Threshold = Annotated[float | None, option("The score that calls the disease. Default: 0.5.", "P")]
Prevalence = Annotated[
    float | None, option("The disease's share of your patients, such as 0.05.", "P")
]
Tolerance = Annotated[
    float | None, option("The largest effect that counts as small, of 100. Default: 5.", "POINTS")
]
Title = Annotated[str | None, option("The report's title.", "TEXT")]
Seed = Annotated[int | None, option("Fixes every random choice. Default: 0.", "N")]

ImageColumn = Annotated[str | None, option("The table's column that names the images.", "NAME")]
LabelColumn = Annotated[
    list[str] | None, option("Its column of labels. Repeat it for a column per class.", "NAME")
]
PatientColumn = Annotated[str | None, option('Its column of patient ids, or "" for none.', "NAME")]
ShowColumn = Annotated[
    list[str] | None, option("A column whose values may be printed. Repeat it for more.", "NAME")
]
Encoding = Annotated[str | None, option("The table's text encoding, such as cp1250.", "NAME")]
Split = Annotated[str | None, option("The part to audit, such as test, or all.", "NAME")]
ClassMap = Annotated[
    list[str] | None,
    option("A label's class, or nothing to leave it out. Repeatable.", "LABEL=CLASS", "--map"),
]
Merge = Annotated[
    list[str] | None,
    option("A class that counts as the disease, against the rest. Repeatable.", "CLASS"),
]
Finding = Annotated[
    str | None, option("The one to audit, of findings that are scored or labelled apart.", "NAME")
]
ModelName = Annotated[
    str | None, option("The model and its version, as printed. Default: its file's name.", "TEXT")
]
DataName = Annotated[str | None, option("What the report calls the images.", "TEXT")]
IntendedUse = Annotated[str | None, option("What the model is meant for.", "TEXT")]

MovedData = Annotated[Path | None, option("The images, if they have moved.", "DIR")]
MovedLabels = Annotated[Path | None, option("The label table, if it has moved.", "TABLE")]
MovedCues = Annotated[
    list[str] | None, option("A cue's masks, if they have moved. Repeatable.", "NAME=PATH")
]
MovedAnatomy = Annotated[Path | None, option("The outlines, if they have moved.", "PATH")]
MovedSets = Annotated[
    list[str] | None, option("An external set, if it has moved. Repeatable.", "NAME=DIR")
]
SavedAudit = Annotated[Path, typer.Argument(help="The folder of a finished audit.")]


def choices(name: str, text: str | None, valid: tuple[str, ...]) -> tuple[str, ...] | None:
    if text is None:
        return None
    chosen = tuple(part.strip().lower() for part in text.split(",") if part.strip())
    if unknown := [choice for choice in chosen if choice not in valid]:
        raise InputError(f"{name} does not know {quoted(unknown)}.", f"Use {quoted(valid)}.")
    return chosen


def named_paths(flag: str, arguments: list[str]) -> dict[str, Path]:
    paths = {}
    for argument in arguments:
        name, _, path = (part.strip() for part in argument.partition("="))
        if not name or not path:
            raise InputError(f'{flag} "{argument}" is not NAME=PATH.', "Write it like ruler=masks.")
        if name in paths:
            raise InputError(f'{flag} "{name}" is given twice.', "Give each its own name.")
        paths[name] = Path(path).expanduser()
    return paths


def given(**values: object) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}


def pace_options(no_cache: bool, precision: Precision | None, quick: bool) -> dict[str, object]:
    return given(
        cache=False if no_cache else None, precision=precision, sample=QUICK_LOOK if quick else None
    )


def label_rules(
    image_column: str | None,
    label_column: list[str] | None,
    patient_column: str | None,
    split: str | None,
    class_map: list[str] | None,
    merge: list[str] | None,
    finding: str | None,
    show_column: list[str] | None,
    encoding: str | None,
) -> dict[str, object]:
    """Return the fields of LabelRules that these options set."""
    pairs = [argument.partition("=") for argument in class_map or ()]
    if wrong := ["".join(pair) for pair in pairs if not pair[1]]:
        raise InputError(
            f"--map {quoted(wrong)} is not LABEL=CLASS.", "Write it like mel=melanoma."
        )
    return given(
        encoding=encoding,
        image_column=image_column,
        label_columns=tuple(label_column) if label_column else None,
        patient_column=patient_column,
        shown_columns=tuple(show_column) if show_column else None,
        split=split,
        class_map={label.strip(): name.strip() for label, _, name in pairs} or None,
        merge=tuple(merge) if merge else None,
        finding=finding,
    )
