"""The kinds of folder that CueCheck writes: their files, and how an earlier one is recognised."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from audit_engine.base.files import read_bytes
from audit_engine.base.saving import Draft, ResultKind, new_result
from audit_engine.report.cases import KEY_FILE
from audit_engine.schema import (
    AFTER,
    BEFORE,
    COMPARISON_FILE,
    DATA_FIX_FILE,
    DATA_FOLDER,
    REPAIR_FILE,
    RESULT_FILE,
)
from audit_engine.schema.predictions import PREDICTIONS_FILE
from audit_engine.schema.provenance import MANIFEST_FILE
from audit_engine.spec import AuditSpec
from audit_engine.version import is_before_0_5

REPORT_FILE, ATTRIBUTES_FILE = "report.pdf", "attributes.csv"
IMAGE_FOLDER, MASK_FOLDER = "images", "masks"
SCORES_FILE, SETTINGS_FILE = "scores.csv", "settings.json"
PLAN_FILE, WEIGHTS_FILE, SUBSET_FILE, COPY_TABLE = (
    "plan.csv",
    "weights.csv",
    "balanced.csv",
    "labels.csv",
)
MODEL_STEM = "repaired-model"


@dataclass(frozen=True)
class Export:
    """The images that were saved for a closed model."""

    folder: Path
    images: int
    skipped: int


def saving(
    out: Path, kind: ResultKind, *specs: AuditSpec, also: Sequence[str] = ()
) -> AbstractContextManager[Draft]:
    """Return the context in which a result is drafted, and at whose end it is saved in `out`.

    It refuses at once a folder in which a file of this kind, or one named in `also`, would
    replace somebody's own. The inputs of `specs` are never written to.
    """
    expected = [*_DATA_FILES[kind], *also]
    if any("report" in spec.settings.steps for spec in specs):
        expected += _REPORT_FILES.get(kind, ())
    inputs = [path for spec in specs for path in spec.paths()]
    return new_result(out, kind, expected=expected, inputs=inputs)


def saving_if_asked(
    out: Path | str | None, kind: ResultKind, *specs: AuditSpec, also: Sequence[str] = ()
) -> AbstractContextManager[Draft | None]:
    """Return `saving`, or with no `out`, a context that gives None."""
    return nullcontext() if out is None else saving(Path(out), kind, *specs, also=also)


# Releases before 0.5 saved no list of checksums, so their results are recognised by their own JSON.


def _audit_files(folder: Path) -> Iterator[str]:
    if saved := _saved(folder / RESULT_FILE, "baseline"):
        yield from (RESULT_FILE, PREDICTIONS_FILE, MANIFEST_FILE)
        yield from _pictures(saved)
        if any(each.get("source") == "recorded" for each in saved.get("attributes", ())):
            yield ATTRIBUTES_FILE
        if "report" in saved["settings"]["steps"]:
            yield KEY_FILE
    if (folder / RESULT_FILE).is_file():  # A report may be printed again beside any audit.
        yield from _printed_files(folder)


def _comparison_files(folder: Path) -> Iterator[str]:
    if saved := _saved(folder / COMPARISON_FILE, "rankings"):
        yield from (COMPARISON_FILE, *_own_pdf(folder))
        for part in filter(None, (model["audit"] for model in saved["models"])):
            yield from (f"{part}/{name}" for name in _audit_files(folder / part))


def _data_fix_files(folder: Path) -> Iterator[str]:
    if saved := _saved(folder / DATA_FIX_FILE, "plan"):
        yield from (DATA_FIX_FILE, PLAN_FILE, *_own_pdf(folder))
        if saved["balanced_on"]:
            yield from (WEIGHTS_FILE, SUBSET_FILE)


def _repair_files(folder: Path) -> Iterator[str]:
    if saved := _saved(folder / REPAIR_FILE, "retests"):
        yield from (REPAIR_FILE, saved["model"], f"{MODEL_STEM}.json", *_own_pdf(folder))
        yield from (f"{MODEL_STEM}/{file.name}" for file in folder.glob(f"{MODEL_STEM}/*"))
        yield from _pictures(saved)
        for part in (BEFORE, AFTER):
            yield from (f"{part}/{name}" for name in _audit_files(folder / part))
        yield from (f"{DATA_FOLDER}/{name}" for name in _data_fix_files(folder / DATA_FOLDER))


def _report_files(folder: Path) -> Iterator[str]:
    """Name a printed report's files, unless it lies beside another result and is that one's."""
    results = (RESULT_FILE, COMPARISON_FILE, REPAIR_FILE, DATA_FIX_FILE)
    if not any((folder / name).exists() for name in results) and any(folder.glob("tables/*")):
        yield from _printed_files(folder)


def _printed_files(folder: Path) -> Iterator[str]:
    if pdf := _own_pdf(folder):
        parts = (*folder.glob("tables/table-*.csv"), *folder.glob("figures/figure-*"))
        yield from (*pdf, *(path.relative_to(folder).as_posix() for path in parts))


def _own_pdf(folder: Path) -> list[str]:
    """Name the PDF if CueCheck made it. One that was annotated or signed has a second ending."""
    content = read_bytes(file, "report") if (file := folder / REPORT_FILE).is_file() else b""
    is_own = b"/Creator (CueCheck " in content and content.count(b"%%EOF") == 1
    return [REPORT_FILE] if is_own else []


def _saved(file: Path, telltale_field: str) -> dict[str, Any] | None:
    try:
        values = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return None
    is_ours = isinstance(values, dict) and {"format", "version", telltale_field} <= values.keys()
    return values if is_ours and is_before_0_5(values["version"]) else None


def _pictures(saved: dict[str, Any]) -> list[str]:
    return re.findall(r'"(pictures/[\w.-]+\.jpg)"', json.dumps(saved))


AUDIT = ResultKind("audit", RESULT_FILE, _audit_files)
COMPARISON = ResultKind("comparison", COMPARISON_FILE, _comparison_files)
REPAIR = ResultKind("repair", REPAIR_FILE, _repair_files)
DATA_FIX = ResultKind("data-fix", DATA_FIX_FILE, _data_fix_files)
REPORT = ResultKind("report", REPORT_FILE, _report_files)
EXPORT = ResultKind("export", SCORES_FILE)
PROPOSALS = ResultKind("proposals", SCORES_FILE)
HANDOUT = ResultKind("handout", REPORT_FILE)
"""Parts of a result that the window saves in a new folder, to be passed on."""

_AUDIT_DATA = (RESULT_FILE, PREDICTIONS_FILE, MANIFEST_FILE, ATTRIBUTES_FILE)
_FIX_DATA = (DATA_FIX_FILE, PLAN_FILE, WEIGHTS_FILE, SUBSET_FILE)
_DATA_FILES: dict[ResultKind, Sequence[str]] = {
    AUDIT: _AUDIT_DATA,
    COMPARISON: (),
    REPAIR: (
        *(
            MODEL_STEM + suffix
            for suffix in (".safetensors", ".pt", ".pt2", ".json", f"/{MODEL_STEM}.json")
        ),
        *(f"{part}/{name}" for part in (BEFORE, AFTER) for name in _AUDIT_DATA),
        *(f"{DATA_FOLDER}/{name}" for name in _FIX_DATA),
    ),
    DATA_FIX: _FIX_DATA,
    EXPORT: (MANIFEST_FILE, SETTINGS_FILE),
}
_REPORT_FILES: dict[ResultKind, Sequence[str]] = {
    AUDIT: (REPORT_FILE, KEY_FILE),
    **dict.fromkeys((COMPARISON, REPAIR, DATA_FIX), (REPORT_FILE,)),
}
