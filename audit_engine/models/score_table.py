"""Reading the scores that a vendor's system gave the exported images."""

import re
from pathlib import Path

import numpy as np

from audit_engine.base.arrays import Floats
from audit_engine.base.errors import InputError
from audit_engine.base.files import file_digest
from audit_engine.base.names import plain, quoted
from audit_engine.data.image_set import ImageSet
from audit_engine.data.table import Rows, read_rows
from audit_engine.data.task import Task, disease_number, names_show_disease, task_from_labels
from audit_engine.models.backends.closed import NAME_PATTERN, ScoreTable
from audit_engine.models.predictor import Predictor
from audit_engine.schema.provenance import Source
from audit_engine.schema.settings import Settings

_DECORATION = re.compile(r"^(p|prob|probability|score)( of)? | (prob|probability|score)$")
_GENERIC = ("score", "probability", "prob", "p", "risk", "prediction", "output")
_SMALLEST = 1e-12


def read_score_table(path: Path, images: ImageSet, settings: Settings) -> Predictor:
    """Return a closed model's predictor, from its table of scores.

    Columns are headed `p_<class>` or the like. Two classes need only one score.
    """
    rows = read_rows(path, "table of scores")
    names = [re.search(NAME_PATTERN, " ".join(row).lower()) for row in rows]
    start = next((at for at, name in enumerate(names) if name), 0)
    if not start:
        raise InputError(
            f"{path} does not have a header above rows that name the exported images.",
            "Fill in the scores.csv that was exported with them.",
        )
    header, body = rows[start - 1], [row for row, name in zip(rows, names, strict=True) if name]
    columns = {
        _DECORATION.sub("", plain(cell)): [row[at] for row in body]
        for at, cell in enumerate(header)
        if any(row[at] for row in body)
    }
    vendors = [cell[2:] for cell in header if cell.startswith("p_") and plain(cell[2:]) in columns]
    task = task_from_labels(images, settings.labels, also=vendors)
    scores = _probabilities(path, columns, task, settings.disease)
    table: dict[str, Floats] = {}
    for name, row in zip(filter(None, names), np.log(scores.clip(_SMALLEST)), strict=True):
        if not np.allclose(np.exp(table.setdefault(name[0], row)), np.exp(row), atol=1e-3):
            raise InputError(f"{path} has differing scores for {name[0]}.", "Keep one row for it.")
    return Predictor.closed(task, ScoreTable(table), Source.at(path, {"": file_digest(path)}))


def _probabilities(
    path: Path, columns: dict[str, list[str]], task: Task, disease: str | None
) -> Floats:
    """Return the scores: images x the task's classes."""
    for names, groups in ((task.classes, ()), (task.own, task.groups)):
        if all(plain(name) in columns for name in names):
            scores = _numbers(path, [columns[plain(name)] for name in names])
            if np.abs(scores.sum(axis=1) - 1).max() > 0.03:
                raise InputError(
                    f"The scores for {quoted(names)} in {path} do not add up to 1.",
                    "Give a column for each class that the system knows, or just the disease's.",
                )
            scores /= scores.sum(axis=1, keepdims=True)
            return np.stack([scores[:, g].sum(axis=1) for g in groups], 1) if groups else scores
    named = [(at, plain(name)) for at, name in enumerate(task.classes) if plain(name) in columns]
    generic = [name for name in _GENERIC if name in columns]
    if len(task.classes) == 2 and not named and generic:
        # Beside a column of answers, a "probability" is usually the confidence in that answer.
        classes = set(map(plain, task.classes))
        has_answers = any(set(map(plain, cells)) <= classes for cells in columns.values())
        if has_answers or not (disease or names_show_disease(task.classes)):
            raise InputError(
                f'"{generic[0]}" could be for either of {quoted(task.classes)}.',
                "If it is always the score of one class, head it with p_ and that name.",
            )
        named = [(disease_number(task.classes, disease) or 0, generic[0])]
    if len(task.classes) != 2 or not named:
        lacking = [name for name in task.classes if plain(name) not in columns]
        raise InputError(
            f"{path} lacks scores for {quoted(lacking)}.",
            f"Give it the columns {quoted(f'p_{name}' for name in task.classes)}.",
        )
    at, heading = named[0]
    score = _numbers(path, [columns[heading]])[:, 0]
    return np.stack([1 - score, score] if at else [score, 1 - score], axis=1)


def _numbers(path: Path, columns: Rows) -> Floats:
    """Return fractions, from fractions or percentages, with a decimal point or comma."""

    def number(cell: str) -> float:
        try:
            value = float(cell.replace(",", ".").removesuffix("%"))
        except ValueError:
            value = np.nan
        if not 0 <= value <= 100:
            raise InputError(
                f'{path} has "{cell}" where a score should be.',
                "Give every image a score from 0 to 1, or from 0 to 100.",
            )
        return value

    scores = np.array([[number(cell) for cell in column] for column in columns]).T
    if 1.001 < scores.max() <= 12 and "%" not in columns[0][0]:
        raise InputError(
            f"The scores in {path} reach {scores.max():g}, so their scale is unclear.",
            "Rescale them to run from 0 to 1, and set the threshold to match.",
        )
    return scores / 100 if scores.max() > 1.001 or "%" in columns[0][0] else scores.clip(0, 1)
