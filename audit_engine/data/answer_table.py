"""Reading a table of predictions, with no model or images. docs/compare.md gives its forms."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from audit_engine.base.errors import InputError
from audit_engine.base.names import plain, quoted
from audit_engine.data.columns import NO_VALUE, Sheet, flag, patient_column, read_sheet
from audit_engine.data.image_index import ImageIndex
from audit_engine.data.labels import patient_id
from audit_engine.schema.predictions import ORIGINAL, external_condition
from audit_engine.schema.settings import LabelRules

_ROLES = {
    "id": (
        *("id", "image", "image id", "case", "case id", "question id", "qid", "item", "item id"),
        *("example id", "sample id", "file", "filename", "file name", "path", "question"),
    ),
    "model": ("model", "model name", "system"),
    "set": ("set", "test set", "eval set", "evaluation set", "dataset", "data set"),
    "condition": ("condition",),
    "label": (
        *("label", "true label", "truth", "ground truth", "y true", "gold", "gold answer"),
        *("target", "reference", "answer", "class", "diagnosis"),
    ),
}
_CORRECT = "is correct|correct|exact match|em"
_PREDICTED = "predicted label|predicted class|predicted answer|predicted|prediction|y pred|pred"
_SCORE = re.compile(r"^p |\b(prob\w*|score|confidence|logit)s?\b|^counts in$")
_OWN_MEASURE = re.compile(
    r"^(p|(y |model )?scores?|counts in)\b|\b(prob\w*|confidence|logits?|f1|loss|bleu|rouge\w*)\b"
)
_DECIMAL, _ENOUGH_TO_TELL = re.compile(r"-?\d*[.,]\d+(e.\d+)?"), 20
_WORDS = {"right": 1, "correct": 1, "y": 1, "wrong": 0, "incorrect": 0, "n": 0}


@dataclass(frozen=True)
class TableAnswer:
    model: str
    set: str
    case: str
    right: bool | None
    """None where the table leaves it blank."""
    label: str
    patient: str
    attributes: Mapping[str, str]


def read_answers(path: Path, name: str | None, details: Path | None) -> list[TableAnswer]:
    """Read each model's answer to each case.

    `name` is the model's, if the table names none. `details` adds columns by each case's id.
    """
    sheet = _sheet(path, "table of predictions")
    roles = _roles(sheet)
    scored = _scored_columns(sheet, roles)
    extra = _details(details, sheet, roles) if details else {}
    ignored = {*roles.values(), *(at for at, _ in _answer_columns(sheet))}
    own = _other_columns(sheet, ignored)
    answers = []
    for number, cells in enumerate(sheet.body, 1):
        row = {role: cells[at].removeprefix("'") for role, at in roles.items()}
        condition = (
            row.get("condition", ORIGINAL) if "counts in" in map(plain, sheet.header) else ORIGINAL
        )
        if condition != ORIGINAL and not condition.startswith(external_condition("")):
            continue
        where = row.get("set", "") if condition == ORIGINAL else condition.partition("/")[2]
        case = row.get("id", str(number))
        added = extra.get(case, ({}, {})) if condition == ORIGINAL else ({}, {})
        row = added[0] | row
        attributes = added[1] | {heading: _value(cells[at]) for heading, at in own.items()}
        for model, (at, is_flag) in scored.items():
            right = (
                _flag(sheet, at, cells) if is_flag else _agrees(sheet, cells[at], row.get("label"))
            )
            answers.append(
                TableAnswer(
                    model or row.get("model") or name or _stem(path),
                    where,
                    case,
                    right,
                    _tidy(row.get("label", "")),
                    patient_id(row.get("patient", "")),
                    attributes,
                )
            )
    _check(sheet, answers, scored)
    return answers


def _sheet(path: Path, what: str) -> Sheet:
    return read_sheet(path, ImageIndex(path.parent, ()), what)


def _stem(path: Path) -> str:
    """Name a model after its table.

    Every audit calls its table predictions.csv, so its folder tells more.
    """
    return path.resolve().parent.name if path.stem == "predictions" else path.stem


def _roles(sheet: Sheet) -> dict[str, int]:
    headings = [plain(cell) for cell in sheet.header]
    roles = {}
    for role, names in _ROLES.items():
        if found := next((name for name in names if name in headings), None):
            roles[role] = headings.index(found)
    if "counts in" not in headings:
        roles.pop("condition", None)
    patient, _ = patient_column(sheet, LabelRules())
    return roles | ({} if patient is None or patient in roles.values() else {"patient": patient})


def _answer_columns(sheet: Sheet) -> Iterator[tuple[int, tuple[str, bool]]]:
    """Yield each column of answers, with the model that its heading names and whether
    it is a flag.
    """
    for at, heading in enumerate(sheet.header):
        for words, is_flag in ((_CORRECT, True), (_PREDICTED, False)):
            word = f"(?:{words.replace(' ', '[ _-]')})"
            found = re.fullmatch(rf"{word}(?:[ _:.-]+(.+))?|(.+?)[ _:.-]+{word}", heading, re.I)
            is_flags = all(_read_flag(row[at]) in (0, 1) for row in sheet.body[:20] if row[at])
            # "Correct answer" is a label, and "predicted probability" is no answer.
            named = (found[1] or found[2] or "") if found else ""
            if found and not _SCORE.search(plain(named)) and (is_flags or not is_flag or not named):
                yield at, (named, is_flag)
                break


def _scored_columns(sheet: Sheet, roles: dict[str, int]) -> dict[str, tuple[int, bool]]:
    """Return each model's column of answers.

    A model's own mark of right and wrong counts before a comparison of texts.
    """
    columns = sorted(_answer_columns(sheet), key=lambda column: column[1][1])
    scored = {model: (at, is_flag) for at, (model, is_flag) in columns}
    if not scored:
        raise InputError(
            f"No column of {sheet.path} holds the answers. It has {quoted(sheet.header, most=12)}.",
            'Give it "label" and "predicted", or "correct" with 1 and 0. For several models, add '
            '"model", or name the columns like "predicted_A".',
        )
    if "model" in roles and "id" not in roles:
        raise InputError(
            f"{sheet.path} has a row for each model, but nothing says which are the same case.",
            'Add a column "id".',
        )
    return scored


def _other_columns(sheet: Sheet, used: set[int]) -> dict[str, int]:
    free = (at for at in range(len(sheet.header)) if at not in used)
    return {sheet.header[at]: at for at in free if not _is_model_score(sheet.header[at])}


def _is_model_score(heading: str) -> bool:
    """Return whether a column holds a model's own score.

    A clinical score, such as "Gleason score", is an attribute.
    """
    return bool(_OWN_MEASURE.search(plain(heading)))


def _details(
    path: Path, answers: Sheet, answer_roles: dict[str, int]
) -> dict[str, tuple[dict[str, str], dict[str, str]]]:
    """Return each id's label and patient, and its attributes."""
    sheet = _sheet(path, "table of attributes")
    roles = {role: at for role, at in _roles(sheet).items() if role in ("id", "label", "patient")}
    if "id" not in roles or "id" not in answer_roles:
        raise InputError(
            f"{path} cannot be joined to {answers.path}.", 'Give both a column "id" or "image".'
        )
    ids = sorted({row[answer_roles["id"]].removeprefix("'") for row in answers.body})
    index, own, found = (
        ImageIndex(answers.path.parent, ids),
        _other_columns(sheet, {*roles.values()}),
        {},
    )
    for cells in sheet.body:
        matches, _ = index.find(cells[roles["id"]].removeprefix("'"))
        if len(matches) == 1:
            found[matches[0]] = (
                {role: cells[at] for role, at in roles.items()},
                {heading: _value(cells[at]) for heading, at in own.items()},
            )
    if not found:
        raise InputError(
            f"No row of {path} names a case of {answers.path}.", "Check that they belong together."
        )
    return found


def _value(cell: str) -> str:
    return "" if cell.lower() in NO_VALUE else cell.removeprefix("'")


def _tidy(cell: str) -> str:
    return re.sub(r"^(\d+)(\.0+|,00?)$", r"\1", cell.removeprefix("'"))


def _read_flag(cell: str) -> int | None:
    return _WORDS.get(plain(cell), flag(cell))


def _flag(sheet: Sheet, at: int, cells: list[str]) -> bool | None:
    if cells[at].lower() in NO_VALUE:
        return None
    if (value := _read_flag(cells[at])) not in (0, 1):
        raise InputError(
            f'The column "{sheet.header[at]}" of {sheet.path} holds "{cells[at]}".',
            "Write 1 for a right answer and 0 for a wrong one.",
        )
    return value == 1


def _agrees(sheet: Sheet, predicted: str, label: str | None) -> bool | None:
    """Return whether a prediction matches its label.

    No answer is a wrong answer, but with no label there is nothing to score.
    """
    if label is None:
        raise InputError(
            f"{sheet.path} has predictions, but no true answers to score them by.",
            'Add a column "label", or "correct" with 1 and 0.',
        )
    return plain(_tidy(predicted)) == plain(_tidy(label)) if label else None


def _check(sheet: Sheet, answers: list[TableAnswer], scored: dict[str, tuple[int, bool]]) -> None:
    """Refuse answers that are scores, or that spell a class otherwise than the labels do."""
    labels = Counter(plain(answer.label) for answer in answers if answer.label)
    for at in (at for at, is_flag in scored.values() if not is_flag):
        given = Counter(plain(_tidy(row[at])) for row in sheet.body if row[at])
        strange = given.keys() - labels.keys()
        is_scores = len(labels) < len(strange) and all(map(_DECIMAL.fullmatch, strange))
        misspelt = all(
            any(count > ours.total() / 10 for text, count in ours.items() if text not in theirs)
            for ours, theirs in ((given, labels), (labels, given))
        )
        if is_scores or (misspelt and len(answers) >= _ENOUGH_TO_TELL) or strange == given.keys():
            raise InputError(
                f'The column "{sheet.header[at]}" of {sheet.path} holds '
                f"{quoted(sorted(strange), most=3)}, but the labels are "
                f"{quoted(sorted(labels), most=3)}.",
                "Write each answer as the labels are written, not as a score or another code.",
            )
